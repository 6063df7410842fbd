"""All that leans on Numba's private names. If `check` fails, the backend does without it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from numba import njit, types
from numba.extending import intrinsic

from dfg.core.collector import without_collecting
from dfg.core.interrupts import held_back
from dfg.numba.support.internals.cache import SourceKeyedCache
from dfg.numba.support.internals.linking import ApartCompiler, CompactCompiler, LinkOnlyCompiler
from dfg.numba.support.internals.signals import SignalSafeCompiler, emit_poll

INNER = {
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
    "pipeline_class": LinkOnlyCompiler,
    "_nrt": True,  # or else it would be inherited from the first caller
}
UNCOUNTED = {"_nrt": False}
INLINED = {"forceinline": True}
COMPACT, APART = {"pipeline_class": CompactCompiler}, {"pipeline_class": ApartCompiler}


def entry_point(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    dispatcher = njit(function, no_cfunc_wrapper=True, pipeline_class=SignalSafeCompiler, **options)
    # LLVM calls back into Python, where an exception would be lost and leave half a library.
    dispatcher.compile = held_back()(without_collecting()(dispatcher.compile))
    with suppress(RuntimeError):  # no folder is writable, so every process compiles
        dispatcher._cache = SourceKeyedCache(function)
    return dispatcher


class _Sample(NamedTuple):
    interrupted: bool


@intrinsic
def _poll(typing_context: Any) -> Any:
    return types.boolean(), lambda context, builder, *_: emit_poll(context, builder)


@njit(**INNER | UNCOUNTED | INLINED)
def _inner_sample() -> bool:
    return _poll()


def _sample() -> _Sample:
    return _Sample(_inner_sample())


def check() -> bool:
    """Use each private name once. The sample is cached like any other function."""
    return entry_point(_sample, nogil=True)() == _Sample(interrupted=False)
