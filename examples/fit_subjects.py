"""Recover each subject's preference, precision and learning rate from 100 choices, with Optax.

On each trial a subject takes a sure offer, or a gamble whose odds they have to learn. The offers
are of known worth. Without such a yardstick, choices show little but precision times preference.

The learning rate is the least sure, as its standard error shows. It only sets how far the odds move
from even, and once the prior is outweighed a higher rate changes next to nothing.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax

import dfg

SUBJECTS, TRIALS, FORGETTING = 20, 100, 0.1
OFFERS = np.geomspace(0.4, 4, 15)
NAMES = "preference", "precision", "learning rate"
LOWEST, HIGHEST = np.log([1.5, 1.5, 0.01]), np.log([5, 20, 1.5])

odds = dfg.Dirichlet([[1, 0, 0], [0, 1, 1]])  # of each payout, after each action
task = dfg.FactoredModel(
    variables={"offer": dfg.Variable(15, step=dfg.Categorical(np.full(15, 1 / 15)), seen=True)},
    actions=["take", "gamble"],
    sensors={"payout": dfg.Categorical(odds, given=["action"])},
    outcomes={"payout": ["offer", "loss", "win"]},
    rewards=lambda state, action: OFFERS[state["offer"]] * (action == "take"),
)


def subject(traits):
    """A model, and an agent's options."""
    preference, precision, rate = traits
    model = task.with_tables(preferences={"payout": preference * np.array([0, 0, 1])})
    return model, {"precision": precision, "learning_rate": rate, "forgetting": FORGETTING}


def simulate(traits, rng):
    model, options = subject(traits)
    agent, payout, steps = dfg.Agent(model, method="efe", seed=rng, **options), None, []
    for trial in range(TRIALS):
        offer = int(rng.integers(15))
        action = agent.step([offer, payout])
        steps.append((offer, -1 if payout is None else payout, action))
        wins = rng.random() < (0.9 if trial // 25 % 2 else 0.1)
        payout = 1 + int(wins) if action else 0
    return np.transpose(steps)


def log_likelihood(log_traits, record):
    (model, options), (offers, payouts, actions) = subject(jnp.exp(log_traits)), record
    return dfg.log_likelihood(model, {"offer": offers, "payout": payouts}, actions, **options).sum()


def recover(seed):
    """The logs of the true traits and of the fitted ones, and the standard errors of those."""
    rng = np.random.default_rng(seed)
    truth = rng.uniform(LOWEST, HIGHEST, (SUBJECTS, 3))
    records = np.array([simulate(np.exp(own), rng) for own in truth])
    middle, spread, optimiser = (LOWEST + HIGHEST) / 2, (HIGHEST - LOWEST) / 3, optax.adam(0.1)

    def own_loss(log_traits, record):  # with a weak prior, for a subject whose choices say little
        return 0.5 * (((log_traits - middle) / spread) ** 2).sum() - log_likelihood(
            log_traits, record
        )

    def loss(fitted):
        return jax.vmap(own_loss)(fitted, records).sum()

    @jax.jit
    def step(fitted, state):
        updates, state = optimiser.update(jax.grad(loss)(fitted), state)
        return optax.apply_updates(fitted, updates), state

    fitted = jnp.tile(middle, (SUBJECTS, 1))
    state = optimiser.init(fitted)
    with dfg.use_backend("jax"):
        for _ in range(150):
            fitted, state = step(fitted, state)
        curvatures = jax.jit(jax.vmap(jax.hessian(own_loss)))(fitted, records)
    return truth.T, fitted.T, np.linalg.inv(curvatures).diagonal(axis1=1, axis2=2).T ** 0.5


if __name__ == "__main__":
    for name, true, found, errors in zip(NAMES, *recover(seed=0), strict=True):
        r = np.corrcoef(true, found)[0, 1]
        print(f"log {name}: r = {r:.2f}, with a standard error of {np.median(errors):.2f}")
        assert r > 0.9
