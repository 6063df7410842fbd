import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dfg
from dfg.core import limits
from dfg.experiments import play
from dfg.planning.lookahead import memory, outcomes, solver, stopping
from tests.problems import DATA

seeds = st.integers(0, 2**32 - 1)


def sparse_rows(rng, *shape):
    table = rng.random(shape) * (rng.random(shape) < 0.6)
    table[..., 0] += ~table.any(axis=-1)
    return table / table.sum(axis=-1, keepdims=True)


def random_tables(seed):
    """Every action has its zeros in the same places for all seeds, so that JAX compiles once."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(0)
    tables = [sparse_rows(fixed, *shape) * rng.random(shape) for shape in [(2, 5, 5), (2, 5, 3)]]
    return *(t / t.sum(axis=2, keepdims=True) for t in tables), rng.normal(size=(2, 5))


def expectimax(transition, observation, reward, discount, belief, steps):
    if steps == 0 or not belief.any():
        return 0.0
    rest = transition, observation, reward, discount
    return max(
        belief @ r + discount * sum(expectimax(*rest, belief @ t * seen, steps - 1) for seen in o.T)
        for t, o, r in zip(transition, observation, reward, strict=True)
    )


@given(seeds)
def test_the_backup_is_one_step_of_look_ahead(backend, seed):
    (transition, observation, reward), rng = random_tables(seed), np.random.default_rng(seed)
    pomdp = dfg.Pomdp(transition, observation, reward, discount=0.9)
    beliefs, vectors = sparse_rows(rng, 3, 5), rng.normal(size=(4, 5))
    later = np.einsum("ns,ast,ato,mt->naom", beliefs, transition, observation, vectors)
    values = beliefs @ reward.T + 0.9 * later.max(axis=3).sum(axis=2)
    new, actions = dfg.ops.point_backup(pomdp, beliefs, vectors)
    backend.close((new * beliefs).sum(axis=1), values.max(axis=1))
    backend.close(values[range(3), actions], values.max(axis=1))


@pytest.mark.parametrize("seed", range(3))
def test_a_finite_horizon_equals_enumeration(backend, seed):
    tables = random_tables(seed)
    pomdp = dfg.Pomdp(*tables, discount=0.9)
    solution = dfg.solve(pomdp, horizon=4)
    assert solution.converged
    backend.close(
        [solution.value, solution.upper_bound], expectimax(*tables, 0.9, pomdp.start, 4), 1e-5
    )


def test_the_tiger_has_its_published_value(backend):
    tiger = dfg.io.read_pomdp(DATA / "tiger.pomdp")
    names = {"actions": tiger.actions, "outcomes": tiger.outcomes}
    tiger = dfg.Pomdp(tiger.transition, tiger.observation, tiger.reward, discount=0.75, **names)
    solution = dfg.solve(tiger, tolerance=1e-4)
    assert solution.value - 1e-3 <= 1.933439 <= solution.upper_bound + 1e-3 < 1.96
    belief = tiger.start
    for _ in range(2):
        assert solution.act(belief) == 0
        belief = tiger.update(belief, "listen", "hear-left")
    assert tiger.actions[solution.act(belief)] == "open-right"


@pytest.mark.parametrize("leaves", [512, 1])
@pytest.mark.parametrize("seed", range(4))
def test_a_models_bounds_hold_however_its_sensors_are_cut_short(seed, leaves, monkeypatch):
    monkeypatch.setattr(outcomes, "LEAVES_PER_STATE", leaves)
    rng = np.random.default_rng(seed)
    moves, sensors = sparse_rows(rng, 2, 2, 3, 3), rng.dirichlet([1, 1], (4, 3, 2))
    reward = rng.normal(size=(3, 2, 2))
    model = dfg.Model(
        transition=moves.transpose(3, 2, 1, 0),
        observation=sensors.transpose(0, 3, 1, 2),
        rules=dfg.Rules(state_belief=[0.5, 0.5, 0], reward=reward, max_steps=2),
    )
    transition = np.einsum("uhxy,hg->uxhyg", moves, np.eye(2)).reshape(2, 6, 6)
    every = itertools.product((0, 1), repeat=4)
    seen = np.array([sensors[range(4), :, :, y].prod(axis=0).ravel() for y in every])
    flat = transition, [seen.T] * 2, reward.transpose(1, 0, 2).reshape(2, 6), 1
    best = sum(expectimax(*flat, np.repeat([0.25, 0.25, 0], 2) * first, 2) for first in seen)
    solution = dfg.solve(model)
    assert solution.value - 1e-9 <= best <= solution.upper_bound + 1e-9
    assert solution.converged or leaves == 1


@pytest.mark.parametrize(
    ("name", "score", "least"),
    [
        ("wumpus", "success", 0.58),
        ("frozen-lake", "success", 0.935),
        ("rocksample", "reward", 3.85),
    ],
)
def test_the_bundled_worlds_on_a_small_budget(name, score, least, monkeypatch):
    monkeypatch.setattr(stopping, "USUAL_WORK", 0.3 * stopping.USUAL_WORK)
    world = dfg.envs.make(name)
    scores = getattr(play(world, 400, method="lookahead"), score)
    solution = dfg.experiments.solve_world(world)
    error = 3 * scores.std() / 20
    assert least < scores.mean() < solution.upper_bound + error
    assert scores.mean() > solution.value - error


def test_the_default_budget_repeats_and_leaves_the_global_generator_alone(monkeypatch):
    monkeypatch.setattr(stopping, "USUAL_WORK", 0.02 * stopping.USUAL_WORK)
    before = np.random.get_state()[1].copy()
    runs = [play(dfg.envs.Wumpus(3), 30, method="lookahead", batch_size=n) for n in (30, 7)]
    np.testing.assert_equal(*runs)
    assert (np.random.get_state()[1] == before).all()


def test_one_solution_serves_an_agent_that_is_overruled():
    def step(x, action, _):
        return min(max(x + action, -3), 3)

    def reward(x, action, ahead, _):
        return {3: 10, -3: 9}.get(ahead, 0)

    model = dfg.build_model(start=0, actions=[1, -1], step=step, reward=reward, max_steps=3)
    agent = dfg.Agent(model, method="lookahead")
    assert agent.step() == 0
    solution = agent.solution
    assert agent.step(last_action=-1) == 1
    assert agent.solution is solution
    assert solution.value_at(agent.belief, 2) == 9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: dfg.plan(m, method="lookahead"), "Use dfg.solve or dfg.Agent"),
        (lambda m: dfg.Agent(m, method="lookahead", damping=0.5), "damping has no effect"),
        (lambda m: dfg.Agent(m, seconds=1, damping=0.5), "seconds has no effect"),
        (lambda m: dfg.solve(m, horizon=10**6), "horizon.* limit of 100,000"),
        (lambda m: dfg.solve(m, "15"), "already ended"),
        (lambda m: dfg.Pomdp(np.ones((1, 2, 2)), None, [[0, 0]]), "sums to 2"),
        (
            lambda m: dfg.ops.point_backup(dfg.Pomdp([[[1]]], None, [[0]]), [[1]], [[1, 2]]),
            "shapes",
        ),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(dfg.InvalidInputError, match=message):
        call(dfg.envs.FrozenLake().model)


def test_the_stages_fit_up_to_the_limit(monkeypatch):
    tiger = dfg.io.read_pomdp(DATA / "tiger.pomdp")
    monkeypatch.setattr(limits, "SEARCH_VALUES", limits.SEARCH_VALUES._replace(most=100))
    assert dfg.Agent(tiger, max_steps=5).step() == 0
    assert dfg.solve(tiger, horizon=4, seconds=0.2).horizon == 4
    with pytest.raises(dfg.TooLargeError, match=r"120 pairs .* limit of 100\."):
        dfg.solve(tiger, horizon=5)


def test_the_policy_keeps_its_promise_after_vectors_made_way(monkeypatch):
    """A long walk needs a vector for every step, and the search keeps few at hand."""
    monkeypatch.setattr(memory, "VECTOR_GROWTH", 1.0)
    monkeypatch.setattr(solver, "LEAST_BLOCKED", 10**6)

    def step(place, action, _):
        x, y = np.clip(np.add(place, action), 0, 24).tolist()
        return {(x, y): 0.9, place: 0.1} if (x, y) != place else place

    model = dfg.build_model(
        start=(0, 0),
        actions=[(0, 1), (0, -1), (1, 0), (-1, 0)],
        hypotheses=[(24, 0), (24, 12), (24, 24)],
        step=step,
        sensors={"sign": lambda at, goal: goal if at == (0, 2) else None, "at": lambda at, _: at},
        success=lambda at, goal: at == goal,
        discount=0.99,
    )
    world = dfg.envs.World(model)
    world.max_steps = 2000
    promised = dfg.experiments.solve_world(world).value
    assert play(world, 60, method="lookahead").reward.mean() > promised - 0.04 > 0.5
