"""Look-ahead on models that are too large to list."""
