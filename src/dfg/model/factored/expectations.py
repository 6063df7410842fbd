"""What a factored model pays, as diagrams that can be averaged over a belief."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from dfg.core.arrays import logs
from dfg.model.factored.diagram import Diagram, DiagramBuilder
from dfg.model.factored.excuses import Excuses
from dfg.model.factored.model import FactoredModel
from dfg.model.factored.tracing import Tracer
from dfg.model.objective import with_zeros_finite
from dfg.protocol.factored import LEAF


def log_weights(goal: Sequence[Diagram], n_steps: float) -> list[Diagram]:
    """With each term's largest as 0."""
    terms = [logs(term.weight / term.weight.max()) for term in goal]
    worst = sum(own.min(initial=0, where=own > -np.inf) for own in terms)
    return [
        term._replace(weight=with_zeros_finite(own, worst, n_steps))
        for term, own in zip(goal, terms, strict=True)
    ]


def on_one_state(model: FactoredModel, term: Diagram) -> Diagram:
    """Marginals would lose the ties between two states, or a state and what it shows. So a term
    that reads both becomes its expectation in the earlier."""
    n = len(model.compiled.sizes)
    moments = {min(slot // n, 2) for slot in term.reads()}
    if moments in (set(), {0}, {1}):
        return term
    given = range(n) if 0 in moments else range(n, 2 * n)
    function = partial(_expectation, model, term, given)
    tracer = Tracer("A reward", function, model.scope, DiagramBuilder.number, Excuses.none)
    state = tracer.before if 0 in moments else tracer.after
    return tracer.diagram([(state, action) for action in range(model.n_actions)])


def _expectation(
    model: FactoredModel, term: Diagram, given: range, state: Mapping[Any, Any], action: int
) -> float:
    scope, compiled, n = model.scope, model.compiled, len(given)

    def leaves(
        diagram: Diagram, node: int, shift: int, drawn: dict[int, int]
    ) -> Iterator[tuple[float, int, dict[int, int]]]:
        """The entries that a node leads to: their weight and outcome, and what was drawn."""
        while diagram.slot[node] != LEAF:
            if (slot := int(diagram.slot[node]) + shift) in given:
                value = scope.values[slot % n].position[state[scope.variables.listed[slot % n]]]
            elif (value := drawn.get(slot, -1)) < 0:
                source = (
                    compiled.steps[slot - n] if slot < 2 * n else compiled.sensors[slot - 2 * n]
                )
                for p, y, more in leaves(source, source.roots[action], n * (slot >= 2 * n), drawn):
                    for weight, outcome, most in leaves(diagram, node, shift, more | {slot: y}):
                        yield p * weight, outcome, most
                return
            node = diagram.target[diagram.start[node] + value]
        for entry in range(diagram.start[node], diagram.start[node + 1]):
            yield float(diagram.weight[entry]), int(diagram.target[entry]), drawn

    return sum(weight for weight, _, _ in leaves(term, term.roots[action], 0, {}))
