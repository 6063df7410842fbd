"""`dfg.PolicyAgent`."""

import math
from copy import deepcopy
from typing import Any

import numpy as np

from dfg.core import Array, checks
from dfg.errors import InvalidInputError
from dfg.model.dirichlet import Dirichlet
from dfg.planning.policy.api import infer_policy
from dfg.planning.policy.problem import entries_in
from dfg.planning.policy.result import Policy
from dfg.schemes.circuits.learning import learnt

PRECISION = 10 / math.log(2)  # ten for each bit


class PolicyAgent:
    """Acts, observes and learns, over trials of as many steps as `goals` has rows.

    Before each move it clamps every policy that agrees with its moves so far, and samples one from
    σ(-precision · F). At a trial's end, each `Dirichlet` table's posterior becomes its prior. A
    call that raises changes nothing.

    Args:
        A, B, d, goals, objective, policies: see `infer_policy`.
        seed: an integer or a NumPy generator, for its choices.
        forgetting: the share by which counts fall back to their prior at each trial's end.

    Attributes:
        tables: A, B, d and goals, with what has been learned.
        trials: how many it has finished.
        action_probs: the chance that each control had at the last `act`.
    """

    def __init__(
        self,
        *,
        A: Any,
        B: Any,
        d: Any,
        goals: Any,
        objective: str = "generalised",
        policies: Any = None,
        precision: float = PRECISION,
        seed: Any = 0,
        forgetting: float = 0.0,
    ) -> None:
        self.tables = deepcopy({"A": A, "B": B, "d": d, "goals": goals})
        self._objective, self._rng = objective, checks.generator("seed", seed)
        self._precision = checks.precision(precision)
        self._forgetting, self._priors = (
            checks.share("forgetting", forgetting, 1),
            deepcopy(self.tables),
        )
        self.action_probs: Array | None = None
        if checks.numbers("goals", entries_in(goals)).ndim == 1:
            raise InvalidInputError(
                "goals has one row, but an agent needs one for each step of a trial: repeat it, "
                "as in np.tile(goals, (steps, 1))."
            )
        first = self._infer(policies, [])
        if np.ndim(first.free_energy):
            raise InvalidInputError("An agent takes one set of tables, not a batch.")
        self._policies, self._n_outcomes = np.asarray(first.policies), first.outcome_probs.shape[1]
        self.trials, self._n_controls = 0, np.shape(first.control_probs)[-1]
        # The open policies' free energies, and the tables that they were found under: at the
        # start of a trial (True), which serves until something is learned, and at the last outcome.
        self._scored: dict[bool, tuple[dict[str, Any], Array]] = {}
        self._controls: list[int] = []
        self._outcomes: list[int] = []
        self._remember(first)

    def _infer(self, policies: Any, seen: list[int]) -> Policy:
        outcomes = [*seen, *[None] * (self._policies.shape[1] - len(seen))] if seen else None
        options: dict[str, Any] = {"objective": self._objective, "point_mass": "clamped"}
        return infer_policy(**self.tables, policies=policies, outcomes=outcomes, **options)

    def _remember(self, belief: Policy) -> None:
        energies = np.array(belief.policy_free_energies, np.float64)
        self._scored[not self._outcomes] = deepcopy(self.tables), energies

    def _still_open(self) -> Any:
        so_far = self._policies[:, : len(self._controls)]
        return self._policies[(so_far == self._controls).all(axis=1)]

    def act(self) -> int:
        """The next control."""
        if len(self._controls) > len(self._outcomes):
            raise InvalidInputError(
                "Call observe with the last control's outcome before acting again."
            )
        policies, is_first = self._still_open(), not self._outcomes
        if not _same(self._scored[is_first][0], self.tables):
            self._remember(self._infer(policies, self._outcomes))
        energies = self._scored[is_first][1]
        weights = np.exp(-self._precision * (energies - energies.min()))
        chosen = self._rng.choice(policies, p=(chances := weights / weights.sum()))
        self.action_probs = np.bincount(policies[:, len(self._controls)], chances, self._n_controls)
        self._controls.append(int(chosen[len(self._controls)]))
        return self._controls[-1]

    def observe(self, outcome: int) -> Policy:
        """Take in the outcome of the last control, and learn if that ends the trial."""
        if len(self._controls) == len(self._outcomes):
            raise InvalidInputError("Call act before observe.")
        seen = [*self._outcomes, checks.count("outcome", outcome, 0, self._n_outcomes - 1)]
        belief = self._infer(self._still_open(), seen)
        if len(seen) < self._policies.shape[1]:
            self._outcomes = seen
            self._remember(belief)
        else:
            learned = {"A": belief.A_counts, "B": belief.B_counts, "goals": belief.goal_counts}
            self.tables |= {
                name: self._updated(name, c) for name, c in learned.items() if c is not None
            }
            self._controls, self._outcomes, self.trials = [], [], self.trials + 1
        return belief

    def _updated(self, name: str, posterior: Array) -> Dirichlet:
        counts, prior = (np.asarray(entries_in(own[name])) for own in (self.tables, self._priors))
        return Dirichlet(learnt(counts, prior, np.asarray(posterior) - counts, self._forgetting))


def _same(before: dict[str, Any], now: dict[str, Any]) -> bool:
    """`tables` is public, so it may have been changed since it was last used."""
    return before.keys() == now.keys() and all(
        type(table) is type(now[name]) and np.array_equal(entries_in(table), entries_in(now[name]))
        for name, table in before.items()
    )
