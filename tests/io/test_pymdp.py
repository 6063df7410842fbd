import itertools
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import dfg

pytestmark = pytest.mark.filterwarnings(
    "ignore:::pymdp", "ignore:::equinox", "ignore:.*JAX array", "ignore:preprocess_fn"
)


def table(rng, *shape):
    return np.moveaxis(rng.dirichlet(np.ones(shape[0]), shape[1:]), -1, 0)


def pymdp_agent(A, B, **options):
    from pymdp.agent import Agent

    lists = {"A": A, "B": B} | {key: options.pop(key) for key in "CD" if key in options}
    return Agent(**{key: [*map(jnp.asarray, value)] for key, value in lists.items()}, **options)


def assert_beliefs_agree(agent, marginals, rng):
    ours = dfg.Agent(dfg.io.from_pymdp(agent))
    infer, prior, last = jax.jit(lambda *a: agent.infer_states(*a)), agent.D, None
    for _ in range(4):
        seen = [int(rng.integers(n)) for n in agent.num_obs]
        beliefs = infer([jnp.array([[y]]) for y in seen], prior)
        ours.observe(seen, last_action=last)
        for theirs, found in zip(beliefs, marginals(ours), strict=True):
            np.testing.assert_allclose(found, theirs[0, -1], atol=1e-5)
        last = int(rng.integers(len(agent.policies.policy_arr)))
        prior = agent.update_empirical_prior(agent.policies.policy_arr[last], beliefs)


def test_one_factor_is_filtered_alike():
    rng = np.random.default_rng(0)
    agent = pymdp_agent(
        [table(rng, 3, 4), table(rng, 2, 4)], [table(rng, 4, 4, 3)], D=[table(rng, 4)]
    )
    assert_beliefs_agree(agent, lambda ours: [ours.state_belief], rng)


def test_a_factor_that_never_changes_becomes_theta():
    """Each modality has one parent, so pymdp's mean field is exact."""
    rng = np.random.default_rng(1)
    agent = pymdp_agent(
        [table(rng, 2, 2), table(rng, 4, 3), table(rng, 3, 4)],
        [table(rng, 4, 4, 2), np.eye(2)[:, :, None], table(rng, 3, 3, 3)],
        D=[table(rng, 4), table(rng, 2), table(rng, 3)],
        A_dependencies=[[1], [2], [0]],
    )
    model = dfg.io.from_pymdp(agent)
    assert (model.n_states, model.n_hypotheses, model.n_actions) == (12, 2, 6)

    def marginals(ours):
        states = ours.state_belief.reshape(4, 3)
        return states.sum(axis=1), ours.theta_belief, states.sum(axis=0)

    assert_beliefs_agree(agent, marginals, rng)


def test_coupled_tables_with_unsorted_parents():
    rng = np.random.default_rng(2)
    a, liking = table(rng, 3, 2, 4, 3), rng.normal(size=3)
    b = [table(rng, 3, 2, 3, 4, 2), table(rng, 4, 4, 3), np.eye(2)[:, :, None]]
    options = {"A_dependencies": [[2, 1, 0]], "B_dependencies": [[2, 0, 1], [1], [2]]}
    model = dfg.io.from_pymdp(pymdp_agent([a], b, C=[liking], policy_len=2, **options))
    transition = np.einsum("Ihiju,Jjv->IJijhuv", *b[:2]).reshape(12, 12, 2, 6)
    sights = np.einsum("yhji->yijh", a).reshape(3, 12, 2)
    np.testing.assert_allclose(model.dense_transition(), transition, atol=1e-6)
    np.testing.assert_allclose(model.dense_observation()[0], sights, atol=1e-6)
    utility = np.tensordot(liking, sights, 1)
    np.testing.assert_allclose(np.log(model.dense_goal()), utility - utility.max(), atol=1e-5)
    assert (model.rules.horizon, model.names.actions[5]) == (2, "(1, 2, 0)")


@pytest.mark.parametrize("scale", [1, 40, 1e-9])
def test_a_habit_that_is_a_product_becomes_the_action_prior(scale):
    rng, prior = np.random.default_rng(3), np.array([0.25, 0.75])
    habit = jnp.asarray(scale * np.outer(prior, prior).ravel())
    agent = pymdp_agent([table(rng, 2, 3)], [table(rng, 3, 3, 2)], E=habit, policy_len=2)
    assert dfg.io.from_pymdp(agent).action_prior == pytest.approx(prior)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"E": np.array([0.5, 0, 0, 0.5])}, "E weighs"),
        ({"policies": np.array([*itertools.permutations((0, 1))])[:, :, None]}, "policies lists"),
        ({"learn_A": True, "pA": [np.ones((2, 3))]}, r"not the mean of pA\[0\]"),
        ({"E": np.zeros(4)}, "E must weigh"),
        ({"E": -np.ones(4)}, r"E\[0\].* negative"),
        ({"preprocess_fn": abs}, "preprocess_fn"),
        ({"batch_size": 2}, "batch_size=2"),
        ({"D": [np.ones(3)]}, r"D\[0\].* sums to 3"),
    ],
)
def test_what_cannot_be_expressed_is_refused_by_name(options, name):
    rng = np.random.default_rng(4)
    tables = [table(rng, 2, 3)], [table(rng, 3, 3, 2)]
    with pytest.raises(dfg.InvalidInputError, match=name):
        dfg.io.from_pymdp(pymdp_agent(*tables, policy_len=2, **options))


