"""Finding a planner by its name."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import cache
from typing import Any

from dfg.errors import InvalidInputError
from dfg.model import FactoredModel, Model
from dfg.planning.flattened import Flattened
from dfg.planning.planner import Planner
from dfg.planning.tempered import Tempered

Factory = Callable[..., Planner]

_FACTORIES: dict[str, Factory] = {}
_FOR_FACTORED: dict[str, Factory | None] = {}


def register_planner(name: str, factory: Factory, *, factored: Factory | None = None) -> None:
    """Make `method=name` work in `Agent`, `play` and `record`.

    They call `factory(model, **options)` with the options that the user gave, and refuse any that
    it has no parameter for. One called `max_steps` gets the episode's. A `FactoredModel` is
    flattened, and so are its beliefs, unless there is a `factored` factory with the same options.
    """
    if not isinstance(name, str) or not callable(factory):
        raise InvalidInputError(f"Give a name and a class or function; got {name!r}, {factory!r}.")
    if name in _FACTORIES:
        raise InvalidInputError(f"There is already a method {name!r}. Choose another name.")
    _FACTORIES[name], _FOR_FACTORED[name] = factory, factored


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


def check_options(method: str, options: Iterable[str]) -> None:
    for name in options:
        if not _takes(method, name):
            raise unused(name, method)


def make_planner(
    method: str,
    model: Model | FactoredModel,
    options: Mapping[str, Any],
    defaults: Mapping[str, Any],
) -> Planner:
    """An option of None is not given. Defaults that the planner has no use for are left out."""
    check_method(method)
    chosen = {name: value for name, value in options.items() if value is not None}
    if "precision" in chosen and not _takes(method, "precision"):
        return Tempered(
            make_planner(method, model, chosen | {"precision": None}, defaults), chosen["precision"]
        )
    check_options(method, chosen)
    usable = {k: value for k, value in defaults.items() if value is not None and _takes(method, k)}
    if isinstance(model, Model):
        return _FACTORIES[method](model, **usable | chosen)
    if factored := _FOR_FACTORED[method]:
        return factored(model, **usable | chosen)
    flat = model.flattening.stated
    return Flattened(_FACTORIES[method](flat, **usable | chosen), flat)
