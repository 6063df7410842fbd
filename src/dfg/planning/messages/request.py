"""A model, settings and goal, laid out for one backend and ready to take beliefs."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from dfg.core import Array, limits, threads
from dfg.core.arrays import distinct
from dfg.errors import DfgError, UnreachableGoalError
from dfg.model import Model
from dfg.model.goals import Goal
from dfg.planning import diagnosis
from dfg.planning.messages.settings import Settings
from dfg.protocol.control import Cost, Scheme
from dfg.protocol.messages import (
    AnyQuery,
    Channels,
    Decision,
    Extras,
    Messages,
    Query,
    RestrictedQuery,
    Sensors,
    Task,
)
from dfg.schemes.messages import iteration, outright, restricted
from dfg.schemes.messages.methods import CAUTIOUS_METHOD, DEFAULT_METHOD

# In visits to an edge: of a batch, since sharing needs code of its own, and of each group in it.
WORTH_SHARING, GROUP_OVERHEAD = 50_000_000, 1_000_000


class Schemes(NamedTuple):
    solve: Scheme[Decision]
    scores: Scheme[Array]
    sweep: Scheme[outright.Swept]
    finish: Scheme[Decision]
    explain: Scheme[tuple[Array, Channels]]
    iterate: Scheme[tuple[Decision, Messages]]
    iterate_for_action: Scheme[Decision]


RESTRICTED = Schemes(*(getattr(restricted, name) for name in Schemes._fields))
PLAIN = Schemes(
    outright.solve,
    outright.scores,
    outright.sweep,
    outright.finish,
    outright.explain,
    iteration.solve,
    iteration.solve_for_action,
)


def request_for(model: Model, settings: Settings, override: Goal | None) -> "Request":
    if override is None:
        return model.prepared().recent(Request, settings)
    return Request(model, settings, override)


class Request:
    """Everything about a plan except its beliefs. It only points to the prepared tables."""

    lists_theta = True

    def __init__(self, model: Model, settings: Settings, override: Goal | None = None) -> None:
        self.model, self.settings, self.prepared = model, settings, model.prepared()
        prepared, switches = self.prepared, settings.switches
        self.backend, self.is_outright = prepared.backend, settings.outright
        self.goal, self.restrictions = model.goal_or(override), prepared.restrictions
        self.log_share = prepared.log_share
        self.schemes = RESTRICTED if self.restrictions else PLAIN
        if not self.is_outright:
            self.check_size()

        sends_to_theta = self.goal.use.every_step and not switches.observation_channels
        if override is not None:
            self.goal_tables = prepared.goal_tables(override, written_out=sends_to_theta)
        else:
            self.goal_tables = prepared.written_out_goal if sends_to_theta else prepared.goal
        if switches.dynamics_channel and model.dynamics.is_certain:  # r(x'|x,u) is 1
            switches = switches._replace(dynamics_channel=False)
        # With one successor, the log of a mean is the mean of the logs.
        averages_logs = settings.method == CAUTIOUS_METHOD and not model.dynamics.is_certain
        self.task = Task(
            switches,
            self.goal.use,
            settings.options(prepared.precision),
            prepared.edges,
            self.heard(prepared.sensors),
            prepared.log_action_prior,
            self.goal_tables.column,
            averages_logs or None,
        )

    def heard(self, sensors: Sensors) -> Sensors:
        """As the task takes them."""
        if not self.is_outright:  # unused there, and one signature fewer to compile
            sensors = sensors._replace(contested=None)
        return sensors if self.settings.hears else sensors._replace(table_of=sensors.table_of[:0])

    def opened(self, query: Query, is_open: Array) -> RestrictedQuery:
        """The query, with flags for the actions that may come first."""
        backend, log_share = self.backend, self.log_share
        xp = backend.xp if backend.is_traced(is_open) else np
        log_open = xp.where(is_open, 0.0, -np.inf).astype(self.prepared.precision)
        if query.state_belief.ndim == 1:
            return RestrictedQuery(*query, log_open, log_share)
        return RestrictedQuery(*query, log_open.reshape(-1, self.model.n_actions), log_share[None])

    def why_unreachable(self, state_belief: Array, theta_belief: Array) -> DfgError:
        goal, horizon = self.goal, self.settings.horizon
        if not self.task.averages_logs:
            return diagnosis.unreachable(self.model, goal, horizon, state_belief, theta_belief)
        return UnreachableGoalError(
            f"Within horizon={horizon}, every way of acting risks a dead end or a state that the "
            f"{goal.name} gives weight zero, so the expected log weight is -inf. Give such states "
            f"a small weight, or name a method that takes risks, such as {DEFAULT_METHOD!r}."
        )

    def _n_values(self) -> int:
        """In the messages of all steps. An iteration holds about nine copies."""
        model, n_kinds = self.model, self.prepared.allowed_dynamics.edges.log_weights.shape[1]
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
            prepared.log_action_prior,
        )

    def steps(self) -> int:
        """The length of the messages' time axis: the horizon, and any padding."""
        used = self.prepared.lengths[self.settings.method]
        return self.backend.padded(self.settings.horizon, used)

    def cold_start(self) -> Messages:
        start = iteration.init(np.zeros, self.task, self.model.n_hypotheses, self.steps())
        if self.restrictions and self.task.switches.action_channel:
            # The flat channel is not normalised, and would remember how many actions it summed.
            start.channels.action[:] -= self.largest_log_share()
        return start

    def largest_log_share(self) -> Array:
        assert self.restrictions is not None
        return self.restrictions.log_share.max(axis=0)

    def _task_for(self, query: AnyQuery) -> Task:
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
        self, query: AnyQuery, start: Messages | None, track_forward: bool = False
    ) -> tuple[Decision, Messages | None]:
        task, run = self._task_for(query), self.backend.run
        if self.is_outright:
            return run(self.schemes.solve, task, query, cost=self._cost), None
        if track_forward:
            task = task._replace(switches=task.switches._replace(track_forward=True))
        start = start or self.cold_start()
        return run(self.schemes.iterate, task, query, self.extras, start, cost=self._cost)

    def scores(self, query: AnyQuery) -> Array:
        """log q(u_0) less the free energy, (A,)."""
        if self.is_outright:
            return self.backend.run(
                self.schemes.scores, self._task_for(query), query, cost=self._cost
            )[0]
        made = self.solve(query, None)[0]
        return self.backend.safe_log(made.action_probs) - self.backend.select(
            made.action < 0, 0.0, made.free_energy
        )

    def solve_batch(self, queries: AnyQuery) -> Decision:
        task, each = self._task_for(queries), partial(self.backend.map, cost=self._cost)
        if self.is_outright:
            return self._sharing_sweeps(queries) or each(self.schemes.solve, task, queries)
        with threads.at_most(limits.MESSAGE_VALUES.most // self._n_values()):
            start = self.cold_start()
            return each(self.schemes.iterate_for_action, task, queries, self.extras, start)

    def _sharing_sweeps(self, queries: AnyQuery) -> Decision | None:
        """One sweep for all the items with the same q(θ), if that saves enough to be worth it."""
        backend, n_items = self.backend, queries.batch_size
        work = self.model.dynamics.n_edges * self.settings.horizon
        if (
            work * n_items < WORTH_SHARING
            or len(queries.log_goal) > 1
            or backend.is_traced(queries)
        ):
            return None
        queries = type(queries)(*map(np.asarray, queries))
        thetas, group = distinct(queries.theta_belief)
        group = np.resize(group, n_items)
        if 2 * len(thetas) > n_items or work * (n_items / len(thetas) - 1) < GROUP_OVERHEAD:
            return None

        # Only `finish` reads q(x_0).
        anywhere, parts = np.full_like(queries.state_belief[0], 1 / self.model.n_states), []
        finishing = Cost(self._cost.values, self._cost.values)
        for index, theta in enumerate(thetas):
            query = queries.item(0)._replace(state_belief=anywhere, theta_belief=theta)
            swept = backend.run(self.schemes.sweep, self.task, query, cost=self._cost)
            members = np.flatnonzero(group == index)
            shared = queries._replace(theta_belief=theta[None])
            own = type(shared)(*(field[members] if len(field) > 1 else field for field in shared))
            if own.batch_size < len(members):  # they differ in nothing
                own = own._replace(state_belief=own.state_belief.repeat(len(members), 0))
            parts.append(backend.map(self.schemes.finish, self.task, own, swept, cost=finishing))
        place = np.argsort(np.argsort(group, kind="stable"))
        fields = zip(*parts, strict=True)
        return Decision(*(backend.xp.asarray(np.concatenate(field)[place]) for field in fields))
