"""The joint of each step of a chain with the next."""

from dfg.core import Array
from dfg.protocol.control import Form
from dfg.protocol.graphs import Chain, GraphBackend


@Form.STRAIGHT
def neighbours(backend: GraphBackend, chain: Chain, marginals: Array) -> Array:
    """q(x_t, x_t+1) = p(x_t | x_t+1, what came before) q(x_t+1), of shape (N, T-1, K, K)."""
    n_items, steps, n = marginals.shape
    forward = backend.filter_chain(chain)[0][:, :-1, :, None] + chain.tables[chain.table_of][None]
    backward = backend.exponentiate(backend.normalise(forward.reshape(-1, n, n)))
    return backward.reshape(n_items, steps - 1, n, n) * marginals[:, 1:, None]
