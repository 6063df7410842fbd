"""Fixing each policy in turn, and choosing the best."""

from itertools import product
from typing import Any

import numpy as np

from dfg.core import Array, checks
from dfg.core.limits import CLAMPED_POLICIES
from dfg.errors import InvalidInputError
from dfg.planning.policy.problem import PolicyProblem
from dfg.planning.policy.result import Policy, as_policy, lowest_best
from dfg.protocol.policy import Inferred, Trial


def read_policies(problem: PolicyProblem, policies: Any) -> Array:
    """Those listed, or all: (P, T)."""
    horizon, n_controls = problem.extent.steps, problem.extent.controls
    if policies is None:
        steps = min(horizon, CLAMPED_POLICIES.most.bit_length())  # enough to pass the limit
        context = f"There are {n_controls}^{horizon} policies. In {steps} steps"
        CLAMPED_POLICIES.check(n_controls**steps, context)
        problem.extent.check(n_controls**horizon)
        return np.array(list(product(range(n_controls), repeat=horizon)))
    listed = checks.indices("policies", policies, n_controls, "a control")
    if listed.ndim != 2 or listed.shape[1] != horizon or not len(listed):
        raise InvalidInputError(f"policies has shape {listed.shape}, but needs (P, {horizon}).")
    CLAMPED_POLICIES.check(len(listed), "policies")
    problem.extent.check(len(listed))
    return listed


def clamp(problem: PolicyProblem, policies: Array, precision: Any) -> Trial:
    """One trial for each item and policy."""
    fields = (each.repeat(len(policies), 0) if len(each) > 1 else each for each in problem.trials)
    fixed = policies[:, :, None, None] == np.arange(problem.extent.controls)[:, None]
    logs = np.tile(np.where(fixed, 0.0, -np.inf), (problem.extent.items, 1, 1, 1))
    return Trial(*fields)._replace(control_priors=logs.astype(precision))


def best_policy(xp: Any, problem: PolicyProblem, inferred: Inferred, policies: Array) -> Policy:
    """For each item, the trial of least free energy, counting the control prior."""
    energies, steps = inferred.free_energy.reshape(-1, len(policies)), np.arange(policies.shape[1])
    scores = problem.trials.control_priors[:, steps, policies, 0].sum(axis=2) - energies
    trial = lowest_best(xp, scores) + len(policies) * np.arange(len(energies))
    best = Inferred(*(field[trial] for field in inferred))
    allowed = scores.max(axis=1) > -np.inf
    best = best._replace(free_energy=xp.where(allowed, best.free_energy, np.inf))
    return as_policy(xp, problem, best, one_hot=True)._replace(policy_free_energies=energies)
