"""`Anatomy`: what circuits are made from, for a factored model or a flat one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.errors import InvalidInputError
from dfg.model.circuits import pieces
from dfg.model.circuits.counts import Counts, is_dirichlet
from dfg.model.circuits.pieces import Columns, Listed, Piece, fixed
from dfg.model.factored.expectations import log_weights, on_one_state
from dfg.model.factored.model import FactoredModel
from dfg.model.factored.parts import Part, diagram_of
from dfg.model.factored.tables import ACTION
from dfg.model.flat import Model
from dfg.model.objective import Objective

GOAL_STEPS = 100  # a step on a goal's zero costs more than so many others


class Anatomy(NamedTuple):
    """Of V variables, slot v is a value before the action and V + v the one after it. Sensors and
    endings read the first slots, and starts the others."""

    sizes: Sequence[int]
    seen: Sequence[bool]
    n_actions: int
    starts: Sequence[Piece]
    steps: Sequence[Piece | None]  # None for a variable that never changes
    sensors: Sequence[Piece]
    n_outcomes: Sequence[int]
    is_sensed: Sequence[bool]  # whether a planner hears it
    is_novel: Sequence[bool]  # for each sensor and then each step
    rewards: Sequence[Piece]
    allowed: Piece | None
    endings: Sequence[Piece]

    def ties(self) -> list[set[int]]:
        """The variables that each function brings together."""
        n = len(self.sizes)
        if self.endings:  # then one table carries the chance of going on
            return [{*range(n)}]
        owned = [
            {v, *own.reads}
            for group in (self.starts, self.steps)
            for v, own in enumerate(group)
            if own
        ]
        others = [{*own.reads} for own in (*self.sensors, *self.rewards, self.allowed) if own]
        return [{slot % n for slot in slots} for slots in owned + others]


def of_factored(model: FactoredModel, counts: Counts) -> Anatomy:
    parts, scope = model.parts, model.scope

    def piece(part: Part) -> Piece:
        if own := counts.of(part):
            return pieces.of_counts(part, own[0], 1 + own[1])  # type: ignore[arg-type]
        return pieces.of_diagram(diagram_of(part))

    def step(v: int, part: Part) -> Piece | None:
        diagram = None if counts.of(part) else diagram_of(part)
        is_idle = diagram and (diagram.roots == diagram.identity(v, len(scope.values[v]))).all()
        return None if is_idle else piece(part)

    return Anatomy(
        [*map(len, scope.values)],
        scope.seen,
        model.n_actions,
        [*map(piece, parts.starts)],
        [step(v, part) for v, part in enumerate(parts.steps)],
        [*map(piece, parts.sensors)],
        [*map(len, scope.outcomes)],
        [k not in model.filter_only for k in range(len(parts.sensors))],
        [*map(is_dirichlet, (*parts.sensors, *parts.steps))],
        _rewards(model, counts),
        piece(parts.allowed) if parts.allowed else None,
        [piece(rule) for rule in (parts.terminal, parts.success) if rule],
    )


def _rewards(model: FactoredModel, counts: Counts) -> list[Piece]:
    """Without the preferences, which weigh the sensors' outcomes."""
    parts, n = model.parts, len(model.scope.values)
    terms = [*map(diagram_of, parts.rewards)]
    for i, term in enumerate(terms):
        if max(term.reads(), default=0) >= 2 * n:
            if counts.first[-1]:
                raise InvalidInputError(
                    f"rewards[{i}] reads an outcome, which a model that is learnt or traced takes "
                    "only as preferences. Give it as those, or as a reward on the state."
                )
            terms[i] = on_one_state(model, term)
    if not terms and parts.success:
        terms = [diagram_of(parts.success).as_numbers().on_next_state(n)]
    elif not terms and not any(parts.preferences) and parts.goal_name != "terminal_goal":
        goal = [*map(diagram_of, parts.goal)]
        terms = [term.on_next_state(n) for term in log_weights(goal, GOAL_STEPS)]
    return [*map(pieces.of_diagram, terms)]


def of_flat(model: Model) -> Anatomy:
    """Its variables are x and θ."""
    edges, rules = model.dynamics, model.rules
    objective = Objective.of(model, None, GOAL_STEPS, 1.0) if rules.scored or model.goal else None

    def moves(columns: Columns) -> Listed:
        edge, case = edges.edges_of(columns[ACTION] * model.n_states + columns[0])
        chance = edges.chances(edge, columns[1][case])
        return fixed(case[chance > 0], edges.target[edge[chance > 0]], chance[chance > 0])

    def sensor(k: int) -> Piece:
        def entries(columns: Columns) -> Listed:
            outcomes = np.arange(model.n_outcomes[k])
            table = model.channels[k].chances(outcomes, columns[0][:, None], columns[1][:, None])
            case, outcome = table.nonzero()
            return fixed(case, outcome, table[case, outcome])

        return Piece([0, 1], entries)

    def each(value: Array, weight: Array) -> Listed:
        return fixed(np.arange(np.broadcast(value, weight).size), value, weight)

    def pays(own: Columns) -> Listed:
        assert objective is not None
        return each(0, objective.for_move(own[0], own[ACTION], own[2], own[1]))

    def permits(own: Columns) -> Listed:
        return each(
            rules.permits(own[0][:, None], own[ACTION][:, None], own[1][:, None])[:, 0], 1.0
        )

    n_channels = len(model.channels)
    return Anatomy(
        [model.n_states, model.n_hypotheses],
        [False, False],
        model.n_actions,
        [],
        [Piece([0, 1], moves), None],
        [*map(sensor, range(n_channels))],
        model.n_outcomes,
        [k in model.planner_channels for k in range(n_channels)],
        [False] * (n_channels + 2),
        [Piece([0, 1, 2], pays)] if objective else [],
        None if rules.allowed is None else Piece([0, 1], permits),
        [Piece([0, 1], lambda own: each(rules.ends(own[0], own[1]), 1.0))] if rules.can_end else [],
    )
