"""Networks that pgmpy and pyAgrum save, read back and compared with their own marginals."""

import warnings

import numpy as np
import pytest

import dfg

SEEDS = range(4)
STATES = ["very low", "(0.5, 1.5]", "[0.1_0.5]", "très >=5/h"]


def imported(name):
    with warnings.catch_warnings(action="ignore"):
        return pytest.importorskip(name)


def structure(seed):
    """Six variables' sizes, and their parents in no particular order."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 5, 6) if seed % 2 else np.full(6, 3)
    order = rng.permutation(6)
    parents = {int(v): rng.permutation(order[:i])[:3].tolist() for i, v in enumerate(order)}
    return rng, sizes.tolist(), parents


def assert_marginals(path, expected, tolerance):
    result = dfg.io.read_graph(path).infer()
    for name, probs in expected.items():
        np.testing.assert_allclose(result[name].probs, probs / probs.sum(), atol=tolerance)


def pgmpy_network(seed, table=None):
    rng, sizes, parents = structure(seed)
    network = imported("pgmpy.models").DiscreteBayesianNetwork()
    network.add_edges_from((f"v {p}", f"v {v}") for v in parents for p in parents[v])
    for v, given in parents.items():
        shape = [sizes[p] for p in given]
        values = (table or rng.dirichlet)(np.ones(sizes[v]), int(np.prod(shape))).T
        states = {f"v {u}": STATES[: sizes[u]] for u in (v, *given)}
        cpd = imported("pgmpy.factors.discrete").TabularCPD(
            f"v {v}", sizes[v], values, [f"v {p}" for p in given], shape, state_names=states
        )
        network.add_cpds(cpd)
    return network


def pgmpy_marginals(network, numbered):
    engine = imported("pgmpy.inference").VariableElimination(network)
    names = sorted(network, key=lambda name: (network.get_cardinality(name), name))  # as in UAI
    return {
        str(i) if numbered else name: engine.query([name], show_progress=False).values
        for i, name in enumerate(names)
    }


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("kind", "decimals"), [("BIF", None), ("UAI", None), ("UAI", 3)])
def test_pgmpy_networks(tmp_path, seed, kind, decimals):
    network, path = pgmpy_network(seed), tmp_path / f"network.{kind}"
    writer = getattr(imported("pgmpy.readwrite"), f"{kind}Writer")
    path.write_text(str(writer(network, round_values=decimals)), encoding="utf-8")
    assert_marginals(path, pgmpy_marginals(network, kind == "UAI"), 2e-3 if decimals else 1e-12)


def test_pgmpy_tables_that_fit_either_order_are_refused(tmp_path):
    def shifts(ones, n_rows):
        return (
            np.eye(3)[(np.arange(n_rows) + 1) % 3] if n_rows == 3 else np.full((n_rows, 3), 1 / 3)
        )

    imported("pgmpy.readwrite").UAIWriter(pgmpy_network(0, shifts)).write(tmp_path / "n.uai")
    with pytest.raises(dfg.FileFormatError, match="pgmpy"):
        dfg.io.read_uai(tmp_path / "n.uai")


@pytest.mark.parametrize("seed", SEEDS)
def test_pgmpy_markov_networks(tmp_path, seed):
    rng, sizes, parents = structure(seed)
    network = imported("pgmpy.models").DiscreteMarkovNetwork()
    network.add_edges_from((f"v{p}", f"v{v}") for v in parents for p in parents[v])
    for v, given in parents.items():
        shape = [sizes[u] for u in (v, *given)]
        factor = imported("pgmpy.factors.discrete").DiscreteFactor
        network.add_factors(factor([f"v{u}" for u in (v, *given)], shape, rng.random(shape)))
    imported("pgmpy.readwrite").UAIWriter(network).write(tmp_path / "n.uai")
    assert_marginals(tmp_path / "n.uai", pgmpy_marginals(network, numbered=True), 1e-12)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["bif", "uai"])
def test_pyagrum_networks(tmp_path, seed, kind):
    gum, (rng, sizes, parents) = imported("pyagrum"), structure(seed)
    network, path = gum.BayesNet("a network (random)"), tmp_path / f"network.{kind}"
    for v, size in enumerate(sizes):
        network.add(f"v{v}", size)
    for v, given in parents.items():
        network.addArcs([(p, v) for p in given])
        n_rows = network.cpt(v).domainSize() // sizes[v]
        network.cpt(v).fillWith(rng.dirichlet(np.ones(sizes[v]), n_rows).ravel().tolist())
    gum.saveBN(network, str(path))
    engine, prefix = gum.LazyPropagation(network), "v" if kind == "bif" else ""
    assert_marginals(path, {f"{prefix}{v}": engine.posterior(v).toarray() for v in parents}, 1e-5)


@pytest.mark.parametrize("seed", SEEDS)
def test_pyagrum_markov_networks(tmp_path, seed):
    gum, (rng, sizes, parents) = imported("pyagrum"), structure(seed)
    imported("pyagrum.markov_random_field")  # else it loads later, when a warning would crash it
    network = gum.MarkovRandomField()
    for v, size in enumerate(sizes):
        network.add(f"v{v}", size)
    for v, given in parents.items():
        scope = [f"v{u}" for u in (*given, v)]
        network.addFactor(scope)
        network.factor(scope).fillWith(rng.random(network.factor(scope).domainSize()).tolist())
    gum.saveMRF(network, str(tmp_path / "n.uai"))
    engine = gum.ShaferShenoyMRFInference(network)
    expected = {str(v): engine.posterior(v).toarray() for v in parents}
    assert_marginals(tmp_path / "n.uai", expected, 1e-5)
