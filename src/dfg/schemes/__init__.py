"""Each algorithm, once, against the backend protocol.

The same source runs as Python, under `jax.jit`, and compiled whole by Numba. It therefore
branches only on switches and shapes, and leaves arithmetic on large arrays to the primitives.
"""
