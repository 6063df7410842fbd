"""The two halves of a Bellman backup, for ABREAST states in the lanes of a vector register.

Numba's own loops over so few states stay scalar, and take four times as long.
"""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dfg.numba.support.intrinsics import DOUBLE, LONG, ZERO
from dfg.numba.support.tiles import added, lanes_at, opened, spread
from dfg.protocol.lookahead import ABREAST, TIE, TOGETHER

FLOATS = ir.VectorType(DOUBLE, ABREAST)


class _Lanes:
    """Reads and writes contiguous arrays by the index along their leading axes."""

    def __init__(self, builder: Any) -> None:
        self._builder = builder

    def _offset(self, array: Any, index: tuple[Any, ...]) -> Any:
        builder, offset = self._builder, LONG(0)
        for axis, size in enumerate(cgutils.unpack_tuple(builder, array.shape)):
            i = index[axis] if axis < len(index) else 0
            offset = builder.add(builder.mul(offset, size), LONG(i) if isinstance(i, int) else i)
        return offset

    def number(self, array: Any, *index: Any) -> Any:
        return self._builder.load(self._builder.gep(array.data, [self._offset(array, index)]))

    def load(self, array: Any, *index: Any) -> Any:
        place = lanes_at(self._builder, array, self._offset(array, index), FLOATS)
        return self._builder.load(place, align=8)

    def store(self, vector: Any, array: Any, *index: Any) -> None:
        place = lanes_at(self._builder, array, self._offset(array, index), vector.type)
        self._builder.store(vector, place, align=1)


def _typed(emit: Any, *kinds: Any) -> Any:
    if all(kind.layout == "C" for kind in kinds if isinstance(kind, types.Array)):
        return types.void(*map(types.unliteral, kinds)), emit
    return None


@intrinsic
def add_later(
    typing_context: Any,
    target: Any,
    chance: Any,
    start: Any,
    end: Any,
    later: Any,
    discounts: Any,
    gains: Any,
    out: Any,
) -> Any:
    """out[a, k, i] = gains[a, k, i] + discounts[k] Σ_s chance[s, a, i] later[target[s, i], k]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands, lanes = opened(context, builder, signature, arguments), _Lanes(builder)
        target, chance, start, end, later, discounts, gains, out = operands
        parts = product(range(TOGETHER), range(2))
        sums = {part: cgutils.alloca_once_value(builder, FLOATS(None)) for part in parts}
        with cgutils.for_range_slice(builder, start, end, LONG(1)) as (slot, _):
            values = [FLOATS(None)] * 2
            for i, k in product(range(ABREAST), range(2)):
                state = builder.shl(builder.zext(lanes.number(target, slot, i), LONG), LONG(1))
                value = builder.load(builder.gep(later.data, [builder.add(state, LONG(k))]))
                values[k] = builder.insert_element(values[k], value, LONG(i))
            for (a, k), total in sums.items():
                weights = lanes.load(chance, slot, a)
                builder.store(added(builder, builder.load(total), weights, values[k]), total)
        for (a, k), total in sums.items():
            discount = spread(builder, builder.extract_value(discounts, k), ABREAST)
            value = added(builder, lanes.load(gains, a, k), discount, builder.load(total))
            lanes.store(value, out, a, k)
        return context.get_dummy_value()

    return _typed(emit, target, chance, start, end, later, discounts, gains, out)


@intrinsic
def take_best(typing_context: Any, ahead: Any, now: Any, chosen: Any) -> Any:
    """From each action's value and progress (A, 2, ABREAST), the best's (ABREAST, 2), and which."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (ahead, now, chosen), lanes = (
            opened(context, builder, signature, arguments),
            _Lanes(builder),
        )
        n_actions, kind = builder.extract_value(ahead.shape, 0), chosen.data.type.pointee
        best, most = (cgutils.alloca_once_value(builder, FLOATS([ZERO] * ABREAST)) for _ in "bm")
        action = cgutils.alloca_once_value(builder, ir.VectorType(kind, ABREAST)(None))

        def exceeds(one: Any, other: Any) -> Any:
            return builder.fcmp_ordered(">", one, other)

        def replace(where: Any, new: Any, variable: Any) -> None:
            builder.store(builder.select(where, new, builder.load(variable)), variable)

        def times(vector: Any, factor: float) -> Any:
            return builder.fmul(vector, FLOATS([factor] * ABREAST))

        with cgutils.for_range(builder, n_actions) as loop:
            value = lanes.load(ahead, loop.index, 0)
            replace(exceeds(value, builder.load(best)), value, best)
        top = builder.load(best)
        least = builder.select(exceeds(top, FLOATS(None)), times(top, 1 - TIE), times(top, 1 + TIE))
        with cgutils.for_range(builder, n_actions) as loop:
            value, progress = (lanes.load(ahead, loop.index, k) for k in range(2))
            is_tied = builder.fcmp_ordered(">=", value, least)
            wins = builder.and_(is_tied, exceeds(times(progress, 1 - TIE), builder.load(most)))
            replace(wins, progress, most)
            replace(wins, spread(builder, builder.trunc(loop.index, kind), ABREAST), action)
        pairs = [i + k * ABREAST for i, k in product(range(ABREAST), range(2))]
        order = ir.VectorType(ir.IntType(32), 2 * ABREAST)(pairs)
        lanes.store(builder.shuffle_vector(top, builder.load(most), order), now)
        lanes.store(builder.load(action), chosen)
        return context.get_dummy_value()

    return _typed(emit, ahead, now, chosen)
