"""Drawing what happens in a factored model, for many episodes at once."""

from dfg.core import Array
from dfg.protocol.control import Form
from dfg.protocol.factored import UNKNOWN, FactoredBackend, Forest


@Form.IRREGULAR
def leaves(backend: FactoredBackend, forest: Forest, roots: Array, values: Array) -> Array:
    """Where functions lead from their `roots` (F · N,), given a row of N `values` for each slot."""
    known, row_of = backend.integers(len(values), UNKNOWN), backend.pairs(1, len(values))[1]
    return backend.descend(forest, roots, known, row_of, values)


@Form.IRREGULAR
def sample(
    backend: FactoredBackend,
    forest: Forest,
    roots: Array,
    uniforms: Array,
    values: Array,
    first: int,
) -> None:
    """Fill the F rows of `values` from `first` on. One function may read what another gives."""
    drawn = values.reshape(values.size)[first * values.shape[1] :][: len(roots)]
    drawn.fill(UNKNOWN)
    while len(drawn) > 0 and drawn.min() == UNKNOWN:
        roots = leaves(backend, forest, roots, values)
        drawn[:] = backend.draw(forest, roots, uniforms)
