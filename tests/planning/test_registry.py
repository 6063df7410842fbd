"""Planners from outside the package, and a ninth row of switches."""

import numpy as np
import pytest

import dfg
from dfg.experiments import play, record
from dfg.planning import Switches, register_method, registry
from dfg.schemes.messages.methods import METHOD_TABLE
from tests.problems import in_float64, random_problem


@pytest.fixture(autouse=True)
def _leave_the_registry_as_it_was():
    yield
    for name in {*registry._FACTORIES} - {*dfg.METHODS, "efe", "lookahead", "auto"}:
        del registry._FACTORIES[name], registry._FOR_FACTORED[name]
        METHOD_TABLE.pop(name, None)
    registry._takes.cache_clear()


class Sceptic(dfg.Planner):
    """Listens until it is sure enough, and then names the likeliest hypothesis."""

    def __init__(self, model, *, enough=0.9):
        self.n_actions, self.enough = model.n_actions, enough

    def choose(self, belief, steps_left):
        theta = belief.theta_marginals()
        sure = (theta.max(axis=1) > self.enough) | (steps_left == 1)
        action = np.where(sure, theta.argmax(axis=1), 2)
        return dfg.Choice(action, np.eye(self.n_actions)[action])


def doors():
    def sound(x, door):
        return {door: 0.8, "right" if door == "left" else "left": 0.2} if x == "listen" else None

    return dfg.build_model(
        start="hall",
        actions=["left", "right", "listen"],
        hypotheses=["left", "right"],
        step=lambda x, u, _: u,
        sensors={"sound": sound},
        success=lambda x, door: x == door,
        terminal=lambda x, _: x in ("left", "right"),
        max_steps=30,
    )


def test_a_planner_from_outside_plays_in_an_agent_and_in_play():
    dfg.register_planner("sceptic", Sceptic)
    agent = dfg.Agent(doors(), method="sceptic")
    assert [agent.step([heard]) for heard in (None, "right", "right")] == [2, 2, 1]
    assert (agent.action_name, agent.solution) == ("right", None)

    hasty, patient = (play(doors(), 400, method="sceptic", enough=p) for p in (0.7, 0.99))
    assert (hasty.steps == 2).all()
    assert 0.74 < hasty.success.mean() < 0.86
    assert patient.success.mean() > 0.98
    assert record(doors(), method="sceptic")[0].action == 2


@pytest.mark.parametrize("action", [[3], [-2], [0, 0], [0.5]])
def test_a_choice_that_is_no_action_is_refused(action):
    class Wild(dfg.Planner):
        def choose(self, belief, steps_left):
            return dfg.Choice(action, [[1, 0, 0]])

    dfg.register_planner("wild", lambda model: Wild())
    with pytest.raises(dfg.InvalidInputError, match="Wild must choose"):
        dfg.Agent(doors(), method="wild").step()


def test_the_registry_refuses_what_it_cannot_honour():
    dfg.register_planner("sceptic", Sceptic)
    for call, message in [
        (lambda: dfg.register_planner("aif-mp", Sceptic), "already a method"),
        (lambda: dfg.Agent(doors(), method="skeptic"), "Did you mean 'sceptic'"),
        (lambda: dfg.Agent(doors(), method="sceptic", damping=0.5), "damping has no effect"),
        (lambda: play(doors(), enough=0.5), "enough has no effect"),
        (lambda: dfg.plan(doors(), method="sceptic"), "passes no messages"),
    ]:
        with pytest.raises(dfg.InvalidInputError, match=message):
            call()


@pytest.mark.parametrize("method", ["precise-info-seeking", "dyn-channel", "lookahead"])
def test_an_agent_and_play_take_the_same_steps(method):
    model, only = doors(), np.zeros(1, int)
    for episode in range(4):
        agent, ongoing = dfg.Agent(model, method=method), dfg.envs.World(model).begin([episode])
        for frame in record(model, episode, method=method)[:-1]:
            assert agent.step(ongoing.observe(only)[0]) == frame.action
            np.testing.assert_allclose(agent.theta_belief, frame.theta_belief)
            ongoing.act(only, np.array([frame.action]))


@in_float64
def test_a_ninth_row_that_the_sweep_can_solve(backend):
    register_method("channels-only", Switches(observation_channels=True), damping=0.9)
    problem, options = random_problem(0), {"horizon": 3, "method": "channels-only"}
    swept = problem.plan(**options)
    assert (swept.iterations, swept.converged) == (1, True)
    backend.close(swept.action_probs, problem.plan(**options, iterations=2000).action_probs, 1e-5)
    assert play(doors(), 5, method="channels-only").steps.all()


def test_a_row_that_the_sweep_cannot_solve_is_iterated_or_refused():
    register_method("greedy-seeker", Switches(observation_channels=True, greedy=True), damping=0.9)
    problem, options = random_problem(0), {"horizon": 3, "method": "greedy-seeker"}
    settled, iterated = problem.plan(**options), problem.plan(**options, iterations=2000)
    assert settled.converged
    assert settled.iterations > 1
    np.testing.assert_allclose(settled.action_probs, iterated.action_probs, atol=1e-6)
    with pytest.raises(dfg.InvalidInputError, match="cannot go with ambiguity"):
        register_method("confused", Switches(observation_channels=True, ambiguity=True))
