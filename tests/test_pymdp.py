import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import dfg

pytestmark = pytest.mark.filterwarnings("ignore:::pymdp", "ignore:::equinox", "ignore:.*JAX array")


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


def test_a_habit_that_is_a_product_becomes_the_action_prior():
    rng, prior = np.random.default_rng(3), np.array([0.25, 0.75])
    habit = jnp.asarray(np.outer(prior, prior).ravel())
    agent = pymdp_agent([table(rng, 2, 3)], [table(rng, 3, 3, 2)], E=habit, policy_len=2)
    assert dfg.io.from_pymdp(agent).action_prior == pytest.approx(prior)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"E": np.array([0.5, 0, 0, 0.5])}, "E weighs"),
        ({"C": [np.eye(2)[None]]}, r"C\[0\] varies with time"),
        ({"policies": np.array([*itertools.permutations((0, 1))])[:, :, None]}, "policies lists"),
        ({"categorical_obs": True}, "categorical_obs"),
        ({"learn_A": True, "pA": [np.ones((2, 3))]}, "learn_A"),
        ({"batch_size": 2}, "batch_size=2"),
        ({"D": [np.ones(3)]}, r"D\[0\].* sums to 3"),
    ],
)
def test_what_cannot_be_expressed_is_refused_by_name(options, name):
    rng = np.random.default_rng(4)
    tables = [table(rng, 2, 3)[None] if "C" in options else table(rng, 2, 3)], [table(rng, 3, 3, 2)]
    with pytest.raises(dfg.InvalidInputError, match=name):
        dfg.io.from_pymdp(pymdp_agent(*tables, policy_len=2, **options))


def test_several_actions_on_one_factor():
    rng = np.random.default_rng(5)
    b = [table(rng, 3, 3, 2, 3), table(rng, 2, 2, 3)]
    options = {"B_action_dependencies": [[0, 1], [1]], "num_controls": [2, 3]}
    model = dfg.io.from_pymdp(pymdp_agent([table(rng, 2, 3, 2)], b, **options))
    expected = np.einsum("Iiuv,Jjv->IJijuv", *b).reshape(6, 6, 1, 6)
    np.testing.assert_allclose(model.dense_transition(), expected, atol=1e-6)
