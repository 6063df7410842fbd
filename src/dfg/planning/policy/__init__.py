"""Active inference with goals over outcomes: policy inference by generalised free energy."""

from dfg.planning.policy.agent import PolicyAgent
from dfg.planning.policy.api import infer_policy
from dfg.planning.policy.result import Policy

__all__ = ["Policy", "PolicyAgent", "infer_policy"]
