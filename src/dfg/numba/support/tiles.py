"""Folding weighted rows of a table, some columns at a time, in vector registers."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dfg.numba.support.intrinsics import DOUBLE, LONG
from dfg.protocol.lookahead import LANES

Fold = Callable[[Any, Any, Any, Any], Any]  # (builder, so far, weight, row) → so far


def _llvm(builder: Any, name: str, result: Any, *operands: Any, **flags: Any) -> Any:
    """Call one of LLVM's intrinsics on vectors."""
    kind = operands[0].type
    signature = ir.FunctionType(result, [kind] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, signature, f"{name}.v{kind.count}f64")
    return builder.call(function, operands, **flags)


def added(builder: Any, so_far: Any, weight: Any, row: Any) -> Any:
    return _llvm(builder, "llvm.fmuladd", row.type, weight, row, so_far)


def _highest(builder: Any, so_far: Any, weight: Any, row: Any) -> Any:
    weighted = builder.fmul(weight, row)
    return builder.select(builder.fcmp_ordered(">", weighted, so_far), weighted, so_far)


def _counted(builder: Any, so_far: Any, weight: Any, row: Any) -> Any:
    more = builder.fadd(so_far, row.type([1.0] * row.type.count))
    return builder.select(builder.fcmp_ordered(">", row, row.type(None)), more, so_far)


def lanes_at(builder: Any, array: Any, index: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(array.data, [index]), kind.as_pointer())


def spread(builder: Any, number: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, lanes)(None), number, LONG(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes)(None))


def _folded(
    builder: Any, lanes: int, fold: Fold, weights: Any, n_rows: Any, table: Any, start_of: Any
) -> Any:
    """From zero, fold each weight with the lanes of `table` from `start_of(its position)`."""
    kind = ir.VectorType(DOUBLE, lanes)
    so_far = cgutils.alloca_once_value(builder, kind(None))
    with cgutils.for_range(builder, n_rows) as loop:
        weight = builder.load(builder.gep(weights.data, [loop.index]))
        row = builder.load(lanes_at(builder, table, start_of(loop.index), kind), align=8)
        builder.store(
            fold(builder, builder.load(so_far), spread(builder, weight, lanes), row), so_far
        )
    return builder.load(so_far)


def opened(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [
        cgutils.create_struct_proxy(kind)(context, builder, value=value)
        if isinstance(kind, types.Array)
        else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _tile(lanes: int) -> Any:
    """An intrinsic for `lanes` columns of weights @ table."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        weights, table, out, column = opened(context, builder, signature, arguments)
        n_rows, width = cgutils.unpack_tuple(builder, table.shape)

        def start_of(row: Any) -> Any:
            return builder.add(builder.mul(row, width), column)

        sums = _folded(builder, lanes, added, weights, n_rows, table, start_of)
        builder.store(sums, lanes_at(builder, out, column, sums.type), align=8)
        return context.get_dummy_value()

    def typed(typing_context: Any, weights: Any, table: Any, out: Any, column: Any) -> Any:
        if weights.layout == table.layout == out.layout == "C":
            return types.void(weights, table, out, types.intp), emit
        return None

    return intrinsic(typed)


def _listed_rows(lanes: int, fold: Fold) -> Any:
    """An intrinsic that folds the lanes from origin + row · width, for some listed rows, into
    `out`, and returns the largest."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table, origin, width, rows, weights, out = opened(context, builder, signature, arguments)

        def start_of(i: Any) -> Any:
            row = builder.zext(builder.load(builder.gep(rows.data, [i])), LONG)
            return builder.add(builder.mul(row, width), origin)

        result = _folded(builder, lanes, fold, weights, rows.nitems, table, start_of)
        builder.store(result, lanes_at(builder, out, LONG(0), result.type), align=8)
        return _llvm(builder, "llvm.vector.reduce.fmax", DOUBLE, result, fastmath=("nnan", "nsz"))

    def typed(
        typing_context: Any, table: Any, origin: Any, width: Any, rows: Any, weights: Any, out: Any
    ) -> Any:
        if rows.dtype == types.uint32 and {a.layout for a in (table, rows, weights, out)} == {"C"}:
            return types.float64(table, types.intp, types.intp, rows, weights, out), emit
        return None

    return intrinsic(typed)


tile_32, tile_8, tile_1 = _tile(32), _tile(8), _tile(1)
sum_rows, narrow_sum_rows = _listed_rows(LANES, added), _listed_rows(8, added)
top_rows, count_rows = _listed_rows(LANES, _highest), _listed_rows(LANES, _counted)
