"""A model, settings and goal, laid out for one backend and ready to take beliefs."""

from functools import cached_property, partial

import numpy as np

from dfg.core import limits, threads
from dfg.core.arrays import distinct
from dfg.model import Model
from dfg.model.goals import Goal
from dfg.planning.messages.settings import Settings
from dfg.protocol.control import Cost
from dfg.protocol.messages import Decision, Extras, Messages, Query, Task
from dfg.schemes.messages import iteration, outright

# In visits to an edge: of a batch, since sharing needs code of its own, and of each group in it.
WORTH_SHARING, GROUP_OVERHEAD = 50_000_000, 1_000_000


def request_for(model: Model, settings: Settings, override: Goal | None) -> "Request":
    if override is None:
        return model.prepared().recent(Request, settings)
    return Request(model, settings, override)


class Request:
    """Everything about a plan except its beliefs. It only points to the prepared tables."""

    def __init__(self, model: Model, settings: Settings, override: Goal | None = None) -> None:
        self.model, self.settings, self.prepared = model, settings, model.prepared()
        prepared, switches = self.prepared, settings.switches
        self.backend, self.is_outright = prepared.backend, settings.outright
        self.goal = model.goal_or(override)
        if not self.is_outright:
            self.check_size()

        sends_to_theta = self.goal.use.every_step and not switches.observation_channels
        if override is not None:
            self.goal_tables = prepared.goal_tables(override, written_out=sends_to_theta)
        else:
            self.goal_tables = prepared.written_out_goal if sends_to_theta else prepared.goal
        sensors = prepared.sensors
        if not self.is_outright:  # unused there, and one signature fewer to compile
            sensors = sensors._replace(contested=None)
        if switches.dynamics_channel and model.dynamics.is_certain:  # r(x'|x,u) is 1
            switches = switches._replace(dynamics_channel=False)
        self.task = Task(
            switches,
            self.goal.use,
            settings.options(prepared.precision),
            prepared.edges,
            sensors,
            prepared.log_action_prior,
            self.goal_tables.column,
        )

    def _n_values(self) -> int:
        """In the messages of all steps. An iteration holds about nine copies."""
        model, n_kinds = self.model, self.model.dynamics.edges.log_weights.shape[1]
        by_step = model.n_states * (model.n_actions + 1) + 2 * model.n_hypotheses + n_kinds
        return self.backend.footprint(self.settings.horizon, by_step, model.dynamics.n_edges)

    def check_size(self) -> None:
        limits.MESSAGE_VALUES.check(self._n_values(), f"With horizon={self.settings.horizon:,}")

    @cached_property
    def extras(self) -> Extras:
        prepared, on = self.prepared, self.settings.switches
        return Extras(
            prepared.maximised_edges if on.greedy else prepared.edges,
            prepared.negentropy if on.ambiguity else np.zeros((1, 1)),
        )

    def steps(self) -> int:
        """The length of the messages' time axis: the horizon, and any padding."""
        used = self.prepared.lengths[self.settings.method]
        return self.backend.padded(self.settings.horizon, used)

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
        with threads.at_most(limits.MESSAGE_VALUES.most // self._n_values()):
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
