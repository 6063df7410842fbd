"""`FactoredModel`: a problem stated variable by variable."""

import math
import operator
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from graphlib import CycleError, TopologicalSorter
from types import MappingProxyType
from typing import Any

import numpy as np

from dfg.core import checks, limits
from dfg.core.frozen import Frozen
from dfg.core.notebook import html_table
from dfg.core.progress import progress
from dfg.errors import InvalidInputError
from dfg.model.builder import PATIENCE, with_priors
from dfg.model.factored.compiled import Compiled
from dfg.model.factored.flattening import Flattening
from dfg.model.factored.parts import Part, Parts
from dfg.model.factored.scope import Scope, Values
from dfg.model.factored.starts import conditionals, read_joint
from dfg.model.factored.statement import Statement, Variable
from dfg.model.factored.tables import Entries, Probabilities, Table
from dfg.model.flat import Model

OF_THE_FLAT_FORM = {"names", "rules", "dynamics", "n_outcomes", "start"}
OF_THE_FLAT_FORM |= {"dense_transition", "dense_observation", "dense_goal"}
EFE_TERMS = ("pragmatic", "epistemic", "novelty")
REMEMBERED = 8


class FactoredModel(Frozen):
    """A world with several variables, whose joint values need never be listed.

    A state is a read-only mapping from names to values. dfg finds what each function depends on by
    watching what it reads, so a function must give the same answer whenever it reads the same.
    Wherever something is uncertain, give a dict of probabilities. In place of any function may
    stand a `Categorical` or a `lookup`, whose parents are names, "action" or "next " and a name.

    Args:
        variables: a `Variable` for each name.
        actions: a list, or a dict with their priors.
        sensors: for each name, (state after the action, action) → an outcome. Before the first
            action, the action is None. The outcome None is "no reading".
        outcomes: for a sensor's name, its outcomes in order. By default those that it can give.
        rewards: terms that add, each (state, action), with the next state and then the observation
            if it requires more. By default, 1 for success.
        preferences: for a sensor's name, the utility of each outcome. It adds to the reward. With
            a row for each step ahead, "efe" takes each in turn, and other planners the last.
        start: for a tuple of names, their joint start: a dict or a table of probabilities.
        allowed: (state, action) → whether it may be taken.
        terminal, success: state → whether the episode ends here, at all or well.
        goal, terminal_goal, cautious_goal: state → a weight, or a list of those that multiply.
        filter_only, max_steps, horizon, discount: as in `build_model`.
        precision, efe_terms: the defaults of an agent with method="efe".
        fixed: the `Dirichlet` tables that an agent does not learn, named as in `Agent.counts`.

    Attributes:
        values, outcomes: those of each variable and each sensor, in order.
        actions: in order.
        n_states, n_actions, n_hypotheses: the hidden variables that never change are θ, and the
            others x. A `Model`'s `names`, `rules` and dense tables are those of `flatten()`.
    """

    def __init__(
        self,
        *,
        variables: Mapping[Any, Variable],
        actions: Any,
        sensors: Mapping[Any, Any] | None = None,
        outcomes: Mapping[Any, Any] | None = None,
        rewards: Any = None,
        preferences: Mapping[Any, Any] | None = None,
        start: Mapping[tuple[Any, ...], Any] | None = None,
        allowed: Any = None,
        terminal: Any = None,
        success: Any = None,
        goal: Any = None,
        terminal_goal: Any = None,
        cautious_goal: Any = None,
        filter_only: Any = (),
        max_steps: int | None = None,
        horizon: int | None = None,
        discount: float = 1.0,
        precision: float = 1.0,
        efe_terms: Any = EFE_TERMS,
        fixed: Any = (),
    ) -> None:
        self.precision, self.efe_terms = checks.precision(precision), read_terms(efe_terms)
        self.discount = checks.positive("discount", discount, 1)
        self.max_steps = None if max_steps is None else checks.count("max_steps", max_steps, 1)
        self.horizon = None if horizon is None else checks.count("horizon", horizon, 1)
        prior, sensors = with_priors("actions", actions), _mapping("sensors", sensors)
        self.action_prior = np.array([*prior.values()])
        scope, stated = _scope(_mapping("variables", variables), [*prior], [*sensors])
        self.filter_only = tuple(map(scope.sensors.of, Values("sensor", filter_only).listed))
        tables = Values("table", dict.fromkeys(table_names(scope)))
        self.fixed = tuple(tables.listed[tables.of(name)] for name in _names(fixed))
        goals = {"goal": goal, "terminal_goal": terminal_goal, "cautious_goal": cautious_goal}
        if len(named := [name for name, given in goals.items() if given is not None]) > 1:
            raise InvalidInputError(f"Give one goal, not both {named[0]} and {named[1]}.")
        goal_name, rewards = named[0] if named else None, _terms(rewards)
        n_functions = len(stated) + len(sensors) + len(rewards)
        limits.FACTORED_ROOTS.check(n_functions * len(prior))

        with progress("Building the model", n_functions, after=PATIENCE) as advance:

            def counted(part: Any) -> Any:
                advance(1, n_functions)
                return part

            read = Statement(scope)
            terminal = None if terminal is None else read.ending("terminal", terminal)
            success = None if success is None else read.ending("success", success)
            read.excuses.endings = [part for part in (terminal, success) if part is not None]
            read.excuses.allowed = allowed = None if allowed is None else read.allowed(allowed)
            steps = read.excuses.steps = [
                counted(read.step(v, x.step)) for v, x in enumerate(stated)
            ]
            listed = _by_position(scope.sensors, "outcomes", outcomes)
            sensed = [
                counted(read.sensor(k, s, listed.get(k))) for k, s in enumerate(sensors.values())
            ]
            self.scope = read.scope = scope._replace(outcomes=tuple(axis for _, axis in sensed))
            paid = [counted(read.reward(_term("rewards", i, r), r)) for i, r in enumerate(rewards)]
        liked = _by_position(scope.sensors, "preferences", preferences)
        weights = _terms(goal_name and goals[goal_name])
        self.parts = Parts(
            _starts(read, [variable.start for variable in stated], start),
            tuple(steps),
            tuple(part for part, _ in sensed),
            tuple(paid),
            tuple(
                read.preferences(k, liked[k]) if k in liked else None for k in range(len(sensed))
            ),
            allowed,
            terminal,
            success,
            goal_name,
            tuple(read.goal(_term(goal_name, i, w), w) for i, w in enumerate(weights)),
        )
        self.start_order = _start_order(self.scope, self.parts.starts)
        self._stated = (*vars(self), "_stated")
        self._freeze()

    def with_tables(
        self,
        *,
        step: Mapping[Any, Any] | None = None,
        sensors: Mapping[Any, Any] | None = None,
        preferences: Mapping[Any, Any] | None = None,
        start: Mapping[Any, Any] | None = None,
    ) -> "FactoredModel":
        """The same model with other numbers, by the name of each variable or sensor.

        An array or a `Dirichlet` replaces the numbers of a table; a `Categorical` replaces any
        part. No function is called again.
        """
        scope, parts, read = self.scope, self.parts, Statement(self.scope)
        steps, starts, sensed = map(list, (parts.steps, parts.starts, parts.sensors))
        liked = [*parts.preferences]
        for v, given in _by_position(scope.variables, "step", step).items():
            name = f"The step of {scope.variables[v]}"
            steps[v] = (
                _refilled(name, steps[v], given) if _are_numbers(given) else read.step(v, given)
            )
        for v, given in _by_position(scope.variables, "start", start).items():
            name = f"The start of {scope.variables[v]}"
            has_parents = (
                not isinstance(given, tuple)
                and _are_numbers(given)
                and np.ndim(getattr(given, "counts", given)) > 1
            )
            starts[v] = _refilled(name, starts[v], given) if has_parents else read.start(v, given)
        for k, given in _by_position(scope.sensors, "sensors", sensors).items():
            name = f"Sensor {scope.sensors[k]}"
            sensed[k] = (
                _refilled(name, sensed[k], given)
                if _are_numbers(given)
                else read.sensor_in_place(k, given)
            )
        for k, given in _by_position(scope.sensors, "preferences", preferences).items():
            liked[k] = read.preferences(k, given)
        parts = parts._replace(
            steps=(*steps,), starts=(*starts,), sensors=(*sensed,), preferences=(*liked,)
        )
        return self.with_parts(parts)

    def with_parts(self, parts: Parts) -> "FactoredModel":
        is_same = all(map(operator.is_, parts.starts, self.parts.starts))
        order = self.start_order if is_same else _start_order(self.scope, parts.starts)
        changed = object.__new__(FactoredModel)
        changed.__setstate__(self.__getstate__() | {"parts": parts, "start_order": order})
        return changed

    def flatten(self) -> Model:
        """The equivalent `Model`, with the last variable changing fastest in x and in θ.

        A seen variable is a sensor too. If a sensor reads the action, x also records the last one.
        """
        return self.flattening.whole

    @cached_property
    def compiled(self) -> Compiled:
        return Compiled(self)

    @cached_property
    def flattening(self) -> Flattening:
        return Flattening(self)

    @cached_property
    def remembered(self) -> Callable[..., Any]:
        """Gives `build(model, *arguments)`, and keeps the last few results."""
        return lru_cache(REMEMBERED)(lambda build, *arguments: build(self, *arguments))

    @property
    def values(self) -> Mapping[Any, tuple[Any, ...]]:
        return _listed_by_name(self.scope.variables, self.scope.values)

    @property
    def outcomes(self) -> Mapping[Any, tuple[Any, ...]]:
        return _listed_by_name(self.scope.sensors, self.scope.outcomes)

    @property
    def actions(self) -> tuple[Any, ...]:
        return self.scope.actions.listed

    @property
    def action_axis(self) -> Values:
        return self.scope.actions

    @property
    def n_actions(self) -> int:
        return len(self.action_prior)

    @property
    def n_states(self) -> int:
        return self.compiled.x.size

    @property
    def n_hypotheses(self) -> int:
        return self.compiled.theta.size

    def __getattr__(self, name: str) -> Any:
        if name in OF_THE_FLAT_FORM:
            return getattr(self.flatten(), name)
        raise AttributeError(f"A FactoredModel has no attribute {name!r}.")

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self._stated}

    def _sizes(self) -> dict[str, str]:
        scope, digits = self.scope, sum(math.log10(len(values)) for values in self.scope.values)
        joint = f"{math.prod(map(len, scope.values)):,}" if digits < 9 else f"about 1e{digits:.0f}"
        sizes = {"variables": scope.variables, "actions": scope.actions, "sensors": scope.sensors}
        return {name: f"{len(axis):,}" for name, axis in sizes.items()} | {"joint values": joint}

    def __repr__(self) -> str:
        return f"<FactoredModel: {', '.join(f'{n} {name}' for name, n in self._sizes().items())}>"

    def _repr_html_(self) -> str:
        return html_table("FactoredModel", self._sizes())


