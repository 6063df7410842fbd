"""Every example, and every Python block of the manual, runs."""

import os
import re
import subprocess
import sys

import pytest

import dfg
from tests.problems import ROOT


@pytest.fixture(autouse=True)
def _own_backend_and_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with dfg.use_backend("numba"):
        yield


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_page(page):
    text, names = page.read_text(encoding="utf-8"), {}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(compile(block, page.name, "exec"), names)
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists()


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda p: p.name)
def test_example(script):
    """In a process of its own, without the settings under which JAX is quick only to compile."""
    env = {name: value for name, value in os.environ.items() if name != "XLA_FLAGS"}
    subprocess.run([sys.executable, script], check=True, env=env)
