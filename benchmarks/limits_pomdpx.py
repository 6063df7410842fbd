"""Each limit on POMDPX files, tried from just below and from just above."""

from itertools import chain

import dfg
from benchmarks.limits_files import around, repeated, written
from dfg.core import limits


def entry(instance, numbers):
    return f"<Entry><Instance>{instance}</Instance><ProbTable>{numbers}</ProbTable></Entry>"


def table(own, parents, entries, tag="CondProb"):
    yield f"<{tag}><Var>{own}</Var><Parent>{parents}</Parent><Parameter>"
    yield from entries
    yield f"</Parameter></{tag}>"


def read(sizes, *, step=None, start=(), reward=(), before=()):
    """Seen variables that all go to their first value, unless the last has this step."""
    names = [f"x{v}" for v in range(len(sizes))]
    steps = [table(f"{x}n", "", [entry("s0", 1)]) for x in names]
    if step:
        steps[-1] = table(f"{names[-1]}n", " ".join(names), step)
    parts = chain(
        ["<pomdpx>", *before, "<Discount>0.9</Discount><Variable>"],
        (
            f'<StateVar vnamePrev="{x}" vnameCurr="{x}n" fullyObs="true">'
            f"<NumValues>{size}</NumValues></StateVar>"
            for x, size in zip(names, sizes, strict=True)
        ),
        ['<ActionVar vname="u"><NumValues>1</NumValues></ActionVar><RewardVar vname="r"/>'],
        ["</Variable><InitialStateBelief>"],
        table(" ".join(names), "", start) if start else (),
        ["</InitialStateBelief><StateTransitionFunction>"],
        *steps,
        ["</StateTransitionFunction><RewardFunction>"],
        table("r", " ".join(names), reward, "Func"),
        ["</RewardFunction></pomdpx>"],
    )
    return dfg.io.read_pomdpx(written("limit.pomdpx", parts))


def matrix(n_bytes):
    side = int((n_bytes / 4) ** 0.5)
    rows = ("0.0 " * i + "1.0 " + "0.0 " * (side - 1 - i) for i in range(side))
    return read([side], step=[entry("- -", "".join(rows))])


def elements(n):
    cells = (divmod(i, 2000) for i in range(n // 3 - 20))
    return read([2000, 2000], reward=(entry(f"s{a} s{b}", a * 2000 + b) for a, b in cells))


def steps(n):
    """A different number in each cell, which takes 14 steps."""
    n_rows = n // 14_000
    return read([n_rows, 1000], reward=[entry("- -", " ".join(map(str, range(n_rows * 1000))))])


CASES = {
    "POMDPX: bytes": around(matrix, limits.POMDPX_BYTES.most, 200_000),
    "POMDPX: a comment": around(
        lambda n: read([2], before=["<!--", *repeated(" ", n), "-->"]),
        limits.POMDPX_MARKUP.most,
        2**20,
    ),
    "POMDPX: elements": around(elements, limits.POMDPX_ELEMENTS.most, 100),
    "POMDPX: values": around(lambda n: read([n - 1]), limits.POMDPX_VALUES.most),
    "POMDPX: joint values": around(
        lambda n: read([2] * n, start=[entry("* " * n, "uniform")]),
        limits.POMDPX_JOINT.most.bit_length() - 1,
    ),
    "POMDPX: steps": around(steps, limits.POMDPX_STEPS.most, 1_000_000),
    "POMDPX: steps beyond the bytes": around(
        lambda n: read([n // 15], step=[entry("- -", "identity")]),
        limits.POMDPX_GROWTH.most,
        100_000,
    ),
}
