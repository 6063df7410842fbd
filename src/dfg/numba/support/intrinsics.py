"""Arithmetic written as LLVM IR, so that it vectorises.

The C library's exp and log take one number at a time, and would be most of a plan's cost. These
polynomials are within a few units in the last place of them.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

ZERO = -math.inf
FLUSH = -700.0  # exp is 0 below this, a little before float64 runs out of normal numbers
NEGLIGIBLE = -50.0  # a term this far below the largest does not show in a sum

LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
LOG2_E = 1 / math.log(2)
ROUNDER = 1.5 * 2**52  # adding it leaves the nearest integer in the low bits
ROUNDER_BITS = int(np.float64(ROUNDER).view(np.int64))
ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))

DOUBLE, LONG = ir.DoubleType(), ir.IntType(64)


class _Emitter:
    """Writes straight-line floating-point code, which costs Numba nothing to type or inline."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder
        signature = ir.FunctionType(DOUBLE, [DOUBLE] * 3)
        self.fused = builder.module.declare_intrinsic("llvm.fmuladd", [DOUBLE], signature)

    def fma(self, *operands: Any) -> Any:
        return self.builder.call(
            self.fused, [DOUBLE(x) if isinstance(x, float) else x for x in operands]
        )

    def polynomial(self, x: Any, coefficients: list[Any]) -> Any:
        """Estrin's scheme: its short dependency chains keep the vector units busy."""
        while len(coefficients) > 1:
            pairs = zip(coefficients[::2], coefficients[1::2], strict=False)
            odd_one = coefficients[-1:] if len(coefficients) % 2 else []
            coefficients = [self.fma(high, x, low) for low, high in pairs] + odd_one
            x = self.builder.fmul(x, x)
        return coefficients[0]


@intrinsic
def exp(typing_context: Any, x: Any) -> Any:
    """exp(x) for x up to 700. It is 0 below `FLUSH`, and for the NaN of ZERO - ZERO."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code, (x,) = _Emitter(builder), arguments
        shifted = code.fma(x, LOG2_E, ROUNDER)
        twos = builder.fsub(shifted, DOUBLE(ROUNDER))
        rest = code.fma(twos, -LN2_LOW, code.fma(twos, -LN2_HIGH, x))
        series = code.polynomial(rest, [1 / math.factorial(n) for n in range(1, 13)])
        mantissa = builder.bitcast(code.fma(series, rest, 1.0), LONG)
        bits = builder.add(mantissa, builder.shl(builder.bitcast(shifted, LONG), LONG(52)))
        kept = builder.fcmp_ordered(">=", x, DOUBLE(FLUSH))
        return builder.select(kept, builder.bitcast(bits, DOUBLE), DOUBLE(0.0))

    return types.float64(types.float64), emit


@intrinsic
def log(typing_context: Any, x: Any) -> Any:
    """log(x) for 0 or a normal positive number, as k log 2 + 2 atanh((m - 1) / (m + 1))."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code, (x,) = _Emitter(builder), arguments
        bits = builder.bitcast(x, LONG)
        biased = builder.lshr(builder.add(bits, LONG((1023 << 52) - ROOT_HALF_BITS)), LONG(52))
        exponent = builder.sub(biased, LONG(1023))
        m = builder.bitcast(builder.sub(bits, builder.shl(exponent, LONG(52))), DOUBLE)
        shifted = builder.bitcast(builder.add(exponent, LONG(ROUNDER_BITS)), DOUBLE)
        twos = builder.fsub(shifted, DOUBLE(ROUNDER))
        ratio = builder.fdiv(builder.fsub(m, DOUBLE(1.0)), builder.fadd(m, DOUBLE(1.0)))
        series = code.polynomial(builder.fmul(ratio, ratio), [2 / n for n in range(1, 20, 2)])
        result = code.fma(twos, math.log(2), builder.fmul(ratio, series))
        return builder.select(builder.fcmp_ordered(">", x, DOUBLE(0.0)), result, DOUBLE(ZERO))

    return types.float64(types.float64), emit


@intrinsic
def larger(typing_context: Any, a: Any, b: Any) -> Any:
    """max(a, b) for numbers that are never NaN, which lets a running maximum vectorise."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(DOUBLE, [DOUBLE] * 2)
        maximum = builder.module.declare_intrinsic("llvm.maxnum", [DOUBLE], kind)
        return builder.call(maximum, arguments, fastmath=("nnan", "nsz"))

    return types.float64(types.float64, types.float64), emit
