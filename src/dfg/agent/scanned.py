"""An agent's replay as one JAX computation."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from dfg import jax as backend
from dfg.agent.records import Records
from dfg.core import Array, checks, limits
from dfg.errors import InvalidInputError
from dfg.filtering.grouped import read_rates
from dfg.jax.logspace import scale
from dfg.model import FactoredModel
from dfg.model.circuits.circuits import Circuits
from dfg.model.factored.tables import is_traced
from dfg.planning.efe import EFE, EfePlanner, checked
from dfg.planning.messages.traced import TracedPlanner
from dfg.planning.registry import check_method, check_options
from dfg.schemes.circuits import efe, learning
from dfg.schemes.messages.methods import METHOD_TABLE

FLOOR = {np.dtype(np.float32): 1e-18, np.dtype(np.float64): 1e-150}


class Mind(NamedTuple):
    """What one step hands to the next."""

    belief: Array
    counts: Array
    is_possible: Array  # 1 or 0


def scanned(model: FactoredModel, records: Records, method: str, options: dict[str, Any]) -> Array:
    """The terms (subjects, steps)."""
    replay = Replay(model, method, {name: own for name, own in options.items() if own is not None})
    terms = jax.vmap(replay.run)(
        jnp.asarray(records.shown), jnp.asarray(records.actions), jnp.asarray(records.is_valid)
    )
    terms = jnp.where(replay.are_options_valid(), terms, -np.inf)
    return jnp.where(np.arange(terms.shape[1])[None] < records.lengths[:, None], terms, 0.0)


def _with_forward_slopes(filtered: Callable[..., Mind]) -> Any:
    """A rate is one number, so its slopes can go with the filter, and spare a backward scan."""

    def jvp(arguments: tuple[Any, ...], changes: tuple[Any, ...]) -> tuple[Mind, Mind]:
        (rates, records), terms = arguments, []
        for i, change in enumerate(changes[0]):
            if not isinstance(change, SymbolicZero):
                minds, slopes = jax.jvp(
                    lambda rate, i=i: filtered([*rates[:i], rate, *rates[i + 1 :]], records),
                    (rates[i],),
                    (jnp.ones_like(rates[i]),),
                )
                terms.append([slope * change for slope in slopes])
        return minds, Mind._make(map(sum, zip(*terms, strict=True)))

    function = jax.custom_jvp(filtered)
    function.defjvp(jvp, symbolic_zeros=True)
    return function


class Replay:
    def __init__(self, model: FactoredModel, method: str, options: dict[str, Any]) -> None:
        check_method(method)
        if method != EFE and method not in METHOD_TABLE:
            raise InvalidInputError(
                f"JAX cannot trace the method {method!r}. Call it outside jit, vmap and grad."
            )
        self._model, self._circuits = model, Circuits(model, ())
        self._sieve = self._circuits.sieve_for(jnp)
        given = [options.pop(name, None) for name in ("learning_rate", "forgetting")]
        learning_rate, forgetting = (1.0 if backend.is_traced(own) else own for own in given)
        rates = read_rates(model, learning_rate, forgetting)
        self._learns = rates.learning > 0
        self._rates = [
            own if backend.is_traced(own) else rate for own, rate in zip(given, rates, strict=True)
        ]
        precision = options.pop("precision", model.precision if method == EFE else 1.0)
        self._precision = precision if backend.is_traced(precision) else checks.precision(precision)
        limit = options.pop("max_steps", None if "horizon" in options else model.max_steps)
        self._limit = limit and checks.count("max_steps", limit, 1)
        check_options(method, options)
        if method == EFE:
            planner = EfePlanner(model, **options)
            self._outlook = self._circuits.outlook(planner.terms, jnp)
            self._horizon, self._scores = planner.horizon, self._by_efe
        else:
            changing = self._circuits.counts.traced_model(self._sieve.prior + jnp.zeros(()))
            self._planner = TracedPlanner(changing, method=method, max_steps=self._limit, **options)
            self._horizon, self._scores = self._planner.horizon, self._by_messages

    def are_options_valid(self) -> Array:
        """Those that are traced could not be checked."""
        rate, forgetting = self._rates
        return (self._precision > 0) & (rate >= 0) & (forgetting >= 0) & (forgetting <= 1)

    def run(self, shown: Array, actions: Array, is_valid: Array) -> Array:
        """One subject. Only the filter goes step by step; the scores are found for all at once."""
        n_steps, n_actions = len(actions), self._model.n_actions
        if n_steps > (self._limit or n_steps):
            raise InvalidInputError(f"There are {n_steps:,} steps, but max_steps={self._limit}.")
        stay = n_actions + n_actions % self._circuits.n_stays
        blocks = jnp.concatenate([jnp.array([stay], actions.dtype), actions[:-1]])
        minds, scores = self._minds(blocks, shown, is_valid), []
        horizons = np.minimum(self._horizon, (self._limit or 2**30) - np.arange(n_steps))
        for first, last in itertools.pairwise(
            np.flatnonzero(np.diff(horizons, prepend=0, append=0))
        ):
            scored = jax.vmap(partial(self._scores, horizon=int(horizons[first])))
            scores.append(
                scored(minds.belief[first:last], minds.counts[first:last], blocks[first:last])
            )
        is_taken = actions[:, None] == np.arange(n_actions)
        terms = jnp.where(is_taken, backend.normalise(jnp.concatenate(scores)), 0.0).sum(axis=1)
        return jnp.where(minds.is_possible > 0, terms, -np.inf)

    def _minds(self, *records: Array) -> Mind:
        """After each step's observation."""
        parts, counts = self._model.parts, self._sieve.prior
        parameters = backend.table_terms(counts, self._sieve.rows)
        belief = backend.flow(self._circuits.start, np.ones((1, 1)), parameters, np.ones(1))[0]
        first = Mind(belief, counts, jnp.ones((), belief.dtype))

        def filtered(rates: list[Array], records: tuple[Array, ...]) -> Mind:
            step = jax.checkpoint(partial(self._observed, rates), prevent_cse=False)
            return jax.lax.scan(step, first, records)[1]

        if any(map(is_traced, (*parts.sensors, *parts.steps, *parts.starts))):
            return filtered(self._rates, records)
        return _with_forward_slopes(filtered)(self._rates, records)

    def _observed(
        self, rates: list[Array], mind: Mind, record: tuple[Array, ...]
    ) -> tuple[Mind, Mind]:
        (block, shown, is_valid), circuits = record, self._circuits
        state = backend, self._sieve, mind.belief, mind.counts, block
        evidence = shown, circuits.unsoftened, self._learns, *rates, FLOOR[mind.belief.dtype]
        belief, counts, log_evidence = learning.step(*state, *evidence)
        is_possible = (mind.is_possible > 0) & is_valid & (log_evidence > -np.inf)
        belief = jnp.where(is_possible, belief, mind.belief)
        if circuits.goes_on is not None:
            belief = learning.surviving(backend, belief, circuits.goes_on)
        return (after := Mind(belief, counts, is_possible.astype(belief.dtype))), after

    def _by_efe(self, belief: Array, counts: Array, block: Array, horizon: int) -> Array:
        question = counts, belief, horizon, self._precision, limits.EFE_VALUES.most
        return checked(efe.score(backend, self._outlook, *question), horizon).soft[0]

    def _by_messages(self, belief: Array, counts: Array, block: Array, horizon: int) -> Array:
        last = jnp.minimum(block, self._model.n_actions)
        joint = self._planner.joint(self._circuits.grouping, belief, last)
        scores = self._planner.scores(self._circuits.counts.traced_model(counts), joint, horizon)
        return scale(scores, self._precision)
