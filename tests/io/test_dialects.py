"""BIF and UAI files as other tools and people write them."""

import re

import numpy as np
import pytest

import dfg
from dfg.io import bif_tables, text
from tests.problems import DATA

LAWN = (DATA / "lawn.bif").read_text()


@pytest.fixture
def read(tmp_path):
    def read(contents):
        path = tmp_path / ("x.bif" if "variable" in contents.lower() else "x.uai")
        path.write_text(contents, encoding="utf-8")
        return dfg.io.read_graph(path)

    return read


def marginals(graph):
    result = graph.infer()
    return np.concatenate([result[name].probs for name in graph.names])


@pytest.mark.parametrize(
    "states",
    [
        ["very low", "very high"],
        ["[0.1_0.5]", "_0.5_0.9]"],  # bnlearn's intervals
        ["(0.1_0.5]", "x (y)"],
        ["(0.1, 0.5]", "(0.5, 0.9]"],  # pandas's, as pgmpy writes them
        ["table", "property"],
        ["a|b", "it's 5%"],
        ['"a, b; {c}"', '"// d)"'],
    ],
)
def test_bif_names(read, states):
    first, second = states
    graph = read(
        f"""variable B y {{ type discrete [ 2 ] {{ {first}, {second} }}; }}
        variable depth (m) {{ type discrete [ 2 ] = {{ {first}, {second} }}; }}
        variable c {{ type discrete [ 2 ] {{ yes, no }}; }}
        probability ( B y ) {{ table 0.2, 0.8; }}
        probability ( depth (m) | B y ) {{ ({second}) 0.5, 0.5; ({first}) 1, 0; }}
        probability ( c | depth (m), B y ) {{ ({first}, {second}) 1, 0; default 0, 1; }}"""
    )
    assert graph.names == ["B y", "depth (m)", "c"]
    assert graph.infer()["B y"].states == tuple(state.strip('"') for state in states)
    np.testing.assert_allclose(marginals(graph), [0.2, 0.8, 0.6, 0.4, 0.4, 0.6])


PROSE = 'Each variable, and its probability (see "notes"), follows; this is a variable\n'
LAWNS = {
    "no network": LAWN[LAWN.index("variable") :],
    "free text": PROSE + LAWN.replace("\n}\n", "\n};\n" + PROSE),
    "tables first": LAWN[LAWN.index("probability") :] + LAWN[: LAWN.index("probability")],
    "a network of any name": LAWN.replace('"Lawn"', "my variable lawn"),
    "an unfinished property": LAWN.replace('[c]";', '[c]"'),
    "odd properties": LAWN.replace("(1, 2);", "{'x': 1}; property url = http://a/*b;").replace(
        "  default", "  property a = {b};\n  default"
    ),
    "another case": LAWN.replace("| rain", "| RAIN"),
    "one line": re.sub("//.*|\n", " ", LAWN),
    "a word a line": re.sub(r" (?![^\n]*\")", "\n", LAWN.partition("\n")[2]),
    "no commas": LAWN.replace(",", ""),
    "no spaces": LAWN.replace(", ", ",").replace(" {", "{").replace(" (", "("),
}


@pytest.mark.parametrize("name", LAWNS)
def test_bif_layouts(read, name):
    np.testing.assert_array_equal(marginals(read(LAWNS[name])), marginals(read(LAWN)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("probability ( hose", "probabilty ( hose", "line 8: hose has no probability block"),
        ("variable hose", "varaible hose", "line 18: 'hose' is not declared"),
        ("(no, <5)", "(no, off)", "line 23: a row of grass is given twice"),
        ("(no, <5)", "(no)", r"line 23: \(no\) are not states"),
        ("0.5, 0.5;", "0.5, 0.25, 0.25;", "line 23: the row of grass has 3 numbers"),
        ("0.5, 0.5;", "NaN, NaN;", "line 23: 'NaN' is not a non-negative number"),
        ("0.5, 0.5;", "0.5, 0.6;", "line 23: a row of grass sums to 1.1"),
        ("0.9, 0.1;\n}", "0.9, 0.1;", "ends too soon"),
    ],
)
def test_bif_faults_are_not_taken_for_free_text(read, old, new, message):
    with pytest.raises(dfg.FileFormatError, match=message):
        read(LAWN.replace(old, new))


