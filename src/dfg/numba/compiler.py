"""How this backend's functions are compiled and cached.

This is the one file that leans on Numba's internals, in two places, each tested on its own.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, update_wrapper
from graphlib import TopologicalSorter
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

from numba import njit, typeof
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

PACKAGE = Path(__file__).parent.parent
INLINED_SOURCES = ("*records.py", "host.py", "numba/*.py", "schemes/*.py")


@cache
def source_digest() -> str:
    files = sorted(path for pattern in INLINED_SOURCES for path in PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


class SourceKeyedCache(FunctionCache):
    """Numba watches only a function's own file, and would run stale copies of what it calls.

    Each signature also gets files of its own. In a shared index, two processes that compile at
    once can give different signatures the same file.
    """

    def _turn_to(self, signature: Any, codegen: Any) -> None:
        key = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()[:16]
        name = f"{self._impl.filename_base}.{key}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, source_digest())

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # Numba would first load all its typing and lowering rules, which takes longer than
        # importing it. Finished code needs only the runtime.
        rtsys.initialize(target_context)
        self._turn_to(signature, target_context.codegen())
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)

    def save_overload(self, signature: Any, result: Any) -> None:
        self._turn_to(signature, result.codegen)
        super().save_overload(signature, result)


class LinkOnlyLibrary(JITCodeLibrary):
    """Keeps a function as LLVM IR for its callers, and makes no machine code of its own.

    Numba links, optimises and emits each function together with all that it calls, so the
    innermost loops would be compiled again at every level above them.
    """

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """Everything that an entry point needs from here down, linked once, callers first."""
        callees: dict[Any, list[Any]] = {}
        waiting = [self]
        while waiting:
            library = waiting.pop()
            if library not in callees:
                deferred = isinstance(library, LinkOnlyLibrary)
                callees[library] = library._linking_libraries if deferred else []
                waiting += callees[library]
        order = reversed([*TopologicalSorter(callees).static_order()])
        merged, *others = map(JITCodeLibrary._get_module_for_linking, order)
        merged = merged.clone()
        for module in others:
            merged.link_in(module, preserve=True)
        return merged


class LinkOnlyCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = LinkOnlyLibrary(self.state.targetctx.codegen(), "dfg")


# NumPy's error model leaves out the checks for division by zero, which stop loops vectorising.
# Sums are never reordered, so a result does not depend on what shares its vector register.
COMMON = {"error_model": "numpy", "no_cfunc_wrapper": True}
INNER = {**COMMON, "no_cpython_wrapper": True, "pipeline_class": LinkOnlyCompiler}


def entry_point(function: Function) -> Function:
    """Compile a function for Python to call, and keep it on disk."""
    dispatcher = njit(nogil=True, **COMMON)(function)
    with suppress(RuntimeError):  # no folder is writable, so every process compiles
        dispatcher._cache = SourceKeyedCache(function)
    return dispatcher


class _Compiled:
    """An entry point when Python calls it, and part of the caller when compiled code does."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self._function = function
        self._outer: Callable[..., Any] | None = None
        self._inner = njit(**INNER, **options)(function)
        self._numba_type_ = typeof(self._inner)

    def __call__(self, *arguments: Any) -> Any:
        outer = self._outer = self._outer or entry_point(self._function)
        return outer(*arguments)


def compiled(function: Function) -> Function:
    return cast(Function, _Compiled(function))


def loop(function: Function) -> Function:
    """Compile a function that neither allocates nor returns an array, without reference counts."""
    return cast(Function, _Compiled(function, _nrt=False))


def unrolled(function: Function) -> Function:
    """Compile a `loop` into each caller, so that a constant length unrolls it."""
    return cast(Function, _Compiled(function, _nrt=False, forceinline=True))
