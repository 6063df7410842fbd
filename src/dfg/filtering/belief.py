"""`Belief`: what an agent holds, whatever the kind of model."""

from typing import Any, Protocol, Self

from dfg.core import Array
from dfg.errors import DfgError, ImpossibleObservationError
from dfg.filtering.evidence import Soft
from dfg.model import FactoredModel, Model


class Belief(Protocol):
    """A batch of N beliefs over (x, θ). It never changes; each step gives a new one."""

    @property
    def model(self) -> Model | FactoredModel: ...

    def __len__(self) -> int: ...

    def select(self, items: Array) -> Self:
        """Some of the batch, by positions, which may repeat, or by flags."""

    def distinct(self) -> tuple[Self, Array]:
        """Its distinct items, and the position among them of each original."""

    def read(self, observation: Any) -> tuple[Array, Soft]:
        """One observation, as a user gives it, as a checked row and likelihoods for `advanced`."""

    def advanced(
        self, actions: Array | None, observations: Array | None, soft: Soft = None
    ) -> tuple[Self, Array]:
        """After checked actions (N,) and then observations (N, K); and each log evidence."""

    def surviving(self) -> Self:
        """Given that the episode goes on. An item in which it cannot is left as it is."""

    def why_impossible(self, outcomes: Array, when: str) -> DfgError:
        """The error for an observation that the first item rules out."""

    def exact(self) -> Array:
        """Flags (N,): whether nothing has been approximated."""

    def marginals(self) -> dict[Any, Array]:
        """Each variable's probabilities, (N, values). A flat model's are "state" and "theta"."""

    def joint(self) -> Array:
        """b(x, θ), of shape (N, S, H)."""

    def state_marginals(self) -> Array:
        """q(x), of shape (N, S)."""

    def theta_marginals(self) -> Array:
        """q(θ), of shape (N, H)."""


def impossible(culprit: str, when: str) -> DfgError:
    return ImpossibleObservationError(
        f"The observation{when} is impossible. {culprit} has probability zero under the "
        "current belief, which is left unchanged. Check the observation and the last action, "
        "or give the model's sensor some noise."
    )
