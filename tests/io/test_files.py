"""The UAI and BIF readers, and ``dfg infer``."""

import json
import math
import warnings

import numpy as np
import pytest

import dfg
from dfg.io import read_graph
from tests.commands import command, refused
from tests.problems import DATA, SHARED

PUBLIC = SHARED
SAMPLES = [DATA / "lawn.bif", DATA / "pair.uai"]


def public(kind):
    answers = PUBLIC / kind / "answers.json"
    files = json.loads(answers.read_bytes())["files"] if answers.exists() else {}
    arguments = [(PUBLIC / kind / name, answer) for name, answer in files.items()]
    return pytest.mark.parametrize(("path", "answer"), arguments, ids=list(files))


def check_marginals(result, expected, tolerance):
    for name, probs in expected:
        np.testing.assert_allclose(result[str(name)].probs, probs, atol=tolerance)


@public("uai")
def test_public_uai_files(path, answer):
    evidence = answer["evidence_file"] and path.with_name(answer["evidence_file"])
    if answer["expect"] == "evidence_error":
        with pytest.raises(dfg.FileFormatError, match=f"{evidence.name}, line 1"):
            read_graph(path, evidence)
        evidence = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        graph = read_graph(path, evidence)
    assert bool(caught) == (answer["expect"] == "ok_with_warning")
    if answer["expect"] == "zero_probability":
        with pytest.raises(dfg.ZeroEvidenceError):
            graph.infer()
        return
    result, published = graph.infer(), answer["basis"] == "published"
    assert result.exact == (path.stem != "linkage_16")
    if not result.exact:
        assert result.log_z / math.log(10) == pytest.approx(answer["log10_Z"], rel=0.1)
        return
    assert result.log_z / math.log(10) == pytest.approx(
        answer["log10_Z"], abs=1e-3 if published else 1e-8
    )
    check_marginals(result, enumerate(answer["marginals"]), 1e-5 if published else 1e-9)
    if answer["log10_map"] is not None:
        assert graph.most_probable().log_weight / math.log(10) == pytest.approx(answer["log10_map"])


@public("bif")
def test_public_bif_files(path, answer):
    if answer["expect"] == "error":
        with pytest.raises(dfg.FileFormatError, match=rf"{path.name}, line \d+: .*(N5|n6)"):
            read_graph(path)
        return
    graph = read_graph(path)
    check_marginals(graph.infer(), answer["marginals"].items(), 1e-9)
    result = graph.infer(evidence=answer["evidence"])
    check_marginals(result, answer["posteriors"].items(), 1e-9)
    assert result.log_z / math.log(10) == pytest.approx(answer["log10_p_evidence"])
    assert {name: list(result[name].states) for name in graph.names} == answer["states"]


def test_the_samples(backend):
    lawn, pair = (read_graph(path).infer() for path in SAMPLES)
    backend.close(lawn["hose"].probs, [0.56, 0.26, 0.18])
    backend.close(lawn["grass"].probs[0], 0.18 + 0.8 * (0.15 + 0.18))
    backend.close(pair["1"].probs, np.array([3.5, 7.5, 11.5]) / 22.5)


@pytest.mark.parametrize(
    ("sample", "old", "new", "message"),
    [
        (0, "0.2, 0.8", "0.2, 0.9", "line 16: a row of rain sums to 1.1"),
        (0, "0.2, 0.8", "0.2 ; 0.8", "line 16: '0.8;' is not expected"),
        (0, "(no, off)", "(no, on)", r"line 22: \(no, on\) are not states"),
        (0, "  default 0.9, 0.1;", "", r"line 21: grass has no row for \(yes, off\)"),
        (0, "( rain ) {\n  table", "( rain | grass ) {\n  default", "is a cycle"),
        (1, "2 1 0", "2 1 2", "line 6: a variable of factor 1 must be"),
        (1, "3 4", "3 nan", "line 13: 'nan' in table 1"),
        (1, "5 6e0", "5", "line 14: the file ends"),
    ],
)
def test_errors_name_the_file_and_line(tmp_path, sample, old, new, message):
    path = tmp_path / SAMPLES[sample].name
    path.write_text(SAMPLES[sample].read_text().replace(old, new))
    with pytest.raises(dfg.FileFormatError, match=f"{path.name}.*{message}"):
        read_graph(path)


def test_infer_from_the_command_line(tmp_path):
    arguments = "--observe", "hose=>=5/h", "--map", "--plot", tmp_path / "lawn.png", "--json"
    document = json.loads(command("infer", SAMPLES[0], *arguments).stdout)
    assert document["marginals"]["hose"] == [0, 0, 1]
    assert document["log10_z"] == pytest.approx(math.log10(0.18))
    assert (document["exact"], document["map"]) == (True, {"rain": 1, "hose": 2, "grass": 0})
    assert (tmp_path / "lawn.png").exists()
    (tmp_path / "e.evid").write_text("1\n1 1 2")
    assert "2: 1.0000" in command("infer", SAMPLES[1], "--evidence", tmp_path / "e.evid").stdout
    refused(command("infer", SAMPLES[0], "--observe", "Rain=yes"), "Did you mean 'rain'")
    refused(command("infer", SAMPLES[0], "--observe", "rain=maybe"), "Choose from 'yes', 'no'")
    refused(command("infer", tmp_path / "none.uai"), "No such file")


def test_a_file_that_is_too_large_is_named_with_its_line(tmp_path):
    path = tmp_path / "pair.uai"
    path.write_text(SAMPLES[1].read_text().replace("2 3\n", "2 30000000000\n"))
    with pytest.raises(
        dfg.TooLargeError, match=r"pair.uai, line 3: 30,000,000,002 discrete values"
    ):
        read_graph(path)
