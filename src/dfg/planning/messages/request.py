"""A model, settings and goal, laid out for one backend and ready to take beliefs."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from dfg.core import Array, threads
from dfg.core.arrays import as_index, distinct, logs
from dfg.errors import TooLargeError
from dfg.model import Model
from dfg.model.goals import Goal, by_state
from dfg.model.observations import negentropy
from dfg.planning.messages.settings import Settings
from dfg.protocol import Backend
from dfg.protocol.control import Cost
from dfg.protocol.messages import Decision, Extras, Messages, Query, Task
from dfg.schemes.messages import iteration, outright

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

    def _task_for(self, query: Query) -> Task:
        if not self.backend.is_traced(query):
            return self.task
        options, constant = self.task.options, self.backend.constant
        lengths = {"horizon": constant(options.horizon), "iterations": constant(options.iterations)}
        return self.task._replace(options=options._replace(**lengths))

    @cached_property
    def _cost(self) -> Cost:
        n_edges, options = self.task.edges.row.size, self.task.options
        if self.is_outright:
            return Cost(n_edges * options.horizon, n_edges)
        work = options.iterations * iteration.step_work(self.task, self.model.n_hypotheses)
        return Cost(work, n_edges + 2 * self._n_values())

    def solve(
        self, query: Query, start: Messages | None, track_forward: bool = False
    ) -> tuple[Decision, Messages | None]:
        task, run = self._task_for(query), self.backend.run
        if self.is_outright:
            return run(outright.solve, task, query, cost=self._cost), None
        if track_forward:
            task = task._replace(switches=task.switches._replace(track_forward=True))
        start = start or self.cold_start()
        return run(iteration.solve, task, query, self.extras, start, cost=self._cost)

    def solve_batch(self, queries: Query) -> Decision:
        task, each = self._task_for(queries), partial(self.backend.map, cost=self._cost)
        if self.is_outright:
            return self._sharing_sweeps(queries) or each(outright.solve, task, queries)
        with threads.at_most(MOST_VALUES // self._n_values()):
            return each(iteration.solve_for_action, task, queries, self.extras, self.cold_start())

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

        # Only `finish` reads q(x_0).
        anywhere, parts = np.full_like(states[0], 1 / states.shape[1]), []
        finishing = Cost(self._cost.values, self._cost.values)
        for index, theta in enumerate(thetas):
            query = Query(anywhere, theta, log_goal[0])
            swept = backend.run(outright.sweep, self.task, query, cost=self._cost)
            own = Query(states[np.flatnonzero(group == index) % len(states)], theta[None], log_goal)
            parts.append(backend.map(outright.finish, self.task, own, swept, cost=finishing))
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
