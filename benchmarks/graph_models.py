"""The graph benchmarks' problems, as plain arrays that every library can take."""

import numpy as np

ITERATIONS, DAMPING = 100, 0.5
GRIDS = {"Ising 100x100": (100, 2), "Potts 50x50, 16 labels": (50, 16)}


def potts(side, labels):
    """Log tables: one for each cell, and one for all pairs of neighbours."""
    return np.random.default_rng(0).normal(size=(side, side, labels)), 0.6 * np.eye(labels)


def hidden_markov(n_states, steps=100_000, n_symbols=8):
    rng = np.random.default_rng(0)
    start, transition = rng.dirichlet(np.ones(n_states)), rng.dirichlet(np.ones(n_states), n_states)
    return (
        start,
        transition,
        rng.dirichlet(np.ones(n_symbols), n_states),
        rng.integers(n_symbols, size=steps),
    )
