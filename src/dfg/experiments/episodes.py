"""The paper's episode protocol, played as a batch."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array, checks
from dfg.envs import World
from dfg.filtering.flat import Beliefs, advance, independent, surviving
from dfg.model import Model
from dfg.model.objective import Objective
from dfg.planning.lookahead.api import Progress, Solution
from dfg.planning.lookahead.planner import Lookahead, refuse_unused
from dfg.planning.messages import planner as policy
from dfg.planning.messages.settings import Settings, read_settings
from dfg.schemes.messages.methods import LOOKAHEAD

MOST_EPISODES = 10_000_000
BATCH_VALUES = 8_000_000  # bounds the memory of a batch


class Episodes(NamedTuple):
    """One entry for each episode."""

    number: Array
    theta: Array
    last_state: Array
    success: Array  # None if the model has no rule for success
    reward: Array  # what `dfg.solve` maximises
    steps: Array


class Frame(NamedTuple):
    """One episode at one step, after its observation."""

    episode: int
    step: int
    state: int
    theta: int
    state_belief: Array
    theta_belief: Array
    action: int | None  # None at the end
    action_probs: Array | None

    def news(self, world: World) -> str:
        """The action taken, or how the episode ended."""
        if self.action is None or self.action_probs is None:
            if world.model.rules.success is None:
                return "end"
            return "success" if world.is_success(self.state, self.theta) else "failure"
        return f"{world.action_names[self.action]} ({self.action_probs[self.action]:.0%})"


class _Player(NamedTuple):
    choose: Callable[[Beliefs, int], policy.Choice]
    heeds_survival: bool


def world_settings(
    world: World,
    method: str,
    horizon: int | None = None,
    iterations: int | None = None,
    damping: float | None = None,
) -> Settings:
    """A planner's settings, with the paper's for this world as the defaults."""
    horizon = world.horizon if horizon is None else horizon
    settings = read_settings(method, horizon, iterations, damping)
    if not settings.switches.observation_channels:
        return settings._replace(iterations=settings.iterations or world.iterations)
    return settings._replace(damping=world.aif_damping) if damping is None else settings


def solve_world(
    world: World, seconds: float | None = None, on_progress: Progress = None
) -> Solution:
    """The look-ahead solution that `play` follows."""
    start = np.outer(world.state_belief(), world.theta_belief())
    lookahead = Lookahead(world.model, None, None, seconds)
    return lookahead.solve(start, True, world.max_steps, on_progress)


def play(
    world: World | Model,
    episodes: int = 100,
    *,
    method: str | None = None,
    seconds: float | None = None,
    horizon: int | None = None,
    iterations: int | None = None,
    damping: float | None = None,
    joint: bool | None = None,
    first_episode: int = 0,
    batch_size: int | None = None,
    on_frame: Callable[[Frame], None] | None = None,
    on_progress: Callable[[float], None] | None = None,
) -> Episodes:
    """Play episodes. Episode i draws all of its luck from the seed i.

    Results therefore depend on neither `batch_size` nor the number of threads. Without
    `iterations`, the θ-prior methods are solved outright and the others use the paper's number.
    An episode ends as a failure if its goal is out of reach, or if it shows something that the
    model holds impossible.

    Args:
        world: a bundled world, or any model whose rules say where to start.
        method: as for `Agent`. By default the bundled worlds run aif-mp, as the paper does.
        seconds: look-ahead's budget. It solves once, for all the episodes.
        joint: plan from the joint belief, as `Agent` does, not from its marginals. By default
            only the paper's three worlds do not.
        on_frame: called at every step of the first episode.
        on_progress: called with each advance, in episodes.
    """
    world = world if isinstance(world, World) else World(world)
    first = checks.count("first_episode", first_episode, 0, 2**62)
    numbers = np.arange(first, first + checks.count("episodes", episodes, 1, MOST_EPISODES))
    model = world.model
    if batch_size is None:
        batch_size = min(max(BATCH_VALUES // (model.n_states * model.n_hypotheses), 16), 1000)
    size = checks.count("batch_size", batch_size, 1, MOST_EPISODES)
    method = world.method if method is None else method
    if str(method) == LOOKAHEAD:
        refuse_unused(method, horizon=horizon, iterations=iterations, damping=damping, joint=joint)
        choose = partial(Lookahead(model, None, None, seconds).choose, solve_world(world, seconds))
    else:
        refuse_unused(method, seconds=seconds)
        joint = world.plans_jointly if joint is None else joint
        settings = world_settings(world, method, horizon, iterations, damping)
        choose = partial(policy.choose, model, settings, None, joint)
    choose_once = partial(policy.once_each, choose, joint is None or joint)
    player = _Player(choose_once, world.heeds_survival or method == LOOKAHEAD)
    batches = [
        _play_batch(world, player, numbers[i : i + size], None if i else on_frame, on_progress)
        for i in range(0, len(numbers), size)
    ]
    played = Episodes(*map(np.concatenate, zip(*batches, strict=True)))
    return played._replace(
        theta=model.names.hypotheses.marked(played.theta),
        last_state=model.names.states.marked(played.last_state),
        success=None if model.rules.success is None else played.success,
    )


def _play_batch(
    world: World,
    player: _Player,
    numbers: Array,
    on_frame: Callable[[Frame], None] | None,
    on_progress: Callable[[float], None] | None,
) -> Episodes:
    model, rules, n = world.model, world.model.rules, len(numbers)
    ongoing, steps = world.begin(numbers), np.zeros(n, int)
    objective, names = Objective.of(model, None, world.max_steps, rules.discount), model.names
    rewards = objective.at_start(ongoing.states, ongoing.thetas)
    playing, actions, n_rounds = np.arange(n), None, world.max_steps + 1
    beliefs = independent(model, world.state_belief(), world.theta_belief(), n)
    for step in range(n_rounds):
        here, truth = ongoing.states[playing], ongoing.thetas[playing]
        beliefs, log_evidence = advance(model, beliefs, actions, ongoing.observe(playing))

        actions, probs = np.full(len(playing), -1), np.zeros((len(playing), model.n_actions))
        going = ~rules.ends(here, truth) & (log_evidence > -np.inf)
        if going.any() and step < world.max_steps:
            held = beliefs.select(going)
            held = surviving(model, held) if player.heeds_survival else held
            actions[going], probs[going], _ = player.choose(held, world.max_steps - step)
            held = held.select(actions[going] >= 0)
        going = actions >= 0
        if on_frame and playing[0] == 0:
            facts = names.states.marked(int(here[0])), names.hypotheses.marked(int(truth[0]))
            choice = (names.actions.marked(int(actions[0])), probs[0]) if going[0] else (None, None)
            marginals = _first_marginals(world, held if going[0] else beliefs)
            on_frame(Frame(int(numbers[0]), step, *facts, *marginals, *choice))
        if on_progress:
            on_progress(float(np.where(going, 1, n_rounds - step).sum()) / n_rounds)
        if not going.any():
            break

        playing, actions, beliefs = playing[going], actions[going], held
        ongoing.act(playing, actions)
        paid = objective.for_move(here[going], actions, ongoing.states[playing], truth[going])
        rewards[playing] += rules.discount**step * paid
        steps[playing] += 1
    success = world.is_success(ongoing.states, ongoing.thetas)
    rewards += objective.after_ending(ongoing.states, ongoing.thetas, steps)
    return Episodes(numbers, ongoing.thetas, ongoing.states, success, rewards, steps)


def record(world: World | Model, episode: int = 0, **options: Any) -> list[Frame]:
    """Every step of one episode. `options` are those of `play`."""
    frames: list[Frame] = []
    play(world, 1, first_episode=episode, on_frame=frames.append, **options)
    return frames


def _first_marginals(world: World, beliefs: Beliefs) -> tuple[Array, Array]:
    state = np.zeros(world.model.n_states)
    state[beliefs.states] = np.exp(beliefs.state[0])
    return state, np.exp(beliefs.theta[0])
