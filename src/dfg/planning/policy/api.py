"""`dfg.infer_policy`."""

from typing import Any

import numpy as np

from dfg.backend import active
from dfg.core import Array, checks, limits
from dfg.errors import ImpossibleObservationError, InvalidInputError
from dfg.model.dirichlet import is_generalised
from dfg.planning.policy.clamping import best_policy, clamp, read_policies
from dfg.planning.policy.problem import PolicyProblem, read_problem
from dfg.planning.policy.result import TOLERANCE, Policy, as_policy
from dfg.protocol import Backend
from dfg.protocol.control import Cost
from dfg.protocol.policy import Inferred, PolicyTask, Trial
from dfg.schemes import policy as scheme

ROUNDING = 32  # machine epsilons: the least residual that the sweeps reliably reach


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
    iterations: int = 1000,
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
    backend, sweeps = active(), limits.POLICY_SWEEPS.read("iterations", iterations)
    if tolerance is None:
        tolerance = max(TOLERANCE, ROUNDING * float(np.finfo(backend.precision()).eps))
    tolerance = 0.0 if tolerance == 0 else checks.positive("tolerance", tolerance, 1)
    tables = {"A": A, "B": B, "d": d, "goals": goals, "control_priors": control_priors}
    generalised = is_generalised(objective)
    problem = read_problem(
        tables, generalised, horizon, outcomes, initial_states, sweeps, tolerance, seed
    )
    clamped = read_policies(problem, policies) if point_mass == "clamped" else None
    trials = problem.trials if clamped is None else clamp(problem, clamped, backend.precision())
    inferred = _infer(backend, problem.task, trials)

    if problem.n_items or backend.is_traced(inferred):  # failures can only set the status
        result = _result(backend.xp, problem, inferred, clamped, point_mass)
    else:
        inferred = Inferred(*map(np.asarray, inferred))
        _check_possible(backend, problem.task, trials, inferred)
        result = _result(np, problem, inferred, clamped, point_mass)
        if not result.ok:
            raise ImpossibleObservationError("control_priors forbid every policy that is possible.")
        trace = result.free_energy_trace[: result.iterations]
        result = backend.place(result._replace(free_energy_trace=trace))
    return result._replace(policies=clamped)


def _result(
    xp: Any, problem: PolicyProblem, inferred: Inferred, clamped: Array, point_mass: str | None
) -> Policy:
    if clamped is None:
        batch = as_policy(xp, problem, inferred, one_hot=point_mass == "readout")
    else:
        batch = best_policy(xp, problem, inferred, clamped)
    if problem.n_items:
        return batch
    return Policy(*(None if field is None else field[0] for field in batch))


def _infer(backend: Backend, task: PolicyTask, trials: Trial) -> Inferred:
    values = trials.control_priors.shape[1] * (task.edges.row.size + trials.a[0].size)
    cost = Cost(values * len(task.empty_trace), values, together=16)
    return backend.map(scheme.solve, task, trials, cost=cost)


def _check_possible(backend: Backend, task: PolicyTask, trials: Trial, inferred: Inferred) -> None:
    failed = ~np.isfinite(inferred.free_energy)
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
