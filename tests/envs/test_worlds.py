import json
from importlib.resources import files

import numpy as np
import pytest
from scipy.stats import binomtest

import dfg
from dfg.envs import frozen_lake, rocksample, wumpus
from dfg.experiments import play, scores
from dfg.experiments.estimates import proportion
from dfg.model.simulator import draw_between

FINGERPRINTS = {
    "frozen-lake": [(6760, 1183603.1), (46080, 11577121.536333), (480, 3785.605521)],
    "wumpus": [(17562, 3129594.27), (70000, 17604018.055), (1250, 10752.351923)],
    "rocksample": [(40960, 20670430.0), (182368, 49108844.699258), (5120, 3708.578391)],
}
TRUE_THETAS = {
    "frozen-lake": [12, 7, 12, 12],
    "wumpus": [21, 11, 20, 20],
    "rocksample": [6, 3, 6, 6],
}


def checksum(array):
    return array.ravel() @ (1 + np.arange(array.size) % 1009)


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_fingerprints(name):
    world = dfg.envs.make(name)
    tables = (
        world.model.dense_transition(),
        world.model.dense_observation(),
        world.model.dense_goal(),
    )
    for table, (non_zero, expected) in zip(tables, FINGERPRINTS[name], strict=True):
        assert np.count_nonzero(table) == non_zero
        assert checksum(table) == pytest.approx(expected, rel=1e-9)
    assert play(world, 4).theta.tolist() == TRUE_THETAS[name]


@pytest.mark.parametrize("module", [frozen_lake, wumpus, rocksample])
def test_the_samplers_draw_the_papers_layouts(module):
    stored = json.loads(files("dfg.envs").joinpath("layouts.json").read_bytes())
    world = stored[module.__name__.rpartition(".")[2]]
    for seed, layouts in world["seeds"].items():
        drawn = module.draw_layouts(world["size"], len(layouts), np.random.default_rng(int(seed)))
        assert drawn.tolist() == layouts


def test_aif_mp_scores_as_in_the_paper():
    lake, cave, rocks = (scores(play(dfg.envs.make(name), 1000)) for name in FINGERPRINTS)
    assert lake["success_rate"].mean >= 0.935
    assert cave["success_rate"].mean >= 0.39
    assert rocks["mean_reward"].mean >= 3.85
    assert rocks["mean_steps"].mean <= 9


@pytest.mark.parametrize("name", FINGERPRINTS)
@pytest.mark.parametrize("size", [3, 6])
def test_fresh_layouts_of_other_sizes_play(name, size):
    world = dfg.envs.make(name, size=size, layout_seed=11)
    played = play(world, 30)
    assert played.success.any()
    assert played.steps.max() <= world.max_steps


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_every_backend_plays_the_same_episodes(name, jax64):
    world = dfg.envs.make(name)
    played = play(world, 5)
    for other in ("numba", "reference"):
        with dfg.use_backend(other):
            np.testing.assert_array_equal(play(world, 5), played)


def test_episodes_leave_the_global_generator_alone():
    world = dfg.envs.FrozenLake()
    first = play(world, 10)
    np.random.seed(5)
    np.testing.assert_array_equal(play(world, 10), first)
    assert np.random.random() == np.random.RandomState(5).random_sample()


def test_the_large_rocksample_stays_compact():
    model = dfg.envs.RockSample(size=7, rocks=8).model
    assert (model.n_states, model.n_hypotheses) == (125_440, 256)
    assert model.dynamics.edges.log_weights.shape == (1, 1)
    assert model.goal.log_table.shape == (1, 256, 512)


@pytest.mark.parametrize(
    ("name", "options"),
    [("wumpus", {"size": 41}), ("doorkey", {"size": 9}), ("rocksample", {"size": 5, "rocks": 13})],
)
def test_a_world_past_its_limit(name, options):
    with pytest.raises(dfg.TooLargeError, match=f"limit of {max(options.values()) - 1}"):
        dfg.envs.make(name, **options)


def test_an_entry_with_no_weight_is_never_drawn():
    weights = np.array([1e30, 0, 1, 0, 3, 0, 0])
    first, last = np.array([[1, 1, 1, 1, 5, 7], [6, 6, 6, 6, 7, 7]])
    uniforms = np.array([0, 0.24, 0.25, 1 - 2**-53, 0.5, 0.5])
    assert draw_between(weights, first, last, uniforms).tolist() == [2, 2, 4, 4, -1, -1]


@pytest.mark.parametrize(("wins", "n"), [(0, 1), (1, 1), (0, 30), (7, 30), (30, 30), (959, 1000)])
def test_wilsons_interval_is_scipys(wins, n):
    expected = binomtest(wins, n).proportion_ci(method="wilson")
    assert proportion(np.arange(n) < wins).interval == pytest.approx(expected, abs=1e-14)


def test_intervals():
    played = dfg.experiments.Episodes(*[np.arange(1000) < 959] * 6)
    low, high = scores(played)["success_rate"].interval
    assert (round(low, 3), round(high, 3)) == (0.945, 0.970)
