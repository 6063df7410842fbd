"""The observation channels with θ held at its prior, on dense tables. Everything is in logs."""

from typing import Any

import numpy as np

from dfg.core import Array, checks
from dfg.ops.call import Call
from dfg.schemes.messages.outright import HARDENING_ROUNDS

TABLES = "k, y, x, θ"


def _columns(call: Call, table: Array) -> Array:
    """(k, y, x, θ) as the kernels' (columns, outcomes, tables), with a table for each (k, x)."""
    columns = table.transpose(3, 1, 0, 2)
    return call.contiguous(columns.reshape(*columns.shape[:2], -1))


def _dense(call: Call, columns: Array) -> Array:
    table = columns.reshape(*columns.shape[:2], call.length("k"), call.length("x"))
    return call.out(table.transpose(2, 1, 3, 0))


def _read(call: Call, log_B: Any, log_prior: Any) -> tuple[Array, Array]:
    columns = _columns(call, call.logs("log_B", log_B, TABLES))
    prior = call.logs("log_prior", log_prior, "θ")
    return columns, prior[:, None, None].repeat(columns.shape[2], axis=2)


def _to_state(call: Call, by_table: Array) -> Array:
    return call.out(by_table.reshape(-1, call.length("x")).sum(axis=0))


def update_observation(
    log_B: Any, log_prior: Any, log_channel: Any, log_outcome: Any, damping: Any = 1.0
) -> tuple[Array, Array, Array]:
    """Steps 3 and 8, with κ = B · r(y|x,θ)² / r(y|x): o = Π_k Σ_{y,θ} κ q(θ), and both channels.

    Takes B as (k, y, x, θ), q as (θ), r(y|x,θ) like B, and r(y|x) as (k, y, x). Returns o as (x),
    r(y|x,θ) damped towards κ, and r(y|x) damped towards Σ_θ κ q(θ).
    """
    call = Call()
    columns, masses = _read(call, log_B, log_prior)
    channel = _columns(call, call.logs("log_channel", log_channel, TABLES))
    outcome = _columns(call, call.logs("log_outcome", log_outcome, "k, y, x")[..., None])
    by_table, channel, outcome = call.backend.update_observation(
        columns, masses, channel, outcome, call.damping(damping)
    )
    return _to_state(call, by_table), _dense(call, channel), _dense(call, outcome)[..., 0]


def harden(log_B: Any, log_prior: Any, *, rounds: int = HARDENING_ROUNDS) -> tuple[Array, ...]:
    """The limit of `update_observation` from uniform, at damping 0.9: o, r(y|x,θ) and a residual.

    The residual is 0, unless some table still moves after `rounds` of 16 iterations.
    """
    call = Call()
    columns, masses = _read(call, log_B, log_prior)
    likeliest = (columns == columns.max(axis=1, keepdims=True)) & (columns > -np.inf)
    limit = call.normalise(call.xp.where(likeliest, call.xp.zeros_like(columns), -np.inf), 1)
    contested, rounds = np.ones(columns.shape[2], bool), checks.count("rounds", rounds, 1, 10**6)
    by_table, channel, residual = call.backend.harden(columns, masses, limit, contested, rounds)
    return _to_state(call, by_table), _dense(call, channel), residual
