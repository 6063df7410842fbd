"""The eight planners: iterated, or solved outright."""
