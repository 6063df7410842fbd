"""The primitives as compiled loops, in float64. A planner is compiled whole, and cached on disk."""

from dfg.core.host import (
    constant,
    footprint,
    is_traced,
    is_tracing,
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
from dfg.numba.circuits import appraise, best_of, flow, merged, run_sums, table_terms, uses
from dfg.numba.control import map, run
from dfg.numba.factored import (
    carry,
    covariance,
    descend,
    draw,
    group_sums,
    log_chances,
    path_masses,
)
from dfg.numba.filtering import predict, weigh
from dfg.numba.graphs.buckets import best_value, new_store, send_down, send_up
from dfg.numba.graphs.chains import best_path, filter_chain, smooth
from dfg.numba.graphs.factors import add_messages, factor_messages
from dfg.numba.graphs.gaussians import add_gaussians, linear_messages, sweep_maxima
from dfg.numba.graphs.least_squares import moments, triangularise
from dfg.numba.logspace import (
    blend,
    divide,
    exponentiate,
    growth,
    log_sum,
    multiply,
    normalise,
    restrict,
    safe_log,
)
from dfg.numba.lookahead import SLOWNESS, backup, bellman, best_vector, branch, sawtooth
from dfg.numba.marginal import add_slopes, best_tangent, outcome_chances
from dfg.numba.messages.actions import best_actions, choose, first_action, log_beliefs
from dfg.numba.messages.edges import sum_by_kind, sum_by_row
from dfg.numba.messages.entropy import successor_entropy
from dfg.numba.messages.passes import backward, forward, sweep
from dfg.numba.messages.sensing import column_masses, harden, update_observation
from dfg.numba.messages.theta import cavities
from dfg.numba.policy import dirichlet_divergence, half_step, row_means, statistics
from dfg.numba.support.indexing import grouped, integers, joined, pairs, picked, positions, stacked
from dfg.numba.support.interrupts import interrupted
from dfg.numba.tables import expectation, gather_sum, log_matmul, transpose, zeros

fixed_point = iterate  # they differ only in their derivatives
