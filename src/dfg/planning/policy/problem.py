"""Checking the arguments of policy inference, and laying them out for the scheme."""

from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array, checks, limits
from dfg.core.arrays import as_index
from dfg.errors import InvalidInputError
from dfg.model.dirichlet import Dirichlet, read_table
from dfg.model.dynamics import Dynamics
from dfg.ops.call import Call
from dfg.ops.edge_list import own_kinds
from dfg.planning.policy.memory import Extent
from dfg.protocol.policy import PolicySwitches, PolicyTask, Trial

PER_STEP = ("goals", "control_priors")  # one row of these stands for every step
STATE_JITTER, COUNT_JITTER = 1e-3, 1e-2  # symmetric contexts make saddles, which these slide off


class PolicyProblem(NamedTuple):
    task: PolicyTask
    trials: Trial  # with a leading axis
    n_items: int | None  # None unless it is a batch
    valid: Array
    extent: Extent


def entries_in(table: Any) -> Any:
    return table.counts if isinstance(table, Dirichlet) else table


def _outcomes(call: Call, outcomes: Any) -> tuple[Array, Array]:
    """Each step's outcome, as (N|1, T) with -1 for none; and whether all are valid."""
    horizon, size = call.length("step"), call.length("outcome")
    if outcomes is None:
        return np.full((1, horizon), -1), True
    valid = True
    if call.backend.is_traced(outcomes):
        listed = isinstance(outcomes, list | tuple)
        seen = call.xp.asarray([-1 if x is None else x for x in outcomes] if listed else outcomes)
        known = np.array([x is not None for x in outcomes]) if listed else True
        valid = (((seen >= 0) & (seen < size) & (seen % 1 == 0)) == known).all()
    else:
        given = np.array(outcomes, object)
        missing = np.equal(given, np.array(None))
        seen = checks.indices("outcomes", np.where(missing, 0, given).tolist(), size, "an outcome")
        seen = np.where(missing, -1, seen)
    call.bind("outcomes", seen.shape, "item, step" if seen.ndim == 2 else "step")
    return seen.reshape(-1, horizon), valid


def _edges(call: Call, b: Array, dense: bool) -> tuple[Any, Array, Array]:
    """The edge list for b (N|1, K, in, out), each edge's entry in b, and each entry's edge."""
    n_controls, n_states = b.shape[1:3]
    entries = np.arange(b[0].size) if dense else np.flatnonzero(b.any(axis=0))
    weights = np.ones((len(entries), 1))
    dynamics = Dynamics(n_states, n_controls, *np.divmod(entries, n_states), weights)
    entries = dynamics.edges.row.astype(np.int64) * n_states + dynamics.edges.target
    edges, kind = own_kinds(call, dynamics), np.argsort(entries) if dense else np.zeros(1)
    return edges, as_index(np.resize(entries, edges.log_weights.shape)), as_index(kind)[None]


def read_problem(
    tables: dict[str, Any],
    generalised: bool,
    horizon: int | None,
    outcomes: Any,
    initial_states: Any,
    sweeps: int,
    tolerance: float,
    seed: int,
) -> PolicyProblem:
    call = Call()
    backend, xp = call.backend, call.xp
    if horizon is not None:
        call.bind("horizon", (limits.HORIZON.read("horizon", horizon),), "step")
    values, counts, valid = {}, {}, True
    for name, axes, axis in (
        ("A", "outcome, state", -2),
        ("B", "control, state, state", -2),
        ("d", "state", -1),
        ("goals", "step, outcome", -1),
        ("control_priors", "step, control", -1),
    ):
        given = tables[name]
        if given is None and name == "control_priors":
            given = np.full(call.length("control"), 1 / call.length("control"))
        if name in PER_STEP and checks.floats(name, entries_in(given), backend).ndim == 1:
            if not call.length("step"):
                raise InvalidInputError("goals has one row. Give horizon, or a row for each step.")
            table = read_table(backend, name, given, axes.removeprefix("step, "), axis)
            shape = call.length("step"), len(table.values)
            table = table._replace(values=xp.broadcast_to(table.values, shape))
        else:
            table = read_table(backend, name, given, axes, axis, batch=True)
        batched = table.values.ndim > axes.count(",") + 1
        call.bind(name, table.values.shape, f"item, {axes}" if batched else axes)
        if table.is_counts and name in ("d", "control_priors"):
            raise InvalidInputError(
                f"{name} must be probabilities; only A, B and goals are learned."
            )
        values[name] = table.values if batched else table.values[None]
        counts[name], valid = table.is_counts, valid & table.valid

    (n_outcomes, n_states), steps = values["A"].shape[1:], call.length("step")
    b = values["B"].mT
    dense = counts["B"] or backend.is_traced(b)
    seen, seen_valid = _outcomes(call, outcomes)
    extent = Extent(
        items=call.length("item", 1),
        steps=steps,
        states=n_states,
        controls=b.shape[1],
        outcomes=n_outcomes,
        transitions=b[0].size if dense else int(np.count_nonzero(b.any(axis=0))),
        learns_b=counts["B"],
        sweeps=sweeps,
    )
    extent.check()

    rng = np.random.default_rng(checks.count("seed", seed, 0, 2**63))
    first = np.log1p(STATE_JITTER * rng.random((steps, n_states)))
    if initial_states is not None:
        first = call.logs_of("initial_states", initial_states, "step, state")
    jitter = (COUNT_JITTER if counts["A"] else 0.0) * rng.random((n_states, n_outcomes))
    edges = _edges(call, b, dense)
    switches = PolicySwitches(generalised, counts["A"], counts["B"], counts["goals"])
    task = PolicyTask(switches, *edges, jitter, first, np.zeros((sweeps, 1)), tolerance)
    priors = call.contiguous(values["control_priors"])
    fields = (
        values["A"].mT,
        b.reshape(len(b), -1, n_states),
        values["goals"],
        backend.safe_log(values["d"])[:, None],
        backend.safe_log(priors.reshape(-1, b.shape[1])).reshape(*priors.shape, 1),
        xp.where(seen[:, :, None] == np.arange(n_outcomes)[None, None], 0.0, -np.inf),
        seen[:, :, None] >= 0,
    )
    trials = Trial(*map(call.contiguous, fields))
    return PolicyProblem(task, trials, call.length("item") or None, valid & seen_valid, extent)
