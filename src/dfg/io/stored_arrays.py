"""Taking a saved solution's arrays one by one, each checked, since the kernels check no index."""

from typing import Any

import numpy as np

from dfg.core import Array, checks


class StoredArrays:
    def __init__(self, arrays: dict[str, Array]) -> None:
        self._arrays = arrays

    def floats(self, name: str, *shape: int | None) -> Array:
        return np.array(checks.finite(name, self._shaped(name, shape)), np.float64, order="C")

    def indices(self, name: str, limit: Array, *shape: int | None, least: int = 0) -> Array:
        array = self._shaped(name, shape)
        require(array.dtype.kind in "iu" and ((least <= array) & (array < limit)).all(), name)
        return array

    def _shaped(self, name: str, shape: tuple[int | None, ...]) -> Array:
        array = self._arrays[name]
        require(
            all(size in (own, None) for own, size in zip(array.shape, shape, strict=True)), name
        )
        return array


def require(condition: Any, name: str) -> None:
    if not condition:
        raise ValueError(f"its {name} does not fit the rest.")
