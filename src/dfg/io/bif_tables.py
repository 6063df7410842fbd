"""A conditional table from the entries of a BIF file's probability block."""

import math
import re
from collections.abc import Sequence
from itertools import chain, cycle, repeat

import numpy as np

from dfg.core import Array
from dfg.errors import FileFormatError
from dfg.io.bif_syntax import Probability, entries, listed
from dfg.io.text import PIECE, Source, as_floats, row_sums

States = dict[str, int]  # the position of each name


class BifTable:
    """Rows, with the last parent changing fastest, and where the file gives each."""

    def __init__(self, source: Source, scope: Sequence[str], states: dict[str, States]) -> None:
        self._source, self._parents, self._child = source, scope[:-1], scope[-1]
        self._shape = [len(states[name]) for name in scope]
        self._parent_states = [states[name] for name in self._parents]
        self._rows = np.empty((math.prod(self._shape[:-1]), self._shape[-1]))
        self._given_at = np.zeros(len(self._rows), np.int64)  # 0 until it is given

    def read(self, block: Probability) -> Array:
        """The probabilities, with axes (parents…, child)."""
        default, labelled = None, list[re.Match[str]]()
        for entry in entries(self._source, block):
            if entry.lastgroup == "row":
                if labelled and entry.end() - labelled[0].start() > PIECE:
                    self._set_labelled(labelled)
                    labelled = []
                labelled.append(entry)
            elif entry.lastgroup == "table":
                self._set_all(entry)
            else:
                default = self._numbers(entry, "default", self._shape[-1]), entry.start("default")
        if labelled:
            self._set_labelled(labelled)
        if not self._given_at.all():
            missing = self._given_at == 0
            if default is None:
                raise self._no_row(block.at, int(missing.argmax()))
            self._rows[missing], self._given_at[missing] = default
        sums = row_sums(self._rows)
        worst = np.abs(sums - 1).argmax()
        self._source.check_sum(sums[worst], self._given_at[worst], f"a row of {self._child}")
        self._rows /= sums[:, None]
        return self._rows.reshape(self._shape)

    def _numbers(self, entry: re.Match[str], kind: str, needed: int) -> Array:
        at = entry.start(kind)
        values = self._source.numbers(entry[kind].replace(",", " "), at)
        if len(values) != needed:
            raise self._source.error(
                at, f"the {kind} of {self._child} has {len(values)} numbers, but needs {needed}."
            )
        return values

    def _set_all(self, entry: re.Match[str]) -> None:
        if self._given_at.any():
            raise self._given_twice(entry.start("table"))
        values = self._numbers(entry, "table", self._rows.size)
        self._rows[:] = values.reshape(self._shape[-1], -1).T  # the child changes slowest
        self._given_at[:] = entry.start("table")

    def _set_labelled(self, rows: list[re.Match[str]]) -> None:
        width = self._shape[-1]
        words = [row["row"].replace(",", " ").split(maxsplit=width) for row in rows]
        values, bad = as_floats([*chain.from_iterable(words)])
        if bad is not None or set(map(len, words)) != {width}:
            for row in rows:  # one at a time, to name the one at fault
                self._numbers(row, "row", width)
        index, places = self._positions(rows), np.array([row.start("row") for row in rows])
        earlier = self._given_at[index]
        self._rows[index], self._given_at[index] = values.reshape(-1, width), places
        twice = (earlier > 0) | (self._given_at[index] != places)
        if twice.any():
            raise self._given_twice(int(self._given_at[index[twice.argmax()]]))

    def _positions(self, rows: list[re.Match[str]]) -> Array:
        """Which row of the table each one's labels select."""
        n_parents = len(self._parents)
        labels = [listed(row["labels"], n_parents) for row in rows]
        if None in labels:
            raise self._not_states(rows[labels.index(None)])
        names = chain.from_iterable(filter(None, labels))
        found = map(dict.get, cycle(self._parent_states), names, repeat(-1))
        states = np.fromiter(found, np.int64).reshape(len(rows), n_parents)
        if (states < 0).any():
            raise self._not_states(rows[states.min(axis=1).argmin()])
        strides = [math.prod(self._shape[axis + 1 : -1]) for axis in range(n_parents)]
        return states @ np.array(strides, np.int64)

    def _given_twice(self, at: int) -> FileFormatError:
        return self._source.error(at, f"a row of {self._child} is given twice.")

    def _not_states(self, row: re.Match[str]) -> FileFormatError:
        parents = ", ".join(self._parents) or "none"
        return self._source.error(
            row.start("labels"),
            f"({row['labels'][:200]}) are not states of the parents of {self._child}: {parents}.",
        )

    def _no_row(self, at: int, row: int) -> FileFormatError:
        index = np.unravel_index(row, self._shape[:-1])
        labels = [[*states][i] for states, i in zip(self._parent_states, index, strict=True)]
        return self._source.error(
            at,
            f"{self._child} has no row for ({', '.join(labels)}), and no default. List every row.",
        )
