"""Building, filtering and message passing on factored models, beside pymdp where it can follow.

python -m benchmarks.compare_factored [building filtering growth pymdp deciding]
"""

import itertools
import sys
import time
import tracemalloc
import warnings

import numpy as np

import dfg
from benchmarks import factored_worlds as worlds
from benchmarks.workloads import seconds_each, table

TABLE = {
    "rocks": [(7, 8), (11, 11), (15, 15), (20, 20), (30, 50)],
    "plant": [(10,), (30,)],
    "lake": [(4,), (8,)],
    "hunt": [(10, 3)],
    "ring": [(20,)],
}
WORLDS = [(name, sizes) for name, listed in TABLE.items() for sizes in listed]


def title(name, sizes):
    return f"{name}({', '.join(map(str, sizes))})"


def built(world):
    variables = {name: dfg.Variable(**given) for name, given in world["variables"].items()}
    return dfg.FactoredModel(**world | {"variables": variables})


def timed(call):
    started = time.perf_counter()
    return call(), time.perf_counter() - started


def megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.1f}"


def _reads_too_much():
    variables = {i: dfg.Variable(2) for i in range(40)}
    try:
        dfg.FactoredModel(
            variables=variables, actions=["wait"], rewards=lambda s, _: sum(s.values()) % 7
        )
    except dfg.TooLargeError:
        return
    raise AssertionError("It was not refused.")


def building():
    calls = {
        title(name, sizes): lambda n=name, s=sizes: built(getattr(worlds, n)(*s)).compiled.wiring
        for name, sizes in WORLDS
    }
    calls["refusing a function of 40 variables"] = _reads_too_much
    rows = [[name, f"{timed(call)[1]:.2f}", megabytes(call)] for name, call in calls.items()]
    table(["model", "s", "MB"], rows)


def wander(model, steps=60):
    """What is seen in an episode of random actions, each with the action before it."""
    frames = dfg.experiments.record(model, 0, method="random", max_steps=steps)[:-1]
    seen = [name for name, is_seen in zip(model.values, model.scope.seen, strict=True) if is_seen]
    shown = [{name: f.values[name] for name in seen} | f.readings for f in frames]
    return [*zip(shown, [None, *(f.action for f in frames)], strict=False)]


class _Random(dfg.Planner):
    def __init__(self, model, max_steps):
        self._rng, self._one_hot = np.random.default_rng(1), np.eye(model.n_actions, dtype=bool)

    def choose(self, belief, steps_left):
        action = self._rng.integers(len(self._one_hot), size=len(belief))
        return dfg.Choice(action, self._one_hot[action])


def step_seconds(model, history):
    """The median of `Agent.observe`, from an observation as users give it."""
    agent, times = dfg.Agent(model), []
    for _ in range(5):
        agent.reset()
        for shown, action in history:
            times.append(timed(lambda s=shown, a=action: agent.observe(s, last_action=a))[1])
    return float(np.median(times[len(history) :])), agent.exact


def filtering():
    rows = []
    for name, sizes in [("rocks", (15, 15)), *WORLDS[4:]]:
        model = built(getattr(worlds, name)(*sizes))
        history, row = wander(model), [title(name, sizes)]
        for backend in dfg.BACKENDS:
            with dfg.use_backend(backend):
                seconds, exact = step_seconds(model, history[: 60 if backend == "numba" else 12])
            row += [f"{seconds * 1e6:,.0f}"] + [exact] * (backend == "numba")
        rows.append(row)
    table(["world", "numba, µs", "exact", "jax, µs", "reference, µs"], rows)


def growth():
    rows = []
    for m in 10, 100, 1000:
        world = worlds.plant(m) | {"actions": ["wait", "inspect 0", "renew 0"]}
        model, seconds = timed(lambda w=world: built(w))
        history = wander(model)
        step = step_seconds(model, history)[0]
        size = megabytes(lambda w=world, h=history: step_seconds(built(w), h[:5]))
        rows.append([f"{m:,}", f"{seconds * 1e3:.0f}", f"{step * 1e6:,.0f}", size])
    table(["parts that all wear", "building, ms", "a step, µs", "MB"], rows)


def _pymdp_agents():
    import jax.numpy as jnp
    from pymdp import envs
    from pymdp.agent import Agent
    from pymdp.envs.graph_worlds import generate_connected_clusters

    graph = generate_connected_clusters(cluster_size=4, connections=3)[0]
    grid = envs.GridWorld(shape=(8, 8))
    for env in envs.TMaze(), grid, envs.CueChainingEnv(), envs.GraphEnv(graph):
        links = {"A_dependencies": env.A_dependencies, "B_dependencies": env.B_dependencies}
        yield type(env).__name__, Agent(A=env.A, B=env.B, D=env.D, **links)
    rng = np.random.default_rng(0)

    def chances(*shape):
        return jnp.asarray(np.moveaxis(rng.dirichlet(np.ones(shape[0]), shape[1:]), -1, 0))

    b = [chances(4, 4, 3), *(chances(4, 4, 1) for _ in range(9))]
    own = [[f] for f in range(10)]
    yield "10 factors of 4", Agent(A=[chances(4, 4) for _ in own], B=b, A_dependencies=own)


def _pymdp_seconds(theirs, history):
    """Jitted: `infer_states` on arrays that are ready, and a whole step from plain numbers."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def step(seen, action, beliefs):
        prior = theirs.update_empirical_prior(jnp.asarray(policies)[action], beliefs)
        return theirs.infer_states([jnp.array([[y]]) for y in seen], prior)

    policies, infer = theirs.policies.policy_arr, jax.jit(lambda *a: theirs.infer_states(*a))
    arrays = [[jnp.array([[y]]) for y in seen] for seen, _ in history]
    beliefs = infer(arrays[0], theirs.D)
    return (
        seconds_each(lambda seen: infer(seen, theirs.D)[0], arrays, 9),
        seconds_each(lambda met: step(met[0], int(met[1]), beliefs)[0], history[1:], 9),
    )


def pymdp():
    warnings.simplefilter("ignore")
    rows = []
    for name, theirs in _pymdp_agents():
        model, importing = timed(lambda t=theirs: dfg.io.from_pymdp(t))
        history = [([*shown.values()], action) for shown, action in wander(model)]
        peers, ours = _pymdp_seconds(theirs, history), step_seconds(model, history)[0]
        gains = (f"{peer * 1e6:,.0f} ({peer / ours:.1f}x)" for peer in peers)
        rows.append([name, f"{importing * 1e3:.0f}", f"{ours * 1e6:.0f}", *gains])
    table(["model", "import, ms", "dfg, µs", "`infer_states`, µs", "pymdp's step, µs"], rows)


def deciding():
    rows = []
    for size, backend in itertools.product((4, 8, 16), dfg.BACKENDS[:2]):
        model = built(worlds.lake(size))
        with dfg.use_backend(backend):
            seconds = seconds_each(
                lambda _, m=model: dfg.plan(m, horizon=30, method="aif-mp").action_probs, [0] * 20
            )
        rows.append([f"lake({size})", backend, f"{seconds * 1e6:,.0f}"])
    table(["world", "backend", "AIF-MP at horizon 30, µs"], rows)


if __name__ == "__main__":
    dfg.register_planner("random", _Random, factored=_Random)
    for part in sys.argv[1:] or ["building", "filtering", "growth", "pymdp", "deciding"]:
        globals()[part]()
