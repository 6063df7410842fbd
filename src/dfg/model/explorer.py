"""Listing the states that a user's functions reach, and tabulating the functions on them."""

import inspect
import math
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from dfg.core import Array, checks, limits
from dfg.core.arrays import distinct
from dfg.errors import InvalidInputError
from dfg.model.compact import Shared, SparseTransition
from dfg.model.rules import EdgeRewards

Function = Callable[..., Any]


class Explorer:
    """The states found so far, and the user's functions applied to them.

    Args:
        n_tables: how many functions of (state, hypothesis) will follow, for the progress bar.
        advance: moves that bar.
    """

    def __init__(
        self,
        step: Function,
        allowed: Any,
        endings: dict[str, Any],
        actions: list[Any],
        hypotheses: list[Any],
        n_tables: int,
        advance: Callable[..., None],
    ) -> None:
        self._step, self._endings = step, endings
        self._allowed, self._allowed_arity = allowed, _arity(allowed)
        self._forbidden = array("q")  # (x · A + u) · H + θ
        self.actions, self.hypotheses = actions, hypotheses
        self._n_tables, self._advance = n_tables, advance
        self.states: list[Any] = []
        self._number: dict[Any, int] = {}
        self._edge: dict[tuple[int, int, int], int] = {}
        # One entry for each result of `step`, at 8 bytes each where a list would take 40.
        self._places, self._chances = array("q"), array("d")  # edge · H + θ, and its probability

    def explore(self, first: Iterable[Any], most: int) -> None:
        def listed(state: Any) -> int:
            if state not in self._number:
                self._number[state] = len(self.states)
                self.states.append(state)
                self._check_states(most)
            return self._number[state]

        visited = []
        for h in range(len(self.hypotheses)):
            waiting = [*map(listed, first)]
            seen = set(waiting)
            for x in waiting:
                fresh = [target for target in self._leave(x, h, listed) if target not in seen]
                seen.update(fresh)
                waiting += fresh
            visited.append(np.array(waiting))
        # The planners average over θ, so they also need the pairs that cannot occur together.
        for h, reached in enumerate(visited):
            if len(reached) < len(self.states):
                for x in np.setdiff1d(range(len(self.states)), reached).tolist():
                    self._leave(x, h, partial(self._listed_or, x))

    def _listed_or(self, x: int, state: Any) -> int:
        """From a pair that cannot occur, a move to a state that never does stays where it is."""
        return self._number.get(state, x)

    def _check_states(self, most: int) -> None:
        if len(self.states) > most:
            limit, last = limits.BUILD_STATES._replace(most=most), self.states[-1]
            raise limit.passed(len(self.states), f"With {last!r}")
        limits.BUILD_CALLS.check(len(self.states) * len(self.actions) * len(self.hypotheses))

    def _leave(self, x: int, h: int, number: Callable[[Any], int]) -> dict[int, None]:
        """Record the moves from one state under one hypothesis; the states that they reach."""
        state, theta, reached = self.states[x], self.hypotheses[h], dict[int, None]()
        n_hypotheses = len(self.hypotheses)
        ended = any(_call(name, rule, bool, state, theta) for name, rule in self._endings.items())
        for u, action in enumerate(self.actions):
            stays = ended or (self._allowed is not None and self._forbids(x, u, h))
            moves = {state: 1.0} if stays else _call("step", self._step, None, state, action, theta)
            for next_state, chance in moves.items():
                target = number(next_state)
                edge = self._edge.setdefault((x, u, target), len(self._edge))
                self._places.append(edge * n_hypotheses + h)
                self._chances.append(chance)
                reached[target] = None
        limits.BUILD_WEIGHTS.check(len(self._edge) * n_hypotheses)
        n_pairs = len(self.states) * n_hypotheses
        self._advance(len(self.actions), n_pairs * (len(self.actions) + self._n_tables))
        return reached

    def _forbids(self, x: int, u: int, h: int) -> bool:
        arguments = (self.states[x], self.actions[u], self.hypotheses[h])[: self._allowed_arity]
        if _call("allowed", self._allowed, read_verdict, *arguments):
            return False
        self._forbidden.append((x * len(self.actions) + u) * len(self.hypotheses) + h)
        return True

    def permitted(self) -> Array:
        """Flags with axes (x, u, θ)."""
        flags = np.ones((len(self.states), len(self.actions), len(self.hypotheses)), bool)
        flags.ravel()[np.asarray(self._forbidden)] = False
        return flags

    def transition(self) -> SparseTransition:
        shape = len(self._edge), len(self.hypotheses)
        table = np.bincount(self._places, self._chances, math.prod(shape)).reshape(shape)
        source, action, target = np.array([*self._edge]).T
        return SparseTransition(source=source, action=action, target=target, probability=table)

    def _results(self, name: str, rule: Any, read: Function | None) -> Iterator[Any]:
        """A function's value for every pair, with θ changing fastest."""
        for state in self.states:
            for theta in self.hypotheses:
                yield _call(name, rule, read, state, theta)
            self._advance(len(self.hypotheses))

    def table(self, name: str, rule: Any, read: Function) -> Array:
        """A function's values, with axes (x, θ)."""
        return np.fromiter(self._results(name, rule, read), float).reshape(len(self.states), -1)

    def channel(self, name: str, sensor: Function) -> tuple[Shared, list[Any]]:
        """A sensor's distinct tables, and its outcomes."""
        kinds: dict[Any, int] = {}
        readings = self._results(f"sensor {name}", sensor, None)
        columns = [kinds.setdefault((*reading.items(),), len(kinds)) for reading in readings]
        outcomes = [*{outcome: None for kind in kinds for outcome, _ in kind}]
        with suppress(TypeError):  # values of several types stay in the order they were met
            outcomes = sorted(outcomes)
        tables, index = distinct(np.reshape(columns, (len(self.states), -1)))
        tables = tables[:, :1] if (tables == tables[:, :1]).all() else tables
        context = f"Sensor {name} has {len(outcomes):,} outcomes"
        limits.BUILD_SENSOR.check(len(outcomes) * tables.size, context)
        position = {outcome: y for y, outcome in enumerate(outcomes)}
        chances = np.zeros((len(outcomes), len(kinds)))
        for column, kind in enumerate(kinds):
            for outcome, chance in kind:
                chances[position[outcome], column] = chance
        return Shared(chances[:, tables], index), outcomes

    def rewards(
        self, reward: Function, transition: SparseTransition, ended: Array, permitted: Array
    ) -> EdgeRewards:
        """Nothing is paid where the episode has `ended`, or for an action not `permitted`."""
        table = np.zeros(transition.probability.shape)
        is_taken = permitted[transition.source, transition.action] & ~ended[transition.source]
        edges, thetas = np.nonzero((transition.probability > 0) & is_taken)
        moves, share = [*self._edge], ended.size / max(len(edges), 1)
        for edge, h in zip(map(int, edges), map(int, thetas), strict=True):
            x, u, target = moves[edge]
            step = self.states[x], self.actions[u], self.states[target], self.hypotheses[h]
            table[edge, h] = _call("reward", reward, read_number, *step)
            self._advance(share)
        return EdgeRewards(transition.source, transition.action, transition.target, table)


