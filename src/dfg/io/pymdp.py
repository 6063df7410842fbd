"""A pymdp 1.0 agent's generative model, with its hidden factors flattened."""

import math
from typing import Any

import numpy as np

from dfg import checks
from dfg.errors import InvalidInputError, TooLargeError
from dfg.model import Model, Names, Rules, Shared, SparseTransition
from dfg.model.compact import distinct
from dfg.records import Array

MOST_ENTRIES = 100_000_000
WIDEST_UTILITY = 700  # nats; beyond it a weight would round to zero, which forbids a state
ROUNDING = 1e-5

UNSUPPORTED = {
    **{f"learn_{table}": "a model's tables are fixed" for table in "ABCDE"},
    "use_param_info_gain": "a model has no uncertainty about its tables",
    "use_inductive": "give the goal states H to the planner as goal=",
    "categorical_obs": "an observation is one outcome for each modality",
}


class _Factors:
    """Some of the hidden factors as one variable, with the last changing fastest."""

    def __init__(self, members: list[int], sizes: list[int]) -> None:
        self.members, self.shape = members, [sizes[f] for f in members]
        self.size = math.prod(self.shape)
        self.values = dict(zip(members, np.indices(self.shape).reshape(-1, self.size), strict=True))

    def product(self, beliefs: list[Array]) -> Array:
        return math.prod((beliefs[f][v] for f, v in self.values.items()), start=np.ones(self.size))

    def names(self) -> list[Any] | None:
        return [*zip(*self.values.values(), strict=True)] if len(self.members) > 1 else None


def from_pymdp(agent: Any, item: int | None = None) -> Model:
    """The model of a `pymdp.agent.Agent`.

    Factors that never change become θ, and the others x. An action is a row of the agent's
    policies. `C` becomes a `cautious_goal` and a reward, both the expected utility of a state; `D`
    becomes the start, and `policy_len` the horizon.

    Args:
        item: which agent of a batch.

    Raises:
        InvalidInputError: naming whatever a model cannot express.
    """
    if not hasattr(agent, "batch_size") or not hasattr(agent, "B_dependencies"):
        raise InvalidInputError(f"agent must be a pymdp.agent.Agent of pymdp 1.0; got {agent!r}.")
    for flag, reason in UNSUPPORTED.items():
        if getattr(agent, flag):
            raise InvalidInputError(f"An agent with {flag}=True cannot be imported: {reason}.")
    if item is None and agent.batch_size > 1:
        raise InvalidInputError(f"The agent has batch_size={agent.batch_size}. Choose with item=.")
    item = checks.count("item", item or 0, 0, agent.batch_size - 1)
    a, b, d = (_tables(name, getattr(agent, name), item) for name in "ABD")
    actions, action_prior = _actions(np.asarray(agent.policies.policy_arr), agent.E[item])

    sizes, factors = [len(table) for table in b], range(len(b))
    _check_size(math.prod(sizes) * len(actions))
    static = [f for f in factors if _never_changes(b[f], agent.B_dependencies[f].index(f))]
    x, theta = _Factors([f for f in factors if f not in static], sizes), _Factors(static, sizes)
    channels = [_channel(*each, x, theta) for each in zip(a, agent.A_dependencies, strict=True)]
    utility = np.zeros((x.size, theta.size))
    for m, (channel, preference) in enumerate(zip(channels, agent.C, strict=True)):
        liking = _preference(m, preference[item]) * agent.use_utility
        utility += np.tensordot(liking, channel.table, 1)[channel.index]
    if np.ptp(utility) > WIDEST_UTILITY:
        raise InvalidInputError(f"C spans more than {WIDEST_UTILITY} nats. Scale it down.")

    transition = _transition(b, agent.B_dependencies, actions, x, theta)
    reward = np.zeros((x.size, len(actions), theta.size))
    paid = transition.probability * utility[transition.target]
    np.add.at(reward, (transition.source, transition.action), paid)
    return Model(
        transition=transition,
        observation=channels,
        cautious_goal=np.exp(utility - utility.max()),
        action_prior=action_prior,
        names=Names(states=x.names(), hypotheses=theta.names(), actions=map(tuple, actions)),
        rules=Rules(
            state_belief=x.product(d),
            theta_belief=theta.product(d),
            reward=reward,
            horizon=agent.policies.policy_arr.shape[1],
        ),
    )


def _check_size(n_entries: int) -> None:
    if n_entries > MOST_ENTRIES:
        raise TooLargeError(
            f"Flattening the hidden factors takes {n_entries:,} entries, and the limit is "
            f"{MOST_ENTRIES:,}."
        )


def _tables(name: str, tables: Any, item: int) -> list[Array]:
    """One agent's tables, each checked to be a distribution along its first axis."""
    arrays = [checks.numbers(name, table[item]) for table in tables]
    return [
        checks.distributions(
            f"{name}[{i}]", array, 0, "its values" + ", a parent" * (array.ndim - 1)
        )
        for i, array in enumerate(arrays)
    ]


def _never_changes(table: Array, own_axis: int) -> bool:
    return bool((np.diagonal(table, axis1=0, axis2=1 + own_axis) == 1).all())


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
    checks.check_belief("E", habit)
    prior = np.bincount(step[:, 0], habit) / habit.sum()
    if not np.allclose(prior[step].prod(axis=1), habit / habit.sum(), 10 * ROUNDING, 0):
        raise InvalidInputError(
            "E weighs whole sequences in a way that one prior over each step's action cannot."
        )
    return actions, prior


def _parents(parents: list[int], x: _Factors, states: Array, theta: _Factors) -> list[Array]:
    """Each parent's value, along axis 0 for some states or along axis 1 for θ."""
    return [x.values[f][states, None] if f in x.values else theta.values[f][None] for f in parents]


def _channel(table: Array, parents: list[int], x: _Factors, theta: _Factors) -> Shared:
    seen = [np.zeros(x.size, int), *(x.values[f] for f in parents if f in x.values)]
    index = distinct(np.stack(seen, axis=1))[1]
    examples = np.unique(index, return_index=True)[1]
    _check_size(len(table) * len(examples) * theta.size)
    return Shared(table[:, *_parents(parents, x, examples, theta)], index)


def _transition(
    b: list[Array], dependencies: list[list[int]], actions: Array, x: _Factors, theta: _Factors
) -> SparseTransition:
    """The product of the factors' tables, taking in one factor at a time and dropping zeros."""
    source, action = np.indices((x.size, len(actions))).reshape(2, -1)
    target, chance = np.zeros_like(source), np.ones((len(source), 1))
    for f, size in zip(x.members, x.shape, strict=True):
        _check_size(size * len(source) * theta.size)
        parents = _parents(dependencies[f], x, source, theta)
        joint = b[f][:, *parents, actions[action, f, None]] * chance
        value, edge = np.nonzero(joint.any(axis=2))
        source, action, chance = source[edge], action[edge], joint[value, edge]
        target = target[edge] * size + value
    return SparseTransition(source=source, action=action, target=target, probability=chance)
