"""CryptoMiniSat, in a process of its own, for which this file is also the script.

While it solves, the library takes over SIGINT, swallows it and prints. Apart, it can be stopped at
any time. The script imports neither dfg nor NumPy, so that it starts within milliseconds.
"""

import sys
from array import array
from itertools import groupby
from subprocess import PIPE, Popen, TimeoutExpired

SATISFIABLE, UNSATISFIABLE, UNKNOWN = 10, 20, 0  # the exit codes of SAT solvers
GRACE = 4  # times its budget of CPU time, on the clock, before the process is ended


def solve(clauses: bytes, parities: bytes, seconds: float) -> tuple[int, bytes]:
    """The verdict, and if satisfiable a byte for each Boolean, after one that is unused.

    Both formulas are 32-bit literals, with a 0 after each clause. In a parity, an odd number hold.
    """
    command = [sys.executable, "-P", __file__, str(len(clauses)), str(seconds)]
    with Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE) as child:
        try:
            booleans, errors = child.communicate(clauses + parities, GRACE * (seconds + 2))
        except TimeoutExpired:
            return UNKNOWN, b""
        finally:
            child.kill()
            child.wait()
    if child.returncode not in (SATISFIABLE, UNSATISFIABLE, UNKNOWN):
        reason = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise ChildProcessError(f"The SAT solver ended with status {child.returncode}. {reason}")
    return child.returncode, booleans


def _serve(n_bytes: int, seconds: float) -> int:
    from pycryptosat import Solver

    solver = Solver(options={"polar": "false"})  # it tries false first
    solver.add_clauses(array("i", sys.stdin.buffer.read(n_bytes)))
    for is_clause, group in groupby(array("i", sys.stdin.buffer.read()), bool):
        if is_clause:
            literals = list(group)
            n_negated = sum(literal < 0 for literal in literals)
            solver.add_xor_clause([*map(abs, literals)], n_negated % 2 == 0)
    satisfiable, booleans = solver.solve(time_limit=seconds)
    if satisfiable:
        sys.stdout.buffer.write(bytes(map(bool, booleans)))
    return {True: SATISFIABLE, False: UNSATISFIABLE, None: UNKNOWN}[satisfiable]


if __name__ == "__main__":
    sys.exit(_serve(int(sys.argv[1]), float(sys.argv[2])))
