"""What `Graph.infer` and `Graph.most_probable` return."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array
from dfg.core.status import Status, has_converged, is_ok
from dfg.errors import InvalidInputError
from dfg.graph.engines.answer import Answer
from dfg.graph.engines.inference import PreparedGraph
from dfg.graph.language.binding import Binding
from dfg.graph.language.expressions import View


class RealMarginal(NamedTuple):
    mean: Array
    variance: Array


class DiscreteMarginal(NamedTuple):
    probs: Array  # the view's shape, then values; zero beyond an element's own range
    sizes: Array  # each element's number of values
    states: tuple[str, ...]  # their names, if they have any

    @property
    def mean(self) -> Array:
        return self.probs @ np.arange(self.probs.shape[-1])

    @property
    def variance(self) -> Array:
        return (self.probs * (np.arange(self.probs.shape[-1]) - self.mean[..., None]) ** 2).sum(-1)


class _Report:
    """Attributes:
    exact: whether everything, variances included, is exact up to rounding.
    method: the engines that ran.
    status, ok, converged: a `dfg.Status` as an integer. A failure raises, so `ok` always holds.
    iterations, residual: how message passing ended, if there was any.
    skipped: the maxima whose last update was skipped because an input was improper.
    """

    ok, converged = property(is_ok), property(has_converged)

    def __init__(self, binding: Binding, *parts: Answer) -> None:
        self._binding, self._layouts = binding, dict(binding.layouts)
        self._arrays = {array.name: array for array in self._layouts}
        self.method = " and ".join(dict.fromkeys(part.method for part in parts if part.method))
        self.exact = all(part.exact for part in parts)
        settled = all(part.converged for part in parts)
        self.status = int(Status.OK if settled else Status.NOT_CONVERGED)
        self.iterations = max(part.iterations for part in parts)
        self.residual = max(part.residual for part in parts)
        self.skipped = sum(part.skipped for part in parts)

    def _find(self, key: View | str) -> tuple[View, Array]:
        if isinstance(key, str) and key in self._arrays:
            key = View(self._arrays[key])
        if not isinstance(key, View) or key.array not in self._layouts:
            raise InvalidInputError(
                f"{key!r} is not a variable of this result, nor a slice of one."
            )
        layout = self._layouts[key.array]
        if not key.steps and not layout.shape:  # a model file has thousands of these
            return key, np.array(layout.first)
        return key, key.cells(layout.cells, self._binding.inputs).ids

    def ending(self) -> str:
        if self.exact:
            return f"exact, by {self.method}"
        settled = "converged" if self.converged else "not converged"
        return f"approximate, by {self.method}, {settled} after {self.iterations} iterations"


class Result(_Report):
    """``result[view]``, or ``result[name]``, has `.probs`, or `.mean` and `.variance`.

    A jagged array comes back flat. `log_z` is the natural log of the sum or integral of the
    product of all factors; from message passing it is Bethe's estimate.
    """

    def __init__(
        self, graph: PreparedGraph, discrete: Answer, real: Answer, joints: Callable[..., Array]
    ) -> None:
        super().__init__(graph.factors, discrete, real)
        self.log_z = discrete.log_z + real.log_z
        self._probs, self._moments = discrete.values, real.values
        self._start, self._joints = graph.discrete.start, joints

    def pair_probs(self, first: View | str, second: View | str) -> Array:
        """The joint of two discrete views, element by element. It runs the inference again.

        Its axes are the views' shape, the first one's values and the second one's.
        """
        views = [self._find(key)[0] for key in (first, second)]
        cells, pairs = self._binding.aligned(views, self._binding.discrete, kept=False)
        if pairs.size == 0:
            return np.zeros((*cells.ids.shape, *(self._layouts[v.array].widest for v in views)))
        joint = self._joints(pairs)
        return joint.reshape(*cells.ids.shape, *joint.shape[1:])

    def __getitem__(self, key: View | str) -> Any:
        view, ids = self._find(key)
        if view.array.is_real:
            return RealMarginal(*self._moments[:, ids])
        layout, states = self._layouts[view.array], view.array.states
        if ids.ndim == 0:
            probs = self._probs[self._start[int(ids)] : self._start[int(ids) + 1]]
            return DiscreteMarginal(probs, len(probs), states)
        first, end = self._start[layout.first], self._start[layout.first + len(layout.marks)]
        whole = self._probs[first:end]
        sizes = np.array(self._binding.sizes(view, ids))
        width = int(sizes.max(initial=0))
        if ids is layout.cells.ids and whole.size == ids.size * width:
            return DiscreteMarginal(whole.reshape(*ids.shape, width), sizes, states)
        own = np.arange(width) < sizes[..., None]
        places = np.where(own, self._start[ids][..., None] + np.arange(width), 0)
        return DiscreteMarginal(self._probs[places] * own, sizes, states)

    def __repr__(self) -> str:
        return f"<Result: log Z {self.log_z:.6g}, {self.ending()}>"


class Assignment(_Report):
    """``assignment[view]`` holds the values, and `log_weight` the log of the factors' product.

    A value is a position, marked as one where a number could be taken for a state's name.
    """

    def __init__(self, binding: Binding, answer: Answer) -> None:
        super().__init__(binding, answer)
        self.log_weight, self._values = answer.log_z, answer.values

    def __getitem__(self, key: View | str) -> Array:
        view, ids = self._find(key)
        return view.array.axis.marked(self._values[ids]) if view.array.states else self._values[ids]

    def __repr__(self) -> str:
        return f"<Assignment: log weight {self.log_weight:.6g}, {self.ending()}>"
