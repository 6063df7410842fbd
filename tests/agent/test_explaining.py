import numpy as np
import pytest
from scipy.special import softmax

import dfg
from tests.factored_models import built, random_world
from tests.practice import bandit, drifting, random_tables


@pytest.mark.parametrize("method", dfg.METHODS)
@pytest.mark.parametrize("n_static", [1, 4])
def test_message_passing_parts_add_up_to_what_decided(method, n_static):
    world = random_world(3, n_variables=2 + n_static, n_static=n_static, ends=False, goal="goal")
    agent = dfg.Agent(built(world), method=method, horizon=3)
    agent.step()
    why = agent.explain()
    np.testing.assert_allclose(softmax(why.score), agent.action_probs, atol=1e-6)
    assert ("observation_channels" in why.parts) == (method in dfg.METHODS[-3:])


@pytest.mark.parametrize("method", ["efe", "aif-mp", "loopy-bp", "lookahead"])
def test_precision_is_a_softmax_of_the_scores(method):
    options = {"max_steps": 3} | ({} if method == "lookahead" else {"horizon": 3})
    agent = dfg.Agent(drifting(random_tables(2)), method=method, precision=0.3, seed=0, **options)
    agent.step({"light": 1})
    np.testing.assert_allclose(agent.action_probs, softmax(0.3 * agent.explain().score))


def test_look_ahead_owes_its_listening_to_what_it_will_hear():
    tiger = dfg.io.read_pomdp("tests/data/tiger.pomdp")
    agent = dfg.Agent(tiger)
    listen = agent.step()
    why, solution = agent.explain(), agent.solution
    np.testing.assert_allclose(why.score, solution.action_values([0.5, 0.5]))
    assert why.unobserved[listen] == pytest.approx(-1 + tiger.discount * solution.value, abs=1e-3)
    assert why.observation[listen] > 1
    np.testing.assert_allclose(np.delete(why.observation, listen), 0, atol=1e-3)


def test_on_marginals_only_a_check_owes_anything_to_its_reading():
    model = dfg.envs.make("rocks", size=7, rocks=8).model
    agent = dfg.Agent(model, solution=dfg.solve(model, seconds=0.5))
    action = agent.step()
    why = agent.explain()
    assert why.score.argmax() == action
    is_check = np.array(["check" in name for name in why.actions])
    assert why.observation[is_check].max() > 0.01 > why.observation[~is_check].max()


def test_it_is_shown_as_text_in_a_terminal_a_notebook_and_a_picture():
    model = dfg.FactoredModel(variables={"x": dfg.Variable(2)}, actions=["<b>", "$^$"])
    agent = dfg.Agent(model, method="efe")
    with pytest.raises(dfg.InvalidInputError, match="Call step first"):
        agent.explain()
    agent.step()
    why = agent.explain()
    assert repr(why).split()[:6] == [
        "action",
        "probability",
        "pragmatic",
        "epistemic",
        "novelty",
        "score",
    ]
    assert "&lt;b&gt;" in why._repr_html_()
    figure = dfg.plot.explanation(why)
    figure.draw_without_rendering()
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["<b>", "$^$"]


def test_an_episodes_picture_shows_what_was_observed():
    model = bandit(max_steps=3)
    for own in model, model.flatten():
        frames = dfg.experiments.record(own, method="efe")
        labels = [
            text.get_text()
            for axes in dfg.plot.episode(own, frames).axes
            for text in axes.get_xticklabels()
        ]
        for frame in frames:
            assert any(
                text.startswith(f"{frame.step}:") and f"payout: {frame.readings['payout']}" in text
                for text in labels
            )
