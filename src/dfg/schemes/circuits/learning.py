"""The filter that learns: each observation adds its expected counts to the tables."""

from dfg.core import Array
from dfg.protocol.circuits import CircuitBackend, Sieve
from dfg.protocol.control import Form
from dfg.protocol.factored import UNKNOWN


def learnt(counts: Array, prior: Array, news: Array, forgetting: Array) -> Array:
    """The counts fall back towards their prior by a share, and gain the news."""
    return counts - forgetting * (counts - prior) + news


@Form.IRREGULAR
def step(
    backend: CircuitBackend,
    sieve: Sieve,
    belief: Array,
    counts: Array,
    block: int,
    shown: Array,
    likelihoods: Array,
    learns: bool,
    rate: float,
    forgetting: float,
    floor: float,
) -> tuple[Array, Array, float]:
    """The next belief and counts, and the log evidence. `likelihoods` has one for each gate.

    Whatever is possible keeps the probability `floor`. A table is updated only if it took part.
    """
    parameters, met = backend.table_terms(counts, sieve.rows), shown[sieve.channel]
    is_open = sieve.outcome < 0
    gates = (is_open | (met < 0) | (met == sieve.outcome)) * likelihoods
    inputs = ((sieve.blocks == block) * belief.reshape(1, -1)).reshape(1, -1)
    joint = backend.flow(sieve.circuit, inputs, parameters, gates)[0]
    evidence = backend.run_sums(joint, sieve.first)
    worth = 1 / (evidence + (evidence == 0))
    if learns:
        is_counted = 1.0 * ((met != UNKNOWN) | (is_open & (shown != UNKNOWN).any()))
        used = backend.uses(sieve.circuit, inputs[0], parameters, gates, worth, is_counted)
        news = used[1 : 1 + len(counts)] * sieve.learns
        took_part = backend.run_sums(news, sieve.first_count) > 0
        counts = learnt(counts, sieve.prior, rate * news, forgetting * took_part)
    log_evidence = backend.safe_log(evidence[sieve.first[:-1]]).sum()
    return joint * worth + floor * (joint > 0), counts, log_evidence


@Form.IRREGULAR
def surviving(backend: CircuitBackend, belief: Array, goes_on: Array) -> Array:
    """Given that the episode goes on, if it can. A model that can end has one group."""
    mass = (belief * goes_on).sum()
    return belief * (goes_on + (mass == 0)) / (mass + (mass == 0))
