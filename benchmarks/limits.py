"""Try each limit of docs/limits.md from just below and just above, under a cap of 8 GiB.

python -m benchmarks.limits [WORD ...] runs the cases whose names hold any of the words.
"""

import importlib
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import dfg

CAP = 8 * 2**30
MODULES = [f"benchmarks.{path.stem}" for path in sorted(Path(__file__).parent.glob("limits_*.py"))]


def _trial(module, name, side):
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    case = importlib.import_module(module).CASES[name][side]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        started, outcome = time.perf_counter(), "works"
        try:
            case()
        except dfg.DfgError:
            outcome = "refused"
        seconds = time.perf_counter() - started
    return outcome, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main(words):
    failed = False
    print("| limit | just below | just above |\n|---|---|---|")
    for module in MODULES:
        for name in importlib.import_module(module).CASES:
            if words and not any(word in f"{module} {name}" for word in words):
                continue
            cells = []
            for side, expected in enumerate(("works", "refused")):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    try:
                        outcome, seconds, peak = pool.submit(_trial, module, name, side).result()
                        cells.append(f"{outcome}, {seconds:.1f} s, {peak:.1f} GiB")
                    except (MemoryError, RuntimeError, BrokenProcessPool) as error:
                        cells.append(outcome := repr(error)[:150])
                failed |= outcome != expected
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
