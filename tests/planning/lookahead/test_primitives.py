"""Numba's search primitives beside the oracle's."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import dfg
from dfg import reference
from dfg.backend import searching
from dfg.planning.lookahead import dynamic, first_bounds, memory, rows
from dfg.planning.lookahead.budget import Budget
from dfg.planning.lookahead.problem import from_pomdp
from dfg.protocol.lookahead import GAIN, N_NOTES, SUPPORT
from tests.planning.lookahead.test_lookahead import seeds, sparse_rows

BLOCK_OF = np.array([0, 0, 0, 0, 1, 1, 1])


def random_problem(rng, n_states=7, n_actions=2):
    tables = (
        sparse_rows(rng, n_actions, n_states, n_states),
        sparse_rows(rng, n_actions, n_states, 3),
    )
    pomdp = dfg.Pomdp(*tables, rng.integers(-1, 2, (n_actions, n_states)))
    return from_pomdp(pomdp, pomdp.start, 5, 0.9)


def belief_in_first_block(rng):
    weights = sparse_rows(rng, 4)
    (states,) = weights.nonzero()
    return rows.as_beliefs(rows.from_entries(0 * states, states, weights[states], 1), BLOCK_OF)


def shelves_of(process, tables):
    empty = memory.new_shelves((1, 7, 0), 2, 1.0)
    count = np.array([[table.shape[1] for table in tables]])
    return memory.unpacked(empty, process.first, count, np.concatenate([t.ravel() for t in tables]))


@given(seeds, st.booleans(), st.sampled_from([1, 8, 9, 33, 70]))
def test_a_backup_matches_the_oracle(seed, is_rough, count):
    rng = np.random.default_rng(seed)
    problem = random_problem(rng)
    problem = problem._replace(sensing=problem.sensing._replace(is_complete=not is_rough))
    process = first_bounds.as_process(problem, BLOCK_OF, np.zeros(1))
    process = process._replace(rare=0.1 * is_rough, faint=0.03 * is_rough)
    vectors = shelves_of(process, [rng.normal(size=(n + N_NOTES, count)) for n in (4, 3)])
    belief, action = belief_in_first_block(rng), int(rng.integers(2))

    def results(backend):
        branches, _, scratch, _ = memory.new_desk(process, 0.0)
        n, found = backend.branch(process, belief, 0, action, scratch, branches), {}
        for i, row in enumerate(branches.rows[:n]):
            shelf, own = vectors.index[0, row.block], slice(row.start, row.end)
            table = vectors.values, shelf.origin, shelf.width, shelf.count
            value, row.column = backend.best_vector(*table, branches, i, scratch.spare)
            weights = np.bincount(branches.state[own], branches.weight[own], 7)
            found[row.outcome] = [value, row.chance, row.block, *weights]
            # Any vector may follow what cannot happen, so both are told the same.
            row.column = row.outcome % count
        ordered, out = np.sort(branches.rows[:n], order="outcome"), np.zeros(4)
        backend.backup(process, vectors.values, vectors.index[0], ordered, 0, action, scratch, out)
        assert not scratch.predicted.any()
        assert not any(scratch.outcomes[field].any() for field in ("size", "place", "chance"))
        return sorted(found), [found[outcome] for outcome in sorted(found)], out

    for found, expected in zip(results(searching()), results(reference), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


@given(seeds, st.sampled_from([1, 5, 32, 70]))
def test_the_sawtooth_matches_the_oracle(seed, count):
    rng = np.random.default_rng(seed)
    process = first_bounds.as_process(random_problem(rng), BLOCK_OF, np.zeros(1))
    table = np.concatenate([sparse_rows(rng, count, 4).T, np.zeros((N_NOTES, count))])
    table[4 + GAIN], table[4 + SUPPORT] = rng.normal(size=count), (table[:4] > 0).sum(axis=0)
    points, belief = shelves_of(process, [table, np.zeros((6, 0))]), belief_in_first_block(rng)
    arguments = points.values, points.index[0, 0], belief, 0, np.zeros(100)
    np.testing.assert_allclose(searching().sawtooth(*arguments), reference.sawtooth(*arguments))


@given(seeds, st.sampled_from([1, 7, 8, 19]), st.sampled_from([1, 4, 6]))
def test_sweeps_match_the_oracle(seed, n_states, n_actions):
    problem = random_problem(np.random.default_rng(seed), n_states, n_actions)
    found = dynamic.by_stage(problem.mdp, problem.final, 5, Budget(None))
    with dfg.use_backend("reference"):
        expected = dynamic.by_stage(problem.mdp, problem.final, 5, Budget(None))
    np.testing.assert_array_equal(found.actions, expected.actions)
    np.testing.assert_allclose(found.values, expected.values, rtol=1e-12, atol=1e-12)
