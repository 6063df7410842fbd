"""Refusing a policy problem that would not fit in memory, before that is taken."""

from typing import NamedTuple

from dfg.core import limits

AT_ONCE = 8  # runs that are counted as under way together, one on each core


class Extent(NamedTuple):
    items: int
    steps: int
    states: int
    controls: int
    outcomes: int
    transitions: int  # those that can happen
    learns_b: bool
    sweeps: int

    def check(self, n_policies: int = 1) -> None:
        """Each weight is about the number of arrays of that size that are held together."""
        items, steps, states, controls, outcomes, transitions, learns_b, sweeps = self
        runs, tables = items * n_policies, states * (controls * states + outcomes)
        shared = 4 * items * tables + 6 * states * outcomes + 12 * transitions
        per_step = 4 * controls * states + 10 * (states + outcomes)
        results = tables + 3 * (steps * (controls + states + 2 * outcomes) + sweeps)
        if learns_b:
            per_step, results = per_step + 4 * transitions, results + tables
        limits.POLICY_BYTES.check(
            8 * (shared + min(runs, AT_ONCE) * steps * per_step + runs * results),
            f"{runs:,} run(s), one for each item and clamped policy, with {steps:,} steps, "
            f"{states:,} states, {controls:,} controls, {outcomes:,} outcomes and up to "
            f"{sweeps:,} sweeps",
        )
