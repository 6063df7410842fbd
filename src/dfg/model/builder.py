"""A model from ordinary Python functions."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from dfg.core import checks, limits
from dfg.core.progress import progress
from dfg.errors import InvalidInputError
from dfg.model.explorer import Explorer, Function, read_distribution, read_weight
from dfg.model.flat import Model
from dfg.model.goals import Derived
from dfg.model.names import Names
from dfg.model.rules import Rules

PATIENCE = 2.0  # seconds before a progress bar appears


def build_model(
    *,
    start: Any,
    actions: Iterable[Any],
    step: Function,
    hypotheses: Iterable[Any] = (None,),
    sensors: Mapping[str, Function] | None = None,
    success: Function | None = None,
    terminal: Function | None = None,
    reward: Function | None = None,
    allowed: Function | None = None,
    goal: Function | None = None,
    terminal_goal: Function | None = None,
    cautious_goal: Function | None = None,
    filter_only: Iterable[str] = (),
    max_steps: int | None = None,
    horizon: int | None = None,
    discount: float = 1.0,
    max_states: int = limits.BUILD_STATES.most,
) -> Model:
    """List the states that can be reached from `start`, and tabulate the functions on them.

    States, actions, hypotheses and outcomes are any hashable values, and are named as they print.
    Wherever something is uncertain, give a dict from its values to their probabilities. Each
    function is called on every listed state under every hypothesis. A long build shows a
    progress bar on a terminal or in a notebook.

    Args:
        start: the first state.
        actions, hypotheses: a list of each, or a dict with their priors.
        step: (state, action, hypothesis) → the next state.
        sensors: for each name, (state, hypothesis) → what it shows. Return None for no reading.
        success, terminal: (state, hypothesis) → whether the episode ends here, well or at all.
        reward: (state, action, next state, hypothesis) → a number. By default, 1 for success.
        allowed: (state, action, hypothesis), or just (state, action) → whether it may be taken.
            `step` and `reward` are not asked about one that may not.
        goal, terminal_goal, cautious_goal: (state, hypothesis) → a weight, on every state or on
            the last; see `Model`. By default, the goal is to end in success.
        filter_only: the sensors that the message-passing planners do not see.
        max_steps, horizon, discount: see `Rules`.
        max_states: where to give up on a world that never stops growing.
    """
    action_prior, prior = with_priors("actions", actions), with_priors("hypotheses", hypotheses)
    if not isinstance(sensors, Mapping | None):
        raise InvalidInputError("sensors must be a dict from names to functions.")
    goals = {"goal": goal, "terminal_goal": terminal_goal, "cautious_goal": cautious_goal}
    goals = {name: rule for name, rule in goals.items() if rule is not None}
    endings = {"success": success, "terminal": terminal}
    endings = {name: rule for name, rule in endings.items() if rule is not None}
    first, sensors = read_distribution("start", start), sensors or {}

    listed = isinstance(filter_only, list | tuple | set)
    if not listed or any(name not in [*sensors] for name in filter_only):
        raise InvalidInputError(f"filter_only must list names of sensors; got {filter_only!r}.")

    n_tables = len(sensors) + len(endings) + len(goals) + (reward is not None)
    with progress("Building the model", None, after=PATIENCE) as advance:
        world = Explorer(step, allowed, endings, [*action_prior], [*prior], n_tables, advance)
        world.explore(first, checks.count("max_states", max_states, 1, 2**31 - 1))
        transition = world.transition()
        channels = [world.channel(name, sensor) for name, sensor in sensors.items()]
        flags = {name: world.table(name, rule, bool) != 0 for name, rule in endings.items()}
        weights = {name: world.table(name, rule, read_weight) for name, rule in goals.items()}
        ended = np.any([np.zeros((len(world.states), len(prior)), bool), *flags.values()], axis=0)
        permitted = world.permitted()
        rewards = None if reward is None else world.rewards(reward, transition, ended, permitted)
    if success is not None and not flags["success"].any():
        raise InvalidInputError(
            f"success is false in all {len(world.states):,} states that can be reached from start."
        )
    if success is not None and not weights:
        weights["terminal_goal"] = Derived(flags["success"])
    return Model(
        transition=transition,
        observation=[channel for channel, _ in channels],
        action_prior=[*action_prior.values()],
        filter_only=[k for k, name in enumerate(sensors) if name in filter_only],
        names=Names(
            states=world.states,
            actions=world.actions,
            hypotheses=world.hypotheses,
            sensors=[*sensors],
            outcomes=[outcomes for _, outcomes in channels],
        ),
        rules=Rules(
            state_belief=[first.get(state, 0.0) for state in world.states],
            theta_belief=[*prior.values()],
            reward=rewards,
            allowed=None if allowed is None else permitted,
            max_steps=max_steps,
            horizon=horizon,
            discount=discount,
            **flags,
        ),
        **weights,
    )


def with_priors(name: str, values: Any) -> dict[Any, float]:
    """A list's values with equal priors, or a dict's with their own."""
    if isinstance(values, dict):
        return dict.fromkeys(values, 0.0) | read_distribution(name, values)
    if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
        raise InvalidInputError(f"{name} must be a list, in a fixed order; got {values!r}.")
    listed = list(values)
    prior = {key: 1 / len(listed) for item in listed for key in read_distribution(name, (item,))}
    if len(prior) < len(listed) or not listed:
        raise InvalidInputError(f"{name} must list at least one value, and none twice.")
    return {key[0]: chance for key, chance in prior.items()}
