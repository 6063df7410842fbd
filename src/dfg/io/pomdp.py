"""Cassandra's .pomdp format."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dfg.io.overwrites import ANY, MOST_CELLS, Overwrites
from dfg.io.text import PathLike, Source
from dfg.lookahead import Pomdp
from dfg.ragged import entries_of
from dfg.records import Array

MOST_ROWS = 5_000_000  # actions × states, and actions × observations
HEADER = ("discount", "values", "states", "actions", "observations")
STARTS = ("start", "start include", "start exclude")
AXES = {
    "t": ("actions", "states", "states"),
    "o": ("actions", "states", "observations"),
    "r": ("actions", "states", "states", "observations"),
}
# An index has a colon before it, so any other word with a colon after it starts a statement.
HEAD = re.compile(
    r"(?<![^\s])(start\s++(?:in|ex)clude|[^\s:]++)\s*+:((?:\s*+[^\s:]++\s*+:)*+)", re.I
)


class Statement(NamedTuple):
    line: int
    keyword: str
    indices: list[str]  # those that a colon follows
    words: list[str]


def _statements(source: Source) -> Iterator[Statement]:
    text = re.sub("#.*", "", source.text)
    before, *parts = HEAD.split(text)
    if before.strip():
        line = text.count("\n", 0, len(before) - len(before.lstrip())) + 1
        raise source.error(line, f"{before.split()[0][:40]!r} is not expected here.")
    line, position = 1, 0
    for head, rest in zip(HEAD.finditer(text), parts[2::3], strict=True):
        line, position = line + text.count("\n", position, head.start()), head.start()
        keyword = " ".join(head[1].lower().split())
        yield Statement(line, keyword, head[2].replace(":", " ").split(), rest.split())


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source, self.header = source, dict[str, Statement]()
        self.body: list[Statement] = []
        for statement in _statements(source):
            line, keyword = statement.line, statement.keyword
            if keyword in AXES:
                self.body.append(statement)
            elif keyword not in HEADER + STARTS:
                raise source.error(line, f"{keyword[:40].upper() + ':'!r} is not a statement.")
            elif statement.indices or not statement.words:
                raise source.error(line, f"{keyword}: must be followed by its value.")
            elif self.header.setdefault(keyword.split()[0], statement) is not statement:
                raise source.error(line, f"{keyword} is given twice.")
        if missing := [keyword for keyword in HEADER[:4] if keyword not in self.header]:
            raise source.error(1, f"the header has no '{missing[0]}:' line.")
        self.sizes: dict[str, int] = {}
        self.names: dict[str, dict[str, int]] = {}
        for axis in HEADER[2:]:
            self._declare(axis, self.header.get(axis, self.header["states"]))
        if (
            self.sizes["actions"] * max(self.sizes["states"], self.sizes["observations"])
            > MOST_ROWS
        ):
            raise source.error(
                self.header["states"].line,
                f"actions × states, or × observations, passes the limit of {MOST_ROWS:,}.",
            )

    def _declare(self, axis: str, statement: Statement) -> None:
        words = statement.words
        counted = len(words) == 1 and words[0].isdecimal()
        self.names[axis] = {} if counted else {name: i for i, name in enumerate(words)}
        self.sizes[axis] = int(min(float(words[0]), MOST_ROWS + 1)) if counted else len(words)
        named = len(self.names[axis]) == len(words) and all(word[0].isalpha() for word in words)
        if not (self.sizes[axis] if counted else named):
            raise self.source.error(
                statement.line,
                f"{axis} must be a count above 0, or distinct names that start with a letter.",
            )

    def index(self, axis: str, word: str, line: int) -> int:
        if word in self.names[axis]:
            return self.names[axis][word]
        if word.isdecimal() and float(word) < self.sizes[axis]:
            return int(float(word))
        if word == "*":
            return ANY
        last = self.sizes[axis] - 1
        raise self.source.error(
            line, f"{word[:40]!r} is none of the {axis}: give a name, * or 0 to {last}."
        )

    def setting(self, keyword: str) -> tuple[str, int]:
        statement = self.header[keyword]
        return " ".join(statement.words).lower(), statement.line

    def start(self) -> Array:
        n = self.sizes["states"]
        if "start" not in self.header or self.setting("start")[0] == "uniform":
            return np.full(n, 1 / n)
        line, keyword, _, words = self.header["start"]
        if keyword == "start" and not words[0][0].isalpha():
            if len(words) != n:
                raise self.source.error(line, f"start has {len(words)} numbers, but needs {n}.")
            return self.source.normalised(self.source.numbers(words, line), line, "start")
        if keyword == "start" and len(words) > 1:
            self.source.warn(line, "start lists several states, and is read as 'start include'.")
        listed = [self.index("states", word, line) for word in words]
        chosen = (np.isin(np.arange(n), listed) | (ANY in listed)) != (keyword == "start exclude")
        if not chosen.any():
            raise self.source.error(line, "start excludes every state.")
        return chosen / chosen.sum()

    def tables(self, start: Array) -> dict[str, Overwrites]:
        tables = {
            key: Overwrites(self.source, key.upper(), [self.sizes[axis] for axis in axes])
            for key, axes in AXES.items()
        }
        for line, key, indices, words in self.body:
            axes, table, given = AXES[key], tables[key], [*indices, *words[:1]]
            if key == "o" and "observations" not in self.header:
                raise self.source.error(line, "O: needs an 'observations:' line in the header.")
            if not len(axes) - 2 <= len(given) <= len(axes) or not words[1:]:
                raise self.source.error(
                    line,
                    f"{key.upper()}: takes {len(axes) - 2} to {len(axes)} indices with colons "
                    "between them, and then its values with no colon before them.",
                )
            at = [self.index(axis, word, line) for axis, word in zip(axes, given, strict=False)]
            shape, least = table.shape[len(at) :], -math.inf if key == "r" else 0.0
            word = words[1].lower() if len(words) == 2 else ""
            if not shape and word:
                table.set(line, at, self.source.number(word, line, least))
            elif word == "uniform" and key != "r":
                table.set(line, at + [ANY] * len(shape), 1 / shape[-1])
            elif word == "identity" and key != "r" and shape == shape[:1] * 2:
                table.set_block(line, at, [np.arange(shape[0])] * 2, np.ones(shape[0]))
            elif word == "reset" and key == "t" and len(shape) == 1:
                table.set_block(line, at, [np.flatnonzero(start)], start[start > 0])
            elif len(words) - 1 == math.prod(shape):
                block = self.source.numbers(words[1:], line, least).reshape(shape)
                table.set_block(line, at, np.nonzero(block), block[block != 0])
            else:
                raise self.source.error(
                    line,
                    f"this {key.upper()}: has {len(words) - 1:,} values, but needs "
                    f"{math.prod(shape):,}.",
                )
        return tables

    def distributions(self, table: Overwrites) -> Any:
        """A table's rows as a sparse matrix, divided by their sums."""
        from scipy.sparse import csr_array

        (action, state, column), values, lines = table.non_zeros()
        row, shape = action * table.shape[1] + state, (math.prod(table.shape[:2]), table.shape[2])
        sums = np.bincount(row, values, shape[0])
        worst = int(np.abs(sums - 1).argmax())
        where = zip(("actions", "states"), divmod(worst, table.shape[1]), strict=True)
        what = " : ".join(
            [*self.names[axis]][i] if self.names[axis] else str(i) for axis, i in where
        )
        line = int(lines[row == worst].max(initial=self.header["states"].line))
        self.source.normalised(sums[[worst]], line, f"the row {table.name}: {what}")
        return csr_array((values / sums[row], (row, column)), shape)

    def rewards(self, table: Overwrites, transition: Any, observation: Any) -> Array:
        """The expected reward of each action and state, from the steps that can happen."""
        moves, n_states = transition.tocoo(), self.sizes["states"]
        row, target, chance = moves.row.astype(np.int64), moves.col, moves.data
        outcome = target if observation is None else np.zeros_like(target)
        if observation is not None and table.depends_on(3):
            sights = row // n_states * n_states + target
            if np.diff(observation.indptr)[sights].sum(dtype=float) > MOST_CELLS:
                raise table.too_large(self.header["states"].line)
            entry, move = entries_of(observation.indptr, sights)
            row, target, outcome = row[move], target[move], observation.indices[entry]
            chance = chance[move] * observation.data[entry]
        paid, _ = table.at([*np.divmod(row, n_states), target, outcome])
        return np.bincount(row, chance * paid).reshape(-1, n_states)


def read_pomdp(path: PathLike) -> Pomdp:
    """A .pomdp file, with costs turned into rewards. Without observations, the state is seen."""
    source = Source(path)
    reader = _Reader(source)
    discount, (values, line) = source.number(*reader.setting("discount")), reader.setting("values")
    if values not in ("reward", "cost"):
        raise source.error(line, f"values must be reward or cost, not {values[:40]!r}.")
    if discount > 1:
        raise source.error(reader.header["discount"].line, "the discount must be at most 1.")
    start = reader.start()
    tables = reader.tables(start)
    transition = reader.distributions(tables["t"])
    observation = reader.distributions(tables["o"]) if "observations" in reader.header else None
    reward = reader.rewards(tables["r"], transition, observation)
    states, actions, outcomes = ([*reader.names[axis]] or None for axis in HEADER[2:])
    return Pomdp(
        transition,
        observation,
        reward if values == "reward" else -reward,
        start=start,
        discount=discount,
        states=states,
        actions=actions,
        outcomes=outcomes,
    )
