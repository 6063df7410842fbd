"""`Explanation`: why an agent chose as it did."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np

from dfg.core import Array


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """For each action, its probability and the parts of its score. A part is also an attribute.

    Attributes:
        actions: their names.
        action: the one that was taken.
        parts: by name, an array with an entry for each action.
    """

    actions: Sequence[str]
    action: int
    action_probs: Array
    parts: dict[str, Array]

    @property
    def score(self) -> Array:
        """The sum of the parts, by which the actions were ranked; -inf for one that is not open."""
        return np.sum([*self.parts.values()], axis=0)

    def __getattr__(self, name: str) -> Array:
        try:
            return vars(self)["parts"][name]
        except KeyError:
            raise AttributeError(f"This explanation has no part {name!r}.") from None

    def _rows(self) -> list[list[str]]:
        columns = [self.action_probs, *self.parts.values(), self.score]
        return [
            ["action", "probability", *self.parts, "score"],
            *(
                [f"{name} *" if a == self.action else name, *(f"{own[a]:z,.4f}" for own in columns)]
                for a, name in enumerate(self.actions)
            ),
        ]

    def __repr__(self) -> str:
        rows = self._rows()
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join(
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
        )

    def _repr_html_(self) -> str:
        lines = (
            "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
            for i, row in enumerate(self._rows())
            for tag in ["td" if i else "th"]
        )
        return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def added_in_turn(stages: dict[str, Array]) -> dict[str, Array]:
    """What each stage adds to the scores of the one before. A shut action is so from the first."""
    scores = np.array([*stages.values()], float)
    is_open = scores[-1] > -np.inf
    parts = np.diff(np.where(is_open & (scores > -np.inf), scores, 0.0), axis=0, prepend=0)
    parts[0, ~is_open] = -np.inf
    return dict(zip(stages, parts, strict=True))


def owed(values: Array, unseen: Array) -> dict[str, Array]:
    """Of look-ahead. Both are approximate, but an observation never does harm."""
    return added_in_turn({"unobserved": np.minimum(unseen, values), "observation": values})