def table_names(scope: Scope) -> list[Any]:
    """Of the sensors, the steps and the starts."""
    starts = (f"start {name}" for name in scope.variables)
    return [*scope.sensors.listed, *scope.variables.listed, *starts]


def _names(given: Any) -> list[Any]:
    return [given] if isinstance(given, str) or not hasattr(given, "__iter__") else [*given]


def read_terms(given: Any) -> tuple[str, ...]:
    terms = Values("term of the expected free energy", EFE_TERMS)
    return tuple(EFE_TERMS[i] for i in sorted({*map(terms.of, _names(given))}))


def _mapping(name: str, given: Any) -> Mapping[Any, Any]:
    if not isinstance(given, Mapping | None):
        raise InvalidInputError(f"{name} must be a dict, by name; got {given!r}.")
    return given or {}


def _by_position(names: Values, argument: str, given: Any) -> dict[int, Any]:
    try:
        return {names.of(name): entry for name, entry in _mapping(argument, given).items()}
    except InvalidInputError as error:
        raise InvalidInputError(f"In {argument}: {error}") from None


def _terms(given: Any) -> list[Any]:
    if given is None or callable(given) or isinstance(given, Entries | Probabilities):
        return [] if given is None else [given]
    if isinstance(given, Mapping | str) or not hasattr(given, "__iter__"):
        raise InvalidInputError(f"Give a function, a table or a list of them; got {given!r}.")
    return list(given)


