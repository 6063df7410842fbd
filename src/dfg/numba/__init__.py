"""The primitives as compiled loops, in float64. A planner is compiled whole, and cached on disk."""

from dfg.host import (
    footprint,
    is_traced,
    iterate,
    padded,
    place,
    precision,
    put,
    repeat,
    select,
    select_rows,
    within,
    xp,
)
from dfg.numba.actions import best_actions, choose, first_action, log_beliefs
from dfg.numba.beliefs import backup, best_vectors, branch, sawtooth
from dfg.numba.buckets import best_value, new_store, send_down, send_up
from dfg.numba.chains import best_path, filter_chain, smooth
from dfg.numba.control import batch, call, execute, run, run_each
from dfg.numba.edges import sum_by_kind, sum_by_row
from dfg.numba.entropy import successor_entropy
from dfg.numba.factors import add_messages, factor_messages
from dfg.numba.filtering import predict, weigh
from dfg.numba.gaussians import add_gaussians, linear_messages, sweep_maxima
from dfg.numba.goals import curiosity, dirichlet_divergence, exponentiate, row_means, statistics
from dfg.numba.interrupts import interrupted
from dfg.numba.least_squares import moments, triangularise
from dfg.numba.logspace import blend, divide, growth, log_sum, multiply, normalise, safe_log
from dfg.numba.passes import backward, forward, sweep
from dfg.numba.sensing import column_masses, harden, update_observation
from dfg.numba.tables import cavities, expectation, gather_sum, log_matmul, transpose, zeros
