"""The filter and the simulator of factored models."""
