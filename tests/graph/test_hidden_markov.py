"""`dfg.smooth`."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import dfg
from tests.problems import distribution


@given(st.integers(0, 2**32 - 1), st.sampled_from([0.0, 0.4]))
def test_smoothing_equals_enumeration(backend, seed, zeros):
    rng = np.random.default_rng(seed)
    start, moves = distribution(rng, 3, zeros=zeros), distribution(rng, (2, 3, 3), 2, zeros)
    seen = rng.uniform(0.1, 1, (2, 3, 3))
    joint = np.einsum("i,ij,jk,ni,nj,nk->nijk", start, *moves, *seen.transpose(1, 0, 2))
    result, z = dfg.smooth(start, moves, np.log(seen), pairs=True), joint.sum(axis=(1, 2, 3))
    joint /= z[:, None, None, None]
    backend.close(result.log_z, np.log(z))
    backend.close(result.pair_probs, np.stack([joint.sum(axis=3), joint.sum(axis=1)], axis=1))
    backend.close(result.probs[:, 0], joint.sum(axis=(2, 3)))


def test_each_item_of_a_batch_says_whether_it_has_an_answer(backend):
    result = dfg.smooth([1, 0], np.eye(2), [[[0, 0]], [[-np.inf, 0]]])
    assert result.status.tolist() == [dfg.Status.OK, dfg.Status.IMPOSSIBLE_OBSERVATION]
    assert result.ok.tolist() == result.converged.tolist() == [True, False]
