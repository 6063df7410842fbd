"""Time PGMax on one grid. It needs an environment of its own, so `compare_graphs` runs this."""

import json
import sys
import timeit

import jax
import numpy as np

from benchmarks.graph_models import DAMPING, ITERATIONS, potts


def main(side, labels):
    from pgmax import fgraph, fgroup, infer, vgroup

    unary, pair = potts(side, labels)

    def build():
        cells = vgroup.NDVarArray(num_states=labels, shape=(side, side))
        graph = fgraph.FactorGraph(variable_groups=cells)
        pairs = [[cells[i, j], cells[i + 1, j]] for i in range(side - 1) for j in range(side)]
        pairs += [[cells[i, j], cells[i, j + 1]] for i in range(side) for j in range(side - 1)]
        graph.add_factors(
            fgroup.PairwiseFactorGroup(variables_for_factors=pairs, log_potential_matrix=pair)
        )
        return cells, infer.build_inferer(graph.bp_state, backend="bp")

    cells, bp = build()

    @jax.jit
    def marginals(evidence):
        arrays = bp.run(
            bp.init(evidence_updates={cells: evidence}),
            num_iters=ITERATIONS,
            damping=DAMPING,
            temperature=1.0,
        )
        return infer.get_marginals(bp.get_beliefs(arrays))[cells]

    probs = np.asarray(marginals(unary))
    run = min(timeit.repeat(lambda: marginals(unary).block_until_ready(), number=1, repeat=3))
    print(json.dumps([min(timeit.repeat(build, number=1, repeat=3)), run, probs[0].tolist()]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
