"""The primitives in JAX, in the caller's precision. A plan is one jitted computation."""

from dfg.core.host import interrupted
from dfg.core.indexing import grouped, integers, joined, pairs, picked, positions, stacked
from dfg.jax.circuits import appraise, best_of, flow, merged, run_sums, table_terms, uses
from dfg.jax.control import (
    constant,
    is_traced,
    is_tracing,
    map,
    precision,
    put,
    run,
    select,
    select_rows,
    within,
    xp,
)
from dfg.jax.factored import carry, covariance, descend, draw, group_sums, log_chances, path_masses
from dfg.jax.filtering import predict, weigh
from dfg.jax.graphs.buckets import best_value, new_store, send_down, send_up
from dfg.jax.graphs.chains import best_path, filter_chain, smooth
from dfg.jax.graphs.factors import add_messages, factor_messages
from dfg.jax.graphs.gaussians import add_gaussians, linear_messages, sweep_maxima
from dfg.jax.graphs.least_squares import moments, triangularise
from dfg.jax.logspace import (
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
from dfg.jax.messages.actions import best_actions, choose, first_action, log_beliefs
from dfg.jax.messages.edges import sum_by_kind, sum_by_row
from dfg.jax.messages.entropy import successor_entropy
from dfg.jax.messages.passes import backward, forward, sweep
from dfg.jax.messages.sensing import column_masses, harden, update_observation
from dfg.jax.messages.theta import cavities
from dfg.jax.policy import dirichlet_divergence, fixed_point, half_step, row_means, statistics
from dfg.jax.support.layout import footprint, padded, place
from dfg.jax.support.loops import iterate, repeat
from dfg.jax.tables import expectation, gather_sum, log_matmul, transpose, zeros
