"""The primitives, for building your own schemes, on the active backend.

Arguments named ``log_`` are logarithms. In them, anything below ``LOG_ZERO / 2`` is a zero, and
in results a zero is exactly `LOG_ZERO`. Steps are numbered as in docs/planners.md. `log_action`
has axes (u) or (T, u).
"""

from dfg.model.edge_values import EdgeValues
from dfg.ops.basics import (
    EPSILON,
    backward_message_2d,
    backward_message_3d,
    combine_messages,
    combine_messages_log,
    damp_log_channel,
    forward_message_2d,
    forward_message_3d,
    forward_message_4d,
    safe_log,
    safe_log_div,
)
from dfg.ops.beliefs import point_backup
from dfg.ops.dynamics import (
    compute_dyn_channels,
    compute_dyn_channels_and_pair_marginal,
    compute_dyn_region_beliefs,
    compute_dyn_to_theta_msgs,
    compute_log_reduced,
    marginalize_static,
)
from dfg.ops.factors import (
    compute_marginal_obs_channels,
    compute_obs_channels,
    compute_obs_region_beliefs,
    compute_obs_to_theta_msgs,
    compute_obs_to_x_msgs,
    compute_pref_to_theta_msgs,
    compute_pref_to_x_msgs,
    compute_theta_cavities_extended,
)
from dfg.ops.nodes import goal_message_to_A, goal_observation, transition_mixture
from dfg.ops.passes import backward_pass, forward_pass
from dfg.ops.sensing import harden, update_observation
from dfg.ops.sparse import (
    compute_log_base_sparse,
    sparse_dyn_channels_and_pair,
    sparse_dyn_channels_and_pair_dyn_channel,
    sparse_dyn_to_theta,
    sparse_dyn_to_theta_dyn_channel,
    sparse_dyn_to_theta_weighted,
    sparse_efe_action_prior,
    sparse_pair_marginal,
    sparse_reduced,
    sparse_reduced_dyn_channel,
    sparse_reduced_weighted,
)
from dfg.protocol.tables import LOG_ZERO

__all__ = [
    "EPSILON",
    "LOG_ZERO",
    "EdgeValues",
    "backward_message_2d",
    "backward_message_3d",
    "backward_pass",
    "combine_messages",
    "combine_messages_log",
    "compute_dyn_channels",
    "compute_dyn_channels_and_pair_marginal",
    "compute_dyn_region_beliefs",
    "compute_dyn_to_theta_msgs",
    "compute_log_base_sparse",
    "compute_log_reduced",
    "compute_marginal_obs_channels",
    "compute_obs_channels",
    "compute_obs_region_beliefs",
    "compute_obs_to_theta_msgs",
    "compute_obs_to_x_msgs",
    "compute_pref_to_theta_msgs",
    "compute_pref_to_x_msgs",
    "compute_theta_cavities_extended",
    "damp_log_channel",
    "forward_message_2d",
    "forward_message_3d",
    "forward_message_4d",
    "forward_pass",
    "goal_message_to_A",
    "goal_observation",
    "harden",
    "marginalize_static",
    "point_backup",
    "safe_log",
    "safe_log_div",
    "sparse_dyn_channels_and_pair",
    "sparse_dyn_channels_and_pair_dyn_channel",
    "sparse_dyn_to_theta",
    "sparse_dyn_to_theta_dyn_channel",
    "sparse_dyn_to_theta_weighted",
    "sparse_efe_action_prior",
    "sparse_pair_marginal",
    "sparse_reduced",
    "sparse_reduced_dyn_channel",
    "sparse_reduced_weighted",
    "transition_mixture",
    "update_observation",
]
