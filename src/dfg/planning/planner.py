"""`Planner`: what chooses an agent's actions; and the registry that finds one by its name."""

import inspect
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import cache
from typing import Any, NamedTuple, Protocol

from dfg.core import Array
from dfg.errors import DfgError, InvalidInputError, UnreachableGoalError
from dfg.filtering import Belief
from dfg.model import Model

AUTO = "auto"
OnProgress = Callable[[float], Any] | None


class Choice(NamedTuple):
    """What a planner chose for each of N beliefs."""

    action: Array  # (N,) -1 where it has none
    action_probs: Array  # (N, A)


class Planner(Protocol):
    """Subclass it and write `choose`. A planner never changes, so that a failed step loses nothing.

    Attributes:
        recedes: whether a horizon bounds its plans. If not, it plans for the whole episode.
        solution: whatever it worked out beforehand, which the agent shows.
    """

    recedes: bool = True
    solution: Any = None

    def choose(self, belief: Belief, steps_left: int | None) -> Choice:
        """An action for each item. `steps_left` counts this one, and is None without a limit."""

    def starting_from(
        self, belief: Belief, steps_left: int | None, observes_first: bool, on_progress: OnProgress
    ) -> "Planner":
        """The planner to go on with from one belief: at the start, and after being overruled."""
        return self

    def why_stuck(self, belief: Belief, steps_left: int | None) -> DfgError:
        """The error for one belief that has no action."""
        return UnreachableGoalError(f"{type(self).__name__} has no action for this belief.")

    def facts(self) -> dict[str, Any]:
        """How it plans, for a report. `summary` says it in a few words."""
        return {}


Factory = Callable[..., Planner]

_FACTORIES: dict[str, Factory] = {}


def register_planner(name: str, factory: Factory) -> None:
    """Make `method=name` work in `Agent`, `play` and `record`.

    They call `factory(model, **options)` with the options that the user gave, and refuse any that
    it has no parameter for. One called `max_steps` gets the episode's.
    """
    if not isinstance(name, str) or not callable(factory):
        raise InvalidInputError(f"Give a name and a class or function; got {name!r}, {factory!r}.")
    if name in _FACTORIES:
        raise InvalidInputError(f"There is already a method {name!r}. Choose another name.")
    _FACTORIES[name] = factory


def check_method(method: Any) -> None:
    if not isinstance(method, str) or method not in _FACTORIES:
        close = get_close_matches(str(method).lower(), _FACTORIES, n=1)
        guess = f" Did you mean {close[0]!r}?" if close else ""
        raise InvalidInputError(
            f"Unknown method {method!r}.{guess} Choose from {', '.join(_FACTORIES)}."
        )


def unused(option: str, method: str) -> InvalidInputError:
    return InvalidInputError(f"{option} has no effect on the method {method!r}. Leave it out.")


@cache
def _takes(method: str, option: str) -> bool:
    try:
        inspect.signature(_FACTORIES[method]).bind_partial(None, **{option: None})
    except TypeError:
        return False
    return True


def make_planner(
    method: str, model: Model, options: Mapping[str, Any], defaults: Mapping[str, Any]
) -> Planner:
    """An option of None is not given. Defaults that the planner has no use for are left out."""
    check_method(method)
    chosen = {name: value for name, value in options.items() if value is not None}
    for name in chosen:
        if not _takes(method, name):
            raise unused(name, method)
    usable = {k: value for k, value in defaults.items() if value is not None and _takes(method, k)}
    return _FACTORIES[method](model, **usable | chosen)
