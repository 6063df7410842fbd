"""Loopy inference on hard zeros answers only if some assignment is possible."""

import signal
import sys
import threading

import numpy as np
import pytest

import dfg
from dfg.graph.engines import witness


def colouring(g, first, second, colours):
    g.factor([first, second], 1 - np.eye(colours))


def pigeons():
    """More than there are holes, which a SAT solver takes very long to see."""
    g, (first, second) = dfg.Graph(), np.triu_indices(25, 1)
    x = g.discrete("x", 25, values=24)
    colouring(g, x[first], x[second], 24)
    return g


def cylinder(side, colours):
    g = dfg.Graph()
    s = g.discrete("s", (side, side), values=colours)
    colouring(g, s, s[np.roll(np.arange(side), 1)], colours)
    colouring(g, s[:, 1:], s[:, :-1], colours)
    return g


@pytest.mark.parametrize("query", ["infer", "most_probable"])
def test_an_odd_cylinder_whose_neighbours_differ_is_impossible(query):
    with pytest.raises(dfg.ZeroEvidenceError):
        getattr(cylinder(31, 2), query)()


def test_an_odd_ring_is_impossible_on_every_backend(backend):
    with pytest.raises(dfg.ZeroEvidenceError):
        cylinder(3, 2).infer(method="loopy")


@pytest.mark.parametrize(("side", "colours"), [(32, 2), (31, 3)])
def test_cylinders_that_can_be_coloured_are_answered(side, colours):
    g = cylinder(side, colours)
    result, best = g.infer(method="loopy"), g.most_probable(method="loopy", iterations=50)["s"]
    assert result.converged
    np.testing.assert_allclose(result["s"].probs, 1 / colours)
    assert (best != np.roll(best, 1, axis=0)).all()
    assert np.diff(best).all()


def test_a_parity_code_too_noisy_to_decode_is_answered():
    rng, g = np.random.default_rng(0), dfg.Graph()
    x, checks = g.discrete("x", 600), rng.permutation(np.arange(600).repeat(3)).reshape(6, -1)
    syndrome = rng.integers(2, size=600)[checks].sum(axis=0) % 2
    parity = np.indices([2] * 6).sum(axis=0) % 2
    g.factor([x[row] for row in checks], np.equal.outer(syndrome, parity))
    g.factor([x], rng.uniform(1, 2, (600, 2)))
    assert g.infer(method="loopy").converged
    best = g.most_probable(method="loopy", iterations=20)
    assert (best[x][checks].sum(axis=0) % 2 == syndrome).all()
    assert not best.converged


@pytest.mark.parametrize("seed", range(4))
def test_the_search_agrees_with_exact_inference(seed):
    rng, outcomes = np.random.default_rng(seed), set()
    for _ in range(30):
        g, sizes = dfg.Graph(), rng.choice([1, 2, 2, 2, 3, 5], 24)
        x, n_linked = g.discrete("x", 24, values=sizes), rng.choice([8, 24])
        for _ in range(rng.integers(4, 14)):
            scope = rng.choice(n_linked, rng.integers(1, 4), replace=False)
            table = rng.random(sizes[scope]) > rng.choice([0.1, 0.3, 0.6])
            if rng.random() < 0.3:
                table = np.indices(sizes[scope]).sum(axis=0) % 2 == rng.integers(2)
            g.factor([x[i] for i in scope], table * rng.uniform(1, 9, table.shape))
        try:
            g.infer(method="exact")
        except dfg.ZeroEvidenceError:
            outcomes.add("impossible")
            for query in g.infer, g.most_probable:
                with pytest.raises(dfg.ZeroEvidenceError):
                    query(method="loopy", iterations=1)
        else:
            outcomes.add("possible")
            assert np.isfinite(g.infer(method="loopy", iterations=1).log_z)
            best = g.most_probable(method="loopy", iterations=1)
            assert g.infer(evidence={x: best[x]}).log_z == pytest.approx(best.log_weight)
    assert outcomes == {"possible", "impossible"}


@pytest.mark.parametrize("query", ["infer", "most_probable"])
@pytest.mark.parametrize("budget", [("SECONDS", 0.05), ("MOST_LITERALS", 100)])
def test_a_search_that_ends_undecided_says_so(monkeypatch, query, budget):
    monkeypatch.setattr(witness, *budget)
    with pytest.raises(dfg.GraphError, match=r"found no assignment.*\[undecided\]"):
        getattr(pigeons(), query)(method="loopy", iterations=10)


@pytest.mark.skipif(sys.platform == "win32", reason="It sends a POSIX signal.")
def test_a_search_can_be_interrupted():
    g, main = pigeons(), threading.main_thread().ident
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.5, signal.pthread_kill, [main, signal.SIGINT])
    try:
        timer.start()
        with dfg.use_backend("reference"), pytest.raises(KeyboardInterrupt):
            g.infer(method="loopy", iterations=1)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)
