"""Stating a graph: from expressions to batches of factors. It knows nothing of inference."""
