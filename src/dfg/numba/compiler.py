"""How this backend's functions are compiled and cached."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from numba import njit
from numba.core.caching import FunctionCache, IndexDataCacheFile

Function = TypeVar("Function", bound=Callable[..., Any])

PACKAGE = Path(__file__).parent.parent
INLINED_SOURCES = ("records.py", "host.py", "numba/*.py", "schemes/*.py")

# NumPy's error model leaves out the checks for division by zero, which stop loops vectorising.
# Sums are never reordered, so a result does not depend on what shares its vector register.
OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def source_digest() -> str:
    files = sorted(path for pattern in INLINED_SOURCES for path in PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


class SourceKeyedCache(FunctionCache):
    """Numba watches only a function's own file, and would run stale copies of what it calls."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = IndexDataCacheFile(
            self.cache_path, self._impl.filename_base, source_digest()
        )


def kernel(function: Function) -> Function:
    """Compile a function that Python may call, and keep it on disk."""
    dispatcher = njit(nogil=True, **OPTIONS)(function)
    dispatcher._cache = SourceKeyedCache(function)
    return dispatcher


def helper(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return njit(no_cpython_wrapper=True, **OPTIONS)(function)


def loop(function: Function) -> Function:
    """Compile a helper that neither allocates nor returns an array, without reference counts."""
    return njit(no_cpython_wrapper=True, _nrt=False, **OPTIONS)(function)
