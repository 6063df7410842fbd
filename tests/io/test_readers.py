"""Every reader, on files as people save them, on damaged ones and on ones that ask too much."""

import gzip
import json
import math
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfg
from dfg.io.opening import format_suffix
from tests.problems import DATA

TEXTS = [DATA / "lawn.bif", DATA / "pair.uai", DATA / "tiger.pomdp"]
MODEL = DATA / "model-1.dfg"
samples = pytest.mark.parametrize("sample", TEXTS, ids=lambda path: path.name)


def answer(path):
    """A number that depends on all that was read."""
    if format_suffix(path) == ".pomdp":
        return dfg.solve(dfg.io.read_pomdp(path), horizon=2).value
    if format_suffix(path) == ".dfg":
        model = dfg.io.load_model(path)
        return dfg.solve(model, horizon=2).value + model.dense_observation().sum()
    return dfg.io.read_graph(path).infer().log_z


def assert_read_or_refused(path):
    try:
        assert math.isfinite(answer(path))
    except dfg.DfgError as error:
        assert str(error)  # noqa: PT017


@samples
@pytest.mark.parametrize("newline", ["\r\n\r\n", "\r"])
def test_files_as_people_save_them(sample, newline, tmp_path):
    text = sample.read_text().rstrip().replace("left", "côté").replace("rain", "pluée")
    for keyword in ("MARKOV", "table", "uniform", "values: reward", "T:", "start"):
        text = text.replace(keyword, keyword.swapcase())
    path = tmp_path / f"é{sample.suffix.upper()}"
    path.write_bytes(text.replace(" ", "\t ").replace("\n", newline).encode("utf-8-sig"))
    assert answer(path) == answer(sample)


