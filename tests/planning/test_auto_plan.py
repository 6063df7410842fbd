"""What `dfg.plan` gives when no method is named."""

import jax
import numpy as np
import pytest

import dfg
from benchmarks import everyday


def built(problem, **changes):
    return dfg.build_model(**problem | changes)


def test_a_reward_is_followed_unless_a_goal_is_stated(backend, tmp_path):
    dfg.io.save_model(built(everyday.fare()), tmp_path / "fare")
    for model in built(everyday.fare()), dfg.io.load_model(tmp_path / "fare"):
        plan = dfg.plan(model)
        assert (plan.action_name, plan.method, plan.horizon) == ("bus", "dynamic-programming", 3)
        assert (plan.action_probs.tolist(), plan.converged, plan.solution.value) == (
            [0, 1],
            True,
            -1,
        )
        for option in {"goal": [0, 1]}, {"sharpness": 10}:
            assert dfg.plan(model, **option).method == "precise-info-seeking"
    stated = built(everyday.fare(), terminal_goal=lambda s, _: s == "work")
    for model in stated, built(everyday.fare(), reward=None):
        assert dfg.plan(model).method == "precise-info-seeking"
    assert dfg.plan(stated, method="auto").action_name == "bus"


def test_it_is_what_an_agent_would_do_from_each_belief():
    tiger = built(everyday.one_tiger(listen=1))
    beliefs = [[0.5, 0.5], [0.99, 0.01], [0.01, 0.99], [2, 1]]
    batch = dfg.plan(tiger, "hall", beliefs)
    assert batch.action_name == ["listen", "right", "left", None]
    assert batch.status.tolist()[3] == dfg.Status.INVALID_INPUT
    assert batch.ok.tolist() == [True, True, True, False]
    assert batch[1].action == dfg.Agent(tiger, "hall", beliefs[1]).step()
    assert dfg.plan(tiger, "hall", beliefs[0], horizon=1).action_name != "listen"
    assert "batch of 4" in repr(batch)


def test_a_batch_of_known_states_shares_one_solution():
    model = built(everyday.cliff())
    batch = dfg.plan(model, np.eye(model.n_states)[:9])
    assert len(set(batch.solution)) == 1
    assert batch.action.tolist() == [dfg.plan(model, x).action for x in np.eye(model.n_states)[:9]]


@pytest.mark.parametrize("part", ["channels", "state_marginals", "free_energy"])
def test_it_has_no_messages_and_says_so(part):
    with pytest.raises(dfg.InvalidInputError, match=r"follows the model's reward.*name a method"):
        getattr(dfg.plan(built(everyday.fare())), part)


@pytest.mark.usefixtures("jax64")
def test_it_cannot_be_traced_and_says_so():
    with pytest.raises(dfg.InvalidInputError, match="cannot be traced"):
        jax.jit(lambda belief: dfg.plan(built(everyday.fare()), belief).action)(np.eye(2)[0])
