"""A factored model's objective and rules, as diagrams that look-ahead on marginals can evaluate."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dfg.core.arrays import logs
from dfg.model import FactoredModel
from dfg.model.factored.diagram import Diagram, DiagramBuilder
from dfg.model.factored.excuses import Excuses
from dfg.model.factored.tracing import Tracer
from dfg.model.objective import with_zeros_finite
from dfg.protocol.factored import LEAF


class Diagrams(NamedTuple):
    """Sensors and endings read the next state's slots, and a reward those of only one state."""

    sizes: Sequence[int]
    seen: Sequence[bool]
    n_actions: int
    steps: Sequence[Diagram]
    sensors: Sequence[Diagram]
    rewards: Sequence[Diagram]
    endings: Sequence[Diagram]
    allowed: Diagram | None
    is_open: Sequence[bool]  # for each action, by its prior
    clock: int | None = None  # a last variable: the steps left after this one


def has_additive_objective(model: FactoredModel) -> bool:
    """A goal adds up only if it counts at every step, and no ending makes it count for longer."""
    is_each_step = model.parts.goal_name in ("goal", "cautious_goal")
    return model.compiled.scored or (is_each_step and not model.compiled.can_end)


def diagrams_of(model: FactoredModel, n_steps: float) -> Diagrams:
    """`n_steps` is how many count, in effect."""
    compiled, n = model.compiled, len(model.compiled.sizes)
    if compiled.rewards:
        rewards = [_on_one_state(model, term) for term in compiled.rewards]
    elif compiled.success:
        rewards = [compiled.success.as_numbers().on_next_state(n)]
    else:
        rewards = [term.on_next_state(n) for term in _log_weights(compiled.goal, n_steps)]
    return Diagrams(
        compiled.sizes,
        model.scope.seen,
        model.n_actions,
        compiled.steps,
        [sensor.on_next_state(n) for sensor in compiled.sensors],
        rewards,
        [rule.on_next_state(n) for rule in (compiled.terminal, compiled.success) if rule],
        compiled.allowed,
        (model.action_prior > 0).tolist(),
    )


def _log_weights(goal: Sequence[Diagram], n_steps: float) -> list[Diagram]:
    """With each term's largest as 0."""
    terms = [logs(term.weight / term.weight.max()) for term in goal]
    worst = sum(own.min(initial=0, where=own > -np.inf) for own in terms)
    return [
        term._replace(weight=with_zeros_finite(own, worst, n_steps))
        for term, own in zip(goal, terms, strict=True)
    ]


def with_clock(problem: Diagrams, horizon: int) -> Diagrams:
    """It counts down, and the step that finds it at 0 is the last."""
    n = len(problem.sizes)

    def widened(diagram: Diagram) -> Diagram:
        return diagram._replace(slot=diagram.slot + (diagram.slot >= n))

    def of_the_clock(outcomes: list[int], n_roots: int) -> Diagram:
        builder = DiagramBuilder()
        return builder.finished([builder.branch(n, [*map(builder.certain, outcomes)])] * n_roots)

    steps, sensors, rewards, endings = ([*map(widened, own)] for own in problem[3:7])
    return problem._replace(
        sizes=[*problem.sizes, horizon],
        seen=[*problem.seen, True],
        steps=[*steps, of_the_clock([0, *range(horizon - 1)], problem.n_actions)],
        sensors=sensors,
        rewards=rewards,
        endings=[*endings, of_the_clock([1] + [0] * (horizon - 1), 1)],
        clock=n,
    )


def _on_one_state(model: FactoredModel, term: Diagram) -> Diagram:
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
