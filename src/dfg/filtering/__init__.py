"""The exact filter over states and hypotheses together."""

from dfg.filtering.update import BeliefUpdate, update_belief

__all__ = ["BeliefUpdate", "update_belief"]
