"""Turning a Python function into a diagram, by watching which variables it reads."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from dfg.core import limits
from dfg.errors import InvalidInputError
from dfg.model.factored.diagram import Diagram, DiagramBuilder
from dfg.model.factored.scope import Scope, Values
from dfg.model.names import label

MOST_SHOWN = 12  # values in an error


class _Fork(NamedTuple):
    """A value that was read, and the nodes for the earlier ones that it was given."""

    reader: dict[Any, Any]
    name: Any
    slot: int
    values: tuple[Any, ...]
    children: list[int]


class _Watched(dict[Any, Any]):
    """A state that settles each variable when it is first read. As a dict it holds those so far."""

    # A dict's own would not go through `__getitem__`.
    get, keys, items, values = Mapping.get, Mapping.keys, Mapping.items, Mapping.values  # type: ignore[assignment]
    __eq__, __ne__ = Mapping.__eq__, object.__ne__

    def __init__(self, scope: Scope, names: Values, first_slot: int, forks: list[_Fork]) -> None:
        self._scope, self._names, self._first_slot, self._forks = scope, names, first_slot, forks

    def __missing__(self, name: Any) -> Any:
        slot = self._first_slot + self._names.position[name]
        values = self._scope.values_at(slot).listed
        self._forks.append(_Fork(self, name, slot, values, []))
        self[name] = values[0]
        return values[0]

    def __contains__(self, name: Any) -> bool:
        return name in self._names.position

    def __iter__(self) -> Iterator[Any]:
        return iter(self._names.listed)

    def __len__(self) -> int:
        return len(self._names)


class Tracer:
    """Calls one function in every way that it can read the state, depth first.

    Args:
        leaf_for: the leaf for a result. It raises ValueError or TypeError for a bad one.
        excuse: (values read by slot, root) → a node, for a call that fails but can never happen.
    """

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        scope: Scope,
        leaf_for: Callable[[DiagramBuilder, Any], int],
        excuse: Callable[[DiagramBuilder, dict[int, int], int], int | None],
    ) -> None:
        self._name, self._function, self._scope = name, function, scope
        self._leaf_for, self._excuse = leaf_for, excuse
        self._builder, self._forks = DiagramBuilder(), list[_Fork]()
        # The leaves of earlier results, since checking one costs more than the call.
        self._by_value: dict[Any, int] = {}
        self._by_items: dict[Any, int] = {}
        n = len(scope.variables)
        layers = (scope.variables, 0), (scope.variables, n), (scope.sensors, 2 * n)
        self.before, self.after, self.shown = (
            MappingProxyType(_Watched(scope, *layer, self._forks)) for layer in layers
        )

    def diagram(self, calls: Sequence[tuple[Any, ...]]) -> Diagram:
        """With a root for each tuple of arguments."""
        return self._builder.finished([self._root(*call) for call in enumerate(calls)])

    def _root(self, root: int, arguments: tuple[Any, ...]) -> int:
        function, forks, n_reads = self._function, self._forks, 0
        by_value, by_items = self._by_value, self._by_items
        while True:
            try:
                result = function(*arguments)
            except Exception as error:
                node = self._excused(root, arguments, self._raised(error), error)
            else:
                try:
                    is_dict = isinstance(result, dict)
                    node = by_items[tuple(result.items())] if is_dict else by_value[result]
                except (KeyError, TypeError):
                    node = self._new_leaf(root, arguments, result)
            if (n_reads := n_reads + len(forks)) > limits.FUNCTION_READS.most:
                context = f"{self._call(arguments)} reads {len(forks)} variables at once"
                raise limits.FUNCTION_READS.passed(n_reads, context)
            while forks:
                reader, name, slot, values, children = forks[-1]
                children.append(node)
                if len(children) < len(values):
                    reader[name] = values[len(children)]
                    break
                del reader[name], forks[-1]
                node = self._builder.branch(slot, children)
            else:
                return node

    def _new_leaf(self, root: int, arguments: tuple[Any, ...], result: Any) -> int:
        try:
            leaf = self._leaf_for(self._builder, result)
        except (TypeError, ValueError) as error:
            return self._excused(root, arguments, f"returned {result!r}. {error}", None)
        is_dict = isinstance(result, dict)
        key = tuple(result.items()) if is_dict else result
        if _is_hashable(key):
            (self._by_items if is_dict else self._by_value)[key] = leaf
        return leaf

    def _excused(
        self, root: int, arguments: tuple[Any, ...], fault: str, cause: Exception | None
    ) -> int:
        read = {fork.slot: len(fork.children) for fork in self._forks}
        if (node := self._excuse(self._builder, read, root)) is not None:
            return node
        shown = [
            f"{self._scope.name_at(fork.slot)} = {label(fork.values[len(fork.children)])}"
            for fork in self._forks[-MOST_SHOWN:]
        ]
        more = "…, " if len(self._forks) > MOST_SHOWN else ""
        context = f"{self._call(arguments)}, having read {more}{', '.join(shown) or 'nothing'}"
        raise InvalidInputError(f"{context}, {fault}") from cause

    def _raised(self, error: Exception) -> str:
        fault = f"raised {type(error).__name__}: {error}."
        if isinstance(error, KeyError):
            return f"{fault} The variables are {self._scope.variables}."
        if "mappingproxy" in str(error):
            return f"{fault} A state is a read-only mapping, as in state[name]."
        return fault

    def _call(self, arguments: tuple[Any, ...]) -> str:
        if len(arguments) == 1:
            return self._name
        is_first = arguments[1] is None and None not in self._scope.actions.position
        before = " (before the first action)" if is_first else ""
        return f"{self._name}, for the action {arguments[1]!r}{before}"


def _is_hashable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True
