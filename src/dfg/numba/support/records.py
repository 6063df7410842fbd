"""Taking named tuples apart, whatever their fields, so that one loop serves every batch."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from dfg.core import Array
from dfg.numba.support.compiler import compiled, inner_options


@intrinsic
def each_field(typing_context: Any, function: Any, record: Any, argument: Any) -> Any:
    """`tuple(function(field, argument) for field in record)`, which Numba cannot type itself."""
    calls = [function.get_call_type(typing_context, (field, argument), {}) for field in record]
    results = types.BaseTuple.from_types([call.return_type for call in calls])

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        fields = [
            context.get_function(function, call)(
                builder, (builder.extract_value(values[1], i), values[2])
            )
            for i, call in enumerate(calls)
        ]
        return context.make_tuple(builder, results, fields)

    return results(function, record, argument), emit


@compiled
def item_of(field: Array, i: int) -> Array:
    return field[i if len(field) > 1 else 0]


def as_row(field: Any, _: int) -> Array:
    """In compiled code, a number or an array as a row of floats."""


@overload(as_row, jit_options=inner_options())
def _as_row(field: Any, _: int) -> Any:
    def of_number(field: Any, _: int) -> Array:
        row = np.empty(1)
        row[0] = field
        return row

    def of_array(field: Any, _: int) -> Array:
        return field.ravel()

    def of_row(field: Any, _: int) -> Array:
        return field  # `ravel` is one more function to compile for each rank

    if not isinstance(field, types.Array):
        return of_number
    return of_row if field.ndim == 1 else of_array


def from_rows(rows: Array, like: Any) -> Any:
    """The stacked records, from a row for each in which its fields lie end to end."""
    fields, first = [], 0
    for sample in map(np.asarray, like):
        columns = rows[:, first : first + sample.size]
        fields.append(columns.astype(sample.dtype).reshape(len(rows), *sample.shape))
        first += sample.size
    return like._make(fields)
