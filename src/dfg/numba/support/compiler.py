"""How this backend's functions are compiled: with `internals` if they work, or by plain `njit`."""

from collections.abc import Callable
from functools import cache, cached_property, update_wrapper
from importlib import import_module
from typing import Any, TypeVar, cast

from numba import njit, typeof
from numba.extending import register_jitable

from dfg.core.interrupts import held_back

Function = TypeVar("Function", bound=Callable[..., Any])

# NumPy's error model leaves out the checks for division by zero, which stop loops vectorising.
# Sums are never reordered, so a result does not depend on what shares its vector register.
COMMON = {"error_model": "numpy"}


@cache
def internals() -> Any:
    """The package of that name, or None with a Numba in which it fails."""
    try:
        tuned = import_module("dfg.numba.support.internals")
        return tuned if tuned.check() else None
    except Exception:
        return None


def inner_options(*extras: str) -> dict[str, Any]:
    options = dict(COMMON)
    if tuned := internals():
        for name in ("INNER", *extras):
            options |= getattr(tuned, name)
    return options


def entry_point(function: Function, *extras: str) -> Function:
    """Compile a function for Python to call."""
    if tuned := internals():
        options = {key: value for name in extras for key, value in getattr(tuned, name).items()}
        return tuned.entry_point(function, nogil=True, **COMMON, **options)
    # Numba's own cache could go stale, and a signal during its return could crash.
    return cast(Function, held_back()(njit(function, nogil=True, **COMMON)))


def allow_calls_to(function: Callable[..., Any], *extras: str) -> None:
    """Let compiled code call a plain function."""
    register_jitable(**inner_options(*extras))(function)


class _Compiled:
    """An entry point when Python calls it, and part of the caller when compiled code does."""

    def __init__(self, function: Callable[..., Any], *extras: str) -> None:
        update_wrapper(self, function)
        self._function, self._extras = function, extras

    @cached_property
    def _outer(self) -> Callable[..., Any]:
        return entry_point(self._function)

    @cached_property
    def _inner(self) -> Any:
        return njit(self._function, **inner_options(*self._extras))

    @property
    def _numba_type_(self) -> Any:
        return typeof(self._inner)

    def __call__(self, *arguments: Any) -> Any:
        return self._outer(*arguments)


def compiled(function: Function) -> Function:
    return cast(Function, _Compiled(function))


def loop(function: Function) -> Function:
    """Compile without reference counts: it may call what allocates, but holds no new array."""
    return cast(Function, _Compiled(function, "UNCOUNTED"))


def unrolled(function: Function) -> Function:
    """Compile a `loop` into each caller, so that a constant length unrolls it."""
    return cast(Function, _Compiled(function, "UNCOUNTED", "INLINED"))


def apart(function: Function) -> Function:
    """Compile a long `loop` once, and never into its callers."""
    return cast(Function, _Compiled(function, "UNCOUNTED", "APART"))
