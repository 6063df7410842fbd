"""What a policy really earns: its mean over fresh episodes."""

import math
import time

import numpy as np

from dfg.core import Array
from dfg.planning.audition import audition
from dfg.planning.marginal.allowance import Allowance
from dfg.planning.marginal.learners import KINDS, new_values
from dfg.planning.marginal.openings import ESTIMATING, Openings
from dfg.planning.marginal.policy import MarginalPolicy
from dfg.planning.marginal.scoring import Scorer
from dfg.planning.marginal.task import FADED

# The share of the budget: in belief space, and with the real filter, at least and at most.
EXACT_SHARE, LEAST_SHARE, MOST_SHARE = 0.05, 0.12, 0.5
# Episodes. With fewer than are wanted, an interval may well miss a rare loss.
FEWEST, WANTED, LARGEST_BATCH, MOST = 4, 24, 250, 2000
PILOT_STEPS = 12
STEP_SECONDS = 2e-5  # counted for each variable in a step of the real filter


def share_needed(openings: Openings, allowance: Allowance) -> float:
    """With the real filter, a few steps show how long the episodes will take."""
    if openings.is_exact or allowance.is_counted:
        return EXACT_SHARE if openings.is_exact else LEAST_SHARE
    task, started = openings.task, time.monotonic()
    novice = MarginalPolicy(task, KINDS[-1], new_values(task, KINDS[-1]))
    steps = _played(novice, openings, np.random.default_rng(0), 1, min(PILOT_STEPS, task.n_steps))[
        1
    ]
    each = (time.monotonic() - started) / (1 + steps[0])
    needed = WANTED * min(task.n_steps, 10 * PILOT_STEPS) * each / 2  # a batch shares the overhead
    return float(np.clip(needed / allowance.seconds, LEAST_SHARE, MOST_SHARE))


def estimate(
    policy: MarginalPolicy, scorer: Scorer, allowance: Allowance
) -> tuple[float, float, int]:
    """The mean, half its 95% interval, and the number of episodes. The interval also allows for
    the end of an episode that is cut short."""
    from scipy.special import stdtrit

    fewest, task = WANTED if allowance.is_counted else FEWEST, policy.task
    if scorer.openings.is_exact:
        (returns,) = scorer.scores([policy.values], (ESTIMATING,), allowance, fewest)
    else:
        returns = _with_the_real_filter(policy, scorer.openings, allowance, fewest)
    n, mean = len(returns), float(returns.mean())
    half = stdtrit(n - 1, 0.975) * returns.std(ddof=1) / math.sqrt(n)
    left_out = 0 if task.n_steps == task.horizon else 2 * FADED * abs(mean)
    return mean, float(half + left_out), n


def _with_the_real_filter(
    policy: MarginalPolicy, openings: Openings, allowance: Allowance, size: int
) -> Array:
    """Where marginals leave something out, episodes in belief space are not to be trusted."""
    task, rng, returns = policy.task, np.random.default_rng(ESTIMATING), list[float]()
    started, n_steps = time.monotonic(), 0
    while size > 0:
        rewards, steps = _played(policy, openings, rng, size, task.n_steps)
        returns, n_steps = returns + rewards.tolist(), n_steps + size + int(steps.sum())
        spent = time.monotonic() - started
        if allowance.is_counted:
            spent = n_steps * len(task.layout.sizes) * STEP_SECONDS
        affordable = int((allowance.seconds - spent) / spent * len(returns))
        size = min(affordable, 2 * len(returns), LARGEST_BATCH, MOST - len(returns))
    return np.array(returns)


def _played(
    policy: MarginalPolicy, openings: Openings, rng: np.random.Generator, n: int, n_steps: int
) -> tuple[Array, Array]:
    worlds = openings.start.worlds(rng, n)
    return audition(
        policy, openings.objective, worlds, openings.start, openings.observes_first, n_steps
    )
