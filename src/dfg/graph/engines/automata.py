"""Counters and runs: chains s[i] = f(s[i-1], input[i]) whose inputs have no other links.

That is a planning problem with the inputs as actions, so it runs on the planners' passes, and f
is never expanded into a table of transitions.
"""

from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.graph.engines.answer import Answer, Impossible
from dfg.graph.engines.discrete import Discrete
from dfg.graph.engines.ordering import degrees
from dfg.graph.language.statements import Functions
from dfg.model.dynamics import Dynamics
from dfg.model.transitions import from_next_state
from dfg.protocol import Backend
from dfg.protocol.messages import Backup, Kernel, Trellis


class Automaton(NamedTuple):
    states: Array  # (T+1,)
    inputs: Array  # (T,)
    table: Array  # (states, inputs)
    base: Functions | None  # the first state, as a function of one more input

    @property
    def variables(self) -> Array:
        first_input = [self.base.variables[0]] if self.base else []
        return np.concatenate([self.states, self.inputs, *first_input])


def _chains(functions: Functions) -> list[Automaton]:
    """The runs of factors in which each feeds the next, by whichever input and direction."""
    variables, table = functions
    if len(variables) != 3:
        return []
    readings = [
        (scope[:, ::direction], own)
        for scope, own in ((variables, table), (variables[[1, 0, 2]], table.T))
        for direction in (1, -1)
    ]
    n_fed = [(state[1:] == result[:-1]).sum() for (state, _, result), _ in readings]
    (state, given, result), table = readings[np.argmax(n_fed)]
    runs = np.split(np.arange(len(state)), np.flatnonzero(state[1:] != result[:-1]) + 1)
    return [
        Automaton(np.append(state[run[0]], result[run]), given[run], table, None) for run in runs
    ]


def split_off(graph: Discrete) -> tuple[list[Automaton], Discrete]:
    """The automata, and the rest of the graph without their factors."""
    if not graph.functions:
        return [], graph
    uses = degrees([scope for scope, _ in (*graph.tables, *graph.functions)], len(graph.sizes))
    bases = {
        int(variables[1, i]): Functions(variables[:, i : i + 1], table)
        for variables, table in graph.functions
        if len(variables) == 2
        for i in range(variables.shape[1])
    }
    found, taken = [], np.zeros(len(graph.sizes), bool)
    for automaton in (each for functions in graph.functions for each in _chains(functions)):
        automaton = automaton._replace(base=bases.get(automaton.states[0]))
        own_uses = 3 * len(automaton.inputs) + (2 if automaton.base else 0)
        members = automaton.variables
        if uses[members].sum() == own_uses and len(np.unique(members)) == len(members):
            found.append(automaton)
            taken[members] = True
    others = [Functions(v[:, ~taken[v[-1]]], table) for v, table in graph.functions]
    return found, graph.with_functions([f for f in others if f.variables.size])


def bytes_needed(graph: Discrete, automaton: Automaton) -> int:
    """For each step and state: four arrays with an entry for each input, and six without."""
    width, n_inputs = int(graph.sizes[automaton.states].max()), automaton.table.shape[1]
    return 8 * (len(automaton.inputs) + 4) * width * (4 * n_inputs + 6)


def solve(
    backend: Backend, graph: Discrete, unary: Array, automaton: Automaton, maximise: bool
) -> Answer:
    states, inputs, table, base = automaton
    width, horizon = int(graph.sizes[states].max()), len(inputs)
    table = np.pad(table[:width], ((0, max(0, width - len(table))), (0, 0))).clip(max=width - 1)
    dynamics = Dynamics(*from_next_state(table[:, :, None]))
    edges, local = backend.place(dynamics.edges), graph.padded(unary, states, width)
    choices = graph.padded(unary, inputs, table.shape[1])
    no_weights = np.zeros(edges.log_weights.shape)
    kernel = Kernel(choices[:, :, None].copy(), no_weights, np.zeros((1, width)))
    flat, start = np.zeros(local.shape), np.zeros(width)
    trellis, backup = Trellis(edges, kernel, local, horizon), Backup(1.0, 1.0, maximise, None)
    _, values, log_scale = map(np.asarray, backend.backward(trellis, flat[:1], backup, flat, 1.0))
    combine = np.maximum if maximise else np.logaddexp
    ahead = local[0] + combine.reduce(values[0], axis=0)

    # The first state's own input, if it has one; otherwise the state stands in for it.
    leads_to, first = np.arange(width), np.zeros(width)
    if base:
        first = unary[graph.places(base.variables[0])]
        leads_to, start = base.table[: len(first)], np.full(width, -np.inf)
        np.logaddexp.at(start, leads_to, first)
    first = first + ahead[leads_to]
    log_z = float(combine.reduce(first) + log_scale)
    if maximise and log_z > -np.inf:
        path, moves = [leads_to[first.argmax()]], []
        for step in values:
            moves.append(step[:, path[-1]].argmax())
            path.append(table[path[-1], moves[-1]])
        if base:
            moves.append(first.argmax())
        return Answer(np.array(path + moves), log_z, "automaton")

    alpha = np.asarray(backend.forward(trellis, start[None], flat, 1.0)) + local
    if log_z == -np.inf:
        raise Impossible(states[np.argmin(alpha.max(axis=1))])
    pairs = (values + alpha[:-1, None]).reshape(horizon, -1)
    pairs = np.exp(np.asarray(backend.normalise(pairs))).reshape(values.shape)
    last = np.exp(np.asarray(backend.normalise(alpha[-1:])))
    marginals = [
        graph.unpadded(np.vstack([pairs.sum(axis=1), last]), states),
        graph.unpadded(pairs.sum(axis=2), inputs),
    ]
    if base:
        marginals.append(np.exp(first - np.logaddexp.reduce(first)))
    return Answer(np.concatenate(marginals), log_z, "automaton")
