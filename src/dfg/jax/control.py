"""Running a scheme as one jitted computation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dfg import jax as backend
from dfg.records import Array, Decision, GoalUse, Query, Switches, Task

xp = jnp

CPU_CHUNK_WORK = 1 << 19  # edge steps in flight: a core's cache on the CPU, ample on a GPU
ACCELERATOR_CHUNK_WORK = 1 << 27


class Known(int):
    """An integer that stays a Python value under `jit`."""


for _static in (Switches, GoalUse, Known):
    jax.tree_util.register_static(_static)


def precision() -> Any:
    return np.float64 if jax.config.jax_enable_x64 else np.float32


def is_traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def select(condition: Array, if_true: Array, if_false: Array) -> Array:
    return jnp.where(condition, if_true, if_false)


def within(messages: Array, count: int) -> Array:
    return jnp.where(jnp.arange(len(messages))[:, None] < count, messages, 0.0)


@partial(jax.jit, static_argnums=0)
def call(scheme: Callable[..., Any], *arguments: Any) -> Any:
    return scheme(backend, *arguments)


def _differentiable(task: Task, inputs: Any) -> Task:
    """Under the caller's transformation, fix the loop lengths, which a gradient needs."""
    if not is_traced(inputs):
        return task
    horizon, iterations = Known(task.options.horizon), Known(task.options.iterations)
    return task._replace(options=task.options._replace(horizon=horizon, iterations=iterations))


def run(scheme: Callable[..., Any], task: Task, query: Query, *rest: Any) -> Any:
    return call(scheme, _differentiable(task, query), query, *rest)


@partial(jax.jit, static_argnums=0)
def _mapped(scheme: Callable[..., Any], task: Task, queries: Query, *rest: Any) -> Decision:
    size = queries.batch_size
    queries = Query(*(jnp.broadcast_to(field, (size, *field.shape[1:])) for field in queries))
    return jax.vmap(lambda query: scheme(backend, task, query, *rest)[0])(queries)


def batch(scheme: Callable[..., Any], task: Task, queries: Query, *rest: Any) -> Decision:
    return _mapped(scheme, _differentiable(task, queries), queries, *rest)
