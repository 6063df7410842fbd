"""The paper's episode protocol, played as a batch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dfg.agent.loop import Course
from dfg.backend import get_backend
from dfg.core import Array, checks, limits
from dfg.envs import World
from dfg.envs.world import FactoredWorld, Ongoing, as_world
from dfg.experiments.processes import can_move
from dfg.experiments.sharing import SharedRun
from dfg.filtering import Belief
from dfg.model import AnyModel
from dfg.planning import Choice, make_planner
from dfg.planning.auto import usual_method
from dfg.planning.planner import AUTO, OnProgress
from dfg.planning.registry import check_method, unused

BATCH_VALUES = 8_000_000  # bounds the memory of a batch


class _EpisodeArrays(NamedTuple):
    number: Array
    theta: Array
    last_state: Array
    success: Array  # None if the model has no rule for success
    reward: Array  # what `dfg.solve` maximises
    steps: Array


class Episodes(_EpisodeArrays):
    """`number`, `theta`, `last_state`, `success`, `reward` and `steps`, for each episode."""

    planner: str | None = None  # the name of the one that played

    def select(self, items: Array) -> "Episodes":
        return Episodes(*(None if column is None else column[items] for column in self))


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
    success: bool | None = None  # None if the model has no rule for it
    # By name. Only a factored model has the first and the last, and there a belief with too many
    # entries to list is None.
    values: dict[Any, Any] | None = None
    readings: dict[Any, Any] | None = None
    marginals: dict[Any, Array] | None = None

    def news(self, world: World) -> str:
        """The action taken, or how the episode ended."""
        if self.action is None or self.action_probs is None:
            return {None: "end", True: "success", False: "failure"}[self.success]
        return f"{world.action_names[self.action]} ({self.action_probs[self.action]:.0%})"

    def headline(self, world: World) -> str:
        return f"{self.step}: {self.news(world)}"


OnFrame = Callable[[Frame], None] | None


class Player:
    """A planner in a world. `options` are the user's, and `defaults` replace the world's."""

    def __init__(
        self,
        world: World | AnyModel,
        method: str | None,
        options: dict[str, Any],
        defaults: dict[str, Any] | None = None,
    ) -> None:
        self.world = world = as_world(world)
        self.method = method = usual_method(options, world.method) if method is None else method
        check_method(method)
        given = {name: value for name, value in (defaults or {}).items() if value is not None}
        self.planner = make_planner(method, world.model, options, world.defaults(method) | given)
        if options.get("horizon") is not None and not self.planner.recedes and method != AUTO:
            raise unused("horizon", method)
        self._options, self._defaults = options, given
        self._start: Course | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy makes its own planner, which follows this one's solution."""
        options = self._options
        if (solution := self.planner.solution) is not None:
            options = options | {"solution": solution, "seconds": None}
        return Player, (self.world, self.method, options, self._defaults)

    def start(self, on_progress: OnProgress = None) -> Course:
        """Let the planner do what it does beforehand, once for all the episodes."""
        if self._start is None:
            world, belief = self.world, self.world.first_belief()
            self.planner = self.planner.starting_from(
                belief, world.planned_steps, True, on_progress
            )
            heeds_survival = world.heeds_survival(self.method)
            self._start = Course(self.planner, belief, world.max_steps, heeds_survival, True)
        return self._start

    def play(
        self,
        episodes: int,
        first_episode: int = 0,
        batch_size: int | None = None,
        on_frame: OnFrame = None,
        on_progress: OnProgress = None,
        *,
        alone: bool = False,
    ) -> Episodes:
        """`alone` starts no other process, however long it takes."""
        model, first = self.world.model, checks.count("first_episode", first_episode, 0)
        numbers = np.arange(first, first + limits.EPISODES.read("episodes", episodes))
        if batch_size is None:
            batch_size = min(max(BATCH_VALUES // (model.n_states * model.n_hypotheses), 16), 1000)
        size = checks.count("batch_size", batch_size, 1)
        if alone or not self._gains_from_processes():
            batches = [
                self.play_batch(numbers[i : i + size], None if i else on_frame, on_progress)
                for i in range(0, len(numbers), size)
            ]
        else:
            batches = SharedRun(self.play_batch, numbers, size, on_progress).batches(on_frame)
        played = Episodes(*map(np.concatenate, zip(*batches, strict=True)))
        played = played.select(played.number.argsort(kind="stable"))
        last_state, theta = self.world.numbered(played.last_state, played.theta)
        success = None if self.world.rules.success is None else played.success
        played = played._replace(theta=theta, last_state=last_state, success=success)
        played.planner = self.planner.facts().get("planner", self.method)
        return played

    def _gains_from_processes(self) -> bool:
        # On a flat model, message passing already spreads each batch over threads.
        is_threaded = self.start().planner.recedes and not isinstance(self.world, FactoredWorld)
        return can_move(self.method, get_backend()) and not is_threaded

    def play_batch(
        self,
        numbers: Array,
        on_frame: OnFrame = None,
        on_progress: OnProgress = None,
        keeps: Callable[[Array, int], Array] | None = None,
    ) -> Episodes:
        """Side by side. Before each step, `keeps(numbers, step)` may leave some out for good."""
        world, n = self.world, len(numbers)
        course, ongoing = self.start().select(np.zeros(n, int)), world.begin(numbers)
        objective = world.objective()
        rewards, steps = objective.at_start(ongoing.states, ongoing.thetas), np.zeros(n, int)
        playing, is_kept, n_rounds = np.arange(n), np.ones(n, bool), world.max_steps + 1
        for step in range(n_rounds):
            if keeps and not (kept := keeps(numbers[playing], step)).all():
                is_kept[playing] = kept
                if not kept.any():
                    break
                playing, course = playing[kept], course.select(kept)
            here, truth = ongoing.states[playing], ongoing.thetas[playing]
            course, log_evidence = course.observed(observations := ongoing.observe(playing))
            seen, choice = course.belief, None
            going = ~world.rules.ends(here, truth) & (log_evidence > -np.inf)
            going &= step < world.max_steps
            if going.any():
                course, choice = course.select(going).decided()
                course = course.select(choice.action >= 0)
                going[going] = choice.action >= 0
            if on_frame and playing[0] == 0:
                shown = (course.belief, choice) if going[0] else (seen, None)
                on_frame(self._frame(int(numbers[0]), step, ongoing, observations[0], *shown))
            if on_progress:
                on_progress(float(np.where(going, 1, n_rounds - step).sum()) / n_rounds)
            if not going.any():
                break

            playing = playing[going]
            ongoing.act(playing, course.chosen)
            move = here[going], course.chosen, ongoing.states[playing], truth[going]
            rewards[playing] += objective.discount**step * objective.for_move(*move)
            steps[playing] += 1
        success = world.is_success(ongoing.states, ongoing.thetas)
        rewards += objective.after_ending(ongoing.states, ongoing.thetas, steps)
        played = Episodes(numbers, ongoing.thetas, ongoing.states, success, rewards, steps)
        return played.select(is_kept)

    def _frame(
        self,
        episode: int,
        step: int,
        ongoing: Ongoing,
        observation: Array,
        belief: Belief,
        choice: Choice | None,
    ) -> Frame:
        world, truth = self.world, (ongoing.states[:1], ongoing.thetas[:1])
        state, theta = (numbers.item(0) for numbers in world.numbered(*truth))
        return Frame(
            episode,
            step,
            state,
            theta,
            action=None
            if choice is None
            else world.model.action_axis.marked(int(choice.action[0])),
            action_probs=None if choice is None else choice.action_probs[0],
            success=None if world.rules.success is None else bool(world.is_success(*truth)[0]),
            **world.snapshot(ongoing.states[0], observation, belief.select([0])),
        )


def solve_world(world: World, seconds: float | None = None, on_progress: OnProgress = None) -> Any:
    """The look-ahead solution that `play` follows."""
    return Player(world, "lookahead", {"seconds": seconds}).start(on_progress).planner.solution


def play(
    world: World | AnyModel,
    episodes: int = 100,
    *,
    method: str | None = None,
    seconds: float | None = None,
    solution: Any = None,
    horizon: int | None = None,
    iterations: int | None = None,
    damping: float | None = None,
    joint: bool | None = None,
    first_episode: int = 0,
    batch_size: int | None = None,
    on_frame: OnFrame = None,
    on_progress: OnProgress = None,
    **options: Any,
) -> Episodes:
    """Play episodes. Episode i draws all of its luck from the seed i.

    Results therefore depend on neither `batch_size` nor the number of cores, all of which a long
    run uses unless `DFG_NUM_THREADS` says otherwise. Without `iterations`, the θ-prior methods are
    solved outright and the others use the paper's number.
    An episode ends as a failure if its goal is out of reach, or if it shows something that the
    model holds impossible.

    Args:
        world: a bundled world, or any model whose rules say where to start.
        method: as for `Agent`. By default the bundled worlds run aif-mp, as the paper does.
        seconds, solution: as for `Agent`. It solves once, for all the episodes.
        joint: plan from the joint belief, as `Agent` does, not from its marginals. By default
            only the paper's three worlds do not.
        on_frame: called at every step of the first episode.
        on_progress: called with each advance, in episodes.
        options: whatever else the method's planner takes.
    """
    options |= {"seconds": seconds, "solution": solution, "horizon": horizon, "joint": joint}
    options |= {"iterations": iterations, "damping": damping}
    player = Player(world, method, options)
    return player.play(episodes, first_episode, batch_size, on_frame, on_progress)


def record(world: World | AnyModel, episode: int = 0, **options: Any) -> list[Frame]:
    """Every step of one episode. `options` are those of `play`."""
    frames: list[Frame] = []
    play(world, 1, first_episode=episode, on_frame=frames.append, **options)
    return frames
