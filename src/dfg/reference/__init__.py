"""The oracle: every primitive in plain NumPy, written to be read beside its equation."""

from dfg.host import (
    footprint,
    interrupted,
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
from dfg.reference.actions import best_actions, choose, first_action, log_beliefs
from dfg.reference.beliefs import backup, best_vectors, branch, sawtooth
from dfg.reference.buckets import best_value, new_store, send_down, send_up
from dfg.reference.chains import best_path, filter_chain, smooth
from dfg.reference.control import batch, call, execute, run, run_each
from dfg.reference.edges import sum_by_kind, sum_by_row
from dfg.reference.entropy import successor_entropy
from dfg.reference.factors import add_messages, factor_messages
from dfg.reference.filtering import predict, weigh
from dfg.reference.gaussians import add_gaussians, linear_messages, sweep_maxima
from dfg.reference.goals import curiosity, dirichlet_divergence, exponentiate, row_means, statistics
from dfg.reference.least_squares import moments, triangularise
from dfg.reference.logspace import blend, divide, growth, log_sum, multiply, normalise, safe_log
from dfg.reference.passes import backward, forward, sweep
from dfg.reference.sensing import column_masses, harden, update_observation
from dfg.reference.tables import cavities, expectation, gather_sum, log_matmul, transpose, zeros
