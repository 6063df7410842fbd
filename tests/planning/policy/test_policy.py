"""Policy inference: the cases of data/tmaze.json, and direct minimisation."""

import itertools
import json

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from scipy.optimize import minimize
from scipy.special import entr, softmax

import dfg
from dfg import reference
from dfg.envs import tmaze
from tests.commands import command, refused
from tests.problems import DATA, distribution, seeds

SPEC = json.loads((DATA / "tmaze.json").read_bytes())
BY_ID = {case["id"]: case for case in SPEC["cases"]}


def cases(kind):
    chosen = [case for case in SPEC["cases"] if case["kind"] == kind]
    return pytest.mark.parametrize("case", chosen, ids=[case["id"] for case in chosen])


@pytest.fixture(params=dfg.BACKENDS)
def double(request):
    """Each backend in float64."""
    with dfg.use_backend(request.param), jax.enable_x64(True):
        yield


def check(case, **found):
    for name, expected in case["expected"].items():
        if name == "argmax_sets":
            assert found[name].tolist() == [tied[0] for tied in expected]
        else:
            np.testing.assert_allclose(found[name], expected, rtol=0, atol=case["atol"])


def table(inputs, name):
    counts = inputs.get(f"{name}_counts")
    return inputs.get(name) if counts is None else dfg.Dirichlet(counts)


def arguments(inputs):
    found = tmaze.tables(inputs.get("alpha", 0.9), inputs.get("utilities", [0]))
    found |= {"goals" if k == "c" else k: table(inputs, k) for k in "ABcd" if table(inputs, k)}
    passed = ("control_priors", "outcomes", "point_mass", "objective", "policies")
    return found | {name: inputs[name] for name in passed if name in inputs}


def test_the_published_tensors():
    ours, theirs = tmaze.tables(), SPEC["tensors"]
    for name in "ABd":
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-15)
    np.testing.assert_array_equal(tmaze.prior_counts(), theirs["A_prior_counts"])
    check(BY_ID["published_goal_prior"], c=ours["goals"][0])


@cases("plan")
def test_plans(double, case):
    policy = dfg.infer_policy(**arguments(case["inputs"]))
    assert policy.converged
    assert policy.free_energy_trace[-1] == policy.free_energy
    beliefs = {
        "q_s0": policy.initial_state_probs,
        "q_s": policy.state_probs,
        "q_u": policy.control_probs,
    }
    check(case, free_energy=policy.free_energy, argmax_sets=policy.controls, **beliefs)
    if "point_mass" in case["inputs"]:
        np.testing.assert_array_equal(policy.control_probs, np.eye(4)[[3, 1]])


def test_the_published_beliefs_in_float32():
    with dfg.use_backend("jax"):
        policy = dfg.infer_policy(**tmaze.tables())
    assert (policy.control_probs.dtype, policy.converged) == (np.float32, True)
    np.testing.assert_allclose(policy.control_probs[0], [0.250, 0.198, 0.198, 0.354], atol=1e-3)


@cases("policies")
def test_clamped_policies(double, case):
    policy = dfg.infer_policy(**arguments(case["inputs"]), point_mass="clamped")
    energies = np.asarray(policy.policy_free_energies)
    check(
        case,
        free_energy=energies.reshape(4, 4),
        best=policy.policies[energies < energies.min() + 1e-9],
    )
    assert policy.controls.tolist() == case["expected"]["best"][0]


@cases("transition_mixture")
def test_the_transition_mixture(double, case):
    inputs = case["inputs"]
    node = dfg.ops.transition_mixture(
        table(inputs, "B"), inputs["m_in"], inputs["m_out"], inputs["m_u"]
    )
    check(case, to_u=node.to_control, **node._asdict())


@cases("goal_observation")
def test_the_goal_observation(double, case):
    inputs = case["inputs"]
    node_inputs = table(inputs, "A"), table(inputs, "c"), inputs["q_s"]
    logs = [dfg.ops.goal_message_to_A(probe, *node_inputs) for probe in inputs.get("A_probes", ())]
    for objective in inputs["objective"]:
        node = dfg.ops.goal_observation(
            *node_inputs, inputs.get("m_s"), outcome=inputs["outcome"], objective=objective
        )
        increments = {"to_A_increment": node.increment_to_A, "to_c_increment": node.outcome_belief}
        check(
            case,
            to_s=node.to_state,
            to_A_log_ratio=logs and logs[0] - logs[1],
            **increments,
            **node._asdict(),
        )


