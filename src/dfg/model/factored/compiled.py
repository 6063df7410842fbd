"""`Compiled`: a factored model's diagrams, what follows from them, and the kernels' records."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from dfg.core import Array
from dfg.core.arrays import entries_of, logs
from dfg.model.factored.diagram import Diagram, DiagramBuilder
from dfg.model.factored.parts import Part, diagram_of
from dfg.model.factored.scope import Values
from dfg.model.factored.tables import Table
from dfg.protocol.factored import LEAF, UNKNOWN, Forest, Wiring

if TYPE_CHECKING:
    from dfg.model.factored.model import FactoredModel


class Digits:
    """Some variables as one number, with the last changing fastest."""

    def __init__(self, members: Sequence[int], sizes: Sequence[int]) -> None:
        self.members, self.sizes = [*members], [sizes[v] for v in members]
        self.size, self._n_variables = math.prod(self.sizes), len(sizes)

    @cached_property
    def strides(self) -> Array:
        """As Python integers if the number is too long for NumPy's."""
        kind = np.int64 if self.size < 2**63 else object
        return np.cumprod(np.array([1, *self.sizes[:0:-1]], kind))[::-1][: len(self.sizes)]

    @cached_property
    def by_variable(self) -> Array:
        """The strides of all the variables: 0 for those that are not members."""
        strides = np.zeros(self._n_variables, self.strides.dtype)
        strides[self.members] = self.strides
        return strides

    def of(self, values: Array) -> Array:
        """From positions with a last axis for all the variables."""
        return values[..., self.members].astype(self.strides.dtype) @ self.strides

    def values(self, numbers: Array) -> Array:
        """The members' positions, of shape (members, n)."""
        return numbers // self.strides[:, None] % np.array(self.sizes, int)[:, None]


