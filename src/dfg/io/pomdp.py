"""Cassandra's .pomdp format."""

import math
from itertools import repeat
from typing import Any

import numpy as np

from dfg.core import Array, limits
from dfg.core.arrays import entries_of
from dfg.io.opening import PathLike
from dfg.io.overwrites import ANY, Overwrites
from dfg.io.pomdp_syntax import FileStatement, statements, tidy
from dfg.io.text import Source, row_sums
from dfg.model.pomdp import Pomdp

HEADER = ("discount", "values", "states", "actions", "observations")
STARTS = ("start", "start include", "start exclude")
AXES = {
    "t": ("actions", "states", "states"),
    "o": ("actions", "states", "observations"),
    "r": ("actions", "states", "states", "observations"),
}


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source, self.header = source, dict[str, FileStatement]()
        self.sizes = dict.fromkeys(HEADER[2:], 1)
        self.names: dict[str, dict[str, int]] = {}
        for statement in statements(source, of_tables=False):
            self._add_to_header(statement)
        if missing := [keyword for keyword in HEADER[:4] if keyword not in self.header]:
            raise source.error(0, f"the header has no '{missing[0]}:' line.")
        self.is_mdp = "observations" not in self.header
        if self.is_mdp:
            self.sizes["observations"] = self.sizes["states"]
            self.names["observations"] = self.names["states"]

    def _add_to_header(self, statement: FileStatement) -> None:
        at, keyword = statement.at, statement.keyword
        if keyword not in HEADER + STARTS:
            raise self.source.error(at, f"{keyword[:40].upper() + ':'!r} is not a statement.")
        if statement.indices or not statement.rest.strip():
            raise self.source.error(at, f"{keyword}: must be followed by its value.")
        if self.header.setdefault(keyword.split()[0], statement) is not statement:
            raise self.source.error(at, f"{keyword} is given twice.")
        if keyword in self.sizes:
            self._declare(keyword, statement)

    def _declare(self, axis: str, statement: FileStatement) -> None:
        words = statement.rest.split(maxsplit=limits.POMDP_ROWS.most)
        counted = len(words) == 1 and words[0].isdecimal()
        sizes = self.sizes | {axis: float(words[0]) if counted else len(words)}
        n_rows = sizes["actions"] * max(sizes["states"], sizes["observations"])
        self.source.check(statement.at, limits.POMDP_ROWS, n_rows)
        self.sizes[axis] = int(sizes[axis])
        self.names[axis] = {} if counted else {name: i for i, name in enumerate(words)}
        named = len(self.names[axis]) == len(words) and all(word[0].isalpha() for word in words)
        if not (sizes[axis] if counted else named):
            raise self.source.error(
                statement.at,
                f"{axis} must be a count above 0, or distinct names that start with a letter.",
            )

    def index(self, axis: str, word: str, at: int) -> int:
        if (position := self.names[axis].get(word)) is not None:
            return position
        if word.isdecimal() and float(word) < self.sizes[axis]:
            return int(float(word))
        if word == "*":
            return ANY
        last = self.sizes[axis] - 1
        raise self.source.error(
            at, f"{word[:40]!r} is none of the {axis}: give a name, * or 0 to {last}."
        )

    def _name(self, axis: str, index: int) -> str:
        return [*self.names[axis]][index] if self.names[axis] else str(index)

    def setting(self, keyword: str) -> tuple[str, int]:
        statement = self.header[keyword]
        return statement.rest.strip().lower(), statement.at

    def start(self) -> Array:
        n = self.sizes["states"]
        if "start" not in self.header or self.setting("start")[0] == "uniform":
            return np.full(n, 1 / n)
        at, keyword, _, rest, end = self.header["start"]
        words = rest.split(maxsplit=limits.POMDP_ROWS.most)
        # In an MDP, a lone whole number is a state, unless it is the only state's probability.
        numbered = self.is_mdp and len(words) == 1 and words[0].isdecimal() and float(words[0]) < n
        if keyword == "start" and not words[0][0].isalpha() and not numbered:
            belief = self.source.numbers(rest, end - len(rest))
            if len(belief) != n:
                raise self.source.error(
                    at,
                    f"start has {len(belief)} numbers, but needs {n}. To start in one of the "
                    f"states 0 to {n - 1}, write 'start include:' before it.",
                )
            self.source.check_sum(row_sums(belief), at, "start")
            return belief / belief.sum()
        if keyword == "start" and len(words) > 1:
            self.source.warn(at, "start lists several states, and is read as 'start include'.")
        listed = [self.index("states", word, at) for word in words]
        chosen = (np.isin(np.arange(n), listed) | (ANY in listed)) != (keyword == "start exclude")
        if not chosen.any():
            raise self.source.error(at, "start excludes every state.")
        return chosen / chosen.sum()

    def tables(self, start: Array) -> dict[str, Overwrites]:
        tables = {
            key: Overwrites(self.source, key.upper(), [self.sizes[axis] for axis in axes])
            for key, axes in AXES.items()
        }
        for statement in statements(self.source, of_tables=True):
            self._write(tables[statement.keyword], statement, start)
        return tables

    def _split(self, statement: FileStatement) -> tuple[list[int], str]:
        """A T, O or R statement's indices, and the text of its values."""
        at, key, indices, rest, _ = statement
        if key == "o" and self.is_mdp:
            raise self.source.error(at, "O: needs an 'observations:' line in the header.")
        # The values come last, even where a colon stands before a lone one.
        words = indices.replace(":", " ").split() + rest.split(maxsplit=1)
        axes, fewest = AXES[key], 2 if key == "r" and not self.is_mdp else 1
        if not fewest <= len(words) - 1 <= len(axes):
            raise self.source.error(
                at,
                f"{key.upper()}: takes {fewest} to {len(axes)} indices with colons between them, "
                "and then its values.",
            )
        values = words.pop()
        return [*map(self.index, axes, words, repeat(at))], values

    def _write(self, table: Overwrites, statement: FileStatement, start: Array) -> None:
        (index, values), at, key = self._split(statement), statement.at, statement.keyword
        shape, least = table.shape[len(index) :], -math.inf if key == "r" else 0.0
        words = values.split(maxsplit=1)
        word = words[0].lower() if len(words) == 1 else ""
        if not shape and word:
            table.set(at, index, self.source.number(word, at, least))
        elif word == "uniform" and key != "r":
            table.set(at, index, 1 / shape[-1])
        elif word == "identity" and key != "r" and shape == shape[:1] * 2:
            table.set_cells(at, index, [np.arange(shape[0])] * 2, np.ones(shape[0]))
        elif word == "reset" and key == "t" and len(shape) == 1:
            table.set_block(at, index, start)
        else:
            numbers = self.source.numbers(values, statement.end - len(values), least)
            # An MDP's rewards need no axis of observations.
            if key == "r" and self.is_mdp and (len(index) == 1 or len(numbers) != math.prod(shape)):
                shape = shape[:-1]
            if len(numbers) != math.prod(shape):
                counts = f"{len(numbers):,} values, but needs {math.prod(shape):,}"
                raise self.source.error(at, f"this {table.name}: has {counts}.")
            table.set_block(at, index, numbers.reshape(shape))

    def distributions(self, table: Overwrites) -> Any:
        """A table's rows as a sparse matrix, divided by their sums."""
        from scipy.sparse import csr_array

        (action, state, column), values, places = table.non_zeros()
        row, shape = action * table.shape[1] + state, (math.prod(table.shape[:2]), table.shape[2])
        sums = np.bincount(row, values, shape[0])
        worst = int(np.abs(sums - 1).argmax())
        action, state = divmod(worst, table.shape[1])
        what = f"{self._name('actions', action)} : {self._name('states', state)}"
        at = int(places[row == worst].max(initial=self.header["states"].at))
        self.source.check_sum(sums[worst], at, f"the row {table.name}: {what}")
        return csr_array((values / sums[row], (row, column)), shape)

    def rewards(self, table: Overwrites, transition: Any, observation: Any) -> Array:
        """The expected reward of each action and state, from the steps that can happen."""
        moves, n_states = transition.tocoo(), self.sizes["states"]
        row, target, chance = moves.row.astype(np.int64), moves.col, moves.data
        outcome = target if observation is None else np.zeros_like(target)
        if observation is not None and table.depends_on(3):
            sights = row // n_states * n_states + target
            n_cells = np.diff(observation.indptr)[sights].sum(dtype=float)
            self.source.check(self.header["states"].at, limits.POMDP_CELLS, n_cells)
            entry, move = entries_of(observation.indptr, sights)
            row, target, outcome = row[move], target[move], observation.indices[entry]
            chance = chance[move] * observation.data[entry]
        paid, _ = table.at([*np.divmod(row, n_states), target, outcome])
        return np.bincount(row, chance * paid).reshape(-1, n_states)


def read_pomdp(path: PathLike) -> Pomdp:
    """A .pomdp file, with costs turned into rewards. Without observations, the state is seen."""
    source = Source(path)
    tidy(source)
    reader = _Reader(source)
    discount = source.number(*reader.setting("discount"))
    values, at = reader.setting("values")
    if values not in ("reward", "cost"):
        raise source.error(at, f"values must be reward or cost, not {values[:40]!r}.")
    if discount > 1:
        raise source.error(reader.header["discount"].at, "the discount must be at most 1.")
    start = reader.start()
    tables = reader.tables(start)
    transition = reader.distributions(tables["t"])
    observation = None if reader.is_mdp else reader.distributions(tables["o"])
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
