"""The oracle: every primitive in plain NumPy, written to be read beside its equation."""

from dfg.core.host import (
    constant,
    footprint,
    interrupted,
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
from dfg.core.indexing import grouped, integers, joined, pairs, picked, positions, stacked
from dfg.reference.circuits import appraise, best_of, flow, merged, run_sums, table_terms, uses
from dfg.reference.control import map, run
from dfg.reference.factored import (
    carry,
    covariance,
    descend,
    draw,
    group_sums,
    log_chances,
    path_masses,
)
from dfg.reference.filtering import predict, weigh
from dfg.reference.graphs.buckets import best_value, new_store, send_down, send_up
from dfg.reference.graphs.chains import best_path, filter_chain, smooth
from dfg.reference.graphs.factors import add_messages, factor_messages
from dfg.reference.graphs.gaussians import add_gaussians, linear_messages, sweep_maxima
from dfg.reference.graphs.least_squares import moments, triangularise
from dfg.reference.logspace import (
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
from dfg.reference.lookahead import SLOWNESS, backup, bellman, best_vector, branch, sawtooth
from dfg.reference.marginal import add_slopes, best_tangent, outcome_chances
from dfg.reference.messages.actions import best_actions, choose, first_action, log_beliefs
from dfg.reference.messages.edges import sum_by_kind, sum_by_row
from dfg.reference.messages.entropy import successor_entropy
from dfg.reference.messages.passes import backward, forward, sweep
from dfg.reference.messages.sensing import column_masses, harden, update_observation
from dfg.reference.messages.theta import cavities
from dfg.reference.policy import dirichlet_divergence, half_step, row_means, statistics
from dfg.reference.tables import expectation, gather_sum, log_matmul, transpose, zeros

fixed_point = iterate  # they differ only in their derivatives
