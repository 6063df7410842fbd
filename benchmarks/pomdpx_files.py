"""Time and peak memory to read each POMDPX file of a folder, and to write it again.

python -m benchmarks.pomdpx_files [FOLDER]
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import dfg

PUBLIC = Path(__file__).resolve().parents[2] / "shared/data/public/pomdpx"


def measure(path):
    """The cells of its row. The peak includes the interpreter."""
    read, started = dfg.io.read_pomdpx, time.perf_counter()
    try:
        model = read(path)
    except dfg.DfgError:
        model = None
    seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    cells = [path.name, f"{path.stat().st_size / 1000:,.0f}", f"{seconds:.2f}", f"{peak:.0f}"]
    if model is None:
        return [*cells, "refused", ""]
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        dfg.io.write_pomdpx(model, copy := Path(folder, path.name))
        seconds = time.perf_counter() - started
        return [*cells, f"{seconds:.2f}", f"{copy.stat().st_size / 1000:,.0f}"]


def main(folder=PUBLIC):
    print("| file | kB | read, s | peak, MiB | write, s | written, kB |\n" + "|---" * 6 + "|")
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for cells in pool.map(measure, sorted(Path(folder).glob("*.pomdpx"))):
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