class Compiled:
    """Attributes:
    rewards: all the terms of the reward, or none if success is all that counts.
    idle: for each variable, the node of its step that leaves it as it is, if there is one.
    x, theta: the variables that each stands for in the flat form.
    """

    def __init__(self, model: "FactoredModel") -> None:
        parts, scope = model.parts, model.scope
        self.scope, self.start_order = scope, model.start_order
        self.sizes = [len(values) for values in scope.values]
        self.starts, self.steps, self.sensors, self.goal = (
            [*map(diagram_of, own)]
            for own in (parts.starts, parts.steps, parts.sensors, parts.goal)
        )
        self.allowed, self.terminal, self.success = (
            None if part is None else diagram_of(part)
            for part in (parts.allowed, parts.terminal, parts.success)
        )
        liked: list[Part] = [table for table in parts.preferences if table is not None]
        self.rewards = [*map(diagram_of, (*parts.rewards, *liked))]
        if liked and not parts.rewards and self.success:
            self.rewards.append(self._for_success(self.success))
        self.idle = [step.identity(v, self.sizes[v]) for v, step in enumerate(self.steps)]
        self._blank_at_first = {
            k for k, s in enumerate(parts.sensors) if isinstance(s, Table) and s.blank is not None
        }
        self.step_order = sorted(range(len(self.sizes)), key=lambda v: not scope.seen[v])
        static = self._static()
        self.theta = Digits(sorted(static), self.sizes)
        self.x = Digits([v for v in range(len(self.sizes)) if v not in static], self.sizes)

    def _for_success(self, success: Diagram) -> Diagram:
        roots = success.roots.repeat(len(self.scope.actions))
        return success.as_numbers().on_next_state(len(self.sizes))._replace(roots=roots)

    def _static(self) -> set[int]:
        """The hidden variables that never change, unless their start is tied to one that does."""
        n, seen = len(self.sizes), self.scope.seen
        static = {
            v for v in range(n) if not seen[v] and (self.steps[v].roots == self.idle[v]).all()
        }
        families = [{v, *(slot - n for slot in d.reads())} for v, d in enumerate(self.starts)]
        while mixed := [family for family in families if family & static and family - static]:
            static.difference_update(*mixed)
        return static

    @property
    def can_end(self) -> bool:
        return self.terminal is not None or self.success is not None

    @cached_property
    def read_by_endings(self) -> list[int]:
        return sorted({v for rule in (self.terminal, self.success) if rule for v in rule.reads()})

    @cached_property
    def ties_variables(self) -> bool:
        """Whether some function can make two hidden variables depend on each other."""
        n, is_hidden = len(self.sizes), [not seen for seen in self.scope.seen]
        owned = [*enumerate(self.starts), *enumerate(self.steps)]
        readings = [(LEAF, rule) for rule in (*self.sensors, self.terminal, self.success) if rule]
        for v, diagram in owned + readings:
            own = v if v != LEAF and is_hidden[v] else None
            above: list[set[int]] = [set() for _ in diagram.slot]  # the hidden reads on the way
            for node in np.flatnonzero(diagram.slot != LEAF)[::-1].tolist():
                read = {diagram.slot[node] % n} if is_hidden[diagram.slot[node] % n] else set()
                if read and len(above[node] | read | ({own} - {None})) > 1:
                    return True
                for child in set(diagram.target[diagram.entries(node)].tolist()):
                    above[child] |= above[node] | read
        return False

    @property
    def scored(self) -> bool:
        """Whether there is a reward or a success to play for."""
        return bool(self.rewards or self.success)

    @cached_property
    def first_value(self) -> Array:
        """(V + 1,) where each variable's values begin, when all are put end to end."""
        return np.cumsum([0, *self.sizes])

    @cached_property
    def first_marginals(self) -> Array | None:
        """The start, laid out so; or None unless every variable's is independent."""
        chances = np.zeros(self.first_value[-1])
        for first, start in zip(self.first_value, self.starts, strict=False):
            if start.slot[start.roots[0]] != LEAF:
                return None
            entries = start.entries(start.roots[0])
            chances[first + start.target[entries]] = start.weight[entries]
        return chances

    @cached_property
    def reward_roots(self) -> Array:
        return self.roots("rewards", len(self.scope.actions))

    @cached_property
    def channels(self) -> dict[Any, tuple[int, Values, bool]]:
        """For each seen variable and sensor: its place in an observation, its values, and whether
        None can only mean that it was not seen."""
        scope, n = self.scope, len(self.sizes)
        places = [v for v in range(n) if scope.seen[v]] + [*range(n, n + len(scope.sensors))]
        names, axes = (
            (*scope.variables.listed, *scope.sensors.listed),
            scope.values + scope.outcomes,
        )
        return {
            names[i]: (i, axes[i], None not in axes[i].position or i - n in self._blank_at_first)
            for i in places
        }

    @cached_property
    def nothing_shown(self) -> Array:
        return np.full(len(self.sizes) + len(self.sensors), UNKNOWN)

    @cached_property
    def going_on(self) -> Array:
        """The observation that neither ending has come."""
        return np.r_[self.nothing_shown, 0, 0]

    @cached_property
    def _planted(self) -> tuple[Forest, dict[str, list[tuple[int, Array]]]]:
        """One forest, and for each diagram its first node and its roots there."""
        builder = DiagramBuilder()
        never = builder.finished([builder.certain(0)])
        kept = []
        for v, size in enumerate(self.sizes):
            builder = DiagramBuilder()
            kept.append(
                builder.finished([builder.identity(v, size)]) if self.idle[v] is None else never
            )
        groups = {
            "steps": self.steps,
            "starts": self.starts,
            "readings": [*self.sensors, self.terminal or never, self.success or never],
            "kept": kept,
            "rewards": self.rewards,
            "goal": self.goal,
        }
        diagrams = [diagram for group in groups.values() for diagram in group]
        counts = [len(diagram.slot) for diagram in diagrams]
        lowest = np.cumsum([0, *counts[:-1]])
        slot, _, target, weight, _ = map(np.concatenate, zip(*diagrams, strict=True))
        lengths = np.concatenate([np.diff(diagram.start) for diagram in diagrams])
        target = target + np.where(slot == LEAF, 0, lowest.repeat(counts)).repeat(lengths)
        log_weight = np.log(weight, np.full(len(weight), -np.inf), where=weight > 0)
        start = np.r_[0, lengths.cumsum()]
        forest = Forest(slot.astype(np.int64), start, target.astype(np.int64), weight, log_weight)
        placed = ((low, low + d.roots) for low, d in zip(lowest.tolist(), diagrams, strict=True))
        return forest, {name: [next(placed) for _ in group] for name, group in groups.items()}

    @property
    def forest(self) -> Forest:
        return self._planted[0]

    def roots(self, group: str, n_roots: int) -> Array:
        """In the forest, of shape (roots, diagrams)."""
        table = np.empty((n_roots, len(listed := self._planted[1][group])), np.int64)
        for column, (_, roots) in zip(table.T, listed, strict=True):
            column[:] = roots
        return table

    def softened(self, shown: Array, soft: Mapping[int, Array]) -> tuple[Forest, Array]:
        """A forest in which outcome 0 of each soft sensor has its likelihood; and what shows it."""
        forest, shown = self.forest, shown.copy()
        target, log_weight = forest.target.copy(), forest.log_weight.copy()
        for place, likelihood in soft.items():
            k, shown[place] = place - len(self.sizes), 0
            sensor, (lowest, _) = self.sensors[k], self._planted[1]["readings"][k]
            (leaves,) = (sensor.slot == LEAF).nonzero()
            entry, leaf = entries_of(sensor.start, leaves)
            chances = np.bincount(leaf, sensor.weight[entry] * likelihood[sensor.target[entry]])
            first = forest.start[lowest + leaves]
            target[first], log_weight[first] = 0, logs(chances)
        return forest._replace(target=target, log_weight=log_weight), shown

    @cached_property
    def wiring(self) -> Wiring:
        n, n_actions, placed = len(self.sizes), len(self.scope.actions), self._planted[1]
        lowest = np.array(
            [low for name in ("steps", "starts", "readings") for low, _ in placed[name]]
        )
        kept, last_use = self.roots("kept", 1), np.argsort(self.step_order)
        for v, node in enumerate(self.idle):
            if node is not None:
                kept[0, v] = lowest[v] + node
        idle = kept[0].copy()
        for place, v in enumerate(self.step_order):
            for slot in self.steps[v].reads():
                if slot < n:
                    last_use[slot] = max(last_use[slot], place)
                else:  # its new value is read, so it must be given one
                    idle[slot - n] = UNKNOWN
        steps = np.vstack([self.roots("steps", n_actions), self.roots("starts", 1), kept])
        order = np.array([self.step_order, self.start_order])
        readings = self.roots("readings", n_actions + 1)
        return Wiring(np.array(self.sizes), steps, readings, order, last_use, idle, lowest)
