"""The three circuits of a model: its start, its filter, and what each action leads to."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from dfg.core import Array, limits
from dfg.model.circuits import pieces
from dfg.model.circuits.anatomy import Anatomy
from dfg.model.circuits.grouping import Grouping
from dfg.model.circuits.pieces import Piece
from dfg.model.circuits.strands import CircuitBuilder, Strands
from dfg.model.factored.tables import ACTION
from dfg.protocol.circuits import (
    AMBIGUITY,
    FORBIDDEN_MASS,
    MASS,
    N_TOTALS,
    REWARD,
    Circuit,
    CountRows,
)


def _under_each(grouping: Grouping, g: int, roots: Array, first_inputs: Array) -> Strands:
    """A group's joint values, under each root."""
    places, columns = grouping.listed(g)
    limits.CIRCUIT_LINKS.check(len(places) * len(roots))
    columns = {v: np.tile(values, len(roots)) for v, values in columns.items()}
    return Strands.at(
        (first_inputs[:, None] + places).ravel(), columns | {ACTION: roots.repeat(len(places))}
    )


def _moved(
    builder: CircuitBuilder,
    anatomy: Anatomy,
    members: Sequence[int],
    cases: Strands,
    rewards: Sequence[Piece] = (),
    before_step: Callable[[Strands, int], None] = lambda cases, v: None,
    pay: Callable[[Strands, Piece], None] = lambda cases, reward: None,
) -> Strands:
    """After all the steps of a group, with the new values in the first slots. An old value is
    summed out as soon as nothing more reads it."""
    n, waiting = len(anatomy.sizes), [*rewards]
    order = sorted(members, key=lambda v: (anatomy.steps[v] is not None, not anatomy.seen[v]))
    for place, v in enumerate([*order, None]):
        for reward in [own for own in waiting if cases.columns.keys() >= {*own.reads}]:
            pay(cases, reward)
            waiting.remove(reward)
        later = [own.reads if (own := anatomy.steps[w]) else [w] for w in order[place:]]
        later += [reward.reads for reward in waiting]
        cases = cases.keeping(itertools.chain(range(n, 2 * n), *later))
        if v is not None and (step := anatomy.steps[v]):
            before_step(cases := builder.ready(cases), v)
            cases, value = cases.through(step)
            cases.columns[n + v] = value
        elif v is not None:
            cases.columns[n + v] = cases.columns[v]
    return cases._replace(
        columns={v: cases.columns[n + v] for v in members} | {ACTION: cases.columns[ACTION]}
    )


def start_circuit(anatomy: Anatomy, grouping: Grouping, order: Sequence[int]) -> Circuit:
    """From one input, which is 1."""
    builder, n = CircuitBuilder(1, grouping.size), len(anatomy.sizes)
    for g, group in enumerate(grouping.groups):
        cases = Strands.at(np.zeros(1, int), {ACTION: np.zeros(1, int)})
        for v in (v for v in order if v in group.members):
            cases, value = builder.ready(cases).through(anatomy.starts[v])
            cases.columns[n + v] = value
        builder.emit(cases, grouping.place(g, {v: cases.columns[n + v] for v in group.members}))
    return builder.finished()


def going_on(anatomy: Anatomy, columns: dict[int, Array]) -> Array:
    has_ended = np.zeros(len(columns[ACTION]), bool)
    for ending in anatomy.endings:
        has_ended |= ending.entries(columns).value > 0
    return ~has_ended


def n_stays(anatomy: Anatomy) -> int:
    """The blocks for observing without a move: one for each last action, if a sensor reads it."""
    return anatomy.n_actions + 1 if any(sensor.takes_action for sensor in anatomy.sensors) else 1


def first_gates(anatomy: Anatomy) -> Array:
    """Where the gates of each variable, and then of each sensor, begin. A hidden one has none."""
    return 1 + np.cumsum([0, *np.multiply(anatomy.sizes, anatomy.seen), *anatomy.n_outcomes])


