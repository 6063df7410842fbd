"""Posterior intervals for one subject of fit_subjects.py, with NumPyro."""

import jax
import numpy as np
import numpyro
from fit_subjects import HIGHEST, LOWEST, NAMES, log_likelihood, simulate
from numpyro.distributions import Uniform
from numpyro.infer import MCMC, NUTS

import dfg

truth = np.array([2.5, 5.0, 0.15])
record = simulate(truth, np.random.default_rng(0))


def choices():
    log_traits = numpyro.sample("log_traits", Uniform(LOWEST, HIGHEST))
    numpyro.factor("actions", log_likelihood(log_traits, record))


sampler = MCMC(NUTS(choices), num_warmup=150, num_samples=300, progress_bar=False)
with dfg.use_backend("jax"):
    sampler.run(jax.random.key(0))
samples = np.exp(sampler.get_samples()["log_traits"])
for name, true, own in zip(NAMES, truth, samples.T, strict=True):
    low, high = np.quantile(own, [0.025, 0.975])
    print(f"{name}: {true}, and 95% between {low:.2f} and {high:.2f}")
    assert abs(np.log(true / own).mean()) < 3 * np.log(own).std()  # one 95% interval in 20 misses
