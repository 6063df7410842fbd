"""Running a scheme as one jitted computation."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dfg import jax as backend
from dfg.core import Array
from dfg.core.threads import in_chunks
from dfg.jax.support.slices import one_slice, to_the_end
from dfg.protocol.control import Cost, Form, Record, Scheme
from dfg.protocol.messages import GoalUse, Switches
from dfg.protocol.policy import PolicySwitches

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


def is_tracing() -> bool:
    return is_traced(jax.device_put(np.float32(0)))


def select(condition: Array, if_true: Array, if_false: Array) -> Array:
    return jnp.where(condition, if_true, if_false)


def select_rows(conditions: Array, if_true: Array, if_false: Array) -> Array:
    return jnp.where(conditions, if_true, if_false)


def put(table: Array, index: int, row: Array) -> Array:
    return table.at[index].set(row[0])


def within(messages: Array, count: int) -> Array:
    return jnp.where(jnp.arange(len(messages))[:, None] < count, messages, 0.0)


def constant(length: int) -> int:
    return Known(length)


def _budget(cost: Cost, n_items: int, on_cpu: bool) -> float | None:
    """Each item's work in a slice, or None for a run so short that it needs no watching."""
    budget = (CPU_SLICE_WORK if on_cpu else ACCELERATOR_SLICE_WORK) / n_items
    return budget if cost.work > 2 * budget else None


_single = jax.jit(one_slice, static_argnums=0)


def run(scheme: Scheme[Record], *arguments: Any, cost: Cost | None = None) -> Record:
    if Form.of(scheme) is Form.IRREGULAR:
        return scheme(backend, *arguments)
    return to_the_end(_single, scheme, cost and _budget(cost, 1, True), *arguments)


@partial(jax.jit, static_argnums=0)
def _mapped(
    scheme: Scheme[Any], budget: Any, pauses: Any, task: Any, items: Any, *rest: Any
) -> Any:
    def solve(pause: Any, item: Any) -> Any:
        return one_slice(scheme, budget, pause, task, item, *rest)

    size = max(len(field) for field in items)
    if size == 1:  # under vmap, a gradient would run every iteration that the limit allows
        result, pause = solve(pauses, jax.tree.map(lambda field: field[0], items))
        return jax.tree.map(lambda field: jnp.asarray(field)[None], result), pause
    items = jax.tree.map(lambda field: jnp.broadcast_to(field, (size, *field.shape[1:])), items)
    return jax.vmap(solve)(pauses, items)


def _chunk_size(cost: Cost, n_items: int, on_cpu: bool) -> int:
    """One of a few powers of two, since each is a compilation."""
    fits = max(1, (CPU_CHUNK_VALUES if on_cpu else ACCELERATOR_CHUNK_VALUES) // cost.values)
    enough = 8 ** math.ceil(math.log2(n_items) / 3)
    return min(1 << (fits.bit_length() - 1), enough)


def map(scheme: Scheme[Any], task: Any, items: Any, *rest: Any, cost: Cost) -> Any:
    here = jax.device_put(np.float32(0))  # traced if the caller is tracing; else on its device
    if is_traced((here, task, items)):
        return _mapped(scheme, None, None, task, items, *rest)[0]
    items, rest = jax.device_get(items), jax.device_put(rest)
    n_items, on_cpu = max(len(field) for field in items), here.device.platform == "cpu"
    size, x64 = _chunk_size(cost, n_items, on_cpu), precision() == np.float64
    budget = _budget(cost, size, on_cpu)

    def chunk(first: int, last: int) -> Any:
        rows = np.arange(first, first + size).clip(max=last - 1)
        part = items._make(field[rows] if len(field) > 1 else field for field in items)
        # The caller may have set these for its own thread only.
        with jax.enable_x64(x64), jax.default_device(here.device):
            return jax.device_get(to_the_end(_mapped, scheme, budget, task, part, *rest))

    parts = in_chunks(chunk, n_items, size)
    return jax.device_put(jax.tree.map(lambda *fields: np.concatenate(fields)[:n_items], *parts))
