"""A factored model's objective and rules, as diagrams that look-ahead on marginals can evaluate."""

from collections.abc import Sequence
from typing import NamedTuple

from dfg.model import FactoredModel
from dfg.model.factored.diagram import Diagram, DiagramBuilder
from dfg.model.factored.expectations import log_weights, on_one_state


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
        rewards = [on_one_state(model, term) for term in compiled.rewards]
    elif compiled.success:
        rewards = [compiled.success.as_numbers().on_next_state(n)]
    else:
        rewards = [term.on_next_state(n) for term in log_weights(compiled.goal, n_steps)]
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
