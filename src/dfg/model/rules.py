"""How an episode starts, ends and is scored."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dfg.core import Array, checks
from dfg.core.frozen import Frozen, read_only
from dfg.errors import InvalidInputError
from dfg.model.names import Names

AXES = {"reward": "x, u, θ", "allowed": "x, u, θ", "terminal": "x, θ", "success": "x, θ"}


class RuleTable(Frozen):
    """A table with axes (x, θ) or (x, u, θ), called as a rule is."""

    def __init__(self, table: Array) -> None:
        self.table = table
        self._freeze()

    def __call__(self, *indices: Array) -> Array:
        return self.table[*indices[: self.table.ndim - 1], indices[-1] % self.table.shape[-1]]


class EdgeRewards(Frozen):
    """A reward for each listed edge (x, u, x') and hypothesis, called as a rule is."""

    def __init__(self, source: Array, action: Array, target: Array, table: Array) -> None:
        table = checks.finite("reward", table)
        if table.ndim != 2 or len(table) != len(source) or table.size == 0:
            raise ValueError(f"reward has shape {table.shape}, but needs axes (edge, θ).")
        self.n_hypotheses = table.shape[1]
        self._shape = int(source.max()) + 1, int(action.max()) + 1, int(source.max()) + 1
        keys = np.ravel_multi_index((source, action, target), self._shape)
        self._keys, self._rewards = np.sort(keys), RuleTable(table[np.argsort(keys)])
        self._freeze()

    def __call__(self, states: Array, actions: Array, next_states: Array, thetas: Array) -> Array:
        keys = np.ravel_multi_index((states, actions, next_states), self._shape)
        return self._rewards(np.searchsorted(self._keys, keys), thetas)


@dataclass(frozen=True, kw_only=True, eq=False)
class Rules:
    """What it takes to play a model. Any part may be left out.

    Attributes:
        state_belief, theta_belief: where an episode starts. θ is uniform by default.
        max_steps: the most actions in an episode.
        horizon: how far the message-passing planners look; by default, `max_steps`.
        terminal: where an episode ends: a table (x, θ), or a function of arrays of them.
        success: likewise, where it ends in success.
        reward: a table (x, u, θ), or a function of arrays (x, u, x', θ). By default, 1 for success.
        allowed: where each action may be taken: a table (x, u) or (x, u, θ), or a function of
            arrays (x, u, θ). An agent takes only those allowed wherever it may be.
        discount: what a reward is multiplied by for each step that it is delayed.
    """

    state_belief: Any = None
    theta_belief: Any = None
    max_steps: int | None = None
    horizon: int | None = None
    terminal: Any = None
    success: Any = None
    reward: Any = None
    allowed: Any = None
    discount: float = 1.0

    def _tables(self) -> dict[str, Array]:
        rules = {name: getattr(self, name) for name in AXES}
        tables = {
            name: checks.finite(f"rules.{name}", rule)
            for name, rule in rules.items()
            if rule is not None and not callable(rule)
        }
        if "allowed" in tables and tables["allowed"].ndim == 2:
            tables["allowed"] = tables["allowed"][:, :, None]
        return tables

    def hypothesis_counts(self) -> dict[str, int]:
        """The length of each θ axis."""
        tables = self._tables()
        for name, table in tables.items():
            checks.check_rank(f"rules.{name}", table, AXES[name])
        if isinstance(self.theta_belief, list | tuple) or hasattr(self.theta_belief, "shape"):
            tables["theta_belief"] = checks.numbers("rules.theta_belief", self.theta_belief).ravel()
        counts = {f"rules.{name}": table.shape[-1] for name, table in tables.items()}
        if isinstance(self.reward, EdgeRewards):
            counts["rules.reward"] = self.reward.n_hypotheses
        return counts

    def checked(self, names: Names) -> "Rules":
        """The same rules, with beliefs as vectors and tables as functions."""
        changes: dict[str, Any] = {"discount": checks.positive("discount", self.discount, 1)}
        for name, table in self._tables().items():
            shape = (len(names.states), len(names.actions))[: table.ndim - 1]
            if table.shape[:-1] != shape:
                raise InvalidInputError(
                    f"rules.{name} has shape {table.shape}, but its axes ({AXES[name]}) must start "
                    f"with {shape}."
                )
            changes[name] = RuleTable(table if name == "reward" else table != 0)
        for name in ("max_steps", "horizon"):
            if getattr(self, name) is not None:
                changes[name] = checks.count(name, getattr(self, name), 1)
        if self.state_belief is not None:
            changes["state_belief"] = names.states.belief("state_belief", self.state_belief)
        theta, n = self.theta_belief, len(names.hypotheses)
        theta = np.full(n, 1 / n) if theta is None else theta
        changes["theta_belief"] = names.hypotheses.belief("theta_belief", theta)
        read_only(tuple(changes.values()))
        return replace(self, **changes)

    @property
    def can_end(self) -> bool:
        return self.terminal is not None or self.success is not None

    @property
    def scored(self) -> bool:
        """Whether there is a reward or a success to play for."""
        return self.reward is not None or self.success is not None

    def succeeds(self, states: Array, thetas: Array) -> Array:
        return _applied("success", self.success, states, thetas) != 0

    def ends(self, states: Array, thetas: Array) -> Array:
        ended = _applied("terminal", self.terminal, states, thetas) != 0
        return ended | self.succeeds(states, thetas)

    def permits(self, states: Array, actions: Array, thetas: Array) -> Array:
        if self.allowed is None:
            return np.ones(np.broadcast(states, actions, thetas).shape, bool)
        indices = np.broadcast_arrays(states, actions, thetas)
        return _applied("allowed", self.allowed, *indices) != 0

    def pays(self, states: Array, actions: Array, next_states: Array, thetas: Array) -> Array:
        if self.reward is None:
            return 1.0 * self.succeeds(next_states, thetas)
        return _applied("reward", self.reward, states, actions, next_states, thetas)


def _applied(name: str, rule: Any, *indices: Array) -> Array:
    values = 0.0 if rule is None else checks.finite(f"What rules.{name} returns", rule(*indices))
    return values + np.zeros(np.broadcast(*indices).shape)
