"""A loop that stops early and still has a reverse gradient."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from dfg.core import Array


def iterate(
    step: Callable[..., Any], backend: Any, problem: Any, state: Any, limit: int, work: float = 0
) -> tuple[Any, Array]:
    """With a limit known while tracing, the loop can be differentiated."""
    state = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), state)
    advance = partial(step, backend)
    if isinstance(limit, int):
        return _bounded(advance, limit, problem, state)
    return _while(advance, limit, problem, state)


def repeat(step: Callable[..., Any], backend: Any, problem: Any, state: Any, count: int) -> Any:
    return lax.fori_loop(0, count, lambda _, carried: step(backend, problem, carried), state)


def _while(advance: Callable[..., Any], limit: int, problem: Any, state: Any) -> tuple[Any, Array]:
    return lax.while_loop(
        lambda carry: carry[0].moving & (carry[1] < limit),
        lambda carry: (advance(problem, carry[0]), carry[1] + 1),
        (state, jnp.zeros((), int)),
    )


def _scan(advance: Callable[..., Any], limit: int, problem: Any, state: Any) -> tuple[Any, Array]:
    """The same loop as two nested scans, whose gradient keeps about 2√limit states."""

    def nested(body: Callable[..., Any], carry: Any) -> Any:
        @jax.checkpoint
        def guarded(carry: Any, _: None) -> tuple[Any, None]:
            going = carry[0].moving & (carry[1] < limit)
            return lax.cond(going, body, lambda same: same, carry), None

        return lax.scan(guarded, carry, length=math.isqrt(limit) + 1)[0]

    def once(carry: Any) -> Any:
        return advance(problem, carry[0]), carry[1] + 1

    return nested(partial(nested, once), (state, jnp.zeros((), int)))


_bounded = jax.custom_jvp(_while, nondiff_argnums=(0, 1))


@_bounded.defjvp
def _bounded_jvp(advance: Callable[..., Any], limit: int, primals: Any, tangents: Any) -> Any:
    return jax.jvp(partial(_scan, advance, limit), primals, tangents)
