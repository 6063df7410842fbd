"""Running a scheme as one jitted computation."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dfg import jax as backend
from dfg.jax.slices import one_slice, to_the_end
from dfg.policy_records import PolicySwitches
from dfg.records import Array, Decision, GoalUse, Query, Switches, Task
from dfg.threads import in_chunks

xp = jnp

# Values in flight for a chunk of a batch: to fit a core's cache, or to fill an accelerator.
CPU_CHUNK_VALUES = 1 << 16
ACCELERATOR_CHUNK_VALUES = 1 << 26
# Visits to an edge between two chances to stop for Ctrl-C: about half a second.
CPU_SLICE_WORK = 2e7
ACCELERATOR_SLICE_WORK = 2e9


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


def _differentiable(task: Task) -> Task:
    """Under the caller's transformation, fix the loop lengths, which a gradient needs."""
    horizon, iterations = Known(task.options.horizon), Known(task.options.iterations)
    return task._replace(options=task.options._replace(horizon=horizon, iterations=iterations))


def _budget(task: Task, n_items: int, on_cpu: bool) -> float | None:
    """Each item's work in a slice, or None for one sweep so short that it needs no watching."""
    budget = (CPU_SLICE_WORK if on_cpu else ACCELERATOR_SLICE_WORK) / n_items
    short = task.options.iterations == 1 and task.options.horizon * task.edges.row.size < 5 * budget
    return None if short else budget


_single = jax.jit(one_slice, static_argnums=0)


def run(scheme: Callable[..., Any], task: Task, query: Query, *rest: Any) -> Any:
    if is_traced(query):
        return call(scheme, _differentiable(task), query, *rest)
    return to_the_end(_single, scheme, _budget(task, 1, True), task, query, *rest)


def _stacked(items: Any) -> Any:
    """A batch in which the shared fields are repeated for each item."""
    size = max(map(len, items))
    return jax.tree.map(lambda field: jnp.broadcast_to(field, (size, *field.shape[1:])), items)


@partial(jax.jit, static_argnums=0)
def _mapped(
    scheme: Callable[..., Any], budget: Any, pauses: Any, task: Task, queries: Query, *rest: Any
) -> Any:
    def decide(pause: Any, query: Query) -> Any:
        (decision, _), pause = one_slice(scheme, budget, pause, task, query, *rest)
        return decision, pause

    return jax.vmap(decide)(pauses, _stacked(queries))


def _chunk_size(task: Task, rest: tuple[Any, ...], n_items: int, on_cpu: bool) -> int:
    """One of a few powers of two, since each is a compilation."""
    values = task.edges.row.size + sum(leaf.size for leaf in jax.tree.leaves(rest))
    fits = max(1, (CPU_CHUNK_VALUES if on_cpu else ACCELERATOR_CHUNK_VALUES) // values)
    enough = 8 ** math.ceil(math.log2(n_items) / 3)
    return min(1 << (fits.bit_length() - 1), enough)


def batch(scheme: Callable[..., Any], task: Task, queries: Query, *rest: Any) -> Decision:
    here = jnp.zeros(())  # traced if the caller is tracing, and else on the caller's device
    if is_traced(queries):
        task = _differentiable(task)
    if is_traced((queries, here)):
        return _mapped(scheme, None, None, task, queries, *rest)[0]
    n_items, queries, on_cpu = queries.batch_size, jax.device_get(queries), _is_on_cpu(here)
    size, rest = _chunk_size(task, rest, n_items, on_cpu), jax.device_put(rest)
    budget, x64 = _budget(task, size, on_cpu), precision() == np.float64

    def chunk(first: int, last: int) -> Decision:
        items = np.arange(first, first + size).clip(max=last - 1)
        state, theta, goal = queries
        part = Query(state[items % len(state)], theta[items % len(theta)], goal)
        if len(goal) > 1:
            part = part._replace(log_goal=goal[items])
        # The caller may have set these for its own thread only.
        with jax.enable_x64(x64), jax.default_device(here.device):
            return jax.device_get(to_the_end(_mapped, scheme, budget, task, part, *rest))

    fields = zip(*in_chunks(chunk, n_items, size), strict=True)
    return jax.device_put(Decision(*(np.concatenate(field)[:n_items] for field in fields)))


def _is_on_cpu(array: Array) -> bool:
    return array.device.platform == "cpu"


@partial(jax.jit, static_argnums=0)
def _each(scheme: Callable[..., Any], budget: Any, pauses: Any, task: Any, items: Any) -> Any:
    def solve(pause: Any, item: Any) -> Any:
        return one_slice(scheme, budget, pause, task, item)

    if max(map(len, items)) > 1:
        return jax.vmap(solve)(pauses, _stacked(items))
    # Under vmap, a gradient would run every iteration that the limit allows.
    result, pause = solve(pauses, jax.tree.map(lambda field: field[0], items))
    return jax.tree.map(lambda field: field[None], result), pause


def run_each(scheme: Callable[..., Any], task: Any, items: Any) -> Any:
    budget = None if is_traced((task, items)) else CPU_SLICE_WORK / max(map(len, items))
    return to_the_end(_each, scheme, budget, task, items)