def _term(argument: Any, place: int, given: Any) -> str:
    name = getattr(getattr(given, "func", given), "__name__", "<lambda>")
    return f"{argument}[{place}]" + ("" if name == "<lambda>" else f" ({name})")


def _scope(
    variables: Mapping[Any, Any], actions: list[Any], sensors: list[Any]
) -> tuple[Scope, list[Variable]]:
    limits.FACTORED_VARIABLES.check(len(variables) + len(sensors))
    if not variables:
        raise InvalidInputError("variables is empty. Give a dfg.Variable for each name.")
    names, stated, values = Values("variable", [*variables]), [*variables.values()], []
    for name, variable in zip(names, stated, strict=True):
        if not isinstance(variable, Variable):
            raise InvalidInputError(f"Variable {name} must be a dfg.Variable; got {variable!r}.")
        values.append(Values(f"value of {name}", variable.values))
        if not values[-1]:
            raise InvalidInputError(f"Variable {name} has no values.")
    seen, named = tuple(bool(variable.seen) for variable in stated), Values("sensor", sensors)
    if shared := {name for name, is_seen in zip(names, seen, strict=True) if is_seen} & {*named}:
        raise InvalidInputError(f"A seen variable and a sensor are both called {min(shared)!r}.")
    return Scope(names, tuple(values), seen, Values("action", actions), named, ()), stated


