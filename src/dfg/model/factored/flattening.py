"""A factored model as a flat one."""

import itertools
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from dfg.core import Array, limits
from dfg.core.arrays import distinct
from dfg.model.channels import Channel, merged, read_channels
from dfg.model.compact import Noiseless, Shared, SparseTransition
from dfg.model.factored.cases import Branches
from dfg.model.factored.compiled import Digits
from dfg.model.factored.diagram import Diagram
from dfg.model.factored.outline import Outline, first_belief
from dfg.model.factored.scope import Scope
from dfg.model.flat import Model
from dfg.model.goals import Derived
from dfg.model.last_action import LastActionModel
from dfg.model.names import Axis, Names
from dfg.model.rules import EdgeRewards, Rules

if TYPE_CHECKING:
    from dfg.model.factored.model import FactoredModel


def joint_axis(scope: Scope, what: str, digits: Digits) -> Axis:
    """Several variables' joint values, named as tuples."""
    limits.FLAT_VALUES.check(digits.size, f"A {what}")
    names = [scope.values[v].given or () for v in digits.members]
    if len(names) < 2:
        return Axis(what, digits.size, names[0] if names else None)
    return Axis(what, digits.size, (f"({', '.join(own)})" for own in itertools.product(*names)))


class ActionSensedModel(Model):
    """A model for look-ahead, whose sensors may depend on the action without x recording it."""

    def __init__(self, later: list[list[Any]], set_of: Array, **tables: Any) -> None:
        n_states = len(tables["rules"].state_belief)
        sets = (read_channels(own, n_states) for own in later)
        self._later = tuple(tuple(merged(*sensor) for sensor in own) for own in sets)
        self._set_of = set_of
        super().__init__(**tables)

    def sensor_sets(self) -> tuple[tuple[tuple[Channel, ...], ...], Array]:
        return (self.channels, *self._later), self._set_of


