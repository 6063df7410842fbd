"""The same problems, set up in other libraries."""

import jax
import jax.numpy as jnp
import numpy as np

import dfg
from benchmarks.workloads import seconds_each


def corridor(rows=4, columns=8):
    """A fully observed grid with five actions, and a preference for its far corner."""
    n = rows * columns
    row, column = np.divmod(np.arange(n), columns)
    steps = [(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)]
    targets = [
        (row + i).clip(0, rows - 1) * columns + (column + j).clip(0, columns - 1) for i, j in steps
    ]
    model = dfg.Model(
        next_state=np.stack(targets, 1)[:, :, None],
        observation=np.eye(n)[None, :, :, None],
        goal=np.exp(3.0 * np.eye(n)[-1, :, None]),
    )
    return model, np.eye(n)[0]


def pymdp_seconds(model, start, horizon):
    """One jitted `infer_policies`."""
    from pymdp.agent import Agent

    agent = Agent(
        A=[jnp.asarray(model.dense_observation()[0, :, :, 0])],
        B=[jnp.asarray(model.dense_transition()[:, :, 0])],
        C=[jnp.log(model.dense_goal()[:, 0])],
        policy_len=horizon,
    )
    infer = jax.jit(lambda belief: agent.infer_policies([belief])[0])
    return seconds_each(infer, [jnp.asarray(start)[None, None]] * max(1, 500 // 4**horizon * 4))
