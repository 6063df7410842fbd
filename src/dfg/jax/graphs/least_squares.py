"""The exact posterior of a linear Gaussian model, by sparse QR factorisation.

Each sparse row is handled as a window as wide as the widest. Its spare slots point out of range,
where reads give 0 and writes are dropped.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from dfg.core import Array
from dfg.jax.support.tracing import primitive
from dfg.protocol.graphs import SparseRows

NOWHERE = np.iinfo(np.int32).max


def _widest(rows: SparseRows) -> int:
    return int(np.diff(rows.start).max())


def _read(values: Array, places: Array, fill: float = 0) -> Array:
    return values.at[places].get(mode="fill", fill_value=fill)


def _window(rows: SparseRows, row: Array, width: int) -> tuple[Array, Array]:
    """Where a row's entries are stored, and their columns."""
    places = rows.start[row] + jnp.arange(width)
    places = jnp.where(places < rows.start[row + 1], places, NOWHERE)
    return places, _read(rows.column, places, NOWHERE).astype(int)


@primitive("widths")
def _triangularise(
    pattern: SparseRows, rows: SparseRows, values: Array, targets: Array, widths: tuple[int, int]
) -> tuple[Array, Array, Array]:
    def rotate(state: tuple[Array, ...]) -> tuple[Array, ...]:
        r, d, row, residual, k = state
        places, columns = _window(pattern, k, widths[0])
        kept, passing = _read(r, places), _read(row, columns)
        length = jnp.hypot(kept[0], passing[0])
        cos, sin = kept[0] / length, passing[0] / length
        left = (cos * passing - sin * kept).at[0].set(0.0)
        return (
            r.at[places].set(cos * kept + sin * passing, mode="drop"),
            d.at[k].set(cos * d[k] + sin * residual),
            row.at[columns].set(left, mode="drop"),
            cos * residual - sin * d[k],
            jnp.where(left != 0, columns, NOWHERE).min(),
        )

    def insert(state: tuple[Array, ...], i: Array) -> tuple[tuple[Array, ...], Array]:
        r, d, row = state
        places, columns = _window(rows, i, widths[1])
        row = row.at[columns].set(_read(values, places), mode="drop")
        start = r, d, row, targets[i], columns[0]
        r, d, row, residual, _ = lax.while_loop(lambda state: state[4] < NOWHERE, rotate, start)
        return (r, d, row), residual

    empty = jnp.zeros(len(pattern.start) - 1)
    start = jnp.zeros(len(pattern.column)), empty, empty
    (r, d, _), residuals = lax.scan(insert, start, jnp.arange(len(targets)))
    return r, d, residuals


def triangularise(
    pattern: SparseRows, rows: SparseRows, values: Array, targets: Array
) -> tuple[Array, Array, Array]:
    return _triangularise(pattern, rows, values, targets, (_widest(pattern), _widest(rows)))


@primitive("width")
def _moments(pattern: SparseRows, r: Array, d: Array, width: int) -> tuple[Array, Array]:
    def back(state: tuple[Array, Array], k: Array) -> tuple[tuple[Array, Array], Array]:
        mean, covariance = state
        places, columns = _window(pattern, k, width)
        pivot = r[places[0]]
        slopes = (-_read(r, places) / pivot).at[0].set(0.0)

        def row_of(i: Array) -> Array:
            stored, its_columns = _window(pattern, jnp.minimum(i, len(d) - 1), width)
            found = jnp.searchsorted(its_columns, columns)
            return jnp.where(columns >= i, _read(covariance, _read(stored, found, NOWHERE)), 0.0)

        upper = jax.vmap(row_of)(columns)
        cross = ((upper + jnp.triu(upper, 1).T) * slopes[None]).sum(1)
        variance = 1 / pivot**2 + (slopes * cross).sum()
        mean = mean.at[k].set(d[k] / pivot + (slopes * _read(mean, columns)).sum())
        return (mean, covariance.at[places].set(cross.at[0].set(variance), mode="drop")), variance

    start = jnp.zeros_like(d), jnp.zeros_like(r)
    (mean, _), variance = lax.scan(back, start, jnp.arange(len(d)), reverse=True)
    return mean, variance


def moments(pattern: SparseRows, r: Array, d: Array) -> tuple[Array, Array]:
    return _moments(pattern, r, d, _widest(pattern))
