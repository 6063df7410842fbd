"""Recover what an agent likes from its actions, by gradient descent through the planner."""

import jax
import jax.numpy as jnp
import numpy as np

import dfg

dfg.set_backend("jax")

# Six places on a ring. The agent may step back, stay or step on.
places = np.arange(6)
model = dfg.Model(next_state=((places[:, None] + [-1, 0, 1]) % 6)[:, :, None])


def policy(utility):
    """The agent's action probabilities from each place."""
    goal = jnp.exp(utility)[:, None]
    return dfg.plan(model, jnp.eye(6), horizon=3, goal=goal, sharpness=1.5).action_probs


true_utility = np.array([0.0, 0.3, 0.8, -0.6, -0.3, -0.2])
chances = np.asarray(policy(true_utility), float)
counts = np.random.default_rng(0).multinomial(2000, chances / chances.sum(axis=1, keepdims=True))


@jax.jit
@jax.grad
def gradient(utility):
    return -(counts * jnp.log(policy(utility))).sum() / counts.sum()


utility = jnp.zeros(6)
for _ in range(300):
    utility -= 0.3 * gradient(utility)

# Only differences in utility show in behaviour; both vectors have mean zero.
print("true:     ", true_utility)
print("recovered:", np.round(np.asarray(utility, float), 2))
assert np.abs(utility - true_utility).max() < 0.05
