"""Worlds of other kinds than factored_worlds.py has, in the same form, each with a rule of thumb.

python -m benchmarks.other_worlds prints the rules' scores.
"""

import math
from functools import partial

from benchmarks.factored_worlds import MOVES, cells, chance, likeliest, moved, score, with_rule


def arms(m):
    """A restless bandit. Each arm is hot or cold, and pulling one shows whether it paid."""

    def drift(i, state, action):
        return chance(0.9 if state[f"arm {i}"] == "hot" else 0.02 + 0.01 * (i % 3), "hot", "cold")

    def payout(state, action):
        if action is not None:
            return chance(0.8 if state[f"arm {action}"] == "hot" else 0.1, "win", "loss")

    start = chance(0.2, "hot", "cold")
    return {
        "variables": {
            f"arm {i}": {"values": ["hot", "cold"], "start": start, "step": partial(drift, i)}
            for i in range(m)
        },
        "actions": [*range(m)],
        "sensors": {"payout": payout},
        "rewards": [lambda state, action: 0.8 if state[f"arm {action}"] == "hot" else 0.1],
        "discount": 0.95,
    }


def arms_rule(belief):
    """Pull the arm likeliest to be hot."""
    return int(likeliest({name.split()[1]: b.get("hot", 0) for name, b in belief.items()}))


def doors(n):
    """Each cell of every other column is shut with chance 0.4. Walking into one shows it."""
    walls = [(x, y) for x, y in cells(n) if x % 2 and x < n - 1]

    def move(state, action):
        ahead = moved(state["robot"], action, n)
        return state["robot"] if ahead in walls and state[f"door {ahead}"] == "shut" else ahead

    start = chance(0.4, "shut", "open")
    variables = {"robot": {"values": cells(n), "start": (0, 0), "step": move, "seen": True}}
    variables |= {f"door {at}": {"values": ["open", "shut"], "start": start} for at in walls}
    return {
        "variables": variables,
        "actions": [*MOVES],
        "sensors": {},
        "success": lambda state: state["robot"] == (n - 1, n - 1),
        "discount": 0.97,
    }


def patrol(n):
    """Fires start along a corridor, and each costs 2 a step. A guard sees those beside it."""

    def burns(i, state, action):
        if action == "douse" and state["guard"] == i:
            return "calm"
        return (
            "fire" if state[f"room {i}"] == "fire" else chance(0.005 * (1 + i % 4), "fire", "calm")
        )

    def glow(side, state, action):
        if 0 <= (i := state["guard"] + side) < n:
            return chance(0.9 if state[f"room {i}"] == "fire" else 0.05, "glow", "dark")

    def walk(state, action):
        return min(max(state["guard"] + {"left": -1, "right": 1}.get(action, 0), 0), n - 1)

    def burning(i, state, action):
        return -2 * (state[f"room {i}"] == "fire")

    variables = {"guard": {"values": range(n), "start": 0, "step": walk, "seen": True}}
    variables |= {
        f"room {i}": {"values": ["calm", "fire"], "start": "calm", "step": partial(burns, i)}
        for i in range(n)
    }
    return {
        "variables": variables,
        "actions": ["left", "right", "douse"],
        "sensors": {f"glow {side}": partial(glow, side) for side in (-1, 0, 1)},
        "rewards": [partial(burning, i) for i in range(n)],
        "discount": 0.95,
    }


def patrol_rule(belief, sure=0.3, fade=0.9):
    """Douse a likely fire here, or else walk towards the risk."""
    at = likeliest(belief["guard"])
    risk = {int(name.split()[1]): b.get("fire", 0) for name, b in belief.items() if name != "guard"}
    pull = sum(p * math.copysign(fade ** abs(i - at), i - at) for i, p in risk.items() if i != at)
    return "douse" if risk[at] > sure else "right" if pull >= 0 else "left"


def clinic(m):
    """Each test costs 1 and answers to either of two ailments. One that is left costs 40 at
    discharge, and a treatment 8."""

    def treated(i, state, action):
        return False if action == f"treat {i}" else state[f"ill {i}"]

    def result(state, action):
        if str(action).startswith("test"):
            i = int(action.split()[1])
            return chance(
                0.95 if state[f"ill {i}"] or state[f"ill {(i + 1) % m}"] else 0.05, "+", "-"
            )

    def missed(i, state, action):
        return -40 * (action == "discharge" and state[f"ill {i}"])

    def leaves(state, action):
        return action == "discharge"

    start, costs = chance(0.12, True, False), {"test": -1, "treat": -8, "discharge": 100}
    variables = {"gone": {"values": [False, True], "start": False, "step": leaves, "seen": True}}
    variables |= {
        f"ill {i}": {"values": [False, True], "start": start, "step": partial(treated, i)}
        for i in range(m)
    }
    return {
        "variables": variables,
        "actions": ["discharge", *(f"{job} {i}" for job in ("test", "treat") for i in range(m))],
        "sensors": {"result": result},
        "rewards": [
            lambda _, action: costs[action.split()[0]],
            *(partial(missed, i) for i in range(m)),
        ],
        "terminal": lambda state: state["gone"],
        "discount": 0.995,
    }


def clinic_rule(belief, treat=0.45, test=0.08):
    """Treat what is likely, test the pair in most doubt, and else discharge."""
    risk = [b.get(True, 0) for name, b in belief.items() if name != "gone"]
    if max(risk) > treat:
        return f"treat {risk.index(max(risk))}"
    pairs = [min(p, q) + 0.1 * max(p, q) for p, q in zip(risk, risk[1:] + risk[:1], strict=True)]
    return f"test {pairs.index(max(pairs))}" if max(risk) > test else "discharge"


CASES = [
    (arms, (20,), 10, 1000),
    (doors, (9,), 10, 1000),
    (patrol, (16,), 10, 500),
    (clinic, (20,), 10, 500),
]

if __name__ == "__main__":
    for make, size, rule in (
        (arms, 20, arms_rule),
        (patrol, 16, patrol_rule),
        (clinic, 20, clinic_rule),
    ):
        world = make(size)
        mean, error = score(world, partial(with_rule, world, rule), 300)
        print(f"{make.__name__}({size}) {mean:.4g} ± {error:.2g}", flush=True)
