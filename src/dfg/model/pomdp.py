"""`Pomdp`: a problem with one flat hidden state, which goes wherever a `Model` does."""

from functools import cached_property
from typing import Any

import numpy as np

from dfg.backend import searching
from dfg.core import Array, checks, limits
from dfg.core.arrays import as_index, logs
from dfg.core.frozen import Frozen
from dfg.errors import ImpossibleObservationError, InvalidInputError
from dfg.model.compact import Noiseless, Shared, SparseTransition
from dfg.model.flat import Model
from dfg.model.last_action import LastActionModel
from dfg.model.names import Axis, Names
from dfg.model.rules import Rules
from dfg.protocol.filtering import Moves
from dfg.schemes import filtering


class Pomdp(Frozen):
    """A partially observed decision process. Each action is followed by one observation.

    Args:
        transition: T with axes (action, state, next state).
        observation: O with axes (action, next state, outcome). None if the state is seen.
            Either may be a list of SciPy sparse matrices, one for each action, or one such matrix
            with the first two axes merged.
        reward: R with axes (action, state).
        allowed: flags with axes (action, state), for where each action may be taken.
        start: the first belief; uniform by default.
        discount: from 0 to 1.
        states, actions, outcomes: their names.

    Attributes:
        transition, observation: as sparse matrices, with row action · states + state.
    """

    def __init__(
        self,
        transition: Any,
        observation: Any,
        reward: Any,
        *,
        allowed: Any = None,
        start: Any = None,
        discount: float = 1.0,
        states: Any = None,
        actions: Any = None,
        outcomes: Any = None,
    ) -> None:
        from scipy.sparse import identity, vstack

        self.reward = checks.finite("reward", reward)
        checks.check_rank("reward", self.reward, "action, state")
        n_actions, n_states = self.reward.shape
        self.allowed = None if allowed is None else checks.finite("allowed", allowed) != 0
        if self.allowed is not None and self.allowed.shape != self.reward.shape:
            raise InvalidInputError(
                f"allowed has shape {self.allowed.shape}, but reward has shape "
                f"{self.reward.shape}. The axes of both are (action, state)."
            )
        self.fully_observed = observation is None
        if observation is None:
            observation, outcomes = vstack([identity(n_states)] * n_actions), states
        self.transition = self._read("transition", transition, "action, state, next state")
        self.observation = self._read("observation", observation, "action, next state, outcome")
        if self.transition.shape[1] != n_states:
            raise InvalidInputError(f"transition's last axis must have the {n_states} states.")
        self.states = Axis("state", n_states, states)
        self.actions = Axis("action", n_actions, actions)
        self.outcomes = Axis("outcome", self.observation.shape[1], outcomes)
        start = np.full(n_states, 1 / n_states) if start is None else start
        self.start = self.states.belief("start", start)
        myopic = np.array_equal(discount, 0)
        self.discount = 0.0 if myopic else checks.positive("discount", discount, 1)
        self._freeze()

    def _read(self, name: str, table: Any, axes: str) -> Any:
        from scipy.sparse import csr_array, issparse, vstack

        if isinstance(table, list | tuple) and any(map(issparse, table)):
            parts = [
                csr_array(part if issparse(part) else checks.finite(name, part)) for part in table
            ]
            shapes = [part.shape for part in parts]
            if shapes != [(self.reward.shape[1], shapes[0][-1])] * len(self.reward):
                raise InvalidInputError(
                    f"{name} lists matrices of shapes {shapes}, but reward has shape "
                    f"{self.reward.shape}. Its axes are ({axes})."
                )
            table = vstack(parts)
        if not issparse(table):
            table = checks.distributions(name, checks.numbers(name, table), 2, axes)
        if table.shape[:-1] not in (self.reward.shape, (self.reward.size,)):
            raise InvalidInputError(
                f"{name} has shape {table.shape}, but reward has shape {self.reward.shape}. Its "
                f"axes are ({axes})."
            )
        matrix = csr_array(table.reshape(self.reward.size, -1), dtype=np.float64, copy=True)
        matrix.check_format()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        checks.check_weights(f"{name}.data", matrix.data)
        sums = matrix.sum(axis=1)
        if abs(sums[worst := np.abs(sums - 1).argmax()] - 1) > checks.TABLE_TOLERANCE:
            action, state = divmod(worst, self.reward.shape[1])
            raise InvalidInputError(
                f"Row {worst} of {name}, for action {action} and state {state}, sums to "
                f"{sums[worst]:.6g}, not to 1."
            )
        matrix.data /= np.repeat(sums, np.diff(matrix.indptr))
        return matrix

    def update(self, belief: Any, action: Any, outcome: Any) -> Array:
        """The belief after an action and its observation, each a name or a number."""
        n_states, seen = len(self.states), self.outcomes.find(outcome)
        first = self.actions.find(action) * n_states
        moves = self.transition[first : first + n_states].tocoo()
        fit = self.observation[first : first + n_states, [seen]].toarray()[:, 0]
        # The one outcome's likelihood is folded into the moves, each a kind of its own.
        lists = map(as_index, (moves.row, 0 * moves.row, moves.col, np.arange(moves.nnz)))
        weighed = Moves._make((*lists, logs(moves.data * fit[moves.col])[:, None]))
        before = logs(self.states.belief("belief", belief))[None, :, None]
        inputs = as_index(np.arange(n_states)), before, np.zeros(1, np.int64), None
        after = searching().run(filtering.step, weighed, None, *inputs)
        if after.log_evidence[0] == -np.inf:
            raise ImpossibleObservationError(
                f"Outcome {self.outcomes[seen]} has probability zero after action {action}."
            )
        return np.exp(after.state[0])

    def to_model(self) -> Model:
        """The same problem as a `Model`, whose first observation has no reading unless the state
        is seen.

        A model's sensor sees only the state, so a state also records the last action, as
        state + states · (1 + action).
        """
        return Model(**self._tables())

    @cached_property
    def names(self) -> Names:
        """Its axes, as a model's with one sensor."""
        hypotheses, sensors = Axis("hypothesis", 1), Axis("sensor", 1)
        axes = {"states": self.states, "actions": self.actions, "outcomes": (self.outcomes,)}
        return Names(**axes, hypotheses=hypotheses, sensors=sensors)

    @cached_property
    def as_model(self) -> Model:
        """`to_model`, but taking and giving beliefs and goals on these states."""
        return LastActionModel(self.states, self, **self._tables())

    def _tables(self) -> dict[str, Any]:
        (n_actions, n_states), moves = self.reward.shape, self.transition.tocoo()
        copies = np.arange(n_actions + 1)[:, None]
        limits.POMDP_MOVES.check(moves.nnz * len(copies), "As a model")
        action, source = np.divmod(moves.row, n_states)
        sensor, outcomes = self._sensor()
        afters = ["", *(f" after {name}" for name in self.actions)]
        transition = SparseTransition(
            source=(source + n_states * copies).ravel(),
            action=np.tile(action, len(copies)),
            target=np.tile(moves.col + n_states * (1 + action), len(copies)),
            probability=np.tile(moves.data, len(copies)),
        )
        states = [name + after for after in afters for name in self.states]
        names = Names(states=states, actions=self.actions, outcomes=[outcomes])
        rules = Rules(
            state_belief=np.r_[self.start, np.zeros(self.reward.size)],
            reward=np.tile(self.reward.T, (len(copies), 1))[:, :, None],
            allowed=None if self.allowed is None else np.tile(self.allowed.T, (len(copies), 1)),
            discount=self.discount or np.finfo(float).tiny,
        )
        return {"transition": transition, "observation": [sensor], "names": names, "rules": rules}

    def _sensor(self) -> tuple[Noiseless | Shared, list[str]]:
        """The channel of `to_model`, and the names of its outcomes."""
        (n_actions, n_states), n_outcomes = self.reward.shape, len(self.outcomes)
        if self.fully_observed:
            return Noiseless(np.tile(np.arange(n_states), n_actions + 1)), [*self.outcomes]
        limits.POMDP_SENSOR.check(self.reward.size * n_outcomes, "As a model")
        sights = np.zeros((n_outcomes + 1, self.reward.size + 1, 1))
        sights[-1, 0], sights[:-1, 1:, 0] = 1, self.observation.toarray().T
        table_of = np.r_[np.zeros(n_states, int), 1 + np.arange(self.reward.size)]
        return Shared(sights, table_of), [*self.outcomes, "no reading"]

    def __repr__(self) -> str:
        sizes = f"{len(self.states):,} states, {len(self.actions):,} actions"
        return f"<Pomdp: {sizes}, {len(self.outcomes):,} outcomes, discount {self.discount:g}>"
