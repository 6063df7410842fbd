"""Jitting a primitive, so that it is one computation even when called on its own."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import jax

Function = TypeVar("Function", bound=Callable[..., Any])


def primitive(*static: str) -> Callable[[Function], Function]:
    decorator: Any = partial(jax.jit, static_argnames=static, inline=True)
    return decorator
