"""Filtering and planning in turn, with a receding horizon."""

from dfg.agent.agent import Agent

__all__ = ["Agent"]
