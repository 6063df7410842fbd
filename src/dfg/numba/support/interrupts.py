"""Leaving a long loop on Ctrl-C.

A loop that is told to stop just ends, and what it leaves unwritten is never seen: the call raises.
A loop around it must ask too.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic

from dfg.numba.support.compiler import internals, loop

# Operations of some nanoseconds each, such as visits to an edge. Asking Python needs its lock.
WORK_BETWEEN_POLLS = 1 << 22


@intrinsic
def _poll(typing_context: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if tuned := internals():
            return tuned.emit_poll(context, builder)
        return context.get_constant(types.boolean, False)

    return types.boolean(), emit


@loop
def interrupted(done: int, more: int) -> bool:
    return done % WORK_BETWEEN_POLLS + more >= WORK_BETWEEN_POLLS and _poll()
