"""A pymdp agent's generative model, as a `FactoredModel`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dfg.core import Array, checks
from dfg.core.arrays import distinct
from dfg.errors import InvalidInputError
from dfg.graph import Categorical, lookup
from dfg.io.pymdp_agents import Described, described
from dfg.io.pymdp_labels import read_labels
from dfg.model import FactoredModel, Variable
from dfg.model.dirichlet import Dirichlet

WIDEST_UTILITY = 700  # nats; beyond it a weight would round to zero, which forbids a state
ROUNDING = 1e-4  # pymdp's numbers are float32, and E is a product of several steps' priors


def from_pymdp(
    agent: Any = None, item: int | None = None, *, labels: Any = None, **tables: Any
) -> FactoredModel:
    """The model of a pymdp agent, legacy or not; of what `compile_model` returns; or of its tables.

    Each factor is a variable, each modality a sensor, and each row of the agent's policies an
    action. `C` becomes the `preferences`, and each state's expected utility a `cautious_goal`.
    `pA` and `pB` become `Dirichlet` tables, and `method="efe"` gets the agent's settings.

    Args:
        item: which agent of a batch.
        labels: the labelled distributions that the agent was made from, since it keeps only their
            numbers: what `compile_model` returned, or ``{"A": A, "B": B}``.
        tables: in place of an agent, the lists `A` and `B`, and any of `C`, `D`, `pA`, `pB`,
            `A_dependencies`, `B_dependencies`, `policy_len`, `gamma` and the three `use_` switches.

    Raises:
        InvalidInputError: naming whatever a model cannot express.
    """
    if isinstance(agent, Mapping) and {"A", "B"} <= agent.keys() and labels is None:
        labels = (
            agent if all(hasattr(table, "event") for table in (*agent["A"], *agent["B"])) else None
        )
    own = described(agent, item, tables)
    actions, action_prior = _actions(own.policies, own.habit)
    named, variables, fixed = read_labels(own, labels, actions), {}, []
    starts = [_chances(f"D[{f}]", table) for f, table in enumerate(own.D)]
    for f, name in enumerate(named.factors):
        control = dict(zip(named.actions, actions[:, f].tolist(), strict=True))
        given = [*(named.factors[parent] for parent in own.B_dependencies[f]), control.get]
        step = Categorical(_table(own, "B", f), given=given)
        variables[name] = Variable(named.values[f], start=starts[f], step=step)
        fixed += [name] if isinstance(step.probs, Dirichlet) and f not in own.learnt["B"] else []
    sensors, preferences, goal, span = {}, {}, [], 0.0
    for m, name in enumerate(named.modalities):
        given = [named.factors[parent] for parent in own.A_dependencies[m]]
        sensors[name] = Categorical(_table(own, "A", m), given=given)
        fixed += (
            [name]
            if isinstance(sensors[name].probs, Dirichlet) and m not in own.learnt["A"]
            else []
        )
        rows = np.atleast_2d(checks.finite(f"C[{m}]", own.C[m])) * ("pragmatic" in own.terms)
        preferences[name] = rows if (rows != rows[0]).any() else rows[0]
        if rows[-1].any() and len(rows[-1]) == len(named.outcomes[m]):
            utility = _chances(f"A[{m}]", own.A[m]) @ rows[-1]
            goal.append(lookup(np.exp(utility - utility.max()), *given))
            span += np.ptp(utility)
    if span > WIDEST_UTILITY:
        raise InvalidInputError(f"C spans more than {WIDEST_UTILITY} nats. Scale it down.")
    return FactoredModel(
        variables=variables,
        actions=dict(zip(named.actions, action_prior.tolist(), strict=True)),
        sensors=sensors,
        outcomes=dict(zip(named.modalities, named.outcomes, strict=True)),
        preferences=preferences,
        cautious_goal=goal,
        horizon=own.policies.shape[1],
        precision=own.gamma,
        efe_terms=own.terms,
        fixed=fixed,
    )


def _chances(name: str, table: Any) -> Array:
    """Checked to be a distribution, with that axis moved to the end."""
    array = checks.numbers(name, table)
    axes = "its values" + ", a parent" * (array.ndim - 1)
    return np.moveaxis(checks.distributions(name, array, 0, axes), 0, -1)


def _table(own: Described, letter: str, i: int) -> Array | Dirichlet:
    """Counts, where pymdp would use them."""
    chances, given = _chances(f"{letter}[{i}]", getattr(own, letter)[i]), own.counts[letter]
    if given is None or given[i] is None or not (i in own.learnt[letter] or "novelty" in own.terms):
        return chances
    counts = np.moveaxis(checks.finite(f"p{letter}[{i}]", given[i]), 0, -1)
    totals = counts.sum(axis=-1, keepdims=True)
    if counts.shape != chances.shape or (abs(counts - chances * totals) > ROUNDING * totals).any():
        raise InvalidInputError(
            f"{letter}[{i}] is not the mean of p{letter}[{i}], which is what an agent acts on. "
            f"Normalise p{letter} to get {letter}."
        )
    return Dirichlet(counts)


def _actions(policies: Array, habit: Any) -> tuple[Array, Array]:
    """The joint actions, and the prior on each step that E is the product of."""
    actions, step = np.unique(policies.reshape(-1, policies.shape[2]), axis=0, return_inverse=True)
    if habit is None:  # every sequence is meant, and none is listed
        return actions, np.full(len(actions), 1 / len(actions))
    step, habit = step.reshape(policies.shape[:2]), checks.finite("E", habit)
    if len(distinct(step)[0]) < len(actions) ** step.shape[1]:
        raise InvalidInputError(
            "policies lists only some sequences of actions, but dfg plans over all of them."
        )
    checks.check_weights("E", habit)
    if habit.shape != (len(step),) or not habit.any():
        raise InvalidInputError(f"E must weigh each of the {len(step)} policies, not all with 0.")
    habit = habit / habit.sum()  # pymdp adds log E before a softmax, so its scale has no effect
    prior = np.bincount(step[:, 0], habit)
    if not np.allclose(prior[step].prod(axis=1), habit, ROUNDING, 0):
        raise InvalidInputError(
            "E weighs whole sequences in a way that one prior over each step's action cannot."
        )
    return actions, prior