@pytest.mark.parametrize("sample", [*TEXTS, MODEL], ids=lambda path: path.name)
def test_a_packed_file_in_the_home_folder(sample, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    name, packed = f"{sample.name}.gz", gzip.compress(sample.read_bytes())
    (tmp_path / name).write_bytes(packed)
    assert answer(Path("~", name)) == answer(sample)
    (tmp_path / name).write_bytes(packed[:-9])
    with pytest.raises(dfg.FileFormatError, match="damaged gzip"):
        answer(tmp_path / name)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_limit_counts_unpacked_bytes(pack, tmp_path, set_limit):
    set_limit("TEXT_BYTES", 1000)
    graph, path = dfg.io.read_uai(DATA / "pair.uai"), tmp_path / "evidence"
    path.write_bytes(pack(b"1 0 1".ljust(1000)))
    dfg.io.read_evidence(path, graph)
    assert graph.infer()["0"].probs[1] == 1
    path.write_bytes(pack(b"1 0 1".ljust(1001)))
    with pytest.raises(dfg.TooLargeError, match=r"evidence: 1,001 bytes.* limit of 1,000"):
        dfg.io.read_evidence(path, graph)


def test_a_model_that_could_not_be_loaded_is_not_saved(tmp_path, set_limit):
    model = dfg.io.load_model(MODEL)
    set_limit("LOADING_BYTES", 1000)
    with pytest.raises(dfg.TooLargeError, match="limit of 1,000"):
        dfg.io.save_model(model, tmp_path / "m")
    with pytest.raises(dfg.TooLargeError, match=rf"{MODEL.name}: .* limit of 1,000"):
        dfg.io.load_model(MODEL)


WORDS = [*'019 .-e;:,(){}|"/*#\n²x', "1e308", "9" * 30, "nan", "uniform", "reset", "identity", "R:"]
edits = st.tuples(st.floats(0, 1), st.integers(0, 12), st.lists(st.sampled_from(WORDS), max_size=3))


@pytest.mark.filterwarnings("ignore::UserWarning")
@samples
@settings(max_examples=200)
@given(changes=st.lists(edits, min_size=1, max_size=2))
def test_a_damaged_text(tmp_path, sample, changes):
    text = sample.read_text()
    for at, cut, words in changes:
        start = int(at * len(text))
        text = text[:start] + "".join(words) + text[start + cut :]
    (tmp_path / sample.name).write_text(text, encoding="utf-8")
    assert_read_or_refused(tmp_path / sample.name)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("sample", [*TEXTS, MODEL], ids=lambda path: path.name)
@settings(max_examples=100)
@given(at=st.floats(0, 1), new=st.binary(min_size=1, max_size=4))
def test_damaged_bytes(tmp_path, sample, at, new):
    whole, path = sample.read_bytes(), tmp_path / sample.name
    start = int(at * len(whole))
    path.write_bytes(whole[:start] + new + whole[start + len(new) :])
    assert_read_or_refused(path)
    if sample == MODEL:  # its checksums let no change through
        try:
            assert answer(path) == answer(MODEL)
        except (dfg.FileFormatError, dfg.TooLargeError):
            return


def saved(path, header=(), **arrays):
    with np.load(MODEL) as archive:
        arrays = dict(archive) | arrays
    text = json.dumps(json.loads(arrays["header"].tobytes()) | dict(header))
    with path.open("wb") as file:
        np.savez_compressed(file, **arrays | {"header": np.array(text.encode())})
    return path


ALTERATIONS = [
    lambda a: a[:-1],
    lambda a: a[..., :1],
    lambda a: a[..., None],
    lambda a: a[:0],
    lambda a: np.tile(a, 2),
    lambda a: a.sum(),
    lambda a: a + 1,
    lambda a: a * np.nan,
    lambda a: -1.0 * a,
    lambda a: a.astype(str),
]


def test_each_part_of_a_model_file_altered(tmp_path):
    with np.load(MODEL) as archive:
        arrays = dict(archive)
    for key in json.loads(arrays.pop("header").tobytes()):
        for value in (None, -1, 0.5, "goal", [], [[9]], {"a": 1}):
            assert_read_or_refused(saved(tmp_path / "m.dfg", {key: value}))
    for name, array in arrays.items():
        for alter in ALTERATIONS:
            assert_read_or_refused(saved(tmp_path / "m.dfg", **{name: alter(array)}))


POMDP = "discount: 0.9 values: reward actions: 2 observations: 2 "
PARENTS = [f"p{i}" for i in range(40)]
HUGE = {
    "states.pomdp": POMDP + "states: 1000000000",
    "uniform.pomdp": POMDP + "states: 1000000 T: * uniform",
    "repeated.pomdp": POMDP + "states: 1000000" + " T: * identity" * 10_000,
    "rewards.pomdp": "discount: 0.9 values: reward actions: 1 states: 1000 observations: 1000 "
    "T: * uniform O: * uniform R: * : * : * : 0 1",
    "values.uai": "MARKOV 2 2000000000 2 0",
    "table.uai": "MARKOV 3 10000 10000 10000 1 3 0 1 2 1000000000000",
    "past-any-float.uai": "MARKOV 1 1000000 1 60" + " 0" * 60,
    "variables.uai": "MARKOV 40000000",
    "default.bif": "network n {}"
    + "".join(f"variable {p} {{ type discrete [2] {{ a, b }}; }}" for p in [*PARENTS, "c"])
    + f"probability (c | {', '.join(PARENTS)}) {{ default 0.5, 0.5; }}",
}
UNDER_A_CAP = """
import pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
import dfg
for path in pathlib.Path(sys.argv[1]).iterdir():
    readers = {".pomdp": dfg.io.read_pomdp, ".dfg": dfg.io.load_model}
    try:
        readers.get(path.suffix, dfg.io.read_graph)(path)
    except (dfg.TooLargeError, dfg.FileFormatError) as error:
        assert not isinstance(error.__cause__, MemoryError), path
        assert isinstance(error, dfg.TooLargeError) == (path.name != "shape.dfg"), path
        assert path.name in str(error)
        print(path.name)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="The caps are Linux's.")
def test_a_small_file_that_declares_a_huge_model_is_refused(tmp_path, monkeypatch):
    for name, text in HUGE.items():
        (tmp_path / name).write_text(text)
    wide = {"probability": np.zeros((1, 100_000)), "kind": np.zeros(100_000, int)}
    saved(tmp_path / "edges.dfg", **wide)
    with (
        zipfile.ZipFile(tmp_path / "shape.dfg", "w") as archive,
        archive.open("header.npy", "w") as f,
    ):
        np.lib.format.write_array_header_1_0(
            f, {"descr": "u1", "fortran_order": False, "shape": (10**11,)}
        )
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each thread reserves memory
    printed = subprocess.check_output([sys.executable, "-c", UNDER_A_CAP, tmp_path], text=True)
    assert sorted(printed.split()) == sorted([*HUGE, "edges.dfg", "shape.dfg"])
