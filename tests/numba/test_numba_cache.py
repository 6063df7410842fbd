"""Numba's disk cache under real failures, and dfg without Numba's private names."""

import ast
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import dfg
from dfg.numba.support.internals import cache

# A scheme whose answer comes from a file in a subfolder, which Numba itself would not watch.
SCHEME = """
from dfg.numba.deep.value import value
def answer(backend):
    return value()
"""
VALUE = """
from dfg.numba.support.compiler import loop
@loop
def value():
    return {}
"""
ASK = """
from dfg.numba import control
from dfg.schemes.answer import answer
print(control.run(answer), sum(control._single(answer).stats.cache_hits.values()))
"""
# Python ignores SIGXFSZ, so a write past the limit stops half way and fails.
SMALL_FILES = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))\n"


def run(script, **settings):
    env = os.environ | {name: str(value) for name, value in settings.items()}
    command = [sys.executable, "-W", "error", "-c", script]
    return subprocess.check_output(command, env=env, text=True).split()


class Copy:
    """The package, with a cache of its own and a value to edit."""

    def __init__(self, folder):
        self.folder = folder
        skipped = shutil.ignore_patterns("__pycache__")
        package = shutil.copytree(Path(dfg.__file__).parent, folder / "dfg", ignore=skipped)
        (package / "schemes/answer.py").write_text(SCHEME)
        self.value = package / "numba/deep/value.py"
        self.value.parent.mkdir()
        self.edit(1)

    def edit(self, value):
        self.value.write_text(VALUE.format(value))

    def ask(self, before=""):
        """The value, and whether its code came from the cache."""
        value, hits = run(
            before + ASK,
            PYTHONPATH=self.folder,
            NUMBA_CACHE_DIR=self.folder / "cache",
            PYTHONDONTWRITEBYTECODE=1,
        )
        return int(value), hits == "1"

    def code(self):
        (path,) = self.folder.glob("cache/*/*answer*")
        return path


@pytest.fixture
def copy(tmp_path):
    package = Copy(tmp_path)
    assert package.ask() == (1, False)
    return package


def test_code_is_reused_until_a_file_in_a_subfolder_or_numba_changes(copy):
    assert copy.ask() == (1, True)
    copy.edit(2)
    assert copy.ask() == (2, False)
    name = copy.code().name
    assert copy.ask("import numba; numba.__version__ += '.1'") == (2, False)
    assert copy.code().name != name


def test_a_write_that_fails_half_way_leaves_no_old_code(copy):
    copy.edit(2)
    assert copy.ask(SMALL_FILES) == (2, False)
    assert copy.code().stat().st_size == 2000
    assert copy.ask() == (2, False)
    assert copy.ask() == (2, True)


def test_a_damaged_file_is_compiled_again(copy):
    whole = copy.code().read_bytes()
    middle = len(whole) // 2
    for damaged in b"", whole[:middle], whole[:middle] + b"\xff" * 64 + whole[middle + 64 :]:
        copy.code().write_bytes(damaged)
        assert copy.ask() == (1, False)
    assert copy.ask() == (1, True)


def test_source_that_changes_after_it_is_imported_is_not_cached_as_the_new(copy):
    upgrade = (
        f"import dfg.schemes.answer; open({str(copy.value)!r}, 'w').write({VALUE.format(2)!r})"
    )
    assert copy.ask(upgrade)[0] == 1
    assert copy.ask() == (2, False)


def test_the_digest_covers_every_file_that_kernels_and_schemes_import():
    sources = set(cache._sources())
    imported = {
        cache.PACKAGE.parent / f"{node.module.replace('.', '/')}.py"
        for path in sources
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom)
    }
    only_for_python = {"errors"}
    assert {path.stem for path in imported - sources if path.exists()} == only_for_python


def test_two_processes_can_compile_different_signatures_at_once(tmp_path):
    def rank(shape):
        script = f"import dfg.numba; print(dfg.numba.zeros({shape}).ndim)"
        return run(script, NUMBA_CACHE_DIR=tmp_path)

    with ThreadPoolExecutor(2) as pool:
        for _ in range(2):
            assert list(pool.map(rank, [(1,), (1, 1)])) == [["1"], ["2"]]
    assert len(list(tmp_path.rglob("*zeros*"))) == 2


SMOOTH = """
import dfg
print(round(dfg.smooth([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], [[0, -1e3], [0, 0]]).probs[1, 0], 9))
"""
PLAN = "import dfg; print(dfg.plan(dfg.envs.FrozenLake().model).action_name)"


def test_without_the_jit_the_answers_stand():
    assert run(SMOOTH + PLAN, NUMBA_DISABLE_JIT=1) == ["0.9", "scan"]


@pytest.mark.parametrize(
    ("moved", "script", "answer"),
    [
        ("del numba.core.caching.FunctionCache", PLAN, "scan"),
        ("del numba.core.pythonapi.PythonAPI.call_method", SMOOTH, "0.9"),  # found by compiling
    ],
)
def test_plain_njit_serves_when_a_private_name_moves(moved, script, answer, tmp_path):
    check = "\nfrom dfg.numba.support import compiler; print(compiler.internals())"
    loaded = "import numba; numba.njit(lambda: 0)()"  # so that Numba itself still finds the name
    printed = run(f"{loaded}\n{moved}\n{script}{check}", NUMBA_CACHE_DIR=tmp_path)
    assert printed == [answer, "None"]
