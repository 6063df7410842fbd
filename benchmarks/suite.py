"""The asv suite: time and peak memory, on each backend."""

import tempfile

import numpy as np

import dfg
from benchmarks import workloads
from benchmarks.compare_graphs import chain_graph, grid_graph, grid_marginals
from benchmarks.graph_models import hidden_markov, potts


class _OnBackend:
    params = [list(dfg.BACKENDS)]
    param_names = ["backend"]
    timeout = 300

    def setup(self, backend, *choices):
        dfg.set_backend(backend)
        self.prepare(*choices)
        self.run()  # compiles

    def time_run(self, *_):
        self.run()

    def peakmem_run(self, *_):
        self.run()


class Outright(_OnBackend):
    params = [list(dfg.BACKENDS), list(workloads.PAPER_WORLDS)]
    param_names = ["backend", "world"]

    def prepare(self, name):
        self.world = dfg.envs.make(name)
        self.beliefs = workloads.situations(self.world, 4)[-1]
        self.options = {"horizon": self.world.horizon, "method": "aif-mp"}

    def run(self):
        np.asarray(dfg.plan(self.world.model, *self.beliefs, **self.options).action_probs)


class Iterated(Outright):
    params = [list(dfg.BACKENDS), list(dfg.METHODS)]
    param_names = ["backend", "method"]

    def prepare(self, method):
        super().prepare("frozen-lake")
        self.options |= {"method": method, "iterations": 20}


class Batch(Outright):
    params, param_names = _OnBackend.params, _OnBackend.param_names

    def prepare(self):
        super().prepare("frozen-lake")
        self.beliefs = [
            np.array(f) for f in zip(*workloads.situations(self.world, 200), strict=True)
        ]


class Agent(_OnBackend):
    def prepare(self):
        world = dfg.envs.Wumpus()
        self.agent, self.seen = workloads.new_agent(world), workloads.record_episode(world, 0)

    def run(self):
        workloads.replay(self.agent, self.seen)


class Primitives(_OnBackend):
    params = [list(dfg.BACKENDS), ["sparse_reduced", "forward_pass", "sparse_dyn_to_theta"]]
    param_names = ["backend", "primitive"]

    def prepare(self, name):
        model, flat, cavity = workloads.ring(500)[0], np.zeros((16, 500)), np.zeros((15, 3))
        self.primitive = getattr(dfg.ops, name)
        self.arguments = {
            "sparse_reduced": (model, cavity),
            "forward_pass": (dfg.ops.sparse_reduced(model, cavity), flat[0], np.zeros(3), flat),
            "sparse_dyn_to_theta": (model, flat, flat, flat, np.zeros(3)),
        }[name]

    def run(self):
        result = self.primitive(*self.arguments)
        np.asarray(getattr(result, "values", result))


class Chain(_OnBackend):
    def prepare(self):
        start, transition, emission, symbols = hidden_markov(4, steps=10_000)
        self.graph = chain_graph(start, transition, np.log(emission.T)[symbols])

    def run(self):
        self.graph.infer()


class LoopyGrid(_OnBackend):
    def prepare(self):
        self.graph = grid_graph(*potts(30, 2))

    def run(self):
        grid_marginals(self.graph)


class TMaze(_OnBackend):
    def prepare(self):
        self.tables = dfg.envs.tmaze.tables()

    def run(self):
        np.asarray(dfg.infer_policy(**self.tables).control_probs)


class Smooth(_OnBackend):
    def prepare(self):
        start, transition, emission, symbols = hidden_markov(4, steps=10_000)
        self.tables = start, transition, np.log(emission.T)[symbols]

    def run(self):
        np.asarray(dfg.smooth(*self.tables).probs)


class Lookahead(_OnBackend):
    def prepare(self):
        self.model = workloads.signposted(3, 2)

    def run(self):
        dfg.solve(self.model)


class FactoredFilter(_OnBackend):
    def prepare(self):
        self.agent = dfg.Agent(dfg.envs.make("rocks", size=15, rocks=15).model)

    def run(self):
        self.agent.reset()
        for rock in range(15):
            self.agent.observe({"reading": "good"}, last_action=f"check {rock}")


class MarginalLookahead(_OnBackend):
    def prepare(self):
        self.model = dfg.envs.make("rocks", size=5, rocks=9).model

    def run(self):
        dfg.solve(self.model)


def time_build_factored_model():
    dfg.envs.make("rocks", size=15, rocks=15)


def time_build_model():
    workloads.signposted(20, 8)


def timeraw_import():
    return "import dfg"


class FirstCall:
    """A new process, with nothing in Numba's disk cache."""

    params, param_names, timeout = _OnBackend.params, _OnBackend.param_names, 300
    number, repeat, rounds = 1, 1, 1

    def setup(self, _):
        self.cache = tempfile.TemporaryDirectory()

    def teardown(self, _):
        self.cache.cleanup()

    def timeraw_plan(self, backend):
        return f"""
        import os
        os.environ["NUMBA_CACHE_DIR"] = {self.cache.name!r}
        import dfg
        dfg.set_backend({backend!r})
        world = dfg.envs.FrozenLake()
        dfg.plan(world.model, world.state_belief(), world.theta_belief(), horizon=15)
        """