@cases("learn")
def test_learning_over_trials(double, case):
    tables, energies, contexts = arguments(case["inputs"]), [], []
    for trial in case["inputs"]["trials"]:
        seen = {"control_priors": np.eye(4)[trial["controls"]], "outcomes": trial["outcomes"]}
        policy = dfg.infer_policy(**tables, **seen)
        tables["A"] = dfg.Dirichlet(policy.A_counts)
        energies.append(policy.free_energy)
        contexts.append(policy.initial_state_probs[:2])
    check(case, free_energy=energies, q_context=contexts, final_A_counts=policy.A_counts)


@cases("learn_plan")
def test_planning_with_uncertain_likelihoods(double, case):
    options, energies = arguments(case["inputs"]), []
    for controls in options.pop("policies"):
        first = tmaze.tables()["B"][controls[0]] @ [0.6, 0.4, 0, 0, 0, 0, 0, 0]
        start = [first, tmaze.tables()["B"][controls[1]] @ first]
        clamped = {"point_mass": "clamped", "policies": [controls], "initial_states": start}
        energies.append(dfg.infer_policy(**options, **clamped).free_energy)
    check(case, free_energy=energies)


def test_the_published_first_trial_in_bits():
    def bits(objective, outcomes, policies):
        tables = tmaze.tables() | {"A": dfg.Dirichlet(tmaze.prior_counts()), "objective": objective}
        policy = dfg.infer_policy(
            **tables, outcomes=outcomes, point_mass="clamped", policies=policies
        )
        return policy.free_energy / np.log(2)

    check(
        BY_ID["published_first_trial_bits"],
        generalised_minimum_before_move_1=bits("generalised", None, tmaze.POLICIES),
        generalised_minimum_before_move_2=bits("generalised", [12, None], tmaze.POLICIES[-4:]),
        generalised_after_cue_and_reward=bits("generalised", [12, 6], [[3, 1]]),
        bethe_minimum_before_move_1=bits("bethe", None, tmaze.POLICIES),
        bethe_minimum_before_move_2=bits("bethe", [0, None], tmaze.POLICIES[:4]),
        bethe_after_two_stays=bits("bethe", [0, 1], [[0, 0]]),
    )


def test_the_published_win_rates():
    wins = np.array([tmaze.play(30, learn=True, seed=seed) for seed in range(100)])
    check(BY_ID["published_win_rates"], all_trials=wins.mean(), trials_11_to_30=wins[:, 10:].mean())
    check(
        BY_ID["bethe_never_explores"],
        all_trials=tmaze.play(100, learn=True, objective="bethe").mean(),
    )


@pytest.mark.parametrize("double", ["numba", "jax"], indirect=True)
def test_every_backend_learns_as_the_oracle_does(double):
    wins = tmaze.play(8, learn=True, seed=3)
    with dfg.use_backend("reference"):
        np.testing.assert_array_equal(wins, tmaze.play(8, learn=True, seed=3))


def random_tables(seed, zeros=0.3):
    rng = np.random.default_rng(seed)
    return {
        "A": distribution(rng, (4, 3), zeros=zeros),
        "B": distribution(rng, (3, 3, 3), 1, zeros=0),
        "d": distribution(rng, 3, zeros=zeros),
        "goals": distribution(rng, (2, 4), 1, zeros=0),
    }


@settings(max_examples=5)
@given(seed=seeds)
def test_the_sweeps_find_the_minimum_over_all_joint_beliefs(double, seed):
    A, B, d, goals = (tables := random_tables(seed)).values()
    paths = np.array(list(itertools.product(range(3), repeat=5)))  # s0, u1, s1, u2, s2
    prior = d[paths[:, 0]] * B[tuple(paths.T[[1, 2, 0]])] * B[tuple(paths.T[[3, 4, 2]])] / 9
    paths, prior = paths[prior > 0], prior[prior > 0]

    def free_energy(logits):
        q = softmax(logits)
        cost = np.log(q / prior)
        for state, goal in zip(paths.T[[2, 4]], goals, strict=True):
            predicted = np.maximum(A[:, state] @ q, 1e-300)
            cost += entr(A).sum(axis=0)[state] + np.log(predicted / goal) @ A[:, state]
        return q @ cost, q * (cost - q @ cost)

    best = minimize(free_energy, np.log(prior), jac=True, method="L-BFGS-B", tol=1e-15)
    policy = dfg.infer_policy(**tables)
    assert float(policy.free_energy) == pytest.approx(best.fun, abs=1e-8)
    np.testing.assert_allclose(
        policy.control_probs[0], np.bincount(paths[:, 1], softmax(best.x)), atol=1e-5
    )


