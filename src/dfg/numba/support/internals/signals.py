"""Compiled code that can be interrupted, and that a signal cannot crash.

Python runs a signal's handler at its next bytecode. To hand back an array or a named tuple, Numba
runs some, and does not check whether that raised. Here results are handed back by C calls alone.
"""

from functools import partial
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.compiler import Compiler
from numba.core.pythonapi import PythonAPI

from dfg.core import interrupts
from dfg.numba.support.internals.linking import WholeProgramLibrary


def _has_raised(api: Any) -> Any:
    return cgutils.is_not_null(api.builder, api.err_occurred())


def emit_poll(context: Any, builder: Any) -> Any:
    """Visit `interrupts.checkpoint`; whether it has raised, now or earlier in this call.

    The exception waits until the call returns, since unwinding compiled code leaks its arrays.
    """
    api = context.get_python_api(builder)
    gil = api.gil_ensure()
    with builder.if_then(builder.not_(_has_raised(api))):
        module = api.import_module(context.insert_const_string(builder.module, interrupts.__name__))
        with builder.if_then(cgutils.is_not_null(builder, module)):
            api.decref(api.call_method(module, interrupts.checkpoint.__name__))
            api.decref(module)
    raised = _has_raised(api)
    api.gil_release(gil)
    return raised


class _Boxer(PythonAPI):
    """Takes classes from the function's constants, where Numba would unpickle them."""

    def __init__(self, context: Any, builder: Any, environment: Any) -> None:
        super().__init__(context, builder)
        self._environment = environment

    def _constant(self, value: Any) -> Any:
        return self._environment.read_const(self._environment.add_const(value))

    def serialize_object(self, value: Any) -> Any:
        return value

    def unserialize(self, value: Any) -> Any:
        return self._constant(value)

    def from_native_value(self, kind: Any, value: Any, environment: Any = None) -> Any:
        if not isinstance(kind, types.BaseNamedTuple):
            return super().from_native_value(kind, value, environment)
        fields = super().from_native_value(types.Tuple(tuple(kind)), value, environment)
        arguments = self._constant(kind.instance_class), fields
        record = self.call_function_objargs(self._constant(tuple.__new__), arguments)
        self.decref(fields)
        return record


class _Returner(PythonAPI):
    """Raises what a poll left waiting, in place of the result."""

    def return_none(self) -> None:
        with self.builder.if_then(_has_raised(self)):
            self.builder.ret(self.get_null_object())
        super().return_none()

    def from_native_return(self, kind: Any, value: Any, environment: Any) -> Any:
        with self.builder.if_then(_has_raised(self)):
            if self.context.enable_nrt:
                self.context.nrt.decref(self.builder, kind, value)
            self.builder.ret(self.get_null_object())
        boxer = _Boxer(self.context, self.builder, environment)
        return boxer.from_native_return(kind, value, environment)


class SignalSafeCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        context = self.state.targetctx
        self.state.targetctx = context.subtarget(get_python_api=partial(_Returner, context))
        self.state.library = WholeProgramLibrary(context.codegen(), "dfg")
        self.state.library.enable_object_caching()
