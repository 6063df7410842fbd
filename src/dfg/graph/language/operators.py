"""Every operator that an expression lacks raises a `GraphError`, in Python and in NumPy."""

import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from dfg.errors import GraphError

# NumPy turns `array + expression` into one of these.
METHOD_OF_UFUNC = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.divide: "truediv",
    np.floor_divide: "floordiv",
    np.power: "pow",
    np.matmul: "matmul",
    np.negative: "neg",
}


def _refused(operation: str) -> Callable[..., Any]:
    return lambda self, *_: self.refuse(operation)


class Expression:
    """A part of a statement. Subclasses add the operators that they have."""

    advice = "Give it to a statement as it is; to go on from it, define a variable by it first."

    def refuse(self, operation: str) -> NoReturn:
        raise GraphError("kind", f"{self!r} does not support {operation}. {self.advice}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if ufunc not in METHOD_OF_UFUNC or method != "__call__" or options:
            self.refuse(f"numpy.{ufunc.__name__}")
        name, first, last = METHOD_OF_UFUNC[ufunc], operands[0], operands[-1]
        if isinstance(first, Expression):
            return getattr(operator, name)(*operands)
        return getattr(last, f"__r{name}__")(first)

    def __array_function__(self, function: Callable[..., Any], *_: Any) -> Any:
        self.refuse(f"numpy.{function.__name__}")

    __add__ = __radd__ = __pos__ = _refused("+")
    __sub__ = __rsub__ = __neg__ = _refused("-")
    __mul__ = __rmul__ = _refused("*")
    __truediv__ = __rtruediv__ = _refused("division")
    __floordiv__ = __rfloordiv__ = _refused("//")
    __mod__ = __rmod__ = __divmod__ = __rdivmod__ = _refused("%")
    __pow__ = __rpow__ = _refused("**")
    __matmul__ = __rmatmul__ = _refused("@")
    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __invert__ = _refused("logic")
    __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = _refused("shifts")
    # Python would answer == by identity, and a statement would take that False for a constant.
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refused("comparison")
    __hash__ = object.__hash__
    __abs__ = _refused("abs")
    __round__ = __floor__ = __ceil__ = __trunc__ = _refused("rounding")
    __bool__ = __int__ = __float__ = __index__ = _refused("use as a Python number or truth value")
    __getitem__ = _refused("indexing")
    __setitem__ = _refused("assignment")
    __iter__ = _refused("iteration")
