"""The T-maze of Koudahl, van de Laar and de Vries (arXiv:2306.02733).

Positions and controls are origin, left, right and cue. The context says which arm rewards. A
state is 2 · position + context, and an outcome 4 · position + signal.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dfg.core import Array, checks, limits
from dfg.model.dirichlet import Dirichlet, is_generalised
from dfg.model.simulator import draw
from dfg.planning.policy import PolicyAgent

POSITIONS = ("origin", "left", "right", "cue")
ORIGIN, LEFT, RIGHT, CUE = range(4)
REWARD = 2  # the signals are cue left, cue right, reward and no reward
# From an arm every control leads back to the origin, so those policies count once.
POLICIES = [(u, v) for u in range(4) for v in range(4) if u in (ORIGIN, CUE) or v == ORIGIN]
BETHE_FLOOR = 1e-6


def _by_position(blocks: Array) -> Array:
    """From (position, signal, context) to (outcome, state), with zeros across positions."""
    return np.einsum("psc,pq->psqc", blocks, np.eye(4)).reshape(16, 8)


def tables(alpha: float = 0.9, utilities: Sequence[float] = (2.0, 2.0)) -> dict[str, Array]:
    """A, B, d and goals for `dfg.infer_policy`. `alpha` is the reward's reliability."""
    signals, arm = np.zeros((4, 4, 2)), np.array([[alpha, 1 - alpha], [1 - alpha, alpha]])
    signals[ORIGIN, :2], signals[CUE, :2] = 0.5, np.eye(2)
    signals[LEFT, 2:], signals[RIGHT, 2:] = arm, arm[::-1]
    moves = np.zeros((4, 4, 4))
    moves[:, :, [ORIGIN, CUE]], moves[:, ORIGIN, [LEFT, RIGHT]] = np.eye(4)[:, :, None], 1
    goals = np.exp(np.outer(utilities, np.tile([0, 0, 1, -1], 4)))
    return {
        "A": _by_position(signals),
        "B": np.kron(moves, np.eye(2)),
        "d": np.repeat([0.5, 0, 0, 0], 2),
        "goals": goals / goals.sum(axis=1, keepdims=True),
    }


def prior_counts() -> Array:
    """What a learner first believes about A: the origin says nothing, and elsewhere might."""
    blocks = np.zeros((4, 4, 2))
    blocks[ORIGIN, :2], blocks[ORIGIN + 1 :, :2] = 10, np.eye(2)
    return np.maximum(_by_position(blocks), 0.1)


def play(
    trials: int = 30,
    *,
    objective: str = "generalised",
    learn: bool = False,
    seed: int = 0,
    on_progress: Callable[[float], Any] | None = None,
) -> Array:
    """Whether one agent gets a reward in each of its trials. It either learns A or knows it."""
    true, rng = tables(), np.random.default_rng(checks.count("seed", seed, 0, 2**63))
    believed: Any = true["A"]
    if learn:
        believed = Dirichlet(prior_counts())
    elif not is_generalised(objective):  # Bethe's objective needs an A without zeros
        believed = (true["A"] + BETHE_FLOOR) / (1 + 16 * BETHE_FLOOR)
    agent = PolicyAgent(**true | {"A": believed}, objective=objective, policies=POLICIES, seed=rng)
    wins = np.zeros(limits.EPISODES.read("episodes", trials), bool)
    for trial in range(len(wins)):
        state = rng.integers(2)
        for _ in true["goals"]:
            state = true["B"][agent.act(), :, state].argmax()
            outcome = int(draw(true["A"][:, state], rng.random(())))
            agent.observe(outcome)
            wins[trial] |= outcome % 4 == REWARD
        if on_progress:
            on_progress(1)
    return wins
