"""The exact filter over states and hypotheses together."""

from dfg.filtering.belief import Belief
from dfg.filtering.update import BeliefUpdate, update_belief

__all__ = ["Belief", "BeliefUpdate", "update_belief"]
