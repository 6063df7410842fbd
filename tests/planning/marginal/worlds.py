"""Small worlds for look-ahead on marginals, and ways to call its parts."""

import random

import numpy as np

from dfg.filtering.first import first_belief
from dfg.planning.marginal.api import solve_marginals
from dfg.planning.marginal.learners import KINDS, new_values
from dfg.planning.marginal.task import MarginalTask
from tests.factored_models import built


def solved(model, horizon=None, seconds=None):
    """On its marginals, however small it is."""
    return solve_marginals(first_belief(model), True, horizon or model.max_steps, seconds)


def separate_world(seed, n_hidden=2):
    """Each function reads the place and one hidden variable, so the marginals are exact."""
    rng, actions, places = random.Random(seed), ["a", "b", "c"], range(2)
    hidden = {f"h{i}": range(rng.randint(2, 3)) for i in range(n_hidden)}

    def chances(values):
        weights = [rng.random() ** 3 + 0.01 for _ in values]
        return {value: w / sum(weights) for value, w in zip(values, weights, strict=True)}

    def reading(name, result):
        table = {
            (p, v, a): result() for p in places for v in hidden[name] for a in [*actions, None]
        }
        return lambda state, action: table[state["place"], state[name], action]

    def step_of(name):
        change = reading(name, lambda: rng.random() < 0.3 and chances(hidden[name]))
        return lambda state, action: change(state, action) or state[name]

    variables = {
        name: {"values": values, "start": chances(values), "step": step_of(name), "seen": False}
        for name, values in hidden.items()
    }
    move, fatal = reading("h0", lambda: chances(places)), reading("h1", lambda: rng.random() < 0.1)
    variables["place"] = {"values": places, "start": 0, "step": move, "seen": True}
    return {
        "variables": variables,
        "actions": actions,
        "sensors": {f"on {name}": reading(name, lambda: chances("xy")) for name in hidden},
        "rewards": [reading(name, lambda: rng.randint(-2, 5)) for name in hidden],
        "terminal": lambda state: state["place"] == 1 and fatal(state, "a"),
        "discount": 0.8,
    }


def task_of(world):
    model = built(world)
    return MarginalTask(model, None, first_belief(model).items[0])


def random_tangents(task, rng, count, doubt=0.0):
    values = new_values(task, KINDS[0])
    values.tangents.slopes[:] = rng.normal(size=values.tangents.slopes.shape)
    values.tangents.count[:] = count
    return values._replace(tangents=values.tangents._replace(doubt=doubt))


def random_marginals(task, rng):
    sizes = np.diff(task.process.first)
    return np.concatenate([[], *(rng.dirichlet(np.full(size, 2.0)) for size in sizes)])
