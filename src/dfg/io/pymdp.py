"""A pymdp 1.0 agent's generative model, as a `FactoredModel`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dfg.core import Array, checks
from dfg.core.arrays import distinct
from dfg.errors import InvalidInputError
from dfg.graph import Categorical, lookup
from dfg.io.pymdp_labels import read_labels
from dfg.model import FactoredModel, Variable

WIDEST_UTILITY = 700  # nats; beyond it a weight would round to zero, which forbids a state
HABIT_ROUNDING = 1e-4  # relative: E is float32, and a product of several steps' priors

UNSUPPORTED = {
    **{f"learn_{table}": "a model's tables are fixed" for table in "ABCDE"},
    "use_param_info_gain": "a model has no uncertainty about its tables",
    "use_inductive": "give the goal states H to the planner as goal=",
    "categorical_obs": "an observation is one outcome for each modality",
    "preprocess_fn": "a model takes each modality's outcome as it is, so apply the function first",
}


def from_pymdp(agent: Any, item: int | None = None, *, labels: Any = None) -> FactoredModel:
    """The model of a `pymdp.agent.Agent`, or of what `pymdp.distribution.compile_model` returns.

    Each factor is a variable, each modality a sensor, and each row of the agent's policies an
    action. `C` becomes the `preferences`, and each state's expected utility a `cautious_goal`.
    `D` becomes the start, and `policy_len` the horizon.

    Args:
        item: which agent of a batch.
        labels: the labelled distributions that the agent was made from, since it keeps only their
            numbers: what `compile_model` returned, or ``{"A": A, "B": B}``.

    Raises:
        InvalidInputError: naming whatever a model cannot express.
    """
    if isinstance(agent, Mapping) and {"A", "B"} <= agent.keys():
        labelled = all(hasattr(table, "event") for table in (*agent["A"], *agent["B"]))
        agent, labels = _default_agent(agent), agent if labelled and labels is None else labels
    if not hasattr(agent, "batch_size") or not hasattr(agent, "B_dependencies"):
        raise InvalidInputError(f"agent must be a pymdp.agent.Agent of pymdp 1.0; got {agent!r}.")
    for flag, reason in UNSUPPORTED.items():
        if given := getattr(agent, flag):
            shown = flag if callable(given) else f"{flag}=True"
            raise InvalidInputError(f"An agent with {shown} cannot be imported: {reason}.")
    if item is None and agent.batch_size > 1:
        raise InvalidInputError(f"The agent has batch_size={agent.batch_size}. Choose with item=.")
    item = checks.count("item", item or 0, 0, agent.batch_size - 1)
    a, b, d = (_tables(name, getattr(agent, name), item) for name in "ABD")
    actions, action_prior = _actions(np.asarray(agent.policies.policy_arr), agent.E[item])

    named, variables = read_labels(agent, labels, actions), {}
    for f, name in enumerate(named.factors):
        control = dict(zip(named.actions, actions[:, f].tolist(), strict=True))
        given = [*(named.factors[parent] for parent in agent.B_dependencies[f]), control.get]
        step = Categorical(b[f], given=given)
        variables[name] = Variable(named.values[f], start=d[f], step=step)
    sensors, preferences, goal, span = {}, {}, [], 0.0
    for m, name in enumerate(named.modalities):
        given = [named.factors[parent] for parent in agent.A_dependencies[m]]
        sensors[name] = Categorical(a[m], given=given)
        preferences[name] = _preference(m, agent.C[m][item]) * agent.use_utility
        if preferences[name].any():
            utility = a[m] @ preferences[name]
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
        horizon=agent.policies.policy_arr.shape[1],
    )


def _default_agent(tables: Mapping[str, Any]) -> Any:
    from pymdp.agent import Agent

    return Agent(**tables)


def _tables(name: str, tables: Any, item: int) -> list[Array]:
    """One agent's tables, each checked to be a distribution, with that axis moved to the end."""
    checked = []
    for i, table in enumerate(tables):
        array = checks.numbers(name, table[item])
        axes = "its values" + ", a parent" * (array.ndim - 1)
        checked.append(np.moveaxis(checks.distributions(f"{name}[{i}]", array, 0, axes), 0, -1))
    return checked


def _preference(modality: int, given: Any) -> Array:
    rows = np.atleast_2d(checks.finite(f"C[{modality}]", given))
    if (rows != rows[0]).any():
        raise InvalidInputError(f"C[{modality}] varies with time, which a goal cannot express.")
    return rows[0]


def _actions(policies: Array, habit: Any) -> tuple[Array, Array]:
    """The joint actions, and the prior on each step that E is the product of."""
    actions, step = np.unique(policies.reshape(-1, policies.shape[2]), axis=0, return_inverse=True)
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
    if not np.allclose(prior[step].prod(axis=1), habit, HABIT_ROUNDING, 0):
        raise InvalidInputError(
            "E weighs whole sequences in a way that one prior over each step's action cannot."
        )
    return actions, prior
