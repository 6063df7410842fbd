"""The limits of the planners, look-ahead and the builder, for benchmarks/limits.py."""

from functools import partial

import numpy as np
from scipy import sparse

import dfg


def ring(n_states, n_actions, n_hypotheses=1, **more):
    """Each action moves on by its own number of states, or slips."""
    x, u = np.divmod(np.arange(n_states * n_actions), n_actions)
    slips = np.linspace(0.3, 0.7, n_hypotheses)
    moves = dfg.SparseTransition(
        source=np.r_[x, x],
        action=np.r_[u, u],
        target=np.r_[x, (x + u + 1) % n_states],
        probability=np.repeat([slips, 1 - slips], len(x), axis=0),
    )
    rules = dfg.Rules(state_belief=np.full(n_states, 1 / n_states))
    return dfg.Model(transition=moves, goal=np.linspace(1, 2, n_states), rules=rules, **more)


def plan(sizes, horizon, method="aif-mp", iterations=2, backend="numba", items=()):
    model = ring(*sizes)
    beliefs = np.broadcast_to(model.rules.state_belief, (*items, model.n_states))
    with dfg.use_backend(backend):
        made = dfg.plan(model, beliefs, horizon=horizon, method=method, iterations=iterations)
        return np.asarray(made.action if items else made.state_marginals)


def solve(sizes, horizon, outcomes=0, n_sensors=1):
    chances = np.random.default_rng(0).dirichlet(np.ones(max(outcomes, 1)), 50).T[:, :, None]
    sensors = [dfg.Shared(chances, np.arange(sizes[0]) % 50)] * n_sensors if outcomes else None
    return dfg.solve(ring(*sizes, observation=sensors), horizon=horizon, seconds=20)


def solve_still(n_hypotheses):
    stay, theta = np.arange(10_000)[:, None, None], np.full(n_hypotheses, 1 / n_hypotheses)
    rules = dfg.Rules(state_belief=0, theta_belief=theta, reward=1.0 * stay, max_steps=5)
    return dfg.solve(dfg.Model(next_state=stay, rules=rules))


def as_model(n_states, n_outcomes, fan):
    rows = np.arange(n_states).repeat(fan)
    columns = (rows + np.tile(np.arange(fan), n_states)) % n_states
    moves = sparse.csr_array((np.full(len(rows), 1 / fan), (rows, columns)))
    sights = np.random.default_rng(0).dirichlet(np.ones(n_outcomes), (1, n_states))
    model = dfg.Pomdp([moves], sights, np.zeros((1, n_states))).to_model()
    return dfg.Agent(model, horizon=1, goal=np.ones(model.n_states), joint=True).step("no reading")


def build(n_states, n_hypotheses=1, fan=1, **more):
    def step(x, u, _):
        return {(x + u + k) % n_states: 1 / fan for k in range(fan)}

    return dfg.build_model(
        start=0, actions=[1, 2], hypotheses=range(n_hypotheses), step=step, **more
    )


def sides(call, below, above, **options):
    return partial(call, *below, **options), partial(call, *above, **options)


def by_horizon(call, sizes, most, **options):
    return sides(call, (sizes, most), (sizes, most + 1), **options)


CASES = {
    "horizon": by_horizon(plan, (10, 2), 100_000),
    "iterations": tuple(partial(plan, (3, 2), 2, iterations=n) for n in (10**7, 10**7 + 1)),
    "messages, 2 actions": by_horizon(plan, (12_500, 2), 1999),
    "messages, 20 actions": by_horizon(plan, (12_500, 20), 285),
    "messages, dyn-channel": by_horizon(plan, (12_500, 2, 2), 1999, method="dyn-channel"),
    "messages, hypotheses": by_horizon(plan, (2, 2, 50_000), 749, method="nuijten-mp"),
    "messages, a batch": by_horizon(plan, (12_500, 2), 1999, items=(2,)),
    "messages, on JAX": by_horizon(plan, (14_640, 2), 1024, backend="jax"),
    "look-ahead's horizon": by_horizon(solve, (10, 2), 100_000),
    "look-ahead's grid": sides(solve_still, (10_000,), (10_001,)),
    "look-ahead's pairs": sides(solve, ((250_000, 2, 2), 5), ((250_001, 2, 2), 5)),
    "look-ahead's values": by_horizon(solve, (200_000, 2), 61),
    "look-ahead's readings": sides(solve, ((100_000, 2), 5, 2, 500), ((100_000, 2), 5, 2, 501)),
    "look-ahead's sensor": sides(solve, ((100_000, 2), 5, 200), ((100_000, 2), 5, 201)),
    "a Pomdp's moves": sides(as_model, (100_000, 2, 250), (100_001, 2, 250)),
    "a Pomdp's sensor": sides(as_model, (100_000, 500, 1), (100_001, 500, 1)),
    "builder's states": sides(build, (200_000,), (200_001,)),
    "builder's calls": sides(build, (100, 100_000), (100, 100_001)),
    "builder's moves": sides(build, (50, 50_000, 10), (50, 50_001, 10)),
    "builder's sensor": sides(build, (10_000,), (10_001,), sensors={"x": lambda x, _: x}),
}
