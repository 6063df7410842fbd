"""Active inference with goals over outcomes: policy inference by generalised free energy."""

from dfg.policy.agent import PolicyAgent
from dfg.policy.api import infer_policy
from dfg.policy.result import Policy

__all__ = ["Policy", "PolicyAgent", "infer_policy"]
