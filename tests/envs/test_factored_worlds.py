"""The bundled factored worlds are those of benchmarks/factored_worlds.py, wherever they open."""

import json
import math

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import dfg
import dfg.gym
from benchmarks import factored_worlds as independent
from dfg.experiments import grid, play, read, summarise, sweep
from dfg.experiments.summary import describe
from tests.commands import command, refused
from tests.factored_models import built

SMALL = {
    "rocks": {"size": 3, "rocks": 2},
    "plant": {"size": 1},
    "lake": {"size": 3},
    "hunt": {"size": 3, "things": 1},
    "ring": {"size": 2},
}


@pytest.mark.parametrize(
    ("name", "options", "arguments"),
    [
        ("rocks", {}, (7, 8)),
        ("rocks", {"size": 11}, (11, 11)),
        ("rocks", {"size": 15}, (15, 15)),
        ("rocks", {"layout_seed": 3}, (7, 8, 3)),
        ("plant", {"size": 10}, (10,)),
        ("plant", {"size": 7, "layout_seed": 2}, (7, 2)),
        ("lake", {}, (4,)),
        ("lake", {"size": 8}, (8,)),
        ("hunt", {"size": 6, "things": 3}, (6, 3)),
        ("ring", {"size": 20}, (20,)),
    ],
)
def test_every_name_and_number_is_the_same(name, options, arguments):
    ours = dfg.envs.make(name, **options).model
    theirs = built(getattr(independent, name)(*arguments))
    for attribute in ("values", "outcomes"):
        assert [*getattr(ours, attribute).items()] == [*getattr(theirs, attribute).items()]
    assert (ours.actions, ours.discount) == (theirs.actions, theirs.discount)
    assert ours.scope.seen == theirs.scope.seen
    for part in ("starts", "steps", "sensors", "rewards", "allowed", "terminal", "success"):
        np.testing.assert_equal(getattr(ours.compiled, part), getattr(theirs.compiled, part))


@pytest.mark.parametrize("name", ["plant", "lake"])
def test_an_episode_is_as_long_as_in_the_other_simulator(name):
    world, asked = dfg.envs.make(name, size=2), []
    idle = {"plant": "wait", "lake": "look east"}[name]
    independent.play(getattr(independent, name)(2), lambda seen: asked.append(seen) or idle, 0)
    assert (world.max_steps, world.planned_steps) == (len(asked), None)


def test_the_score_is_the_other_simulators():
    world = dfg.envs.make("rocks", **SMALL["rocks"])
    ours = play(world, 200).reward

    def new_agent():
        agent = dfg.Agent(world.model)
        return lambda seen: world.model.actions[agent.step(seen)]

    mean, error = independent.score(independent.rocks(3, 2), new_agent, 200)
    assert abs(ours.mean() - mean) < 3 * math.hypot(error, ours.std() / math.sqrt(len(ours)))


def test_a_lake_too_large_to_list_runs():
    document = json.loads(command("run", "lake", "--size", 8, "--episodes", 2, "--json").stdout)
    assert (document["env"], document["size"], document["episodes"]) == ("lake", 8, 2)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("lake", {"rocks": 2}, "lake has no rocks; that option is for rocksample, rocks."),
        ("rocks", {"things": 2}, "rocks has no things; that option is for hunt."),
        ("ring", {"layout_seed": 1}, "ring has no layout seed"),
        ("plant", {"layout_seed": -1}, "layout_seed must be"),
        ("lake", {"size": 1}, "size must be an integer from 2"),
        ("plant", {"size": 2.5}, "size must be an integer from 1"),
        ("hunt", {"things": 0}, "things must be"),
        ("rocks", {"size": 2, "rocks": 5}, "on a grid of size 2, must be an integer from 1 to 4"),
        ("lake", {"size": 41}, "limit of 40"),
        ("rocks", {"size": 40, "rocks": 201}, "limit of 200"),
        ("plant", {"size": 301}, "limit of 300"),
        ("ring", {"size": 10**40}, "limit of 300"),
        ("hunt", {"size": 21}, "limit of 20"),
        ("hunt", {"things": 11}, "limit of 10"),
    ],
)
def test_bad_options(name, options, message):
    with pytest.raises(dfg.DfgError, match=message):
        dfg.envs.make(name, **options)


def test_things_are_not_for_a_file():
    refused(command("run", __file__, "--things", 2), "--things are not for a model file")


def test_a_sweep_gives_each_world_its_own_options(tmp_path):
    names = ["rocks", "hunt", "lake"]
    settings = grid(names, size=2, rocks=1, things=[1, 2], layout_seed=[0, 1])
    assert [(s.env, s.size, s.rocks, s.things, s.layout_seed) for s in settings] == [
        ("rocks", 2, 1, None, 0),
        ("rocks", 2, 1, None, 1),
        ("hunt", 2, None, 1, 0),
        ("hunt", 2, None, 2, 0),
        ("lake", 2, None, None, 0),
    ]
    assert describe(settings[2:4]) == ["auto, things 1", "auto, things 2"]
    results = sweep(settings, tmp_path / "out.csv", 3)
    assert read(tmp_path / "out.csv") == results == sweep(settings, tmp_path / "out.csv", 3)
    played = play(dfg.envs.Hunt(2, things=2), 3)
    assert [result.reward for result in results[9:12]] == played.reward.tolist()
    can_succeed = ["success_rate" in scores for _, scores in summarise(results).values()]
    assert can_succeed == [False, False, False, False, True]
    labels = [axes.get_xlabel() for axes in dfg.plot.scores(results).axes]
    assert labels == ["mean reward", "mean reward", "success rate"]


@pytest.mark.parametrize("option", ["rocks", "things", "layout_seed"])
def test_a_sweep_refuses_an_option_that_is_for_none_of_its_worlds(option):
    with pytest.raises(dfg.InvalidInputError, match="lake has no"):
        grid(["lake", "ring"], **{option: 2})


@pytest.mark.parametrize("name", SMALL)
def test_gymnasium_plays_the_same_episodes(name):
    env = gymnasium.make(f"dfg/{name.title()}-v0", render_mode="ansi", **SMALL[name])
    check_env(env.unwrapped)
    world = env.unwrapped.world
    expected = play(world, 1, method="auto", first_episode=1)
    agent, (observation, _) = dfg.Agent(world.model), env.reset(seed=1)
    assert env.render().count("@") == ("robot" in world.model.values)
    rewards, ended, cut_short = [], False, False
    while not (ended or cut_short):
        observation, reward, ended, cut_short, info = env.step(agent.step(observation))
        rewards.append(reward * world.model.discount ** len(rewards))
    assert (sum(rewards), len(rewards)) == pytest.approx((*expected.reward, *expected.steps))
    assert [*info["values"]] == [*world.model.values]