def test_pieces_of_any_length_read_alike(read, monkeypatch):
    pair = (DATA / "pair.uai").read_text()
    expected = [marginals(read(sample)) for sample in (LAWN, pair)]
    for length in (1, 5):
        monkeypatch.setattr(text, "PIECE", length)
        monkeypatch.setattr(bif_tables, "PIECE", length)
        for sample, probs in zip((LAWN, pair), expected, strict=True):
            np.testing.assert_array_equal(marginals(read(sample)), probs)
        with pytest.raises(dfg.FileFormatError, match="line 13: 'x' in table 1"):
            read(pair.replace("3 4", "3 x"))
        with pytest.raises(dfg.FileFormatError, match="line 23: a row of grass is given twice"):
            read(LAWN.replace("(no, <5)", "(no, off)"))


# The child is 0 only if the first parent is 0 and the second is 1.
COLLIDER = "BAYES\n3\n2 2 2\n3\n1 0{}\n1 1{}\n3 0 1 2{}\n2 .9 .1\n2 .2 .8\n8 0 1 1 0 0 1 0 1\n"


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        (COLLIDER.format("", "", ""), 0.72),
        ("c a note\n# another\n" + COLLIDER.format("\nc 1 2\nc", " # 3", "") + "c end", 0.72),
        (COLLIDER.format("   # P(a)", "   # P(b)", "   # P(c | a, b)"), 0.72),
        (COLLIDER.format(" # a", " # b", " # c given a and b"), 0.72),
        (COLLIDER.format("   # a", "   # b (m)", "   # c"), 0.02),  # pyAgrum
        ("BAYES 2 2 2 2\n1 0 # a\n2 0 1 # b\n2 .9 .1 4 .5 .5 0 1", 0.45),
        ("BAYES 2 3 2 2 1 0 2 0 1 3 .5 .3 .2 6 .9 .5 .2 .1 .5 .8", 0.64),  # pgmpy
        ("MARKOV 2 2 2 2 1 0 2 0 1 2 .5 .5 4 .9 .5 .1 .5", 0.5),
        ("BAYES 2 2 2 2 1 0 2 0 1 2 .5 .5 4 .3 0 .7 .5", 2 / 3),  # sums to 1 in neither order
        ("BAYES 2 3 3 2 1 0 2 0 1 3 .5 .3 .2 9 0 1 0 0 0 1 1 0 0", 0.2),  # in both
    ],
)
def test_uai_orders(read, contents, expected):
    graph = read(contents)
    assert graph.infer()[graph.names[-1]].probs[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    "contents",
    [
        COLLIDER.format(" # a", " # b", " # c"),
        COLLIDER.format("", "   # b", "   # c"),
        "MARKOV 2 2 2 1 # nbr Factors\n2 0 1 4 1 2 3 4",
        "MARKOV 2 2 2 1 2 0 1 4 # {0, 1}\n1 2 3 4",
    ],
)
def test_uai_orders_that_cannot_be_told(read, contents):
    with pytest.raises(dfg.FileFormatError, match=r"order .* is unclear.*pyAgrum"):
        read(contents)


def test_evidence_gives_positions_even_where_states_are_numbers(read, tmp_path):
    graph = read("variable a { type discrete [2] { 1, 2 }; } probability (a) { table .5 .5; }")
    (tmp_path / "e").write_text("c one observation\n1 0 1 # of a")
    dfg.io.read_evidence(tmp_path / "e", graph)
    assert graph.infer()["a"].probs.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("limit", "size", "sample"),
    [
        ("FILE_VARIABLES", 3, "lawn.bif"),
        ("BIF_STATES", 7, "lawn.bif"),
        ("BIF_ENTRIES", 20, "lawn.bif"),
        ("FILE_VARIABLES", 2, "pair.uai"),
        ("UAI_FACTORS", 2, "pair.uai"),
        ("GRAPH_VALUES", 5, "pair.uai"),
        ("GRAPH_ENTRIES", 8, "pair.uai"),
    ],
)
def test_limits_are_exact_and_named(set_limit, limit, size, sample):
    set_limit(limit, size)
    assert dfg.io.read_graph(DATA / sample).names
    set_limit(limit, size - 1)
    with pytest.raises(
        dfg.TooLargeError, match=rf"{sample}, line \d+: {size} .* limit of {size - 1}\b"
    ):
        dfg.io.read_graph(DATA / sample)
