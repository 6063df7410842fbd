"""A model from ordinary Python functions."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from dfg import checks
from dfg.errors import InvalidInputError, TooLargeError
from dfg.model.compact import Shared, SparseTransition, distinct
from dfg.model.model import Model
from dfg.model.names import Names
from dfg.model.rules import EdgeRewards, Rules
from dfg.records import Array

Function = Callable[..., Any]

MOST_ENTRIES = 250_000_000  # in one sensor's distinct tables


def build_model(
    *,
    start: Any,
    actions: Iterable[Any],
    step: Function,
    hypotheses: Iterable[Any] = (None,),
    sensors: Mapping[str, Function] | None = None,
    success: Function | None = None,
    terminal: Function | None = None,
    reward: Function | None = None,
    goal: Function | None = None,
    terminal_goal: Function | None = None,
    cautious_goal: Function | None = None,
    filter_only: Iterable[str] = (),
    max_steps: int | None = None,
    horizon: int | None = None,
    discount: float = 1.0,
    max_states: int = 200_000,
) -> Model:
    """List the states that can be reached from `start`, and tabulate the functions on them.

    States, actions, hypotheses and outcomes are any hashable values, and are named as they print.
    Wherever something is uncertain, give a dict from its values to their probabilities. Each
    function is called on every listed state under every hypothesis.

    Args:
        start: the first state.
        actions, hypotheses: a list of each, or a dict with their priors.
        step: (state, action, hypothesis) → the next state.
        sensors: for each name, (state, hypothesis) → what it shows. Return None for no reading.
        success, terminal: (state, hypothesis) → whether the episode ends here, well or at all.
        reward: (state, action, next state, hypothesis) → a number. By default, 1 for success.
        goal, terminal_goal, cautious_goal: (state, hypothesis) → a weight, on every state or on
            the last; see `Model`. By default, the goal is to end in success.
        filter_only: the sensors that the message-passing planners do not see.
        max_steps, horizon, discount: see `Rules`.
        max_states: where to give up on a world that never stops growing.
    """
    action_prior, prior = _listed("actions", actions), _listed("hypotheses", hypotheses)
    if not isinstance(sensors, Mapping | None):
        raise InvalidInputError("sensors must be a dict from names to functions.")
    goals = {"goal": goal, "terminal_goal": terminal_goal, "cautious_goal": cautious_goal}
    goals = {name: rule for name, rule in goals.items() if rule is not None}
    endings = {"success": success, "terminal": terminal}
    endings = {name: rule for name, rule in endings.items() if rule is not None}
    first, sensors = _distribution("start", start), sensors or {}

    world = _Explorer(step, endings, [*action_prior], [*prior])
    world.explore(first, checks.count("max_states", max_states, 1, 2**31 - 1))
    transition = world.transition()
    channels = [world.channel(name, sensor) for name, sensor in sensors.items()]
    flags = {name: world.table(name, rule, bool) for name, rule in endings.items()}
    weights = {name: world.table(name, rule, _weight) for name, rule in goals.items()}
    if success is not None and not flags["success"].any():
        raise InvalidInputError(
            f"success is false in all {len(world.states):,} states that can be reached from start."
        )
    if success is not None and not weights:
        weights["terminal_goal"] = flags["success"]
    listed = isinstance(filter_only, list | tuple | set)
    if not listed or any(name not in [*sensors] for name in filter_only):
        raise InvalidInputError(f"filter_only must list names of sensors; got {filter_only!r}.")
    return Model(
        transition=transition,
        observation=[channel for channel, _ in channels],
        action_prior=[*action_prior.values()],
        filter_only=[k for k, name in enumerate(sensors) if name in filter_only],
        names=Names(
            states=world.states,
            actions=world.actions,
            hypotheses=world.hypotheses,
            sensors=[*sensors],
            outcomes=[outcomes for _, outcomes in channels],
        ),
        rules=Rules(
            state_belief=[first.get(state, 0.0) for state in world.states],
            theta_belief=[*prior.values()],
            reward=None if reward is None else world.rewards(reward, transition),
            max_steps=max_steps,
            horizon=horizon,
            discount=discount,
            **flags,
        ),
        **weights,
    )


class _Explorer:
    """The states found so far, and the user's functions applied to them."""

    def __init__(
        self, step: Function, endings: dict[str, Any], actions: list[Any], hypotheses: list[Any]
    ) -> None:
        self._step, self._endings = step, endings
        self.actions, self.hypotheses = actions, hypotheses
        self.states: list[Any] = []
        self._number: dict[Any, int] = {}
        self._edge: dict[tuple[int, int, int], int] = {}
        self._entries: list[tuple[int, int, float]] = []  # edge, hypothesis, probability
        self._ended: set[tuple[int, int]] = set()

    def explore(self, first: Iterable[Any], most: int) -> None:
        def listed(state: Any, _: int) -> int:
            x = self._number.setdefault(state, len(self.states))
            if x == len(self.states):
                self.states.append(state)
            if x == most:
                raise TooLargeError(
                    f"More than max_states={most:,} states can be reached, such as {state!r}. "
                    "Bound whatever keeps growing, or raise max_states."
                )
            return x

        visited = []
        for h in range(len(self.hypotheses)):
            waiting = [listed(state, 0) for state in first]
            seen = set(waiting)
            for x in waiting:
                fresh = [target for target in self._leave(x, h, listed) if target not in seen]
                seen.update(fresh)
                waiting += fresh
            visited.append(seen)
        # The planners average over θ, so they also need the pairs that cannot occur together.
        for h, seen in enumerate(visited):
            for x in range(len(self.states)):
                if x not in seen:
                    self._leave(x, h, self._number.get)

    def _leave(self, x: int, h: int, number: Callable[[Any, int], int]) -> dict[int, None]:
        """Record the moves from one state under one hypothesis; the states that they reach."""
        state, theta, reached = self.states[x], self.hypotheses[h], dict[int, None]()
        if ended := any(_call(n, rule, bool, state, theta) for n, rule in self._endings.items()):
            self._ended.add((x, h))
        for u, action in enumerate(self.actions):
            moves = {state: 1.0} if ended else _call("step", self._step, None, state, action, theta)
            for next_state, chance in moves.items():
                target = number(next_state, x)
                edge = self._edge.setdefault((x, u, target), len(self._edge))
                self._entries.append((edge, h, chance))
                reached[target] = None
        return reached

    def transition(self) -> SparseTransition:
        edge, theta, chance = np.array(self._entries).T
        table = np.zeros((len(self._edge), len(self.hypotheses)))
        np.add.at(table, (edge.astype(int), theta.astype(int)), chance)
        source, action, target = np.array([*self._edge]).T
        return SparseTransition(source=source, action=action, target=target, probability=table)

    def table(self, name: str, rule: Any, read: Function) -> Array:
        """A function's values, with axes (x, θ)."""
        thetas = self.hypotheses
        return np.array([[_call(name, rule, read, x, h) for h in thetas] for x in self.states])

    def channel(self, name: str, sensor: Function) -> tuple[Shared, list[Any]]:
        """A sensor's distinct tables, and its outcomes."""
        kinds: dict[Any, int] = {}
        columns = [
            kinds.setdefault((*_call(f"sensor {name}", sensor, None, x, h).items(),), len(kinds))
            for x in self.states
            for h in self.hypotheses
        ]
        outcomes = [*{outcome: None for kind in kinds for outcome, _ in kind}]
        with suppress(TypeError):  # values of several types stay in the order they were met
            outcomes = sorted(outcomes)
        tables, index = distinct(np.reshape(columns, (len(self.states), -1)))
        tables = tables[:, :1] if (tables == tables[:, :1]).all() else tables
        if len(outcomes) * tables.size > MOST_ENTRIES:
            raise TooLargeError(
                f"Sensor {name} has {len(outcomes):,} outcomes, and its table would pass the limit "
                f"of {MOST_ENTRIES:,} entries. Split it, such as into a row and a column."
            )
        position = {outcome: y for y, outcome in enumerate(outcomes)}
        chances = np.zeros((len(outcomes), len(kinds)))
        for column, kind in enumerate(kinds):
            for outcome, chance in kind:
                chances[position[outcome], column] = chance
        return Shared(chances[:, tables], index), outcomes

    def rewards(self, reward: Function, transition: SparseTransition) -> EdgeRewards:
        table, edges = np.zeros(transition.probability.shape), [*self._edge]
        for edge, h, _ in self._entries:
            x, u, target = edges[edge]
            if (x, h) not in self._ended:
                step = self.states[x], self.actions[u], self.states[target], self.hypotheses[h]
                table[edge, h] = _call("reward", reward, _number, *step)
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
        return read(value) if read else _distribution("It", value)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"{name}{arguments!r} returned {value!r}. {error}") from None


