"""Running the dfg command."""

import subprocess
import sys


def command(*arguments, **options):
    line = [sys.executable, "-m", "dfg", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, encoding="utf-8", check=False, **options)


def refused(result, message):
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr
