"""Expected free energy, for every sequence of actions at once.

A sequence's score is a sum over its steps, and each step's terms depend only on the belief that is
predicted there. So the predictions make a graph, and one backward pass sums over all sequences.
"""

from typing import NamedTuple

from dfg.core import Array
from dfg.protocol.circuits import CircuitBackend, Outlook
from dfg.protocol.control import Form


class Scored(NamedTuple):
    """For each first action. q(π) ∝ E(π) exp(precision · score)."""

    soft: Array  # (1, A) the log of that, summed over the sequences
    best: Array  # (1, A) the same, for the best sequence
    parts: Array  # (A, 3) of that sequence's score
    depth: int  # short of the horizon if there were too many predictions
    n_values: int  # in the predictions so far


@Form.IRREGULAR
def score(
    backend: CircuitBackend,
    outlook: Outlook,
    counts: Array,
    belief: Array,
    horizon: int,
    precision: float,
    most_values: int,
) -> Scored:
    parameters, n_actions = backend.table_terms(counts, outlook.rows), len(outlook.log_prior)
    beliefs, n_values, weight = belief.reshape(1, -1), 0, 1.0
    parts, gains, children = [], [], []
    for t in range(horizon):
        n_values += len(beliefs) * outlook.circuit.n_outputs
        if t > 0 and n_values > most_values:
            break
        out = backend.flow(outlook.circuit, beliefs, parameters, parameters[:1])
        out = out.reshape(len(beliefs) * n_actions, -1)
        utilities = outlook.utilities[min(t, len(outlook.utilities) - 1)]
        own, log_open = backend.appraise(out, utilities, outlook.n_sensed)
        own = own * (weight * outlook.terms).reshape(1, -1)
        gain = precision * (own[:, 0] + own[:, 1] + own[:, 2]) + log_open
        parts.append(own)
        gains.append(gain.reshape(-1, n_actions) + outlook.log_prior.reshape(1, -1))
        weight *= outlook.discount
        if t + 1 < horizon:
            beliefs, child = backend.merged(out, len(belief))
            children.append(child)

    soft, best, best_parts = gains[-1], gains[-1], parts[-1]
    for t in range(len(gains) - 2, -1, -1):
        later, later_parts = backend.best_of(best, best_parts)
        soft = gains[t] + backend.log_sum(soft)[children[t]].reshape(-1, n_actions)
        best = gains[t] + later[children[t]].reshape(-1, n_actions)
        best_parts = parts[t] + later_parts[children[t]]
    return Scored(soft, best, best_parts, len(gains), n_values)


@Form.IRREGULAR
def decide(
    backend: CircuitBackend,
    outlook: Outlook,
    counts: Array,
    belief: Array,
    horizon: int,
    precision: float,
    most_values: int,
    tie: float,
) -> tuple[Array, int, int, int]:
    """The first action's probabilities, the first of the best sequence, and how far it got."""
    scored = score(backend, outlook, counts, belief, horizon, precision, most_values)
    probs, action = backend.choose(scored.soft, tie)[0], backend.choose(scored.best, tie)[1]
    return probs, action, scored.depth, scored.n_values
