"""`dfg.infer_policy`."""

import math
from typing import Any

import numpy as np

from dfg.backend import active
from dfg.core import Array, checks
from dfg.core.status import Status
from dfg.errors import ImpossibleObservationError, InvalidInputError
from dfg.model.dirichlet import is_generalised
from dfg.planning.policy.problem import Problem, read_problem
from dfg.planning.policy.result import Policy
from dfg.protocol import Backend
from dfg.protocol.control import Cost
from dfg.protocol.messages import value_tie
from dfg.protocol.policy import Inferred, Trial
from dfg.schemes import policy as scheme

MAX_SWEEPS = 1000
MOST_POLICIES = 20_000


def infer_policy(
    *,
    A: Any,
    B: Any,
    d: Any,
    goals: Any,
    objective: str = "generalised",
    horizon: int | None = None,
    outcomes: Any = None,
    control_priors: Any = None,
    point_mass: str | None = None,
    policies: Any = None,
    iterations: int = MAX_SWEEPS,
    tolerance: float | None = None,
    initial_states: Any = None,
    seed: int = 0,
) -> Policy:
    """Infer controls and states from goals over outcomes.

    A further leading axis on A, B, d, goals, outcomes or control_priors makes a batch.

    Args:
        A: (outcomes, states). It, B and goals may be `Dirichlet`, and are then learned.
        B: (controls, next state, state).
        d: (states,) the prior over the first state.
        goals: (T, outcomes), or (outcomes,) with `horizon`.
        objective: "generalised", which is curious, or "bethe", which is not.
        outcomes: (T,) what has been observed, with None where nothing has.
        control_priors: (T, controls) or (controls,); uniform by default.
        point_mass: "readout" makes each control belief one-hot afterwards. "clamped" fixes each
            policy in turn, and returns the one of least free energy, counting the control prior.
        policies: (P, T) those to clamp; by default all, up to 20,000.
        iterations, tolerance: the most sweeps, and the residual that ends them.
        initial_states: (T, states) beliefs to start from; they choose among Bethe's local minima.
        seed: for the small jitter that breaks symmetries.

    Raises:
        InvalidInputError, TooLargeError, ImpossibleObservationError. In a batch, or under a JAX
        transformation, an impossible item gets its own `status` instead.
    """
    if point_mass not in (None, "readout", "clamped"):
        raise InvalidInputError(
            f'point_mass is {point_mass!r}, but must be "readout" or "clamped".'
        )
    if policies is not None and point_mass != "clamped":
        raise InvalidInputError('policies are for point_mass="clamped".')
    backend, sweeps = active(), checks.count("iterations", iterations, 1, 10**6)
    if tolerance is None:
        tolerance = max(1e-11, 32 * float(np.finfo(backend.precision()).eps))
    limits = sweeps, 0.0 if tolerance == 0 else checks.positive("tolerance", tolerance, 1)
    tables = {"A": A, "B": B, "d": d, "goals": goals, "control_priors": control_priors}
    problem = read_problem(
        tables, is_generalised(objective), horizon, outcomes, initial_states, *limits, seed
    )
    clamped = _read_policies(problem, policies) if point_mass == "clamped" else None
    trials = problem.trials if clamped is None else _clamp(backend, problem, clamped)
    inferred = _infer(backend, problem.task, trials)
    can_raise = not problem.n_items and not backend.is_traced(inferred)
    if can_raise:
        inferred = Inferred(*map(np.asarray, inferred))
        _check_possible(backend, problem, trials, inferred)

    xp, energies = np if can_raise else backend.xp, None
    if clamped is not None:
        energies = inferred.free_energy.reshape(-1, len(clamped))
        priors = problem.trials.control_priors[:, np.arange(clamped.shape[1]), clamped, 0].sum(
            axis=2
        )
        best = _lowest_best(xp, priors - energies) + len(clamped) * np.arange(len(energies))
        inferred = Inferred(*(field[best] for field in inferred))
        allowed = (priors - energies).max(axis=1) > -np.inf
        inferred = inferred._replace(free_energy=xp.where(allowed, inferred.free_energy, np.inf))
        if can_raise and not allowed[0]:
            raise ImpossibleObservationError("control_priors forbid every policy that is possible.")
    result = _wrap(xp, problem, inferred, point_mass is not None)._replace(
        policy_free_energies=energies
    )
    if not problem.n_items:
        result = Policy(*(None if field is None else field[0] for field in result))
    if can_raise:
        result = backend.place(
            result._replace(free_energy_trace=result.free_energy_trace[: result.iterations])
        )
    return result._replace(policies=clamped)


