"""Inference on general factor graphs."""
