"""Expected free energy, learning and fitting, beside pymdp's jitted code.

python -m benchmarks.compare_practice [steps fitting]
"""

import sys
import warnings

import equinox
import jax
import jax.numpy as jnp
import numpy as np
from pymdp.agent import Agent

import dfg
from benchmarks.peers import corridor
from benchmarks.workloads import seconds_each, table

MOST_LISTED = 8  # the longest policies that pymdp is given
SUBJECTS, TRIALS, TURNS = 20, 100, 7


def grid():
    """It learns a sensor whose prior blurs each cell with the next."""
    model, start = corridor()
    counts = 4 * np.eye(32) + np.roll(np.eye(32), 1, axis=0)
    moves = model.dense_transition()[:, :, 0]
    return {
        "A": [counts / 5],
        "pA": [counts],
        "B": [moves],
        "C": [3 * np.eye(32)[-1]],
        "D": [start],
    }


def bandit():
    moves = np.eye(2)[:, None].repeat(2, axis=1)
    return {
        "A": [np.full((2, 2), 0.5)],
        "pA": [np.ones((2, 2))],
        "B": [moves],
        "C": [np.r_[0, 2.0]],
        "D": [np.r_[1.0, 0]],
    }


def pymdp_agent(tables, **options):
    arrays = {name: [*map(jnp.asarray, own)] for name, own in tables.items()}
    return Agent(**arrays, learn_A=True, use_param_info_gain=True, **options)


def pymdp_step(tables, horizon):
    agent = pymdp_agent(tables, policy_len=horizon)

    @jax.jit
    def step(a, counts, prior, seen):  # passing the whole agent would cost more
        own = equinox.tree_at(lambda own: (own.A, own.pA), agent, (a, counts))
        beliefs = own.infer_states([seen], prior)
        own = own.infer_parameters(beliefs, [seen], None)
        action = own.sample_action(own.infer_policies(beliefs)[0])
        return action, own.A, own.pA, own.update_empirical_prior(action, beliefs)

    given, seen = (agent.A, agent.pA, agent.D), np.zeros((1, 1), np.int32)
    return lambda _: step(*given, seen)[0]


def our_step(tables, horizon):
    model = dfg.io.from_pymdp(**tables, policy_len=horizon, use_param_info_gain=True)
    agent = dfg.Agent(model, method="efe")
    return lambda _: agent.step([0], last_action=0)


def cells(calls, items):
    """Ours, and any peer's. They take turns, and the best turn of each counts."""
    turns = range(TURNS if len(items) > 1 else 2)
    ours, *peers = np.min([[seconds_each(call, items, 1) for call in calls] for _ in turns], axis=0)
    return f"{1e6 * ours:,.0f}", "".join(f"{1e6 * own:,.0f} ({own / ours:,.1f}x)" for own in peers)


def steps():
    def row(name, tables, horizon):
        sides = [our_step, pymdp_step][: 1 + (horizon <= MOST_LISTED)]
        items = range(1 if horizon == MOST_LISTED else 200)
        return name, horizon, *cells([side(tables, horizon) for side in sides], items)

    cases = [("bandit", bandit(), 1), *(("4 x 8 grid", grid(), n) for n in (1, 2, 3, 4, 8, 15))]
    table(["task", "horizon", "dfg, µs", "pymdp, µs"], (row(*case) for case in cases))


def fitting():
    """Of each subject's preference, precision and learning rate, in float32."""
    seen, actions = np.random.default_rng(0).integers(2, size=(2, SUBJECTS, TRIALS))
    model = dfg.io.from_pymdp(**bandit(), use_param_info_gain=True)

    agent = pymdp_agent(bandit(), batch_size=SUBJECTS)

    def ours(traits, seen, actions):
        own = model.with_tables(preferences={0: traits[0] * np.r_[0, 1]})
        return dfg.log_likelihood(
            own, {0: seen}, actions, precision=traits[1], learning_rate=traits[2]
        ).sum()

    def theirs(traits):
        def step(carried, record):
            (a, counts, prior), (y, action) = carried, record
            new = a, counts, [traits[:, :1] * np.r_[0, 1]], traits[:, 1]
            own = equinox.tree_at(lambda own: (own.A, own.pA, own.C, own.gamma), agent, new)
            beliefs = own.infer_states([y], prior)
            own = own.infer_parameters(beliefs, [y], None, lr_pA=traits[:, 2])
            chance = jnp.take_along_axis(own.infer_policies(beliefs)[0], action, 1)
            return (own.A, own.pA, own.update_empirical_prior(action, beliefs)), jnp.log(chance)

        records = seen.T[..., None], actions.T[..., None]
        return jax.lax.scan(step, (agent.A, agent.pA, agent.D), records)[1].sum()

    totals = lambda traits: jax.vmap(ours)(traits, seen, actions).sum(), theirs
    gradients = [jax.jit(jax.grad(total)) for total in totals]
    traits = jnp.tile(jnp.array([2, 1.5, 0.5]), (SUBJECTS, 1))
    with dfg.use_backend("jax"):
        np.testing.assert_allclose(*(own(traits) for own in gradients), rtol=1e-3, atol=1e-2)
        table(["dfg, µs", "pymdp, µs"], [cells(gradients, [traits] * 30)])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or ("steps", "fitting"):
        {"steps": steps, "fitting": fitting}[name]()
