"""`method="efe"`: scoring every sequence of actions by its expected free energy."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dfg.backend import untraced
from dfg.core import Array, checks, limits
from dfg.errors import DfgError, InvalidInputError, UnreachableGoalError
from dfg.filtering.factored import FactoredBelief
from dfg.filtering.grouped import FLOOR, GroupedBelief, as_tables, circuits_for
from dfg.model import FactoredModel, Model
from dfg.model.circuits.circuits import Circuits, circuits_of
from dfg.model.factored.model import EFE_TERMS, read_terms
from dfg.planning.planner import Choice, Softmax
from dfg.protocol.circuits import Outlook
from dfg.schemes.circuits import efe

EFE = "efe"
TIE = 1e-7  # sequences whose log weights are this close are equally good, as in pymdp's float32


class EfePlanner(Softmax):
    """It takes the first action of the best sequence, and the lowest of equals."""

    def __init__(
        self,
        model: Model | FactoredModel,
        *,
        horizon: int | None = None,
        precision: float | None = None,
        efe_terms: Any = None,
    ) -> None:
        rules: Any = model if isinstance(model, FactoredModel) else model.rules
        self.horizon = limits.HORIZON.read(
            "horizon", (rules.horizon or 1) if horizon is None else horizon
        )
        self.precision = checks.precision(
            getattr(rules, "precision", 1.0) if precision is None else precision
        )
        self.terms = (
            getattr(rules, "efe_terms", EFE_TERMS) if efe_terms is None else read_terms(efe_terms)
        )
        _check_objective(model)

    def _questions(self, belief: Any, steps_left: int | None) -> list[tuple[Any, ...]]:
        """The scheme's arguments, for each item."""
        rest = min(self.horizon, steps_left or self.horizon), self.precision, limits.EFE_VALUES.most
        if type(belief) is GroupedBelief:
            return [(belief.circuits.outlook(self.terms), belief.counts, belief.tables, *rest)]
        return [
            (own.outlook(self.terms), own.stated_counts(), tables, *rest)
            for own, tables in _tables(belief)
        ]

    def choose(self, belief: Any, steps_left: int | None) -> Choice:
        belief, position = belief.distinct()
        questions = self._questions(belief, steps_left)
        if len(position) == 1:
            return self._decided(questions[0])
        fields = zip(*map(self._decided, questions), strict=True)
        return Choice(*(np.concatenate(field)[position] for field in fields))

    def _decided(self, question: tuple[Any, ...]) -> Choice:
        probs, action, depth, n_values = untraced().run(efe.decide, *question, TIE)
        if depth < question[3]:
            raise _too_many(depth, n_values, question[3])
        return Choice(np.array([action]), probs[None])

    def _scored(self, question: tuple[Any, ...]) -> efe.Scored:
        return checked(untraced().run(efe.score, *question), question[3])

    def scores(self, belief: Any, steps_left: int | None) -> Array:
        return np.concatenate(
            [self._scored(own).soft for own in self._questions(belief, steps_left)]
        )

    def explain(self, belief: Any, steps_left: int | None, is_sampled: bool) -> dict[str, Array]:
        """Of the best sequence that begins with each action. An action that is sampled also gains
        from the `alternatives` that begin with it."""
        (question,) = self._questions(belief, steps_left)
        (soft,), (best,), own, depth, _ = self._scored(question)
        is_open = best > -np.inf
        parts = dict(zip(EFE_TERMS, np.where(is_open, own.T, 0.0), strict=True))
        if _has_habits(question[0]):
            parts["prior"] = np.where(is_open, best / self.precision - own.sum(axis=1), 0.0)
        if is_sampled and depth > 1:
            parts["alternatives"] = (
                np.subtract(soft, best, 0 * is_open + 0.0, where=is_open) / self.precision
            )
        parts["pragmatic"][~is_open] = -np.inf
        return parts

    def why_stuck(self, belief: Any, steps_left: int | None) -> DfgError:
        return UnreachableGoalError(
            "No sequence of actions is open, that is, allowed in every state that it may meet."
            " Allow some action everywhere, such as waiting, or shorten the horizon."
        )

    def facts(self) -> dict[str, Any]:
        summary = f"horizon {self.horizon}, precision {self.precision:g}"
        return {"planner": EFE, "summary": summary, "horizon": self.horizon}


def _tables(belief: Any) -> Iterator[tuple[Circuits, Array]]:
    """Each item of a factored belief or a flat one, as circuits take it."""
    if isinstance(belief, FactoredBelief):
        for item in belief.items:
            yield (circuits := circuits_for(belief.model, item)), as_tables(circuits, item)
    else:
        weights = np.exp(belief.log_joint, dtype=float) + FLOOR * (belief.log_joint > -np.inf)
        for joint in belief.on_all_states(weights):
            yield circuits_of(belief.model), joint.ravel()


def _too_many(depth: int, n_values: int, horizon: int) -> DfgError:
    return limits.EFE_VALUES.passed(n_values, f"At step {depth + 1:,} of horizon={horizon:,}")


def checked(scored: efe.Scored, horizon: int) -> efe.Scored:
    if scored.depth < horizon:
        raise _too_many(scored.depth, scored.n_values, horizon)
    return scored


def _has_habits(outlook: Outlook) -> bool:
    return bool((abs(outlook.log_prior) > 1e-12).any())


def _check_objective(model: Model | FactoredModel) -> None:
    if isinstance(model, FactoredModel):
        parts = model.parts
        is_terminal = parts.goal_name == "terminal_goal" and not (
            parts.rewards or parts.success or any(parts.preferences)
        )
    else:
        is_terminal = not model.rules.scored and bool(model.goal and not model.goal.use.every_step)
    if is_terminal:
        raise InvalidInputError(
            "efe sums over the steps, so it cannot follow a goal on the last one alone. Give "
            "rewards, success, preferences or a goal on every step."
        )
