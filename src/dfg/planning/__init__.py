"""Choosing actions: the `Planner` protocol, and the three families behind it."""
