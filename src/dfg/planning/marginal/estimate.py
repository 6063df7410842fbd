"""What a policy really earns: its mean over fresh episodes."""

import math
import time

import numpy as np

from dfg.core import Array
from dfg.planning.audition import audition
from dfg.planning.marginal.allowance import Allowance
from dfg.planning.marginal.openings import ESTIMATING, Openings
from dfg.planning.marginal.policy import MarginalPolicy
from dfg.planning.marginal.scoring import Scorer

FIRST_BATCH, LARGEST_BATCH, MOST_AUDITIONS = 4, 250, 2000
STEP_SECONDS = 2e-5  # counted for each variable in a step of the real filter


def estimate(
    policy: MarginalPolicy, openings: Openings, scorer: Scorer, allowance: Allowance
) -> tuple[float, float, int]:
    """The mean, half its 95% interval, and the number of episodes."""
    from scipy.special import stdtrit

    if openings.is_exact:
        (returns,) = scorer.scores([policy.values], (ESTIMATING,), allowance)
    else:
        returns = _in_the_model(policy, openings, allowance)
    n = len(returns)
    return (
        float(returns.mean()),
        float(stdtrit(n - 1, 0.975) * returns.std(ddof=1) / math.sqrt(n)),
        n,
    )


def _in_the_model(policy: MarginalPolicy, openings: Openings, allowance: Allowance) -> Array:
    """Where marginals leave something out, only the real simulator and filter are to be trusted."""
    task, rng, returns = policy.task, np.random.default_rng(ESTIMATING), list[float]()
    started, size, n_steps = time.monotonic(), FIRST_BATCH, 0
    while size > 0:
        played = openings.start.worlds(rng, size), openings.start, openings.observes_first
        rewards, steps = audition(policy, openings.objective, *played, task.n_steps)
        returns, n_steps = returns + rewards.tolist(), n_steps + size + int(steps.sum())
        spent = time.monotonic() - started
        if allowance.is_counted:
            spent = n_steps * len(task.layout.sizes) * STEP_SECONDS
        affordable = int((allowance.seconds - spent) / spent * len(returns))
        size = min(affordable, 2 * len(returns), LARGEST_BATCH, MOST_AUDITIONS - len(returns))
    return np.array(returns)
