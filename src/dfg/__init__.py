"""Message passing on discrete factor graphs: choose an agent's next action under uncertainty."""

from dfg import envs, experiments, ops
from dfg.agent import Agent
from dfg.backend import BACKENDS, get_backend, set_backend, use_backend
from dfg.errors import DfgError, ImpossibleObservationError, InvalidInputError, UnreachableGoalError
from dfg.filtering import BeliefUpdate, update_belief
from dfg.model import Model, Shared, SparseTransition
from dfg.planning import Plan, plan
from dfg.records import Status
from dfg.schemes.methods import METHODS

__version__ = "0.1.0"

__all__ = [
    "BACKENDS",
    "METHODS",
    "Agent",
    "BeliefUpdate",
    "DfgError",
    "ImpossibleObservationError",
    "InvalidInputError",
    "Model",
    "Plan",
    "Shared",
    "SparseTransition",
    "Status",
    "UnreachableGoalError",
    "envs",
    "experiments",
    "get_backend",
    "ops",
    "plan",
    "set_backend",
    "update_belief",
    "use_backend",
]
