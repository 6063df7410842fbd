import numpy as np
import pytest

import dfg
from tests.practice import bandit, drifting, random_tables


def test_a_transition_gains_its_pair_marginal(backend):
    tables = random_tables(0)
    agent = dfg.Agent(drifting(tables, learns=True), method="efe")
    agent.observe({"light": 1}, last_action=0)
    joint = np.einsum(
        "i,ij,jk->ijk", tables["start"], tables["step"][:, 0], tables["sensor"][..., 1]
    )
    joint /= joint.sum()
    backend.close(agent.counts["place"][:, 0] - 4 * tables["step"][:, 0], joint.sum(axis=2))
    backend.close(agent.counts["place"][:, 1], 4 * tables["step"][:, 1])
    backend.close(agent.counts["light"][..., 1] - 4 * tables["sensor"][..., 1], joint.sum(axis=0))


def test_a_bandit_that_reverses():
    rng, right = np.random.default_rng(0), []
    for _ in range(30):
        agent, shown = dfg.Agent(bandit(), method="efe", forgetting=0.1), None
        for trial in range(200):
            arm = agent.step(shown)
            is_best = arm == trial // 100
            shown = {"payout": "win" if rng.random() < (0.85 if is_best else 0.15) else "loss"}
            right += [is_best] * (trial >= 120)
    assert np.mean(right) > 0.9


def test_a_slippery_lake_is_learnt():
    holes, steps = {5, 7, 11, 12}, [(0, -1), (1, 0), (0, 1), (-1, 0)]
    true = np.zeros((16, 4, 16))
    for cell, action in np.ndindex(16, 4):
        for turn, chance in (-1, 0.1), (0, 0.8), (1, 0.1):
            row, column = np.clip(np.add(divmod(cell, 4), steps[(action + turn) % 4]), 0, 3)
            true[cell, action, 4 * row + column] += chance

    def lake(moves):
        cell = dfg.Variable(
            16, start=0, step=dfg.Categorical(moves, given=["cell", "action"]), seen=True
        )
        return dfg.FactoredModel(
            variables={"cell": cell},
            actions=range(4),
            terminal=lambda state: state["cell"] in holes,
            success=lambda state: state["cell"] == 15,
            discount=0.95,
        )

    def worth(agent):
        policy = np.zeros(16, int)
        for cell in {*range(15)} - holes:
            policy[cell] = dfg.Agent(agent.model, {"cell": cell}, learning_rate=0).step()
        moves = true[range(16), policy] * ~np.isin(range(16), [*holes, 15])[:, None]
        return np.linalg.solve(np.eye(16) - 0.95 * moves, moves[:, 15])[0]

    neighbours = true.any(axis=1, keepdims=True).repeat(4, axis=1)
    agent, rng = dfg.Agent(lake(dfg.Dirichlet(0.3 * neighbours))), np.random.default_rng(0)
    best, first = dfg.solve(lake(true)).value, worth(agent)
    for _ in range(60):
        cell = 0
        while cell not in {*holes, 15}:
            cell = rng.choice(16, p=true[cell, agent.step({"cell": cell})])
        agent.observe({"cell": cell})
        agent.reset()
    assert first < 0.5 * best < 0.9 * best < worth(agent)
    assert not agent.counts["cell"][~neighbours].any()


@pytest.mark.parametrize("method", ["efe", "auto", *dfg.METHODS])
def test_every_planner_acts_on_the_mean(method):
    options = {"method": method, "horizon": 2, "max_steps": 3}
    agent = dfg.Agent(drifting(random_tables(1), learns=True), **options)
    agent.step({"light": 0})
    agent.step({"light": 1})
    agent.reset()
    other = dfg.Agent(agent.model, learning_rate=0, **options)
    assert agent.step() == other.step()
    np.testing.assert_allclose(agent.action_probs, other.action_probs, atol=1e-9)


def test_what_was_learnt_is_saved_and_stays_tied(tmp_path):
    shared = dfg.Dirichlet([[2.0, 0, 1], [1, 1, 1]])
    model = dfg.FactoredModel(
        variables={"x": dfg.Variable(2, seen=True, start=dfg.Dirichlet([1.0, 1.0]))},
        actions=["wait"],
        sensors={name: dfg.Categorical(shared, given=["x"]) for name in "ab"},
        preferences={"a": [[0, 1, 2], [3, 4, 5]]},
        precision=3.0,
        efe_terms=["pragmatic"],
    )
    for round_ in 1, 2:
        agent = dfg.Agent(model, method="efe", horizon=2)
        agent.step({"x": 0, "a": 0, "b": 2})
        assert [*agent.explain().parts["epistemic"]] == [0]
        agent.reset()
        dfg.io.save_model(agent.model, tmp_path / "model")
        model = dfg.io.load_model(tmp_path / "model")
        counts = dfg.Agent(model).counts
        assert (
            counts["a"].tolist() == counts["b"].tolist() == [[2 + round_, 0, 1 + round_], [1, 1, 1]]
        )
        assert counts["start x"].tolist() == [1 + round_, 1]
    assert (model.precision, model.parts.preferences[0].by_step.shape) == (3, (2, 3))


def test_forgetting_and_fixed_tables():
    agent = dfg.Agent(bandit(), method="efe", learning_rate=2, forgetting=0.25)
    agent.observe({"payout": "win"})
    agent.observe({"payout": {"loss": 1}}, last_action="right")
    assert agent.counts["payout"].tolist() == [[1, 2.5], [3, 1]]
    held = dfg.Agent(bandit(fixed="payout"), method="efe")
    held.step({"payout": "win"})
    assert (held.counts["payout"] == 1).all()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (bandit(), {"forgetting": 1.5}, "forgetting must be"),
        (bandit(), {"learning_rate": float("nan")}, "learning_rate must be"),
        (bandit(), {"precision": 0}, "precision must be"),
        (bandit(), {"seed": -1}, "seed must be"),
        (bandit(), {"efe_terms": ["salience"]}, "no term"),
        (bandit(fixed="payout"), {"forgetting": 0.1}, "no Dirichlet table"),
    ],
)
def test_bad_options_are_named(model, options, message):
    with pytest.raises(dfg.InvalidInputError, match=message):
        dfg.Agent(model, method="efe", **options)


@pytest.mark.parametrize("likelihood", [[0, 0], [1, -1], [1, 1, 1], {"draw": 1}, [np.nan, 1]])
def test_a_bad_likelihood_is_refused(likelihood):
    with pytest.raises(dfg.InvalidInputError, match="payout"):
        dfg.Agent(bandit(), method="efe").step({"payout": likelihood})
