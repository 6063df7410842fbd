"""A value function that is a sum of curves, one in the probability of each factor's each value.

A curve is kept as its slopes at the probabilities (j / SEGMENTS)², which lie closest near 0. The
slope is linear between them.
"""

import math

from dfg.core import Array

SEGMENTS = 6


def slope_of(curve: Array, p: float) -> float:
    j, along = _segment_of(p)
    return float(curve[j] + along * (curve[j + 1] - curve[j]))


def height_of(curve: Array, p: float) -> float:
    height = 0.0
    for j in range(SEGMENTS):
        low, width = (j / SEGMENTS) ** 2, (2 * j + 1) / SEGMENTS**2
        if p <= low:
            break
        part = min(p - low, width)
        height += part * (curve[j] + (curve[j + 1] - curve[j]) * part * (0.5 / width))
    return height


def steepen(curve: Array, p: float, change: float) -> None:
    j, along = _segment_of(p)
    curve[j] += (1 - along) * change
    curve[j + 1] += along * change


def _segment_of(p: float) -> tuple[int, float]:
    """Also how far along it."""
    j = min(int(math.sqrt(p) * SEGMENTS), SEGMENTS - 1) if p > 0 else 0
    return j, (p * SEGMENTS**2 - j * j) / (2 * j + 1)


def curve_sum(
    curves: Array, first: Array, at: Array, store: Array, places: Array, terms: Array
) -> float:
    """`terms` has each factor's last one, for the marginal at its `places`."""
    total = float(curves[-1, 0])
    for i in range(len(first) - 1):
        if places[i] != at[i]:
            places[i], terms[i] = at[i], 0.0
            for d in range(first[i], first[i + 1]):
                terms[i] += height_of(curves[d], store[at[i] + d - first[i]])
        total += terms[i]
    return total
