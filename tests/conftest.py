import gc
import os

import jax
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import dfg

settings.register_profile(
    "dfg",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("dfg")

# Most of JAX's time here is compiling computations that run once.
jax.config.update("jax_disable_most_optimizations", True)
jax.config.update("jax_traceback_in_locations_limit", 0)  # only a profiler reads them
if jax.__version_info__ < (0, 11):  # XLA aborts on a flag that it does not know
    os.environ.setdefault(
        "XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
    )

# Tracing and compiling make millions of objects, which the collector would go over every 700.
gc.set_threshold(50_000)


class Setup:
    """A backend in one precision."""

    def __init__(self, label):
        self.name, self.single = label.removesuffix("32"), label.endswith("32")

    def close(self, actual, expected, tolerance=1e-9, *, float32_atol=1e-6):
        """`tolerance` is for float64. Logs and sums near zero may need a larger `float32_atol`."""
        rtol, atol = (1e-3, float32_atol) if self.single else (tolerance, tolerance)
        np.testing.assert_allclose(np.asarray(actual), expected, rtol=rtol, atol=atol)


def _activate(label):
    setup = Setup(label)
    with dfg.use_backend(setup.name), jax.enable_x64(not setup.single):
        yield setup


@pytest.fixture(params=["reference", "numba", "jax", "jax32"])
def backend(request):
    yield from _activate(request.param)


@pytest.fixture(params=["numba", "jax", "jax32"])
def fast_backend(request):
    yield from _activate(request.param)


@pytest.fixture
def jax64():
    yield from _activate("jax")