class Flattening:
    """Each form is made on first use. Where x records the last action, it is x + X · `sensing`."""

    def __init__(self, model: "FactoredModel") -> None:
        self._model, self._compiled = model, model.compiled
        self.outline = Outline(model.compiled)
        self.n_copies = len(self.outline.examples)

    @cached_property
    def whole(self) -> Model:
        return Model(**self._tables(self.n_copies))

    @cached_property
    def stated(self) -> Model:
        """`whole`, but taking and giving beliefs and goals without the last action."""
        if self.n_copies == 1:
            return self.whole
        return LastActionModel(self.states, **self._tables(self.n_copies))

    @cached_property
    def for_lookahead(self) -> Model:
        if self.n_copies == 1:
            return self.whole
        tables = self._tables(1)
        later = [self._channels([root]) for root in self.outline.examples[1:]]
        return ActionSensedModel(later, self.outline.sensing[:-1], **tables)

    @cached_property
    def states(self) -> Axis:
        return joint_axis(self._model.scope, "state", self._compiled.x)

    def state_names(self, n_copies: int) -> list[str]:
        actions = self._model.scope.actions
        afters = ["", *(f" after {actions[u]}" for u in self.outline.examples[1:n_copies])]
        return [name + after for after in afters for name in self.states]

    def edges(self, rows: Branches, n_copies: int) -> tuple[Branches, dict[str, Array]]:
        """Moves as rows whose item is an edge of the first copy; and the edges of all copies."""
        outline, n_states = self.outline, self.outline.n_states
        keys, edge = np.unique(rows.item * n_states + rows.new, return_inverse=True)
        limits.FLAT_ENTRIES.check(len(keys) * n_copies, "The moves")
        source, action = np.divmod(keys // n_states, outline.n_actions)
        target = keys % n_states + (n_states * outline.sensing[action] if n_copies > 1 else 0)
        sources = (source + n_states * np.arange(n_copies)[:, None]).ravel()
        lists = {"action": np.tile(action, n_copies), "target": np.tile(target, n_copies)}
        return rows._replace(item=edge), {"source": sources, **lists}

    def _tables(self, n_copies: int) -> dict[str, Any]:
        model, outline, compiled = self._model, self.outline, self._compiled
        limits.FLAT_VALUES.check(compiled.theta.size, "The hidden variables that never change")
        rows, edges = self.edges(
            outline.moves.beside(outline.with_actions(outline.ended)), n_copies
        )
        n_edges = len(edges["source"]) // n_copies
        chances = outline.cases.by_hypothesis("The moves", rows, rows.weight, n_edges)
        limits.FLAT_ENTRIES.check(chances.size * n_copies, "The moves")
        scope = model.scope
        seen = [v for v, is_seen in enumerate(scope.seen) if is_seen]
        names = Names(
            states=self.state_names(n_copies),
            actions=scope.actions,
            hypotheses=joint_axis(scope, "hypothesis", compiled.theta),
            sensors=[*(scope.variables[v] for v in seen), *scope.sensors],
            outcomes=[*(scope.values[v] for v in seen), *scope.outcomes],
        )
        rules = self._rules(edges, n_copies)
        return {
            "transition": SparseTransition(**edges, probability=np.tile(chances, (n_copies, 1))),
            "observation": self._channels(outline.examples[:n_copies]),
            "action_prior": model.action_prior,
            "filter_only": [len(seen) + k for k in model.filter_only],
            "names": names,
            "rules": rules,
            **self._goal(rules, n_copies),
        }

    def _channels(self, roots: Any) -> list[Noiseless | Shared]:
        """For a copy of the states under each of these roots of the sensors."""
        outline, compiled, channels = self.outline, self._compiled, list[Any]()
        for v in np.flatnonzero(compiled.scope.seen).tolist():
            values = outline.states.old // outline.cases.stride(v) % compiled.sizes[v]
            channels.append(Noiseless(np.tile(values, len(roots))))
        for k, name in enumerate(compiled.scope.sensors):
            sights = (outline.sights(k, root) for root in roots)
            leaves = [self._by_state(f"Sensor {name}", *own).astype(np.int32) for own in sights]
            limits.FLAT_ENTRIES.check(
                len(roots) * max(own.size for own in leaves), f"Sensor {name}"
            )
            tables, index = distinct(np.concatenate(np.broadcast_arrays(*leaves)))
            channels.append(Shared(outline.columns(k, tables), index))
        return channels

    def _by_state(self, what: str, rows: Branches, weights: Array) -> Array:
        return self.outline.cases.by_hypothesis(what, rows, weights, self.outline.n_states)

    def _of_state(self, what: str, numbers: Diagram) -> Array:
        """Its table (x, θ|1)."""
        outline = self.outline
        return self._by_state(
            what, *outline.cases.numbers(numbers, numbers.roots[0], outline.states)
        )

    def _rules(self, edges: dict[str, Array], n_copies: int) -> Rules:
        model, outline, compiled = self._model, self.outline, self._compiled
        endings = {"terminal": compiled.terminal, "success": compiled.success}
        tables = {name: self._of_state(name, d.as_numbers()) for name, d in endings.items() if d}
        if compiled.allowed:
            rows, permits = outline.permitted(outline.with_actions(outline.living))
            tables["allowed"] = self._by_action("allowed", rows, 1.0 * ~permits) == 0
        rules: dict[str, Any] = {name: np.concatenate([t] * n_copies) for name, t in tables.items()}
        if compiled.rewards:
            rules["reward"] = self._reward(edges, n_copies)
        start = first_belief(compiled, compiled.x)
        return Rules(
            state_belief=np.pad(start, (0, (n_copies - 1) * len(start))),
            theta_belief=first_belief(compiled, compiled.theta),
            max_steps=model.max_steps,
            horizon=model.horizon,
            discount=model.discount,
            **rules,
        )

    def _by_action(self, what: str, rows: Branches, weights: Array) -> Array:
        shape = self.outline.n_states, self.outline.n_actions
        return self.outline.cases.by_hypothesis(what, rows, weights, shape[0] * shape[1]).reshape(
            *shape, -1
        )

    def _reward(self, edges: dict[str, Array], n_copies: int) -> Array | EdgeRewards:
        """A table (x, u, θ), unless a term looks at where the move leads."""
        outline, n_states = self.outline, self.outline.n_states
        terms, n_variables = self._compiled.rewards, len(self._compiled.sizes)
        later = [term for term in terms if term.slot.max() >= n_variables]
        rows, table = (
            outline.with_actions(outline.living),
            np.zeros((n_states, outline.n_actions, 1)),
        )
        actions = np.tile(np.arange(outline.n_actions), n_states)
        for term in terms:
            if term.slot.max() < n_variables:
                table = table + self._by_action("A reward", *outline.paid(term, rows, actions))
        if not later:
            return np.concatenate([table] * n_copies)
        source, action, target = (own[: len(own) // n_copies] for own in edges.values())
        target, table = target % n_states, table[source, action]
        goes_on = self._by_state("The endings", outline.living, outline.living.weight)[source]
        for term in later:
            # Edges that differ only in what the term does not read are paid alike.
            origin = source * (term.reads()[0] < n_variables)
            keys = (origin * outline.n_actions + action) * n_states + target
            _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
            paid = outline.paid(term, Branches.of(source[first], target[first]), action[first])
            table = (
                table + goes_on * outline.cases.by_hypothesis("A reward", *paid, len(first))[kind]
            )
        return EdgeRewards(**edges, table=np.tile(table, (n_copies, 1)))

    def _goal(self, rules: Rules, n_copies: int) -> dict[str, Any]:
        if (name := self._model.parts.goal_name) is None:
            can_succeed = rules.success is not None and rules.success.any()
            return {"terminal_goal": Derived(rules.success)} if can_succeed else {}
        weights = np.ones((self.outline.n_states, 1))
        for term in self._compiled.goal:
            weights = weights * self._of_state(name, term)
        return {name: np.concatenate([weights] * n_copies)}