def test_several_actions_on_one_factor():
    rng = np.random.default_rng(5)
    b = [table(rng, 3, 3, 2, 3), table(rng, 2, 2, 3)]
    options = {"B_action_dependencies": [[0, 1], [1]], "num_controls": [2, 3]}
    model = dfg.io.from_pymdp(pymdp_agent([table(rng, 2, 3, 2)], b, **options))
    expected = np.einsum("Iiuv,Jjv->IJijuv", *b).reshape(6, 6, 1, 6)
    np.testing.assert_allclose(model.dense_transition(), expected, atol=1e-6)


def test_observations_and_actions_in_pymdps_own_forms():
    rng = np.random.default_rng(6)
    b = [table(rng, 3, 3, 2), table(rng, 2, 2, 3)]
    theirs = pymdp_agent([table(rng, 2, 3, 2), table(rng, 4, 3, 2)], b)
    model = dfg.io.from_pymdp(theirs)
    plain = dfg.Agent(model)
    plain.observe([1, 3], last_action=4)
    row = theirs.policies.policy_arr[4, 0]
    for xp, action in [(jnp, row), (np, np.asarray(row)), (np, row.tolist())]:
        ours = dfg.Agent(model)
        ours.observe([xp.array([1]), xp.array([3])], last_action=action)
        np.testing.assert_array_equal(ours.belief, plain.belief)


def labelled_maze():
    from pymdp.distribution import compile_model

    maze = compile_model(
        {
            "observations": {"cue": {"elements": ["dark", "lit"], "depends_on": ["room", "prize"]}},
            "controls": {"move": {"elements": ["stay", "go"]}, "wait": {"size": 1}},
            "states": {
                "room": {
                    "elements": ["hall", "attic"],
                    "depends_on": ["room"],
                    "controlled_by": ["move"],
                },
                "prize": {
                    "elements": ["left", "right"],
                    "depends_on": ["prize"],
                    "controlled_by": ["wait"],
                },
            },
        }
    )
    maze.A["cue"]["dark"] = 1
    maze.A["cue"][:, "attic", "right"] = [0, 1]
    maze.B["room"][:, :, "stay"], maze.B["room"][:, :, "go"] = np.eye(2), np.eye(2)[::-1]
    maze.B["prize"][:, :, 0] = np.eye(2)
    maze.C["cue"]["lit"] = 3
    maze.D["room"][:] = [1, 0]
    return maze


def test_labels_are_kept():
    from pymdp.agent import Agent

    maze = labelled_maze()
    for model in (dfg.io.from_pymdp(maze), dfg.io.from_pymdp(Agent(**maze), labels=maze)):
        assert [*model.names.states, *model.names.hypotheses] == ["hall", "attic", "left", "right"]
        ours = dfg.Agent(model)
        ours.step({"cue": "dark"})
        assert ours.action_name == "go"
        ours.observe({"cue": "lit"})
        assert ours.theta_belief.tolist() == [0, 1]
    other = pymdp_agent([np.eye(3)], [np.eye(3)[:, :, None]])
    with pytest.raises(dfg.InvalidInputError, match=r"labels has \[2\] values in A"):
        dfg.io.from_pymdp(other, labels=maze)


def test_labels_of_several_controls_on_one_factor():
    from pymdp.distribution import Distribution

    rng, room = np.random.default_rng(7), {"room": ["a", "b"]}
    b = table(rng, 2, 2, 3, 2)
    controls = {"turn": ["l", "m", "r"], "push": ["no", "yes"]}
    tables = {
        "A": [Distribution({"cue": [0, 1]}, room, np.eye(2))],
        "B": [Distribution(room, room | controls, b)],
    }
    model = dfg.io.from_pymdp(tables | {"B_action_dependencies": [[0, 1]], "num_controls": [3, 2]})
    moves = model.dense_transition()[:, :, 0, model.names.actions.find(("r", "no"))]
    np.testing.assert_allclose(moves, b[:, :, 2, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("b", "message"),
    [
        ([np.full((n, n, 1), 1 / n) for n in [3] * 7 + [8]], "entries in one table"),
        ([np.eye(8)[::-1, :, None]] * 12, "68,719,476,736 joint values"),
    ],
)
def test_importing_lists_nothing_and_only_flattening_is_refused(b, message):
    theirs = pymdp_agent([np.eye(len(b[0]))], b, A_dependencies=[[0]])
    tracemalloc.start()
    model = dfg.io.from_pymdp(theirs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    with pytest.raises(dfg.TooLargeError, match=message):
        model.flatten()


def test_zeros_do_not_count_towards_the_limit():
    shift = np.roll(np.eye(500), 1, axis=0)[:, :, None]
    model = dfg.io.from_pymdp(pymdp_agent([np.eye(500)], [shift] * 2, A_dependencies=[[0]]))
    assert model.dynamics.n_edges == 500**2
