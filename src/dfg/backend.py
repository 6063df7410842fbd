"""Choosing a backend. Each is imported the first time it is used."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import cast

from dfg.errors import InvalidInputError
from dfg.protocol import Backend
from dfg.protocol.lookahead import SearchBackend

BACKENDS = ("numba", "jax", "reference")

_default = "numba"
_override: ContextVar[str | None] = ContextVar("dfg_backend", default=None)


def _checked(name: str) -> str:
    if not isinstance(name, str) or name not in BACKENDS:
        raise InvalidInputError(f"Unknown backend {name!r}. Choose from {', '.join(BACKENDS)}.")
    return name


def get_backend() -> str:
    """The name of the active backend."""
    return _override.get() or _default


def set_backend(name: str) -> None:
    """Use "numba", "jax" or "reference" from now on: in every thread, or, inside a
    `use_backend` block, until that block ends."""
    global _default
    if _override.get() is None:
        _default = _checked(name)
    else:
        _override.set(_checked(name))


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Use a backend inside a ``with`` block, in this thread only."""
    token = _override.set(_checked(name))
    try:
        yield
    finally:
        _override.reset(token)


@cache
def _load(name: str) -> Backend:
    if name == "numba":
        from numba import config

        # The kernels hold LLVM code, which cannot run as Python. The oracle is their plain form.
        if not config.DISABLE_JIT:
            from dfg import numba

            return numba
    if name == "jax":
        from dfg import jax

        return jax
    from dfg import reference

    return reference


def untraced_name() -> str:
    """The backend for work whose shapes change at every step, which JAX leaves to Numba."""
    return "reference" if get_backend() == "reference" else "numba"


def untraced() -> Backend:
    return _load(untraced_name())


def searching() -> SearchBackend:
    """The same, with the primitives that JAX does not have."""
    return cast(SearchBackend, untraced())


def active() -> Backend:
    """The active backend's module."""
    return _load(get_backend())