def test_b_and_the_goals_are_learned(double):
    counts = {"B": dfg.Dirichlet(np.ones((2, 2, 2))), "goals": dfg.Dirichlet(np.ones((2, 2)))}
    agent = dfg.PolicyAgent(A=np.eye(2), d=[1, 0], policies=[[1, 0]], **counts)
    for outcome in (1, 1, 1, 0):
        agent.act()
        agent.observe(outcome)
    np.testing.assert_allclose(agent.tables["B"].counts, [[[1, 2], [1, 2]], [[1, 1], [3, 1]]])
    np.testing.assert_allclose(agent.tables["goals"].counts, [[1, 3], [2, 2]])


def test_an_agent_forgets_and_shows_its_action_probabilities():
    moves, counts = np.eye(2)[:, :, None].repeat(2, axis=2), dfg.Dirichlet(np.ones((1, 2)))
    agent = dfg.PolicyAgent(A=np.eye(2), B=moves, d=[1, 0], goals=counts, forgetting=0.5)
    chances = []
    for _ in range(3):
        agent.observe(agent.act())
        chances.append(agent.action_probs)
    np.testing.assert_allclose(chances[0], [0.5, 0.5])
    assert chances[2].max() > 0.99
    assert agent.tables["goals"].counts.sum() == pytest.approx(2 + 1 + 0.5 + 0.25)


def test_a_batch_equals_its_items_and_flags_the_impossible(double):
    tables, outcomes = tmaze.tables(), [[12, None], [12, 13], [None, 6]]
    batch = dfg.infer_policy(**tables, outcomes=outcomes)
    assert batch.status.tolist() == [0, dfg.Status.IMPOSSIBLE_OBSERVATION, 0]
    assert (batch.free_energy[1], batch.control_probs[1].sum()) == (np.inf, 0)
    for item in (0, 2):
        alone = dfg.infer_policy(**tables, outcomes=outcomes[item])
        np.testing.assert_allclose(batch.control_probs[item], alone.control_probs, atol=1e-12)


def test_a_forbidden_outcome_is_avoided(double):
    policy = dfg.infer_policy(
        A=np.eye(2), B=np.eye(2)[:, :, None].repeat(2, 2), d=[1, 0], goals=[0, 1], horizon=2
    )
    np.testing.assert_array_equal(policy.control_probs, [[0, 1]] * 2)
    assert float(policy.free_energy) == pytest.approx(2 * np.log(2))


