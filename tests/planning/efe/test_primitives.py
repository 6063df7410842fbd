"""The circuits' primitives, against the oracle."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dfg import reference
from dfg.backend import active
from dfg.core.arrays import as_index
from dfg.protocol.circuits import FORBIDDEN_MASS, MASS, N_TOTALS, Circuit, CountRows

seeded = given(seed=st.integers(0, 2**31))


def sparse(rng, *shape):
    return rng.random(shape) * (rng.random(shape) < 0.7)


def random_circuit(rng, n_inputs=4, n_inner=9, n_outputs=5):
    targets = np.arange(n_inputs, n_inner + n_outputs).repeat(2)
    sources = rng.integers(np.minimum(targets, n_inner))
    order = sources.argsort()
    start = sources[order].searchsorted(np.arange(n_inner + 1))
    parameter, gate = map(as_index, rng.integers(3, size=(2, len(order))))
    return Circuit(
        as_index(start),
        as_index(targets[order]),
        rng.random(len(order)),
        parameter,
        gate,
        n_outputs,
    )


def agree(backend, name, *arguments):
    found, expected = (getattr(own, name)(*arguments) for own in (active(), reference))
    pairs = zip(found, expected, strict=True) if type(expected) is tuple else [(found, expected)]
    for ours, theirs in pairs:
        backend.close(ours, theirs, float32_atol=1e-5)


@seeded
@settings(max_examples=5)
def test_flow_and_uses(fast_backend, seed):
    rng = np.random.default_rng(seed)
    circuit, inputs = random_circuit(rng), sparse(rng, 3, 4)
    parameters, gates = np.r_[1, rng.random(2)], np.r_[1, sparse(rng, 2)]
    agree(fast_backend, "flow", circuit, inputs, parameters, gates)
    agree(
        fast_backend, "uses", circuit, inputs[0], parameters, gates, rng.random(5), np.r_[1.0, 0, 1]
    )


@seeded
def test_table_terms(fast_backend, seed):
    rng = np.random.default_rng(seed)
    counts, first = sparse(rng, 9) * 10 ** rng.uniform(-2, 3), np.array([0, 2, 5, 9])
    counts[first[:-1]] += 0.01
    agree(fast_backend, "run_sums", counts, first)
    agree(fast_backend, "table_terms", counts, CountRows(first, 2, 5))


@seeded
def test_appraise_and_best_of(fast_backend, seed):
    rng = np.random.default_rng(seed)
    out = sparse(rng, 6, 2 + N_TOTALS + 6)
    out[:, 2 + MASS] += 1
    out[0], out[1:3, 2 + FORBIDDEN_MASS] = 0, 0
    agree(fast_backend, "appraise", out, rng.normal(size=3), 2)
    agree(fast_backend, "best_of", rng.integers(3, size=(2, 3)) * 1.0, rng.random((6, 3)))


@seeded
def test_merging_loses_no_prediction(backend, seed):
    rng = np.random.default_rng(seed)
    out = sparse(rng, 4, 6)[rng.integers(4, size=12)]
    beliefs, place = active().merged(out, 4)
    backend.close(np.asarray(beliefs)[place], out[:, :4])
    assert backend.name == "jax" or len(beliefs) == len(np.unique(out[:, :4], axis=0))
