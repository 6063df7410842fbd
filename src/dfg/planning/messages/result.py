"""`Plan`: what `dfg.plan` returns."""

from functools import cached_property
from typing import Any

import numpy as np

from dfg.core import Array
from dfg.core.notebook import html_table
from dfg.core.status import Status, has_converged, is_ok
from dfg.errors import InvalidInputError
from dfg.model import Model
from dfg.planning.messages.details import PlanChannels, iterated_marginals, outright_details
from dfg.planning.messages.request import Request
from dfg.protocol.messages import AnyQuery, Channels, Decision, Messages


class Plan:
    """A decision, or a batch of them: then every attribute gains a leading axis.

    An item that failed has action -1, zero probabilities, infinite free energy, and a `status`
    that says why. ``plan[i]`` is item i as a plan of its own.
    """

    def __init__(
        self,
        request: Request,
        query: AnyQuery,
        decision: Decision,
        messages: Messages | None = None,
        start: Messages | None = None,
        items: "list[Plan] | None" = None,
    ) -> None:
        self._request, self._query, self._decision = request, query, decision
        self._messages, self._start, self._items = messages, start, items

    @property
    def action(self) -> Array:
        """The most probable first action. Those tied to within rounding give the lowest."""
        return self.model.action_axis.marked(self._decision.action)

    @property
    def action_name(self) -> Any:
        """What the model calls that action, or None where there is none. A batch has a list."""
        names = np.array([*self.model.action_axis, None], object)
        return names[np.asarray(self.action)[None]].tolist()[0]

    @property
    def action_probs(self) -> Array:
        """q(u_0), of shape (A,)."""
        return self._decision.action_probs

    @property
    def free_energy(self) -> Array:
        """Minus the Bethe estimate of log Z, with the channels as they ended."""
        return self._decision.free_energy

    @property
    def status(self) -> Array:
        """A `dfg.Status`, as an integer."""
        return self._decision.status

    ok = property(is_ok)
    converged = property(has_converged)

    @property
    def residual(self) -> Array:
        """The largest relative rise of a log message in the last iteration."""
        return self._decision.residual

    @property
    def iterations(self) -> Array:
        """How many ran: fewer than asked for if the messages came to rest; 1 if outright."""
        return self._decision.iterations

    @property
    def model(self) -> Model:
        return self._request.model

    @property
    def method(self) -> str:
        return self._request.settings.method

    @property
    def horizon(self) -> int:
        return self._request.settings.horizon

    @property
    def is_batch(self) -> bool:
        return self._query.state_belief.ndim == 2

    @cached_property
    def state_marginals(self) -> Array:
        """q(x_t) for t = 0 … T, of shape (T+1, S). Computed on first use."""
        request, xp = self._request, self._request.backend.xp
        if self.is_batch:
            return xp.stack([item.state_marginals for item in self._all_items()])
        if self._messages is None:
            logs = self._outright_details[0]
        else:
            logs = iterated_marginals(request, self._query, self._start, self._messages)
        return self.model.as_stated(xp.exp(logs[: self.horizon + 1]))

    @cached_property
    def channels(self) -> Any:
        """The `PlanChannels`, or a list of them for a batch. Computed on first use."""
        if self.is_batch:
            return [item.channels for item in self._all_items()]
        logs = self._outright_details[1] if self._messages is None else self._messages.channels
        return PlanChannels(self._request, logs)

    @cached_property
    def _outright_details(self) -> tuple[Array, Channels]:
        return outright_details(self._request, self._query)

    def _all_items(self) -> "list[Plan]":
        return [self[i] for i in range(self._query.batch_size)]

    def __getitem__(self, index: int) -> "Plan":
        if not self.is_batch:
            raise InvalidInputError("This plan is not a batch, so it has no items.")
        index = range(self._query.batch_size)[index]
        if self._items:
            return self._items[index]
        # A batch keeps no messages, so the item is solved again.
        query = self._query.item(index)
        return Plan(self._request, query, *self._request.solve(query, None))

    def __repr__(self) -> str:
        title = f"<Plan: {self.method}, horizon {self.horizon}"
        if self._request.backend.is_traced(self._decision):
            return f"{title}, traced>"
        if self.is_batch:
            codes, counts = np.unique(np.asarray(self.status), return_counts=True)
            tally = ", ".join(f"{n} {Status(c).name}" for c, n in zip(codes, counts, strict=True))
            return f"{title}, batch of {self._query.batch_size}: {tally}>"
        probs = np.array2string(np.asarray(self.action_probs), precision=3, suppress_small=True)
        energy = f"free energy {self.free_energy:.4g}"
        return f"{title}, action {self.action_name} of {probs}, {energy}, {self._ending()}>"

    def _repr_html_(self) -> str | None:
        if self.is_batch or self._request.backend.is_traced(self._decision):
            return None  # the notebook falls back on the plain text
        facts = {}
        for action, p in enumerate(self.action_probs.tolist()):
            chosen = " ← chosen" if action == int(self.action) else ""
            facts[f"action {self.model.action_axis[action]}"] = (
                f"{p:.3f} {'█' * round(20 * p)}{chosen}"
            )
        facts |= {"free energy": f"{self.free_energy:.4g}", "ending": self._ending()}
        return html_table(f"Plan by {self.method}, horizon {self.horizon}", facts)

    def _ending(self) -> str:
        if not self.ok:
            return Status(int(self.status)).name
        settled = "converged" if self.converged else "not converged"
        return (
            "solved outright"
            if self._request.is_outright
            else f"{settled} after {self.iterations} iterations"
        )

    def tree_flatten(self) -> tuple[tuple[Any, ...], Request]:
        """For JAX, so that a transformed function may take or return a whole plan."""
        return (self._query, self._decision, self._messages, self._start), self._request

    @classmethod
    def tree_unflatten(cls, request: Request, children: tuple[Any, ...]) -> "Plan":
        return cls(request, *children)
