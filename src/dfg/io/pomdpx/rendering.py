"""A model as the sections of a POMDPX file that states the same problem to any solver."""

import math
from itertools import chain
from pathlib import Path

import numpy as np

from dfg.core import limits
from dfg.io.pomdpx.columns import Columns
from dfg.io.pomdpx.elements import REWARDS, SENSORS, START, STEPS, Element
from dfg.io.pomdpx.paths import DiagramPaths, Line, number
from dfg.io.pomdpx.start_tables import StartTables
from dfg.io.pomdpx.tables import TableWriter
from dfg.model import FactoredModel
from dfg.model.factored.diagram import Diagram, DiagramBuilder
from dfg.model.factored.tables import ACTION

PENALTY = 1000  # for a forbidden action, as a multiple of all that an episode can gain
LONG_EPISODE = 1000  # steps, where neither a discount nor a limit says how many count


class Rendering:
    """An ending is absorbing and pays nothing, and `max_steps` is a seen variable that counts."""

    def __init__(self, model: FactoredModel, path: Path) -> None:
        self._model = model
        self._compiled = compiled = model.compiled
        self._n, self._n_actions = len(compiled.sizes), model.n_actions
        self._n_outcomes = [*map(self._n_shown, range(len(compiled.sensors)))]
        self._columns = Columns(model.scope, self._n_outcomes)
        self._writer = TableWriter(self._columns, path)
        self._starts = StartTables(compiled, self._columns)
        self._endings = [
            DiagramPaths(flag) for flag in (compiled.terminal, compiled.success) if flag
        ]
        self._clock = None
        if (last := model.max_steps) is not None:
            limits.POMDPX_VALUES.check(last + 1, f"{path}, counting to max_steps")
            self._clock = self._columns.add_seen("time", [*map(str, range(last + 1))]), last

    def sections(self) -> list[Element]:
        writer = self._writer
        starts = self._starts.tables(writer)
        steps = [*map(self._step, range(self._n))]
        for _, new in self._starts.readings:  # once seen, it need not be kept
            steps.append(writer.probabilities([new], [Line({new: 0}, "1")]))
        if self._clock:
            (old, new), last = self._clock
            starts.append(writer.probabilities([old], [Line({old: 0}, "1")], always=()))
            ticks = (Line({old: t, new: min(t + 1, last)}, "1") for t in range(last + 1))
            steps.append(writer.probabilities([new], ticks))
        sensors = [*map(self._sensor, range(len(self._n_outcomes)))]
        rewards = [self._reward(name, term) for name, term in self._terms()]
        tables = {START: starts, STEPS: steps, SENSORS: sensors, REWARDS: rewards}
        return [
            Element("Discount", number(self._model.discount)),
            self._columns.declarations(),
            *(Element(tag, "", own) for tag, own in tables.items() if own),
        ]

    def _n_shown(self, k: int) -> int:
        """The number of outcomes, without a last None that comes only before the first action."""
        sensor, outcomes = self._compiled.sensors[k], self._model.scope.outcomes[k]
        if outcomes.listed[-1] is not None:
            return len(outcomes)
        last, paths = len(outcomes) - 1, DiagramPaths(sensor)
        nodes = paths.reachable(paths.roots[:-1], {})
        return last + any(last in paths.row(node) for node in nodes if not nodes[node])

    def _step(self, v: int) -> Element:
        step, new = self._compiled.steps[v], self._n + v
        paths = DiagramPaths(step, (new, self._compiled.sizes[v]), v)
        is_idle = (step.roots == self._compiled.idle[v]).all()
        lines = paths.until_ended([] if is_idle else self._endings)
        return self._writer.probabilities([new], lines, always=(ACTION, v))

    def _sensor(self, k: int) -> Element:
        own = 2 * self._n + k
        sensor = self._compiled.sensors[k].on_next_state(self._n)
        paths = DiagramPaths(sensor, (own, self._n_outcomes[k]))
        return self._writer.probabilities([own], paths.lines(paths.roots[:-1]))

    def _reward(self, name: str, term: Diagram) -> Element:
        timed_out = [Line({self._clock[0][0]: self._clock[1]}, "0")] if self._clock else []
        paths = DiagramPaths(term, n_written=dict(enumerate(self._n_outcomes, 2 * self._n)))
        return self._writer.reward(name, chain(paths.until_ended(self._endings), timed_out))

    def _terms(self) -> list[tuple[str, Diagram]]:
        compiled, builder = self._compiled, DiagramBuilder()
        terms = compiled.rewards
        if not terms and compiled.success:
            won = compiled.success.as_numbers().on_next_state(self._n)
            terms = [won._replace(roots=won.roots.repeat(self._n_actions))]
        terms = terms or [builder.finished([builder.number(0.0)] * self._n_actions)]
        named = [("reward", term) for term in terms]
        penalty = self._penalty(terms)
        if compiled.allowed:
            flags = compiled.allowed.as_numbers()
            weight = np.where(flags.weight == 0, penalty, 0.0)
            named.append(("forbidden", flags._replace(weight=weight)))
        if not (prior := self._model.action_prior).all():
            roots = [builder.number(0.0 if chance else penalty) for chance in prior]
            named.append(("never", builder.finished(roots)))
        return named

    def _penalty(self, terms: list[Diagram]) -> float:
        """A power of ten."""
        discount, max_steps = self._model.discount, self._model.max_steps
        n_steps: float = max_steps or LONG_EPISODE
        if discount < 1:
            n_steps = min(max_steps or math.inf, 1 / (1 - discount))
        span = sum(max(float(t.weight.max()), 0) - min(float(t.weight.min()), 0) for t in terms)
        digits = math.log10(PENALTY * n_steps * (span or 1))
        return -(10.0 ** math.ceil(min(digits, 300)))
