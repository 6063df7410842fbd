"""Moves as lists of instructions on the nodes of one diagram, and packing them for the kernels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.core.arrays import as_index
from dfg.model.factored.diagram import DiagramBuilder
from dfg.planning.lookahead.memory import records
from dfg.protocol import marginal
from dfg.protocol.factored import LEAF
from dfg.protocol.lookahead import Fields
from dfg.protocol.marginal import GIVEN, NONE, MarginalProcess, Programs


class Instruction(NamedTuple):
    kind: int
    node: int
    target: int = NONE


class Program(NamedTuple):
    """One move."""

    instructions: tuple[Instruction, ...]
    context: int = NONE
    chance: float = 1.0


class ProgramRow(NamedTuple):
    programs: list[Program]
    allowed: int = NONE  # a node


class Reach(NamedTuple):
    """What lies below a node."""

    members: list[int]  # parents first
    inputs: list[int]
    outcomes: list[int]
    is_certain: bool  # whether every leaf has one outcome
    least: float  # weight of a leaf's entry


class Reaches(dict[int, Reach]):
    """Each node's, found when it is first asked for."""

    def __init__(self, builder: DiagramBuilder) -> None:
        self.builder = builder

    def __missing__(self, root: int) -> Reach:
        members, met, inputs, outcomes = [root], {root}, dict[int, None](), set[int]()
        is_certain, least = True, math.inf
        for node in members:
            slot, targets, weights = self.builder.parts(node)
            if slot == LEAF:
                outcomes.update(targets)
                is_certain, least = is_certain and len(targets) == 1, min(least, *weights)
            else:
                inputs[slot] = None
                members += {*targets} - met
                met.update(targets)
        self[root] = Reach(
            sorted(members, reverse=True), [*inputs], sorted(outcomes), is_certain, least
        )
        return self[root]


def packed(
    rows: Sequence[ProgramRow],
    reaches: Reaches,
    sizes: Sequence[int],
    n_actions: int,
    discount: float,
) -> MarginalProcess:
    """`sizes` are those of the factors. Equal programs and functions are kept once."""
    functions: dict[tuple[int, int, bool], int] = {}

    def function(node: int, n_outcomes: int, forks: bool) -> int:
        return functions.setdefault((node, n_outcomes, forks), len(functions))

    spans: dict[tuple[Instruction, ...], tuple[int, int]] = {}
    instructions, moves = list[tuple[int, int, int]](), []
    for own, context, chance in (program for row in rows for program in row.programs):
        if own not in spans:
            spans[own] = len(instructions), len(instructions) + len(own)
            for kind, node, target in own:
                is_step = kind != GIVEN and target != NONE
                n_outcomes = sizes[target] if is_step else reaches[node].outcomes[-1] + 1
                instructions.append((kind, function(node, n_outcomes, kind >= GIVEN), target))
        moves.append((*spans[own], context, chance))
    allowed = [NONE if row.allowed == NONE else function(row.allowed, 2, False) for row in rows]
    return MarginalProcess(
        _functions(reaches, [key[:2] for key in functions]),
        np.cumsum([0, *sizes], dtype=np.int32),
        np.cumsum([0, *(len(row.programs) for row in rows)]),
        np.array(allowed, np.int64),
        _records(moves, marginal.MOVE),
        _records(instructions, marginal.INSTRUCTION),
        n_actions,
        discount,
    )


def _functions(reaches: Reaches, listed: list[tuple[int, int]]) -> Programs:
    members, inputs, index = list[int](), list[int](), []
    for node, n_outcomes in listed:
        first_member, first_input = len(members), len(inputs)
        members += reaches[node].members
        inputs += reaches[node].inputs
        index.append((first_member, len(members), first_input, len(inputs), n_outcomes))
    slot, start, target, weight, _ = reaches.builder.finished([])
    lists = as_index(members), as_index(inputs), slot, start.astype(np.uint64), as_index(target)
    return Programs(_records(index, marginal.FUNCTION), *lists, weight)


def _records(rows: Sequence[tuple[float, ...]], fields: Fields) -> Array:
    return np.array(rows, records(0, fields).dtype)