def _starts(read: Statement, own: list[Any], joints: Any) -> tuple[Part, ...]:
    scope, starts = read.scope, dict[int, Part]()
    for names, given in _mapping("start", joints).items():
        if not isinstance(names, tuple):
            raise InvalidInputError(
                f"start takes tuples of names; got {names!r}. Give a Variable its own start."
            )
        group = [*map(scope.variables.of, names)]
        for v, diagram in zip(
            group, conditionals(scope, group, read_joint(scope, group, given)), strict=True
        ):
            if v in starts or own[v] is not Variable.start:
                raise InvalidInputError(f"Variable {scope.variables[v]} is given two starts.")
            starts[v] = diagram
    return tuple(starts[v] if v in starts else read.start(v, given) for v, given in enumerate(own))


def _start_order(scope: Scope, starts: tuple[Part, ...]) -> tuple[int, ...]:
    """The variables, each after those that its start reads."""
    n = len(starts)
    reads = (part.parents if isinstance(part, Table) else part.reads() for part in starts)
    try:
        graph = {v: [slot - n for slot in slots] for v, slots in enumerate(reads)}
        return tuple(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = ", ".join(scope.variables[v] for v in error.args[1][1:])
        raise InvalidInputError(f"The starts of {circle} read each other in a circle.") from None


def _are_numbers(given: Any) -> bool:
    return not (callable(given) or isinstance(given, Entries | Probabilities))


def _refilled(name: str, part: Part, given: Any) -> Table:
    if not isinstance(part, Table):
        raise InvalidInputError(
            f"{name} is not a table, so it has no axes for these numbers. Give a dfg.Categorical."
        )
    return part.with_numbers(name, given)


def _listed_by_name(names: Values, axes: tuple[Values, ...]) -> Mapping[Any, tuple[Any, ...]]:
    return MappingProxyType(
        {name: axis.listed for name, axis in zip(names.listed, axes, strict=True)}
    )
