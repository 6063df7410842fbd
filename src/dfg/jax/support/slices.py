"""A long loop as several computations, since one cannot be stopped once it has begun."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from dfg import jax as backend
from dfg.core import Array
from dfg.core.interrupts import checkpoint
from dfg.jax.messages import passes
from dfg.jax.support import loops


class Pause(NamedTuple):
    state: Any
    count: Array
    unfinished: Array


class _Resuming:
    """The backend, but the scheme's one loop goes on from a pause, and only within a budget."""

    def __init__(self, budget: Array, pause: Pause | None) -> None:
        self._budget, self.pause = budget, pause

    def __getattr__(self, name: str) -> Any:
        return getattr(backend, name)

    def sweep(self, *arguments: Any) -> Any:
        return passes.sweep(*arguments, iterate=self.iterate)  # type: ignore[misc]

    def iterate(
        self, step: Callable[..., Any], _: Any, problem: Any, state: Any, limit: int, work: Array
    ) -> tuple[Any, Array]:
        state, done = (state, 0) if self.pause is None else self.pause[:2]
        affordable = jnp.ceil(jnp.minimum(self._budget / work, 2.0**30)).astype(int)
        steps: Any = jnp.minimum(limit - done, affordable)
        state, more = loops.iterate(step, backend, problem, state, steps)
        self.pause = Pause(state, done + more, state.moving & (done + more < limit))
        return state, done + more


def one_slice(
    scheme: Callable[..., Any], budget: Array | None, pause: Pause | None, *arguments: Any
) -> tuple[Any, Pause | None]:
    """A scheme's result so far, and where its loop stands. Without a budget it runs to the end."""
    if budget is None:
        return scheme(backend, *arguments), None
    resuming = _Resuming(budget, pause)
    return scheme(resuming, *arguments), resuming.pause


def to_the_end(
    advance: Callable[..., Any], scheme: Callable[..., Any], budget: float | None, *arguments: Any
) -> Any:
    """Call `advance`, a jitted form of `one_slice`, until the loop has ended."""
    if budget is not None and backend.is_traced(arguments):
        budget = None
    result, pause = advance(scheme, budget, None, *arguments)
    if pause is not None and isinstance(pause.count, jax.core.Tracer):
        # The caller is tracing, though none of these arguments, so the loop cannot be watched.
        return advance(scheme, None, None, *arguments)[0]
    while pause is not None and jax.device_get(pause.unfinished).any():
        checkpoint()
        result, pause = advance(scheme, budget, pause, *arguments)
    return result
