"""Making machine code only for the functions that Python calls."""

from graphlib import TopologicalSorter
from types import SimpleNamespace
from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from dfg.core.interrupts import checkpoint


class LinkOnlyLibrary(JITCodeLibrary):
    """Keeps a function as LLVM IR for its callers, and makes no machine code of its own.

    Numba links, optimises and emits each function together with all that it calls, so the
    innermost loops would be compiled again at every level above them.
    """

    codegen = SimpleNamespace(set_env=lambda name, environment: None)
    attributes: tuple[str, ...] = ()  # LLVM's, for the function

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """Everything that an entry point needs from here down, linked once, callers first."""
        callees: dict[Any, list[Any]] = {}
        waiting = [self]
        while waiting:
            library = waiting.pop()
            if library not in callees:
                deferred = isinstance(library, LinkOnlyLibrary)
                callees[library] = library._linking_libraries if deferred else []
                waiting += callees[library]
        order = reversed([*TopologicalSorter(callees).static_order()])
        merged, *others = map(_own_module, order)
        merged = merged.clone()
        for module in others:
            merged.link_in(module, preserve=True)
        return merged


def _own_module(library: Any) -> Any:
    """A library's code, in a form that may be linked twice, and dropped once it is inlined."""
    if not isinstance(library, LinkOnlyLibrary):
        return library._get_module_for_linking()
    # Numba would mark a copy, since it runs the original.
    for function in library._final_module.functions:
        if not function.is_declaration and function.linkage == Linkage.external:
            function.linkage = Linkage.linkonce_odr
            for attribute in library.attributes:
                function.add_function_attribute(attribute)
    return library._final_module


class WholeProgramLibrary(JITCodeLibrary):
    """An entry point and all that it calls, which nothing else can call.

    LLVM may then drop the arguments that a function does not use. Each array is seven of them.
    """

    _optimize_functions = LinkOnlyLibrary._optimize_functions  # once, as a whole, is enough

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and function.name.startswith("_ZN3dfg"):
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class LinkOnlyCompiler(Compiler):
    attributes: tuple[str, ...] = ()

    def __init__(self, *arguments: Any) -> None:
        checkpoint()  # between two functions, compiling can be given up
        super().__init__(*arguments)
        self.state.library = LinkOnlyLibrary(self.state.targetctx.codegen(), "dfg")
        self.state.library.attributes = self.attributes


class CompactCompiler(LinkOnlyCompiler):
    """For code that only steers: unrolling and vectorising it would be most of the wait."""

    attributes = ("optsize",)


class ApartCompiler(LinkOnlyCompiler):
    """For a long function with several callers, which is then compiled once."""

    attributes = ("noinline",)
