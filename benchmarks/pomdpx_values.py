"""`dfg.solve` on public POMDPX files, beside the bounds that SARSOP reached.

python -m benchmarks.pomdpx_values FOLDER, which holds the files and their answers.json.
"""

import json
import sys
from pathlib import Path

import dfg
from benchmarks.compare_factored import timed
from benchmarks.workloads import table
from dfg.planning.marginal.api import compile_kernels

SECONDS = 2


def row(path, answer):
    model = dfg.io.read_pomdpx(path)
    found, seconds = timed(lambda: dfg.solve(model, seconds=SECONDS))
    value = f"{found.value:.6g}"
    if found.is_estimate:
        value = f"{found.value:.4g} ± {found.interval[1] - found.value:.2g}"
    theirs = [f"{bound:.6g}" for bound in answer["sarsop_bounds"] or ()] or ["", ""]
    ours = value, f"{found.upper_bound:.6g}", f"{seconds:.1f}"
    return [path.stem, *theirs, answer["sarsop_seconds"] or "", *ours]


def main(folder):
    answers = json.loads((folder / "answers.json").read_text("utf-8"))["files"]
    dfg.solve(dfg.io.read_pomdpx(folder / "Tiger.pomdpx"), seconds=SECONDS)  # compiles
    compile_kernels()
    rows = (row(folder / name, own) for name, own in answers.items() if own["expect"] == "ok")
    table(["file", "SARSOP, lower", "upper", "s", "dfg, `value`", "upper", "s"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