def _call(name: str, function: Function, read: Function | None, *arguments: Any) -> Any:
    """A function's result, through `read` or else as a distribution. Errors name the call."""
    if not callable(function):
        raise InvalidInputError(f"{name} must be a function; got {function!r}.")
    try:
        value = function(*arguments)
    except Exception as error:
        error.add_note(f"dfg.build_model was calling {name}{arguments!r}.")
        raise
    try:
        if value is None and name == "step":
            raise ValueError("It is None. Is a return missing?")
        return read(value) if read else read_distribution("It", value)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"{name}{arguments!r} returned {value!r}. {error}") from None


def _arity(allowed: Any) -> int:
    """Whether an action is allowed seldom depends on θ, so the function may leave it out."""
    try:
        inspect.signature(allowed).bind(None, None, None)
    except TypeError:
        return 2
    except ValueError:  # it has no signature to read
        pass
    return 3


def read_verdict(value: Any) -> bool:
    if value is None:
        raise ValueError("It is None. Is a return missing?")
    return bool(value)


def read_number(value: Any) -> float:
    if not (hasattr(value, "__float__") and math.isfinite(value)):
        raise ValueError("It must be a finite number.")
    return float(value)


def read_weight(value: Any) -> float:
    if read_number(value) < 0:
        raise ValueError("A goal's weight cannot be negative. For utilities, use reward=.")
    return float(value)


def read_distribution(name: str, value: Any) -> dict[Any, float]:
    """A value that is certain, or a dict of probabilities, as a dict without zeros."""
    if not isinstance(value, dict):
        try:
            return {value: 1.0}
        except TypeError:
            raise InvalidInputError(
                f"{name} must be hashable. Use tuples and frozensets, not lists and sets."
            ) from None
    try:
        least, total = min(value.values(), default=0), math.fsum(value.values())
    except (TypeError, ValueError):
        least = total = math.nan
    if not least >= 0 or math.isnan(total):
        raise InvalidInputError(f"{name} is a dict, so its values must be probabilities.")
    if abs(total - 1) > checks.TABLE_TOLERANCE:
        raise InvalidInputError(
            f"{name} sums to {total:.6g}, but must sum to 1. If two keys can be equal, add "
            "their probabilities: a dict keeps only the last."
        )
    if total == 1 and least > 0:
        return value
    return {key: float(p) / total for key, p in value.items() if p > 0}
