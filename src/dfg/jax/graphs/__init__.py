"""The primitives of general factor graphs."""
