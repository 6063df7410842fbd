"""Running a scheme as one jitted computation."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dfg import jax as backend
from dfg.policy_records import PolicySwitches
from dfg.records import Array, Decision, GoalUse, Query, Switches, Task
from dfg.threads import in_chunks

xp = jnp

# Values in flight for a chunk of a batch: to fit a core's cache, or to fill an accelerator.
CPU_CHUNK_VALUES = 1 << 16
ACCELERATOR_CHUNK_VALUES = 1 << 26


class Known(int):
    """An integer that stays a Python value under `jit`."""


for _static in (Switches, GoalUse, PolicySwitches, Known):
    jax.tree_util.register_static(_static)


def precision() -> Any:
    return jax.dtypes.canonicalize_dtype(np.float64)


def is_traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def select(condition: Array, if_true: Array, if_false: Array) -> Array:
    return jnp.where(condition, if_true, if_false)


def select_rows(conditions: Array, if_true: Array, if_false: Array) -> Array:
    return jnp.where(conditions, if_true, if_false)


def put(table: Array, index: int, row: Array) -> Array:
    return table.at[index].set(row[0])


def within(messages: Array, count: int) -> Array:
    return jnp.where(jnp.arange(len(messages))[:, None] < count, messages, 0.0)


@partial(jax.jit, static_argnums=0)
def call(scheme: Callable[..., Any], *arguments: Any) -> Any:
    return scheme(backend, *arguments)


def execute(scheme: Callable[..., Any], *arguments: Any) -> Any:
    # Its steps differ in shape, so Python runs the loop and each step is jitted.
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


def _chunk_size(task: Task, rest: tuple[Any, ...], n_items: int) -> int:
    """One of a few powers of two, since each is a compilation."""
    values = task.edges.row.size + sum(leaf.size for leaf in jax.tree.leaves(rest))
    on_cpu = jax.default_backend() == "cpu"
    fits = max(1, (CPU_CHUNK_VALUES if on_cpu else ACCELERATOR_CHUNK_VALUES) // values)
    enough = 8 ** math.ceil(math.log2(n_items) / 3)
    return min(1 << (fits.bit_length() - 1), enough)


def batch(scheme: Callable[..., Any], task: Task, queries: Query, *rest: Any) -> Decision:
    if is_traced((queries, jnp.zeros(()))):
        return _mapped(scheme, _differentiable(task, queries), queries, *rest)
    n_items, queries = queries.batch_size, jax.device_get(queries)
    size, rest = _chunk_size(task, rest, n_items), jax.device_put(rest)
    x64 = precision() == np.float64

    def chunk(first: int, last: int) -> Decision:
        items = np.arange(first, first + size).clip(max=last - 1)
        state, theta, goal = queries
        part = Query(state[items % len(state)], theta[items % len(theta)], goal)
        if len(goal) > 1:
            part = part._replace(log_goal=goal[items])
        with jax.enable_x64(x64):  # the caller may have set it for its own thread only
            return jax.device_get(_mapped(scheme, task, part, *rest))

    fields = zip(*in_chunks(chunk, n_items, size), strict=True)
    return jax.device_put(Decision(*(np.concatenate(field)[:n_items] for field in fields)))


@partial(jax.jit, static_argnums=0)
def run_each(scheme: Callable[..., Any], task: Any, items: Any) -> Any:
    size = max(map(len, items))
    if size == 1:  # under vmap, a gradient would run every iteration that the limit allows
        result = scheme(backend, task, jax.tree.map(lambda field: field[0], items))
        return jax.tree.map(lambda field: field[None], result)
    items = jax.tree.map(lambda field: jnp.broadcast_to(field, (size, *field.shape[1:])), items)
    return jax.vmap(partial(scheme, backend, task))(items)
