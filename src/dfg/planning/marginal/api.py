"""Solving a factored model on its marginals."""

import time
from functools import cache

from dfg.backend import get_backend, searching, untraced_name, use_backend
from dfg.filtering.factored import FactoredBelief
from dfg.filtering.first import first_factored_belief
from dfg.model import FactoredModel, Variable
from dfg.planning.marginal.allowance import Allowance
from dfg.planning.marginal.estimate import estimate, share_needed
from dfg.planning.marginal.learners import KINDS, Walker, new_values
from dfg.planning.marginal.openings import Openings
from dfg.planning.marginal.policy import MarginalPolicy
from dfg.planning.marginal.race import Race
from dfg.planning.marginal.scoring import Scorer
from dfg.planning.marginal.solution import MarginalSolution
from dfg.planning.marginal.task import MarginalTask
from dfg.planning.planner import OnProgress

USUAL_SECONDS = 20.0  # counted ones, at most
SLACK = 0.02  # of the seconds, for the last episodes to finish in


def solve_marginals(
    start: FactoredBelief,
    observes_first: bool,
    horizon: int | None,
    seconds: float | None,
    on_progress: OnProgress = None,
    earlier: MarginalPolicy | None = None,
) -> MarginalSolution:
    with use_backend(untraced_name()):
        compile_kernels()
        started, (item,) = time.monotonic(), start.items
        item = item._replace(clusters=item.clusters._replace(logs=item.clusters.logs.astype(float)))
        start, model = FactoredBelief(start.model, (item,)), start.model
        task = earlier.task if earlier else MarginalTask(model, horizon, item)
        scorer = Scorer(openings := Openings(task, start, observes_first))
        share = share_needed(openings, _left_of(seconds, started))
        allowance = _left_of(seconds, started)
        advance = on_progress or (lambda _: None)
        racing = allowance.part(1 - share), lambda part: advance(part * (1 - share))
        policy = Race(scorer, earlier).run(*racing)
        found = estimate(policy, scorer, allowance.part(share))
        advance(share)
    return MarginalSolution(policy, start, observes_first, found, time.monotonic() - started)


def _left_of(seconds: float | None, started: float) -> Allowance:
    if seconds is None:
        return Allowance(USUAL_SECONDS / searching().SLOWNESS ** 1.5, True)
    return Allowance(max((1 - SLACK) * seconds - (time.monotonic() - started), 1e-9), False)


def compile_kernels() -> None:
    """Use every kernel once, so that compiling takes nothing from a time budget."""
    with use_backend(untraced_name()):
        _compile_on(get_backend())


@cache
def _compile_on(_: str) -> None:
    import scipy.special  # noqa: F401  # which takes a tenth of a second

    model = FactoredModel(variables={"x": Variable(2)}, actions=[0], rewards=lambda s, _: s["x"])
    start = first_factored_belief(model, None, None)
    task = MarginalTask(model, 1, start.items[0])
    point, seed = next(Openings(task, start, True).endless(0))
    assert not isinstance(point, float)
    Walker(task, 1).score(new_values(task, KINDS[0]), point, seed)