def test_jit_vmap_and_grad(jax64):
    tables = tmaze.tables()

    def cue(utility):
        goals = jax.nn.softmax(utility * np.tile([0, 0, 1, -1], (2, 4)))
        return dfg.infer_policy(**tables | {"goals": goals}, iterations=60).control_probs[0, 3]

    low, middle, high = jax.jit(jax.vmap(cue))(np.array([2 - 1e-4, 2, 2 + 1e-4]))
    assert float(middle) == pytest.approx(0.353692, abs=5e-6)
    assert float(jax.jit(jax.grad(cue))(2.0)) == pytest.approx(float(high - low) / 2e-4, rel=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": tmaze.tables()["A"].T}, "A.*transpose"),
        ({"d": [0.5, 0.5]}, "d has shape.*state must be 8, to match A"),
        ({"horizon": 3}, "goals has shape.*step must be 3"),
        ({"outcomes": [16, None]}, "from 0 to 15"),
        ({"outcomes": [12, 13]}, "12 at step 1, 13 at step 2.*nothing possible"),
        ({"objective": "bethe"}, "Make A a dfg.Dirichlet, or give it a floor"),
        ({"goals": np.full(16, 1 / 16)}, "Give horizon"),
        ({"goals": [[1], [0.5, 0.5]]}, "goals must be an array.*differ in length"),
        ({"objective": "efe"}, "Unknown objective"),
        ({"A": dfg.Dirichlet(np.zeros((16, 8)))}, "counts must be positive"),
        ({"goals": np.full((40, 16), 1 / 16), "point_mass": "clamped"}, r"4\^40 policies"),
        ({"iterations": 0}, "iterations must be an integer from 1"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(dfg.DfgError, match=message):
        dfg.infer_policy(**tmaze.tables() | changes)


@pytest.mark.parametrize(
    ("goals", "message"),
    [(np.full(16, 1 / 16), "one for each step"), (np.full((40, 16), 1 / 16), "some in policies")],
)
def test_an_agent_is_told_only_of_arguments_that_it_has(goals, message):
    with pytest.raises(dfg.InvalidInputError, match=message) as caught:
        dfg.PolicyAgent(**tmaze.tables() | {"goals": goals})
    assert "horizon" not in str(caught.value)
    assert "point_mass" not in str(caught.value)


def test_an_agent_shares_no_array_with_its_caller():
    def trial(spoil):
        tables = tmaze.tables() | {"A": dfg.Dirichlet(tmaze.prior_counts())}
        policies = np.array(tmaze.POLICIES)
        agent, controls = dfg.PolicyAgent(**tables, policies=policies), []
        spoil(tables["B"], tables["goals"], policies)
        for outcome in (12, 6):
            controls.append(agent.act())
            belief = agent.observe(outcome)
            spoil(belief.policy_free_energies, belief.A_counts, belief.policies)
        return controls, agent.tables["A"].counts.tolist()

    assert trial(lambda *arrays: [array.fill(0) for array in arrays]) == trial(lambda *_: None)


def test_an_agent_follows_goals_that_change_within_a_trial():
    for wanted in range(2):
        moves = np.eye(2)[:, :, None].repeat(2, axis=2)  # control u leads to state u
        agent = dfg.PolicyAgent(A=np.eye(2), B=moves, d=[1, 0], goals=np.full((2, 2), 0.5))
        agent.observe(agent.act())
        agent.tables["goals"][1] = 0.001 + 0.998 * np.eye(2)[wanted]
        assert agent.act() == wanted


def test_iterations_is_the_number_that_ran():
    settled = dfg.infer_policy(**tmaze.tables())
    assert 2 < settled.iterations == len(settled.free_energy_trace) < 1000
    assert dfg.infer_policy(**tmaze.tables(), iterations=settled.iterations).converged
    assert not dfg.infer_policy(**tmaze.tables(), iterations=settled.iterations - 1).converged


def test_a_goal_node_that_never_settles_is_reported(monkeypatch):
    """This node sends the same message in every sweep, so only its own residual can tell."""
    monkeypatch.setattr(reference, "half_step", lambda node, belief: (node.liking, belief, 0.25))
    with dfg.use_backend("reference"):
        policy = dfg.infer_policy(**tmaze.tables(), iterations=5)
        observed = dfg.infer_policy(**tmaze.tables(), outcomes=[12, 6])
    assert (policy.ok, policy.converged, policy.residual) == (True, False, 0.25)
    assert policy.status == dfg.Status.NOT_CONVERGED
    assert observed.converged


@pytest.mark.parametrize(
    "changes",
    [
        {"iterations": 1_000_001},
        {"horizon": 100_001},
        {"point_mass": "clamped", "policies": np.zeros((20_001, 2), int)},
        {"point_mass": "clamped", "goals": np.full(16, 1 / 16), "horizon": 1000},
    ],
)
def test_each_limit_is_one_error(changes):
    with pytest.raises(dfg.TooLargeError, match="pass the limit"):
        dfg.infer_policy(**tmaze.tables() | changes)


def test_a_problem_too_large_for_memory_is_refused():
    tables = tmaze.tables() | {"goals": np.full((7, 16), 1 / 16)}
    with pytest.raises(dfg.TooLargeError, match=r"16,384 run.*1,000,000 sweeps.*bytes"):
        dfg.infer_policy(**tables, point_mass="clamped", iterations=10**6)


def test_the_t_maze_from_the_command_line(tmp_path):
    document = json.loads(command("run", "tmaze", "--learn", "--episodes", 9, "--json").stdout)
    assert document["success_rate"] == tmaze.play(9, learn=True).mean()
    assert "success" in command("run", "tmaze", "--objective", "bethe", "--episodes", 2).stdout
    refused(command("run", "wumpus", "--learn"), "only for tmaze")
    refused(command("run", "tmaze", "--horizon", 3), "--horizon")
    for arguments in (["controls"], ["learning", "--runs", 2, "--trials", 2]):
        assert command("plot", *arguments, cwd=tmp_path).returncode == 0
    assert len(list(tmp_path.glob("*.png"))) == 2
