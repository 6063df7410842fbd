"""Inference on a stated graph. `inference` chooses among the engines."""
