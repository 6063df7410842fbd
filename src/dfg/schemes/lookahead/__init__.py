"""Look-ahead, as loops that allocate nothing, so that Numba compiles a whole search."""
