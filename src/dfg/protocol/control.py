"""Running a scheme, and the branches and loops inside one."""

from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple, Protocol, TypeVar

from dfg.core import Array

Record = TypeVar("Record")
Scheme = Callable[..., Record]  # a function whose first argument is the backend

STEP_OVERHEAD = 2000  # what a step of a loop costs however small it is, in visits to an edge


class Form(Enum):
    """What a scheme's loops are like, which says who gains from compiling it whole."""

    REGULAR = "its one loop has steps of one shape; the default"
    STRAIGHT = "a few calls on whole arrays, so Numba leaves it to Python"
    IN_PLACE = "it allocates nothing, so Numba counts no references; JAX never runs it"
    IRREGULAR = "its steps differ in shape, so JAX leaves it to Python"

    def __call__(self, scheme: Scheme[Record]) -> Scheme[Record]:
        """Mark a scheme, as a decorator."""
        vars(scheme)["form"] = self
        return scheme

    @staticmethod
    def of(scheme: Scheme[Any]) -> "Form":
        return vars(scheme).get("form", Form.REGULAR)


class Cost(NamedTuple):
    """Roughly what one run takes, for cutting a batch into chunks and a long loop into slices."""

    work: float = 0  # visits to an edge, at most
    values: int = 1  # held at once
    together: int = 1  # the fewest runs that are worth a thread, if most end long before `work`


class Control(Protocol):
    def run(self, scheme: Scheme[Record], *arguments: Any, cost: Cost = ...) -> Record: ...
    def map(
        self, scheme: Scheme[Record], task: Any, items: Any, *rest: Any, cost: Cost
    ) -> Record: ...

    # inside a scheme
    def select_rows(self, conditions: Array, if_true: Array, if_false: Array) -> Array: ...
    def put(self, table: Array, index: int, row: Array) -> Array: ...
    def repeat(
        self, step: Scheme[Record], backend: Any, problem: Any, state: Record, count: int
    ) -> Record: ...
    def select(self, condition: Array, if_true: Array, if_false: Array) -> Array: ...
    def within(self, messages: Array, count: int) -> Array: ...
    def iterate(
        self,
        step: Scheme[Record],
        backend: Any,
        problem: Any,
        state: Record,
        limit: int,
        work: float,
    ) -> tuple[Record, Array]: ...
    def interrupted(self, done: int, more: int) -> bool: ...

    # around a scheme
    @property
    def xp(self) -> Any: ...
    def precision(self) -> Any: ...
    def is_traced(self, value: Any) -> bool: ...
    def is_tracing(self) -> bool: ...
    def padded(self, length: int, used: set[int]) -> int: ...
    def footprint(self, steps: int, by_step: int, n_edges: int) -> int: ...
    def place(self, record: Record) -> Record: ...
    def constant(self, length: int) -> int: ...