def _read_policies(problem: Problem, policies: Any) -> Array:
    horizon, n_controls = problem.trials.control_priors.shape[1:3]
    if policies is None:
        if horizon * math.log(n_controls) > math.log(MOST_POLICIES):
            raise InvalidInputError(
                f"There are {n_controls}^{horizon} policies, and at most {MOST_POLICIES:,} are "
                "compared. List some in policies, or plan fewer steps ahead."
            )
        problem.extent.check(n_controls**horizon)
        return (
            np.arange(n_controls**horizon)[:, None]
            // n_controls ** np.arange(horizon)[::-1]
            % n_controls
        )
    listed = checks.indices("policies", policies, n_controls, "a control")
    if listed.ndim != 2 or listed.shape[1] != horizon or not 0 < len(listed) <= MOST_POLICIES:
        raise InvalidInputError(
            f"policies has shape {listed.shape}, but needs (P, {horizon}), with P from 1 to "
            f"{MOST_POLICIES:,}."
        )
    problem.extent.check(len(listed))
    return listed


def _clamp(backend: Backend, problem: Problem, policies: Array) -> Trial:
    """One trial for each item and policy."""
    trials = Trial(
        *(field.repeat(len(policies), 0) if len(field) > 1 else field for field in problem.trials)
    )
    fixed = policies[:, :, None, None] == np.arange(trials.control_priors.shape[2])[:, None]
    logs = np.tile(np.where(fixed, 0.0, -np.inf), (problem.n_items or 1, 1, 1, 1))
    return trials._replace(control_priors=logs.astype(backend.precision()))


def _infer(backend: Backend, task: Any, trials: Any) -> Inferred:
    values = trials.control_priors.shape[1] * (task.edges.row.size + trials.a[0].size)
    cost = Cost(values * len(task.empty_trace), values)
    return backend.map(scheme.solve, task, trials, cost=cost)


def _check_possible(backend: Backend, problem: Problem, trials: Trial, inferred: Inferred) -> None:
    failed, task = ~np.isfinite(inferred.free_energy), problem.task
    if failed.any() and not task.switches.generalised:
        other = task._replace(switches=task.switches._replace(generalised=True))
        if np.isfinite(np.asarray(_infer(backend, other, trials).free_energy)[failed]).any():
            raise InvalidInputError(
                "With the zeros in A, no one outcome fits every state that is possible at a step, "
                "so the Bethe objective is infinite. Make A a dfg.Dirichlet, or give it a floor."
            )
    if failed.all():
        seen = np.asarray(trials.outcomes[0])
        named = [f"{row.argmax()} at step {t}" for t, row in enumerate(seen, 1) if row.max() == 0]
        raise ImpossibleObservationError(
            f"The outcomes ({', '.join(named) or 'none observed'}) and the zeros in the goals "
            "leave nothing possible under A, B, d and the controls. Check them, or add a floor."
        )


def _lowest_best(xp: Any, scores: Array) -> Array:
    tie = value_tie(np.finfo(scores.dtype).eps)
    return xp.argmax(scores >= scores.max(axis=-1, keepdims=True) - tie, axis=-1)


def _wrap(xp: Any, problem: Problem, inferred: Inferred, one_hot: bool) -> Policy:
    on, ok = problem.task.switches, problem.valid & (inferred.free_energy < np.inf)
    controls, states, outcomes = (
        xp.where(ok[:, None, None], xp.exp(logs), 0.0) for logs in inferred[:3]
    )
    best = xp.where(ok[:, None], _lowest_best(xp, controls), -1)
    if one_hot:
        controls = (best[:, :, None] == np.arange(controls.shape[2])[None, None]).astype(
            controls.dtype
        )
    free_energy = xp.where(ok, inferred.free_energy, np.inf)
    done = np.arange(inferred.trace.shape[1])[None] < inferred.sweeps[:, None]
    converged = ok & (inferred.residual <= max(problem.task.tolerance, 1e-11))
    status = xp.where(converged, int(Status.OK), int(Status.NOT_CONVERGED))
    status = xp.where(ok, status, int(Status.IMPOSSIBLE_OBSERVATION))
    b = inferred.b.reshape(len(ok), controls.shape[2], states.shape[2], -1)
    return Policy(
        controls,
        states[:, 1:],
        states[:, 0],
        outcomes,
        best,
        free_energy,
        xp.where(done, inferred.trace[:, :, 0], free_energy[:, None]),
        converged,
        inferred.sweeps,
        inferred.residual,
        xp.where(problem.valid, status, int(Status.INVALID_INPUT)),
        inferred.a.mT if on.learns_a else None,
        b.mT if on.learns_b else None,
        inferred.c if on.learns_c else None,
    )
