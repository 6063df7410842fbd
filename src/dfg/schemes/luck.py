"""Random numbers by Lehmer's generator, which is the same in Python and compiled."""

from typing import Any

from dfg.core import Array

MODULUS = 2_147_483_647


def uniform(walker: Any) -> float:
    """Strictly between 0 and 1."""
    walker.seed = walker.seed * 48271 % MODULUS
    return walker.seed / MODULUS


def draw(walker: Any, chances: Array) -> int:
    left, drawn = uniform(walker), 0
    for y in range(len(chances)):
        if left > 0 and chances[y] > 0:
            left, drawn = left - chances[y], y
    return drawn
