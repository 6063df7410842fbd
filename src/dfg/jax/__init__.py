"""The primitives in JAX, in the caller's precision. A plan is one jitted computation."""

from dfg.host import interrupted
from dfg.jax.actions import best_actions, choose, first_action, log_beliefs
from dfg.jax.buckets import best_value, new_store, send_down, send_up
from dfg.jax.chains import best_path, filter_chain, smooth
from dfg.jax.control import (
    batch,
    call,
    execute,
    is_traced,
    precision,
    put,
    run,
    run_each,
    select,
    select_rows,
    within,
    xp,
)
from dfg.jax.edges import sum_by_kind, sum_by_row
from dfg.jax.entropy import successor_entropy
from dfg.jax.factors import add_messages, factor_messages
from dfg.jax.filtering import predict, weigh
from dfg.jax.gaussians import add_gaussians, linear_messages, sweep_maxima
from dfg.jax.goals import curiosity, dirichlet_divergence, exponentiate, row_means, statistics
from dfg.jax.layout import footprint, padded, place
from dfg.jax.least_squares import moments, triangularise
from dfg.jax.logspace import blend, divide, growth, log_sum, multiply, normalise, safe_log
from dfg.jax.loops import iterate, repeat
from dfg.jax.passes import backward, forward, sweep
from dfg.jax.sensing import column_masses, harden, update_observation
from dfg.jax.tables import cavities, expectation, gather_sum, log_matmul, transpose, zeros
