"""A model, settings and goal, laid out for one backend and ready to take beliefs."""

from functools import cached_property
from typing import Any

import numpy as np

from dfg import threads
from dfg.errors import TooLargeError
from dfg.model import Model
from dfg.model.compact import as_index, distinct, logs
from dfg.model.goals import Goal, by_state
from dfg.model.observations import negentropy
from dfg.planning.settings import Settings
from dfg.protocol import Backend
from dfg.records import Array, Decision, Extras, Messages, Query, Task
from dfg.schemes import iteration, outright

MOST_VALUES = 75_000_000  # in the messages of all steps; an iteration holds about nine copies
# In visits to an edge: of a batch, since sharing needs code of its own, and of each group in it.
WORTH_SHARING, GROUP_OVERHEAD = 50_000_000, 1_000_000


class Request:
    """Everything about a plan except its beliefs."""

    def __init__(
        self, backend: Backend, model: Model, settings: Settings, goal: Goal | None
    ) -> None:
        self.backend, self.model, self.settings = backend, model, settings
        chosen = model.goal_or(goal)
        self.goal, self.is_outright = chosen, settings.outright
        if not self.is_outright:
            self.check_size()

        # A goal that sends messages to θ needs a row for each θ and a column for each state.
        coupled = chosen.use.every_step and not settings.switches.observation_channels
        if goal is None:
            self.log_goal, self.single_goal, column = model.placed(
                backend, ("goal", coupled), lambda: backend.place(self._goal_tables(coupled))
            )
        else:
            self.log_goal, self.single_goal, column = self._goal_tables(coupled)
        edges, sensors, log_prior = model.placed(backend, "tables", self._tables)
        if not self.is_outright:  # unused there, and one signature fewer to compile
            sensors = sensors._replace(contested=None)
        switches = settings.switches
        if model.dynamics.n_edges == model.n_states * model.n_actions:
            # With one successor in every row, r(x'|x,u) is 1.
            switches = switches._replace(dynamics_channel=False)
        options = settings.options(backend.precision())
        self.task = Task(switches, chosen.use, options, edges, sensors, log_prior, column)

    def _tables(self) -> Any:
        model, place = self.model, self.backend.place
        log_prior = logs(model.action_prior).reshape(1, -1, 1)
        return place(model.dynamics.edges), place(model.sensors), place(log_prior)

    def _goal_tables(self, coupled: bool) -> tuple[Array, Array, Array]:
        """The goal for a batch and for one query, and each state's column in it."""
        goal = by_state(self.goal) if coupled else self.goal
        table, column = goal.log_table, goal.column
        if coupled:
            table = table.repeat(self.model.n_hypotheses // table.shape[1], axis=1)
        if column is None:
            column = as_index(np.arange(self.model.n_states))[None]
        return table, table[0], column

    def _n_values(self) -> int:
        model, n_kinds = self.model, self.model.dynamics.edges.log_weights.shape[1]
        by_step = model.n_states * (model.n_actions + 1) + 2 * model.n_hypotheses + n_kinds
        return self.backend.footprint(self.settings.horizon, by_step, model.dynamics.n_edges)

    def check_size(self) -> None:
        """Refuse to keep messages for every step where they would not fit in memory."""
        if self._n_values() > MOST_VALUES:
            raise TooLargeError(
                f"The messages for horizon={self.settings.horizon:,} would hold "
                f"{self._n_values():,} values, and the limit is {MOST_VALUES:,}. Shorten the "
                "horizon, or take just the action of a method that is solved outright."
            )

    @cached_property
    def extras(self) -> Extras:
        model, backend, on = self.model, self.backend, self.settings.switches
        theta_edges, entropy = self.task.edges, np.zeros((1, 1))
        if on.greedy:
            theta_edges = model.placed(
                backend,
                "maximised",
                lambda: backend.place(model.dynamics.maximised(model.action_prior).edges),
            )
        if on.ambiguity:
            entropy = model.placed(
                backend, "negentropy", lambda: backend.place(negentropy(model.sensors))
            )
        return Extras(theta_edges, entropy)

    def steps(self) -> int:
        """The length of the messages' time axis: the horizon, and any padding."""
        return self.backend.padded(self.settings.horizon, self.model.lengths(self.settings.method))

    def cold_start(self) -> Messages:
        return iteration.init(np.zeros, self.task, self.model.n_hypotheses, self.steps())

    def solve(self, query: Query, start: Messages | None) -> tuple[Decision, Messages | None]:
        if self.is_outright:
            return self.backend.run(outright.solve, self.task, query)
        return self.backend.run(
            iteration.solve, self.task, query, self.extras, start or self.cold_start()
        )

    def solve_batch(self, queries: Query) -> Decision:
        if self.is_outright:
            shared = self._sharing_sweeps(queries)
            return shared or self.backend.batch(outright.solve, self.task, queries)
        with threads.at_most(MOST_VALUES // self._n_values()):
            return self.backend.batch(
                iteration.solve, self.task, queries, self.extras, self.cold_start()
            )

    def _sharing_sweeps(self, queries: Query) -> Decision | None:
        """One sweep for all the items with the same q(θ), if that saves enough to be worth it."""
        backend, n_items = self.backend, queries.batch_size
        work = self.model.dynamics.n_edges * self.settings.horizon
        if (
            work * n_items < WORTH_SHARING
            or len(queries.log_goal) > 1
            or backend.is_traced(queries)
        ):
            return None
        states, thetas, log_goal = map(np.asarray, queries)
        thetas, group = distinct(thetas)
        group = np.resize(group, n_items)
        if 2 * len(thetas) > n_items or work * (n_items / len(thetas) - 1) < GROUP_OVERHEAD:
            return None

        # Only `finish` reads q(x_0), and a batch is cut into chunks by its horizon.
        anywhere, parts = np.full_like(states[0], 1 / states.shape[1]), []
        last = self.task._replace(options=self.task.options._replace(horizon=1))
        for index, theta in enumerate(thetas):
            swept = backend.run(outright.sweep, self.task, Query(anywhere, theta, log_goal[0]))
            own = Query(states[np.flatnonzero(group == index) % len(states)], theta[None], log_goal)
            parts.append(backend.batch(outright.finish, last, own, swept))
        place = np.argsort(np.argsort(group, kind="stable"))
        fields = zip(*parts, strict=True)
        return Decision(*(backend.xp.asarray(np.concatenate(field)[place]) for field in fields))


def prepare(
    backend: Backend, model: Model, settings: Settings, goal: Goal | None = None
) -> Request:
    """The request, reused if the model has met these settings lately."""
    if goal is not None:
        return Request(backend, model, settings, goal)
    recent: dict[Settings, Request] = model.placed(backend, "requests", dict)
    request = recent.get(settings)
    if request is None:
        if len(recent) >= 1000:
            recent.clear()
        request = recent[settings] = Request(backend, model, settings, None)
    return request
