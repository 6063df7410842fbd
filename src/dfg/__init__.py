"""Message passing on discrete factor graphs: choose an agent's next action under uncertainty."""

from dfg.agent import Agent
from dfg.backend import BACKENDS, get_backend, set_backend, use_backend
from dfg.errors import (
    DfgError,
    ImpossibleObservationError,
    InvalidInputError,
    UnreachableGoalError,
)
from dfg.filtering import BeliefUpdate, update_belief
from dfg.model import Model, Shared, SparseTransition
from dfg.planning import Plan, plan
from dfg.records import Status
from dfg.schemes.methods import METHODS

__version__ = "0.1.0"
