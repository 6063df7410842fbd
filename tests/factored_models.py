"""Random factored models, and what they mean, by calling their functions on every state."""

import itertools
import math
import random

import numpy as np

import dfg


def built(world):
    variables = {name: dfg.Variable(**given) for name, given in world["variables"].items()}
    return dfg.FactoredModel(**world | {"variables": variables})


def _tree(rng, sizes, leaf, depth):
    """A function of a mapping that reads other variables on each branch."""
    if not sizes or depth == 0 or rng.random() < 0.2:
        result = leaf()
        return lambda state: result
    name = rng.choice([*sizes])
    rest = {other: size for other, size in sizes.items() if other != name}
    branches = [_tree(rng, rest, leaf, depth - 1) for _ in range(sizes[name])]
    return lambda state: branches[state[name]](state)


def _chances(rng, values, sharp=False):
    """Often with zeros."""
    chosen = rng.sample(values, rng.randint(1, len(values)) if sharp else len(values))
    weights = [rng.random() + 0.05 for _ in chosen]
    return {value: weight / sum(weights) for value, weight in zip(chosen, weights, strict=True)}


def random_world(seed, n_variables=4, n_static=1, ends=True, restricts=True, goal=None):
    rng = random.Random(seed)
    sizes = {f"v{i}": rng.randint(2, 3) for i in range(n_variables)}
    static, actions = [*sizes][n_variables - n_static :], ["a", "b", "c"][: rng.randint(2, 3)]
    seen = [name for name in sizes if name not in static and rng.random() < 0.35]

    def by_action(leaf, names=sizes, depth=2, keys=actions):
        trees = {action: _tree(rng, names, leaf, depth) for action in keys}
        return lambda state, action: trees[action](state)

    def step_of(name):
        def leaf():
            return None if rng.random() < 0.3 else _chances(rng, [*range(sizes[name])], True)

        own = by_action(leaf)
        if name in seen or not seen or rng.random() < 0.5:
            return lambda state, action: own(state, action) or state[name]
        other = by_action(leaf)
        return lambda s, a, after: (own if after[seen[0]] else other)(s, a) or s[name]

    def sensor():
        outcomes = ["low", "mid", "high"][: rng.randint(2, 3)]
        read = by_action(lambda: _chances(rng, outcomes, rng.random() < 0.3), keys=[*actions, None])
        return read if rng.random() < 0.5 else lambda state, action: read(state, "a")

    variables = {}
    for name, size in sizes.items():
        start = _chances(rng, [*range(size)], name not in static)
        variables[name] = {"values": range(size), "start": start, "seen": name in seen}
        if name not in static:
            variables[name]["step"] = step_of(name)
    now, later = by_action(lambda: rng.randint(-3, 3)), by_action(lambda: rng.randint(-3, 3))
    world = {
        "variables": variables,
        "actions": actions,
        "sensors": {f"s{k}": sensor() for k in range(rng.randint(1, 3))},
        "discount": 0.9,
    }
    if goal:
        world[goal] = [_tree(rng, sizes, lambda: rng.random() + 0.1, 2) for _ in range(2)]
    else:
        world["rewards"] = [
            now,
            lambda state, action, after: now(state, "a") * later(after, action),
        ]
    if ends:
        world["terminal"] = _tree(rng, sizes, lambda: rng.random() < 0.15, 3)
    if restricts:
        permits = by_action(lambda: rng.random() < 0.8)
        world["allowed"] = lambda state, action: action == "a" or permits(state, action)
    return world


def chances(result):
    return result if isinstance(result, dict) else {result: 1.0}


class Enumerated:
    """Beliefs are vectors over all the joint values, with the last variable changing fastest."""

    def __init__(self, world):
        self.world, self.variables = world, world["variables"]
        lists = [given["values"] for given in self.variables.values()]
        self.shape = tuple(map(len, lists))
        self.states = [
            dict(zip(self.variables, own, strict=True)) for own in itertools.product(*lists)
        ]

    def start(self):
        starts = {name: chances(given["start"]) for name, given in self.variables.items()}
        return np.array([math.prod(starts[k].get(v, 0) for k, v in s.items()) for s in self.states])

    def _chance(self, name, state, action, after):
        step = self.variables[name].get("step", lambda state, action: state[name])
        arguments = (state, action, after)[: step.__code__.co_argcount]
        return chances(step(*arguments)).get(after[name], 0)

    def moves(self, action):
        return np.array(
            [
                [math.prod(self._chance(k, s, action, after) for k in s) for after in self.states]
                for s in self.states
            ]
        )

    def fits(self, observation, action):
        def fit(state, name, shown):
            sensor = self.world["sensors"].get(name, lambda state, action: state[name])
            return chances(sensor(state, action)).get(shown, 0)

        return np.array([math.prod(fit(s, *o) for o in observation.items()) for s in self.states])

    def goes_on(self):
        return np.array([not self.world.get("terminal", lambda _: False)(s) for s in self.states])

    def marginals(self, belief):
        table, axes = belief.reshape(self.shape), range(len(self.shape))
        return [table.sum(tuple(other for other in axes if other != axis)) for axis in axes]

    def episode(self, seed, steps, leaves_out=0.0):
        """The last action, the observation, the true state's place and the belief, at each step."""
        rng, belief, action = random.Random(seed), self.start(), None
        moves = {action: self.moves(action) for action in self.world["actions"]}
        place = rng.choices(range(len(belief)), belief)[0]
        for _ in range(steps):
            state = self.states[place]
            shown = {name: state[name] for name, given in self.variables.items() if given["seen"]}
            for name, sensor in self.world["sensors"].items():
                outcomes = chances(sensor(state, action))
                shown[name] = rng.choices([*outcomes], outcomes.values())[0]
            shown = {name: value for name, value in shown.items() if rng.random() >= leaves_out}
            belief = belief * self.fits(shown, action)
            belief /= belief.sum()
            yield action, shown, place, belief
            if not self.goes_on()[place]:
                return
            action = rng.choice(self.world["actions"])
            belief = (belief * self.goes_on()) @ moves[action]
            place = rng.choices(range(len(belief)), moves[action][place])[0]