def _number(value: Any) -> float:
    if not (hasattr(value, "__float__") and math.isfinite(value)):
        raise ValueError("It must be a finite number.")
    return float(value)


def _weight(value: Any) -> float:
    if _number(value) < 0:
        raise ValueError("A goal's weight cannot be negative. For utilities, use reward=.")
    return float(value)


def _distribution(name: str, value: Any) -> dict[Any, float]:
    """A value that is certain, or a dict of probabilities, as a dict without zeros."""
    if not isinstance(value, dict):
        try:
            return {value: 1.0}
        except TypeError:
            raise InvalidInputError(
                f"{name} must be hashable. Use tuples and frozensets, not lists and sets."
            ) from None
    if not all(hasattr(p, "__float__") and p >= 0 for p in value.values()):
        raise InvalidInputError(f"{name} is a dict, so its values must be probabilities.")
    if not abs((total := sum(value.values())) - 1) <= checks.TABLE_TOLERANCE:
        raise InvalidInputError(
            f"{name} sums to {float(total):.6g}, but must sum to 1. If two keys can be equal, add "
            "their probabilities: a dict keeps only the last."
        )
    return {key: float(p / total) for key, p in value.items() if p > 0}


def _listed(name: str, values: Any) -> dict[Any, float]:
    """A list's values with equal priors, or a dict's with their own."""
    if isinstance(values, dict):
        return dict.fromkeys(values, 0.0) | _distribution(name, values)
    if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
        raise InvalidInputError(f"{name} must be a list, in a fixed order; got {values!r}.")
    listed = list(values)
    prior = {key: 1 / len(listed) for item in listed for key in _distribution(name, (item,))}
    if len(prior) < len(listed) or not listed:
        raise InvalidInputError(f"{name} must list at least one value, and none twice.")
    return {key[0]: chance for key, chance in prior.items()}