def filter_circuit(anatomy: Anatomy, grouping: Grouping) -> Circuit:
    """Its blocks of inputs are for each action, and then for the `n_stays`."""
    actions, lasts = np.arange(anatomy.n_actions), np.arange(n_stays(anatomy))
    n, size, gates = len(anatomy.sizes), grouping.size, first_gates(anatomy)
    builder = CircuitBuilder((len(actions) + len(lasts)) * size, size)
    for g, group in enumerate(grouping.groups):
        cases = _moved(
            builder, anatomy, group.members, _under_each(grouping, g, actions, size * actions)
        )
        cases = cases.beside(_under_each(grouping, g, lasts, size * (len(actions) + lasts)))
        cases.columns[ACTION] %= len(lasts)
        for v in (v for v in group.members if anatomy.seen[v]):
            cases = builder.ready(cases)
            cases = cases._replace(gate=gates[v] + cases.columns[v])
        for k, sensor in enumerate(anatomy.sensors):
            if grouping.of(sensor.reads) == g:
                cases, outcome = builder.ready(cases).through(sensor)
                cases = cases._replace(gate=gates[n + k] + outcome)
        builder.emit(cases, grouping.place(g, cases.columns))
    return builder.finished()


class OutlookWiring:
    """Attributes:
    first_outcome: by place among the sensors and then the steps, for those that are appraised.
    n_sensed, n_outcomes: the first so many outcomes are those of sensors that a planner hears.
    """

    def __init__(self, anatomy: Anatomy, grouping: Grouping, rows: CountRows) -> None:
        self._anatomy, self._grouping = anatomy, grouping
        n_counts, sensors = int(rows.first[-1]), range(len(anatomy.sensors))
        self._to_surprisal, self._to_novelty = n_counts, n_counts + rows.n_sensed
        heard = [k for k in sensors if anatomy.is_sensed[k]]
        others = [
            k
            for k, is_novel in enumerate(anatomy.is_novel)
            if k not in heard and (is_novel or k in sensors)
        ]
        sizes = [*anatomy.n_outcomes, *anatomy.sizes]
        firsts = np.cumsum([0, *(sizes[k] for k in heard + others)]).tolist()
        self.first_outcome = dict(zip(heard + others, firsts, strict=False))
        self.n_sensed, self.n_outcomes = firsts[len(heard)], firsts[-1]
        self._width = grouping.size + N_TOTALS + 2 * self.n_outcomes

    def circuit(self, with_novelty: bool) -> Circuit:
        anatomy, grouping, actions = (
            self._anatomy,
            self._grouping,
            np.arange(self._anatomy.n_actions),
        )
        builder, n_sensors = (
            CircuitBuilder(grouping.size, len(actions) * self._width),
            len(anatomy.sensors),
        )

        def emit(cases: Strands, column: Array) -> None:
            builder.emit(cases, cases.columns[ACTION] * self._width + grouping.size + column)

        def predict(cases: Strands, k: int, piece: Piece) -> None:
            own, value = cases.through(piece)
            emit(own, outcome := N_TOTALS + self.first_outcome[k] + value)
            if with_novelty and anatomy.is_novel[k]:
                emit(
                    own._replace(parameter=own.parameter + self._to_novelty),
                    outcome + self.n_outcomes,
                )

        def before_step(cases: Strands, v: int) -> None:
            if with_novelty and anatomy.is_novel[n_sensors + v] and (step := anatomy.steps[v]):
                predict(cases, n_sensors + v, step)

        for g, group in enumerate(grouping.groups):
            cases = _under_each(grouping, g, actions, 0 * actions)
            if g == 0:
                emit(cases, MASS)
            if anatomy.allowed and grouping.of(anatomy.allowed.reads) == g:
                emit(
                    cases.picked(anatomy.allowed.entries(cases.columns).value == 0), FORBIDDEN_MASS
                )
            rewards = [own for own in anatomy.rewards if grouping.of(own.reads) == g]
            cases = _moved(
                builder,
                anatomy,
                group.members,
                cases,
                rewards,
                before_step,
                lambda own, reward: emit(own.through(reward)[0], REWARD),
            )
            cases = builder.ready(cases)
            for k, sensor in enumerate(anatomy.sensors):
                if grouping.of(sensor.reads) == g:
                    predict(cases, k, sensor)
                if grouping.of(sensor.reads) == g and anatomy.is_sensed[k]:
                    emit(cases.through(self._surprisals(sensor))[0], AMBIGUITY)
            cases = cases.picked(going_on(anatomy, cases.columns))
            emit(cases, grouping.place(g, cases.columns) - grouping.size)
        return builder.finished()

    def _surprisals(self, sensor: Piece) -> Piece:
        return (
            pieces.shifted(sensor, self._to_surprisal)
            if sensor.is_counted
            else pieces.surprisals(sensor)
        )
