"""From a model's diagrams to a `MarginalProcess`: a list of instructions for each move."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.core.arrays import as_index
from dfg.model.factored.diagram import DiagramBuilder
from dfg.planning.lookahead.memory import records
from dfg.planning.marginal.layout import Context, Layout, Restriction
from dfg.planning.marginal.problem import Diagrams
from dfg.protocol import marginal
from dfg.protocol.factored import LEAF
from dfg.protocol.marginal import GIVEN, LATER, NONE, PAY, READ, STEP, Functions, MarginalProcess

# With more joint outcomes than this, the readings that every action gives are left for later.
MOST_OUTCOMES, MOST_READ = 64, 12


class Instruction(NamedTuple):
    kind: int
    node: int
    target: int = NONE


class Move(NamedTuple):
    instructions: tuple[Instruction, ...]
    context: int = NONE
    chance: float = 1.0


class Shape(NamedTuple):
    """What a node can reach."""

    members: list[int]
    inputs: list[int]
    outcomes: list[int]
    is_certain: bool  # whether every leaf has one outcome
    least: float  # weight of a leaf's entry


class Translation:
    """Attributes:
    contexts: the number of each that can be reached from those given.
    depth: the most steps that it takes to reach one.
    floor: a reward that some action pays at least, in every context.
    is_exact: whether marginals that start independent stay so.
    """

    def __init__(self, problem: Diagrams, layout: Layout, starts: Iterable[Context]) -> None:
        self._problem, self._layout, self._builder = problem, layout, DiagramBuilder()
        self._factors, slots = layout.factors, layout.slots()
        self._steps, self._sensors, self._rewards, self._endings, self._allowed = (
            [Restriction(diagram, self._builder, *slots) for diagram in diagrams if diagram]
            for diagrams in (*problem[3:7], [problem.allowed])
        )
        self._is_hidden = [not problem.seen[v] for v in layout.factors] * 2
        self._shapes: dict[int, Shape] = {}
        sizes = [layout.sizes[v] for v in layout.factors]
        self._first = np.cumsum([0, *sizes])
        self._idle = [self._builder.identity(i, size) for i, size in enumerate(sizes)]
        self._moving = [list[int]() for _ in range(problem.n_actions)]
        for i, v in enumerate(layout.factors):
            step = problem.steps[v]
            for action in np.flatnonzero(step.roots != step.identity(v, sizes[i])).tolist():
                self._moving[action].append(i)
        self.contexts = {context: c for c, context in enumerate(dict.fromkeys(starts))}
        self._waiting, self.floor, self.is_exact = [*self.contexts], math.inf, True
        self._rows, self.depth = list[tuple[list[Move], int]](), 0
        while self._waiting:
            ring, self._waiting, self.depth = self._waiting, [], self.depth + 1
            self._rows += [row for context in ring for row in self._rows_in(context)]

    def _shape(self, root: int) -> Shape:
        if root not in self._shapes:
            members, inputs, outcomes, is_certain, least = (
                [root],
                dict[int, None](),
                set[int](),
                True,
                math.inf,
            )
            met = {root}
            for node in members:
                slot, targets, weights = self._builder.parts(node)
                if slot == LEAF:
                    outcomes.update(targets)
                    is_certain, least = is_certain and len(targets) == 1, min(least, *weights)
                else:
                    inputs[slot] = None
                    members += {*targets} - met
                    met.update(targets)
            members.sort(reverse=True)
            self._shapes[root] = Shape(members, [*inputs], sorted(outcomes), is_certain, least)
        return self._shapes[root]

    def _hidden(self, node: int) -> list[int]:
        return [slot for slot in self._shape(node).inputs if self._is_hidden[slot]]

    def _rows_in(self, context: Context) -> list[tuple[list[Move], int]]:
        """Each action's moves and the node that allows it, and then the payments that all share."""
        allowed, payments, moves = {}, {}, {}
        for action in range(self._problem.n_actions):
            flags = [rule.node(action, context) for rule in self._allowed]
            if self._problem.is_open[action] and all(self._shape(n).outcomes != [0] for n in flags):
                allowed[action] = next((n for n in flags if self._shape(n).inputs), NONE)
                payments[action] = self._payments(action, context, None)
                moves[action] = [*self._moves(action, context)]
        shared = _common(payments.values())
        always = _common(move.instructions for own in moves.values() for move in own)
        rows, floors = list[tuple[list[Move], int]](), []
        for action in range(self._problem.n_actions):
            if action not in moves:
                rows.append(([], NONE))
                continue
            floors.append(
                self._least(payments[action]) + min(self._least(m[0]) for m in moves[action])
            )
            own = [self._within_reason(move, always) for move in moves[action]]
            if paid := _without(payments[action], shared):
                own.append(Move(paid))
            rows.append((own, allowed[action]))
        self.floor = min(self.floor, max(floors, default=0.0))
        return [*rows, ([Move(shared)] if shared else [], NONE)]

    def _least(self, instructions: Iterable[Instruction]) -> float:
        return sum(self._shape(node).least for kind, node, _ in instructions if kind == PAY)

    def _payments(self, action: int, before: Context, after: Context | None) -> list[Instruction]:
        """Those that need no next state, or with `after`, those that do."""
        nodes = (
            term.node(action, before, after or ())
            for term in self._rewards
            if term.reads_next == (after is not None)
        )
        return [Instruction(PAY, n) for n in nodes if self._shape(n).inputs or self._shape(n).least]

    def _moves(self, action: int, before: Context) -> Iterator[Move]:
        nodes = [self._steps[v].node(action, before) for v in self._layout.in_context]
        for after in itertools.product(*(self._shape(node).outcomes for node in nodes)):
            given, chance = [], 1.0
            for node, value in zip(nodes, after, strict=True):
                if self._shape(node).inputs:
                    given.append(Instruction(GIVEN, node, value))
                else:
                    _, targets, weights = self._builder.parts(node)
                    chance *= weights[targets.index(value)]
            readings = (sensor.node(action, before, after) for sensor in self._sensors)
            endings = [ending.node(action, before, after) for ending in self._endings]
            instructions = [*given, *self._changes(action, before, after)]
            instructions += self._payments(action, before, after)
            if any(self._shape(node).outcomes == [1] for node in endings):
                yield Move(tuple(instructions), NONE, chance)
                continue
            instructions += [Instruction(READ, node) for node in readings if self._hidden(node)]
            instructions += [Instruction(GIVEN, n, 0) for n in endings if self._shape(n).inputs]
            if after not in self.contexts:
                self.contexts[after] = len(self.contexts)
                self._waiting.append(after)
            yield Move(tuple(instructions), self.contexts[after], chance)

    def _changes(self, action: int, before: Context, after: Context) -> list[Instruction]:
        """The factors' steps. Those that are seen come first, since the others may read them."""
        telling, seen, hidden = [], [], []
        for i in self._moving[action]:
            node = self._steps[self._factors[i]].node(action, before, after)
            if node == self._idle[i]:
                continue
            if self._is_hidden[i]:
                hidden.append(Instruction(STEP, node, i))
                self.is_exact &= self._hidden(node) in ([], [i])
            elif self._hidden(node):
                telling.append(Instruction(READ, node, i))
            else:
                seen.append(Instruction(STEP if self._shape(node).is_certain else READ, node, i))
        self.is_exact &= len(telling) <= 1
        return telling + seen + hidden

    def _within_reason(self, move: Move, always: Sequence[Instruction]) -> Move:
        """With the readings that would make too many branches left for later."""
        for kind, node, _ in move.instructions:
            self.is_exact &= kind < GIVEN or len(self._hidden(node)) <= 1
        reads = [own for own in move.instructions if own.kind == READ]
        if math.prod(len(self._shape(own.node).outcomes) for own in reads) <= MOST_OUTCOMES:
            return move
        common = {*always}
        telling = (
            r for r in reads if r not in common or (r.target != NONE and self._hidden(r.node))
        )
        later = {*reads} - {*itertools.islice(telling if len(reads) > 1 else reads, MOST_READ)}
        kept = (own._replace(kind=LATER) if own in later else own for own in move.instructions)
        return move._replace(instructions=tuple(kept))

    def process(self, discount: float) -> MarginalProcess:
        functions: dict[tuple[int, int, bool], int] = {}

        def function(node: int, size: int, forks: bool) -> int:
            return functions.setdefault((node, size, forks), len(functions))

        spans: dict[tuple[Instruction, ...], tuple[int, int]] = {}
        instructions, moves, sizes = list[tuple[int, int, int]](), [], np.diff(self._first).tolist()
        for move in (move for own, _ in self._rows for move in own):
            if move.instructions not in spans:
                spans[move.instructions] = len(instructions), len(instructions) + len(move[0])
                for kind, node, target in move.instructions:
                    is_step = kind != GIVEN and target != NONE
                    size = sizes[target] if is_step else self._shape(node).outcomes[-1] + 1
                    instructions.append((kind, function(node, size, kind >= GIVEN), target))
            moves.append((*spans[move.instructions], move.context, move.chance))
        allowed = [NONE if node == NONE else function(node, 2, False) for _, node in self._rows]
        return MarginalProcess(
            self._functions([key[:2] for key in functions]),
            self._first.astype(np.int32),
            np.cumsum([0, *(len(own) for own, _ in self._rows)]),
            np.array(allowed, np.int64),
            _records(moves, marginal.MOVE),
            _records(instructions, marginal.INSTRUCTION),
            self._problem.n_actions,
            discount,
        )

    def _functions(self, listed: list[tuple[int, int]]) -> Functions:
        members, inputs, index = list[int](), list[int](), []
        for node, size in listed:
            shape, firsts = self._shape(node), (len(members), len(inputs))
            members += shape.members
            inputs += shape.inputs
            index.append((firsts[0], len(members), firsts[1], len(inputs), size))
        slot, start, target, weight, _ = self._builder.finished([])
        return Functions(
            _records(index, marginal.FUNCTION),
            as_index(members),
            as_index(inputs),
            slot,
            start.astype(np.uint64),
            as_index(target),
            weight,
        )


def _records(rows: Sequence[tuple[float, ...]], fields: tuple[tuple[str, str], ...]) -> Array:
    return np.array(rows, records(0, fields).dtype)


def _common(lists: Iterable[Sequence[Instruction]]) -> tuple[Instruction, ...]:
    first, *others = [*lists] or [()]
    shared = {*first}.intersection(*others)
    return tuple(own for own in dict.fromkeys(first) if own in shared)


def _without(
    listed: Sequence[Instruction], shared: Sequence[Instruction]
) -> tuple[Instruction, ...]:
    """Two terms may be the same function, so each of the shared is taken out only once."""
    rest = [*listed]
    for own in shared:
        rest.remove(own)
    return tuple(rest)
