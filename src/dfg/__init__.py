"""Message passing on discrete factor graphs: choose an agent's next action under uncertainty."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dfg.agent import Agent
from dfg.agent.likelihood import log_likelihood
from dfg.backend import BACKENDS, get_backend, set_backend, use_backend
from dfg.core.status import Status
from dfg.errors import (
    ClusterError,
    DfgError,
    FileFormatError,
    GraphError,
    ImpossibleObservationError,
    InvalidInputError,
    MissingExtraError,
    TooLargeError,
    UnreachableGoalError,
    ZeroEvidenceError,
)
from dfg.filtering import Belief, BeliefUpdate, update_belief
from dfg.graph import (
    Assignment,
    Bernoulli,
    Categorical,
    Graph,
    Jagged,
    Normal,
    Result,
    Smoothed,
    lookup,
    maximum,
    run_length,
    smooth,
)
from dfg.model import (
    FactoredModel,
    Model,
    Names,
    Noiseless,
    Rules,
    Shared,
    SparseTransition,
    Variable,
    build_model,
)
from dfg.model.dirichlet import Dirichlet
from dfg.model.pomdp import Pomdp
from dfg.planning import Choice, Planner, register_planner
from dfg.planning.explanation import Explanation
from dfg.planning.lookahead.solution import Solution
from dfg.planning.marginal.solution import MarginalSolution
from dfg.planning.messages import Plan, Trace, plan, trace
from dfg.planning.policy import Policy, PolicyAgent, infer_policy
from dfg.planning.solving import solve
from dfg.schemes.messages.methods import METHODS

if TYPE_CHECKING:
    from dfg import envs, experiments, gym, io, ops, plot  # noqa: F401

__version__ = "0.3.0"

__all__ = [
    "BACKENDS",
    "METHODS",
    "Agent",
    "Assignment",
    "Belief",
    "BeliefUpdate",
    "Bernoulli",
    "Categorical",
    "Choice",
    "ClusterError",
    "DfgError",
    "Dirichlet",
    "Explanation",
    "FactoredModel",
    "FileFormatError",
    "Graph",
    "GraphError",
    "ImpossibleObservationError",
    "InvalidInputError",
    "Jagged",
    "MarginalSolution",
    "MissingExtraError",
    "Model",
    "Names",
    "Noiseless",
    "Normal",
    "Plan",
    "Planner",
    "Policy",
    "PolicyAgent",
    "Pomdp",
    "Result",
    "Rules",
    "Shared",
    "Smoothed",
    "Solution",
    "SparseTransition",
    "Status",
    "TooLargeError",
    "Trace",
    "UnreachableGoalError",
    "Variable",
    "ZeroEvidenceError",
    "build_model",
    "envs",
    "experiments",
    "get_backend",
    "infer_policy",
    "io",
    "log_likelihood",
    "lookup",
    "maximum",
    "ops",
    "plan",
    "register_planner",
    "run_length",
    "set_backend",
    "smooth",
    "solve",
    "trace",
    "update_belief",
    "use_backend",
]


def __getattr__(name: str) -> Any:
    """Load the public subpackages on first use."""
    if name in ("envs", "experiments", "gym", "io", "ops", "plot"):
        return import_module(f"dfg.{name}")
    raise AttributeError(f"module 'dfg' has no attribute {name!r}")
