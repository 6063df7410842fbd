"""From a model's diagrams to a program for each move, in every context that can be reached."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from dfg.model.factored.diagram import DiagramBuilder
from dfg.planning.marginal.layout import Context, Division, Restriction
from dfg.planning.marginal.problem import Diagrams
from dfg.planning.marginal.programs import Instruction, Program, ProgramRow, Reaches, packed
from dfg.protocol.marginal import GIVEN, LATER, NONE, PAY, READ, STEP, MarginalProcess

# With more joint outcomes than this, the readings that every action gives are left for later.
MOST_OUTCOMES, MOST_READ = 64, 12


class Translation:
    """Attributes:
    contexts: the number of each that can be reached from those given.
    depth: the most steps that it takes to reach one.
    floor: a reward that some action pays at least, in every context.
    is_exact: whether marginals that start independent stay so.
    """

    def __init__(self, problem: Diagrams, layout: Division, starts: Iterable[Context]) -> None:
        self._problem, self._in_context, self._factors = problem, layout.in_context, layout.factors
        builder, slots = DiagramBuilder(), layout.slots()
        self._reach = Reaches(builder)
        groups = problem.steps, problem.sensors, problem.rewards, problem.endings, [problem.allowed]
        self._steps, self._sensors, self._rewards, self._endings, self._allowed = (
            [Restriction(diagram, builder, *slots) for diagram in group if diagram]
            for group in groups
        )
        self._is_hidden = [not problem.seen[v] for v in self._factors] * 2
        self._sizes = [problem.sizes[v] for v in self._factors]
        self._idle = [builder.identity(i, size) for i, size in enumerate(self._sizes)]
        self._moving = [list[int]() for _ in range(problem.n_actions)]  # the factors that may
        for i, v in enumerate(self._factors):
            step = problem.steps[v]
            for action in np.flatnonzero(step.roots != step.identity(v, self._sizes[i])).tolist():
                self._moving[action].append(i)

        self.contexts = {context: c for c, context in enumerate(dict.fromkeys(starts))}
        self.floor, self.is_exact, self.depth = math.inf, True, 0
        self._waiting, self._rows = [*self.contexts], list[ProgramRow]()
        while self._waiting:
            nearest, self._waiting, self.depth = self._waiting, [], self.depth + 1
            self._rows += [row for context in nearest for row in self._rows_in(context)]

    def process(self, discount: float) -> MarginalProcess:
        return packed(self._rows, self._reach, self._sizes, self._problem.n_actions, discount)

    def _rows_in(self, context: Context) -> list[ProgramRow]:
        """Each action's, and then one for the payments that all share."""
        rows, payments = [ProgramRow([]) for _ in range(self._problem.n_actions)], {}
        for action, is_open in enumerate(self._problem.is_open):
            flags = [rule.node(action, context) for rule in self._allowed]
            if is_open and all(self._reach[node].outcomes != [0] for node in flags):
                allowed = next((node for node in flags if self._reach[node].inputs), NONE)
                rows[action] = ProgramRow([*self._programs(action, context)], allowed)
                payments[action] = self._payments(action, context, None)
        shared, floors = _common(payments.values()), []
        always = {*_common(own.instructions for row in rows for own in row.programs)}
        for action, paid in payments.items():
            programs = rows[action].programs
            floors.append(
                self._least(paid) + min(self._least(own.instructions) for own in programs)
            )
            self.is_exact = self.is_exact and all(map(self._keeps_independent, programs))
            programs[:] = [self._within_reason(own, always) for own in programs]
            if rest := _without(paid, shared):
                programs.append(Program(rest))
        self.floor = min(self.floor, max(floors, default=0.0))
        return [*rows, ProgramRow([Program(shared)] if shared else [])]

    def _least(self, instructions: Iterable[Instruction]) -> float:
        return sum(self._reach[node].least for kind, node, _ in instructions if kind == PAY)

    def _hidden(self, node: int) -> list[int]:
        return [slot for slot in self._reach[node].inputs if self._is_hidden[slot]]

    def _payments(self, action: int, before: Context, after: Context | None) -> list[Instruction]:
        """Those that need no next state, or with `after`, those that do."""
        terms = (term for term in self._rewards if term.reads_next == (after is not None))
        nodes = (term.node(action, before, after or ()) for term in terms)
        return [Instruction(PAY, n) for n in nodes if self._reach[n].inputs or self._reach[n].least]

    def _programs(self, action: int, before: Context) -> Iterator[Program]:
        """One for each next context."""
        nodes = [self._steps[v].node(action, before) for v in self._in_context]
        for after in itertools.product(*(self._reach[node].outcomes for node in nodes)):
            instructions, chance = [], 1.0
            for node, value in zip(nodes, after, strict=True):
                if self._reach[node].inputs:
                    instructions.append(Instruction(GIVEN, node, value))
                else:
                    _, targets, weights = self._reach.builder.parts(node)
                    chance *= weights[targets.index(value)]
            instructions += self._changes(action, before, after)
            instructions += self._payments(action, before, after)
            endings = [ending.node(action, before, after) for ending in self._endings]
            if any(self._reach[node].outcomes == [1] for node in endings):
                yield Program(tuple(instructions), NONE, chance)
                continue
            readings = (sensor.node(action, before, after) for sensor in self._sensors)
            instructions += [Instruction(READ, node) for node in readings if self._hidden(node)]
            instructions += [Instruction(GIVEN, n, 0) for n in endings if self._reach[n].inputs]
            if after not in self.contexts:
                self.contexts[after] = len(self.contexts)
                self._waiting.append(after)
            yield Program(tuple(instructions), self.contexts[after], chance)

    def _changes(self, action: int, before: Context, after: Context) -> list[Instruction]:
        """The factors' steps. Those that are seen come first, since the others may read them."""
        telling, seen, hidden = [], [], []
        for i in self._moving[action]:
            node = self._steps[self._factors[i]].node(action, before, after)
            if node == self._idle[i]:
                continue
            if self._is_hidden[i]:
                hidden.append(Instruction(STEP, node, i))
            elif self._hidden(node):
                telling.append(Instruction(READ, node, i))
            else:
                seen.append(Instruction(STEP if self._reach[node].is_certain else READ, node, i))
        return telling + seen + hidden

    def _keeps_independent(self, program: Program) -> bool:
        """Any reading but the first may go unread, so a seen factor's new value may be unsure."""
        late = [own for own in program.instructions if own.kind == READ][1:]
        unsure = {len(self._factors) + own.target for own in late if own.target != NONE}
        if any(own.target != NONE and self._hidden(own.node) for own in late):
            return False
        for kind, node, target in program.instructions:
            read = {
                *self._hidden(node),
                *unsure.intersection(self._reach[node].inputs if kind != READ else ()),
            }
            if (kind == STEP and read - {target}) or (kind >= GIVEN and len(read) > 1):
                return False
        return True

    def _within_reason(self, program: Program, always: set[Instruction]) -> Program:
        """With the readings that would make too many branches left for later."""
        reads = [own for own in program.instructions if own.kind == READ]
        n_outcomes = math.prod(len(self._reach[own.node].outcomes) for own in reads)
        if len(reads) == 1 or n_outcomes <= MOST_OUTCOMES:
            return program
        needed = (
            r for r in reads if r not in always or (r.target != NONE and self._hidden(r.node))
        )
        later = {*reads} - {*itertools.islice(needed, MOST_READ)}
        kept = (own._replace(kind=LATER) if own in later else own for own in program.instructions)
        return program._replace(instructions=tuple(kept))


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
