import jax
import jax.numpy as jnp
import numpy as np
import pytest

import dfg
from tests.practice import bandit, drifting, random_tables

LIGHTS, ACTIONS = np.array([1, 0, -1, 1, 1]), np.array([0, 1, 1, 0, 1])
LEARNING = {"precision": 1.5, "learning_rate": 0.7, "forgetting": 0.2}


def replayed(model, **options):
    agent, terms, last = dfg.Agent(model, **options), [], None
    for light, action in zip(LIGHTS, ACTIONS, strict=True):
        agent.step({"light": light} if light >= 0 else None, last_action=last)
        terms.append(np.log(agent.action_probs[last := action]))
    return terms


def terms_of(model, **options):
    return dfg.log_likelihood(model, {"light": LIGHTS}, ACTIONS, **options)


@pytest.mark.parametrize("method", ["efe", "aif-mp"])
def test_it_is_a_replay_through_the_agent(backend, method):
    model, options = (
        drifting(random_tables(0), learns=True),
        {"method": method, "horizon": 2, **LEARNING},
    )
    with dfg.use_backend("numba"):
        expected = replayed(model, **options)
    backend.close(terms_of(model, **options), expected, float32_atol=1e-4)
    if backend.name == "jax":
        backend.close(jax.jit(lambda: terms_of(model, **options))(), expected, float32_atol=1e-4)


@pytest.mark.parametrize("method", ["loopy-vbp", "dyn-channel", "nuijten-mp"])
def test_iterated_planners_take_traced_tables(jax64, method):
    tables, options = random_tables(1), {"method": method, "horizon": 2, "iterations": 3}
    with dfg.use_backend("numba"):
        expected = replayed(model := drifting(tables), **options)

    def traced(step, sensor):
        return terms_of(
            model.with_tables(step={"place": step}, sensors={"light": sensor}), **options
        )

    jax64.close(jax.jit(traced)(tables["step"], tables["sensor"]), expected)


@pytest.mark.parametrize(("method", "learns"), [("efe", False), ("efe", True), ("aif-mp", False)])
def test_gradients_agree_with_finite_differences(jax64, method, learns):
    tables, rng = random_tables(2), np.random.default_rng(0)
    model = drifting(tables)
    point = tables | (LEARNING if learns else {"precision": 0.5})

    def total(point, xp):
        step, sensor, start = (
            point[k] / point[k].sum(-1, keepdims=True) for k in ("step", "sensor", "start")
        )
        if learns:
            step, sensor = dfg.Dirichlet(point["step"]), dfg.Dirichlet(point["sensor"])
        own = model.with_tables(
            step={"place": step},
            sensors={"light": sensor},
            start={"place": start},
            preferences={"light": point["liking"]},
        )
        return terms_of(
            own, method=method, horizon=2, **{k: point[k] for k in LEARNING if k in point}
        ).sum()

    gradient = jax.jit(jax.grad(lambda own: total(own, jnp)))(point)
    for name, value in point.items():
        step = 1e-6 * rng.normal(size=np.shape(value))
        with dfg.use_backend("numba"):
            above, below = (total(point | {name: value + sign * step}, np) for sign in (1, -1))
        assert np.sum(gradient[name] * step) == pytest.approx(
            (above - below) / 2, rel=1e-4, abs=1e-13
        ), name


def test_a_batch_is_padded_by_lengths(jax64):
    model, rng = bandit(), np.random.default_rng(0)
    (payouts, actions), lengths = rng.integers(2, size=(2, 3, 6)), np.array([6, 2, 4])
    payouts[1, 2:] = 99

    def batch(rate):
        return dfg.log_likelihood(
            model, {"payout": payouts}, actions, lengths=lengths, learning_rate=rate
        )

    for found in batch(0.5), jax.jit(jax.vmap(batch))(jnp.array([0.5, 1]))[0]:
        for i, n in enumerate(lengths):
            own = dfg.log_likelihood(
                model, {"payout": payouts[i, :n]}, actions[i, :n], learning_rate=0.5
            )
            jax64.close(found[i], np.r_[own, np.zeros(6 - n)])


def test_what_would_raise_is_impossible_when_it_is_traced(jax64):
    @jax.jit
    def terms(rate, actions):
        return dfg.log_likelihood(bandit(), {}, actions, learning_rate=rate)

    assert np.isneginf(terms(1.0, np.array([0, 2, 0]))).tolist() == [False, True, True]
    assert np.isneginf(terms(-1.0, np.array([0, 1, 0]))).all()


def test_an_unlikely_action_is_not_impossible():
    terms = dfg.log_likelihood(bandit([[9, 1], [1, 9]]), {}, [0], precision=1000)
    assert terms[0] == pytest.approx(-2400)


@pytest.mark.parametrize(
    ("observations", "actions", "message"),
    [
        ({"payout": [0, 2]}, [0, 1], r"observations\['payout'\]\[1\] is 2"),
        ({"payout": [0]}, [0, 1], "has shape"),
        ({"prize": [0]}, [0], "no seen variable or sensor 'prize'"),
        ({}, [0.5], r"actions\[0\]"),
        ([0], [0], "must be a dict"),
        ({"arm": [1]}, [1], "comes before the action"),
    ],
)
def test_bad_records_are_named(observations, actions, message):
    with pytest.raises(dfg.DfgError, match=message):
        dfg.log_likelihood(bandit(), observations, actions)
