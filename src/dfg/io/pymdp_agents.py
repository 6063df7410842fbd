"""One description of pymdp's three forms: an agent of pymdp 1.0, a legacy one, and plain tables."""

import inspect
import itertools
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dfg.core import Array, checks, limits
from dfg.errors import InvalidInputError
from dfg.model.factored.model import EFE_TERMS

SWITCHES = ("use_utility", "use_states_info_gain", "use_param_info_gain")
UNSUPPORTED = {
    "use_inductive": "give the goal states H to the planner as goal=",
    "preprocess_fn": "a model takes each modality's outcome as it is, so apply the function first",
    "sophisticated": 'look-ahead over beliefs is what method="auto" does',
}


class Described(NamedTuple):
    """Tables have the axes of pymdp 1.0, without the batch."""

    A: Sequence[Any]
    B: Sequence[Any]
    C: Sequence[Any]
    D: Sequence[Any]
    A_dependencies: Sequence[Sequence[int]]
    B_dependencies: Sequence[Sequence[int]]
    B_action_dependencies: Sequence[Sequence[int]]
    policies: Array  # (policies, steps, factors)
    habit: Any
    gamma: float
    terms: tuple[str, ...]
    counts: Mapping[str, Sequence[Any] | None]  # for "A" and "B"
    learnt: Mapping[str, Container[int]]


def described(agent: Any, item: int | None, tables: dict[str, Any]) -> Described:
    if agent is None:
        try:
            inspect.signature(_of_tables).bind(**tables)
        except TypeError as error:
            raise InvalidInputError(
                f"Give a pymdp agent, or its tables A= and B=: {error}."
            ) from None
        return _of_tables(**tables)
    if tables:
        raise InvalidInputError(f"Give an agent or tables, not both; got {', '.join(tables)}.")
    if isinstance(agent, Mapping) and {"A", "B"} <= agent.keys():
        from pymdp.agent import Agent

        agent = Agent(**agent)
    for flag, reason in UNSUPPORTED.items():
        if given := getattr(agent, flag, None):
            shown = flag if callable(given) else f"{flag}=True"
            raise InvalidInputError(f"An agent with {shown} cannot be imported: {reason}.")
    if hasattr(agent, "A_factor_list"):
        return _of_legacy(agent)
    if not hasattr(agent, "batch_size") or not hasattr(agent, "B_dependencies"):
        raise InvalidInputError(f"agent must be a pymdp Agent; got {agent!r}.")
    if item is None and agent.batch_size > 1:
        raise InvalidInputError(f"The agent has batch_size={agent.batch_size}. Choose with item=.")
    return _of_current(agent, checks.count("item", item or 0, 0, agent.batch_size - 1))


def _terms(*switches: Any) -> tuple[str, ...]:
    return tuple(term for term, is_on in zip(EFE_TERMS, switches, strict=True) if is_on)


def _of_current(agent: Any, item: int) -> Described:
    def own(tables: Any) -> Any:
        return tables and [None if table is None else table[item] for table in tables]

    return Described(
        own(agent.A),
        own(agent.B),
        own(agent.C),
        own(agent.D),
        agent.A_dependencies,
        agent.B_dependencies,
        agent.B_action_dependencies,
        np.asarray(agent.policies.policy_arr),
        agent.E[item],
        float(agent.gamma[item]),
        _terms(*(getattr(agent, name) for name in SWITCHES)),
        {"A": own(agent.pA), "B": own(agent.pB)},
        {"A": range(len(agent.A) * agent.learn_A), "B": range(len(agent.B) * agent.learn_B)},
    )


def _of_legacy(agent: Any) -> Described:
    """It has time as the last axis of C, and takes the log of its softmax."""
    if agent.H is not None:
        raise InvalidInputError(
            f"An agent with H cannot be imported: {UNSUPPORTED['use_inductive']}."
        )

    def chosen(which: Any, tables: Any) -> Container[int]:
        return range(len(tables)) if isinstance(which, str) else [*which]

    return Described(
        [*agent.A],
        [*agent.B],
        [(table - np.logaddexp.reduce(table)).T for table in map(np.asarray, agent.C)],
        [*agent.D],
        agent.A_factor_list,
        agent.B_factor_list,
        [[f] for f in range(len(agent.B))],
        np.array(agent.policies),
        agent.E,
        float(agent.gamma),
        _terms(*(getattr(agent, name) for name in SWITCHES)),
        {"A": agent.pA, "B": agent.pB},
        {
            "A": chosen(agent.modalities_to_learn, agent.A),
            "B": chosen(agent.factors_to_learn, agent.B),
        },
    )


def _of_tables(
    A: Any,
    B: Any,
    C: Any = None,
    D: Any = None,
    pA: Any = None,
    pB: Any = None,
    A_dependencies: Any = None,
    B_dependencies: Any = None,
    policy_len: int = 1,
    gamma: float = 1.0,
    use_utility: bool = True,
    use_states_info_gain: bool = True,
    use_param_info_gain: bool = False,
) -> Described:
    """With the defaults of pymdp 1.0, but that counts which are given are learnt."""
    a, b = _listed("A", A, None), _listed("B", B, None)
    factors = range(len(b))
    a_parents = _parents("A", A_dependencies or [factors] * len(a), a, len(b), 1)
    b_parents = _parents("B", B_dependencies or [[f] for f in factors], b, len(b), 2)
    controls = [table.shape[-1] for table in b]
    limits.FACTORED_VALUES.check(np.prod(controls, dtype=float), "The joint actions")
    actions = np.array([*itertools.product(*map(range, controls))])
    return Described(
        a,
        b,
        [np.zeros(len(table)) for table in a] if C is None else _listed("C", C, len(a)),
        [np.full(len(table), 1 / len(table)) for table in b]
        if D is None
        else _listed("D", D, len(b)),
        a_parents,
        b_parents,
        [[f] for f in factors],
        np.broadcast_to(
            actions[:, None], (len(actions), limits.HORIZON.read("policy_len", policy_len), len(b))
        ),
        None,
        gamma,
        _terms(use_utility, use_states_info_gain, use_param_info_gain),
        {
            "A": None if pA is None else _listed("pA", pA, len(a)),
            "B": None if pB is None else _listed("pB", pB, len(b)),
        },
        {"A": range(len(a)), "B": factors},
    )


def _listed(name: str, tables: Any, count: int | None) -> list[Any]:
    is_list = isinstance(tables, list | tuple) or getattr(tables, "dtype", None) == np.dtype(object)
    if not is_list or len(tables) != (count or max(len(tables), 1)):
        raise InvalidInputError(f"{name} must be a list of {count or 'one or more'} arrays.")
    return [
        None if own is None and name[0] == "p" else checks.numbers(f"{name}[{i}]", own)
        for i, own in enumerate(tables)
    ]


def _parents(
    name: str, given: Any, tables: list[Array], n_factors: int, others: int
) -> list[list[int]]:
    if len(given) != len(tables):
        raise InvalidInputError(f"{name}_dependencies must have {len(tables)} lists.")
    parents = [
        checks.indices(f"{name}_dependencies", [*own], n_factors, "a factor").tolist()
        for own in given
    ]
    for i, (own, table) in enumerate(zip(parents, tables, strict=True)):
        if table.ndim != len(own) + others:
            raise InvalidInputError(
                f"{name}[{i}] has shape {table.shape}, but needs {len(own) + others} "
                f"axes for its factors {own}."
            )
    return parents
