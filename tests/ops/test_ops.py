"""Every public primitive against its equation, written with einsum on probabilities."""

import inspect

import numpy as np
import pytest
from hypothesis import given, settings

import dfg
from dfg import ops
from tests.problems import distribution, in_float64, seeds


def log(p):
    return np.where(p > 0, np.log(np.where(p > 0, p, 1)), ops.LOG_ZERO)


def ratio(a, b):
    return np.where(b > 0, a / np.where(b > 0, b, 1), 0)


def unit(a, axis=-1):
    return ratio(a, a.sum(axis, keepdims=True))


class Inputs:
    """Random arguments with zeros. `logs` holds them by parameter name."""

    def __init__(self, seed, sizes):
        rng, (self.T, self.S, self.A, self.H) = np.random.default_rng(seed), sizes
        T, S, A, H = sizes
        # Fixed, since each edge list is a compilation under JAX.
        self.T_idx = np.random.default_rng(0).integers(max(1, S - 1), size=(S, A, H))
        self.P = np.eye(S)[self.T_idx].transpose(0, 3, 2, 1)  # x, x', θ, u
        shapes = {
            "kernels": (T, S, S, H, A),
            "region": (T, S, S, H, A),
            "obs_kernels": (T + 1, 2, 3, S, H),
            "reduced": (T, S, S, A),
            "dyn_channel": (T, S, S, A),
            "weight": (T, S, A),
            "C": (S, H),
            "cavity": (T, H),
            "obs_cavity": (T + 1, H),
            "pref": (T + 1, H),
            "action": (A,),
            **dict.fromkeys(["fwd", "bwd", "obs_to_x", "pref_to_x"], (T + 1, S)),
        }
        for name, shape in shapes.items():
            setattr(self, name, distribution(rng, shape, -1, 0.2))

    def call(self, name, **given):
        function = getattr(ops, name)
        known = {"T_idx": self.T_idx, "n_states": self.S, "horizon": self.T}
        known |= {f"log_{key}": log(value) for key, value in vars(self).items() if np.ndim(value)}
        wanted = inspect.signature(function).parameters
        return function(**{key: known[key] for key in wanted if key in known} | given)

    def around(self, kernels):
        """The dynamics region without the cavity: t, x, x', θ, u."""
        ends = (self.fwd * self.obs_to_x)[:-1], (self.bwd * self.obs_to_x)[1:]
        return np.einsum("txyhu,tx,ty,u->txyhu", kernels, *ends, self.action)

    def sparse_kernels(self):
        """P alone, with r(u|x), and with both channels, by the suffix of their functions."""
        plain = np.broadcast_to(self.P, self.kernels.shape)
        weighted = plain * self.weight[:, :, None, None]
        both = ratio(weighted, self.dyn_channel[:, :, :, None])
        return {"": plain, "_weighted": weighted, "_dyn_channel": both}


def same(backend, log_actual, expected):
    log_actual = np.asarray(log_actual)
    assert np.array_equal(log_actual == log_actual.dtype.type(ops.LOG_ZERO), expected == 0)
    backend.close(log_actual[expected > 0], np.log(expected[expected > 0]), float32_atol=1e-5)


# Axes of length one test shapes, not precision, and JAX compiles for each.
SETTINGS = [
    pytest.param(backend, sizes, id=f"{backend}-{name}")
    for name, sizes in {"small": (3, 4, 2, 3), "ones": (1, 1, 1, 1)}.items()
    for backend in ("reference", "numba", "jax", "jax32")
    if (backend, name) != ("jax32", "ones")
]


def with_inputs(test):
    def run(backend, sizes, seed):
        test(backend, Inputs(seed, sizes))

    run.__name__ = test.__name__
    run = settings(max_examples=8)(given(seed=seeds)(run))
    return pytest.mark.parametrize(("backend", "sizes"), SETTINGS, indirect=["backend"])(run)


@with_inputs
def test_table_messages(backend, i):
    table, (x, h, u) = i.kernels[0], (i.fwd[0], i.cavity[0], i.action)
    cube, square = table[..., 0], table[..., 0, 0]
    backend.close(ops.forward_message_2d(square, x), unit(square @ x))
    backend.close(ops.forward_message_3d(cube, x, h), unit(cube @ h @ x))
    backend.close(ops.forward_message_4d(table, x, h, u), unit(table @ u @ h @ x))
    backend.close(ops.backward_message_2d(square, x), unit(x @ square))
    backend.close(ops.backward_message_3d(cube, x, h), unit(x @ (cube @ h)))
    backend.close(ops.combine_messages(list(i.fwd)), unit(i.fwd.prod(0)))
    backend.close(ops.combine_messages_log(list(log(i.fwd))), unit(i.fwd.prod(0)))


@with_inputs
def test_logs_and_damping(backend, i):
    same(backend, ops.safe_log(i.weight), i.weight)
    same(backend, ops.safe_log_div(log(i.fwd), log(i.bwd)), ratio(i.fwd, i.bwd))
    for damping, axis in ((0.1, 1), (0.999, -1), (1, 2), (0, 0)):
        damped = ops.damp_log_channel(log(i.reduced), log(i.dyn_channel), damping, axis)
        same(backend, damped, unit(i.reduced ** (1 - damping) * i.dyn_channel**damping, axis))


@with_inputs
def test_dense_dynamics(backend, i):
    same(
        backend,
        ops.marginalize_static(log(i.kernels[0]), log(i.cavity[0])),
        np.einsum("yxhu,h->yxu", i.kernels[0], i.cavity[0]),
    )
    same(backend, i.call("compute_log_reduced"), np.einsum("txyhu,th->tyxu", i.kernels, i.cavity))
    around = i.around(i.kernels)
    same(backend, i.call("compute_dyn_to_theta_msgs"), around.sum((1, 2, 4)))
    same(backend, i.call("compute_dyn_region_beliefs"), around * i.cavity[:, None, None, :, None])
    channel, pair = i.call("compute_dyn_channels_and_pair_marginal")
    same(backend, channel, unit(i.region.sum(3), 2))
    same(backend, i.call("compute_dyn_channels"), unit(i.region.sum(3), 2))
    same(backend, pair, unit(i.region.sum((2, 3)), (1, 2)))


@with_inputs
def test_sparse_dynamics(backend, i):
    base = i.call("compute_log_base_sparse", log_weights=log(i.cavity[0]))
    same(backend, base.dense(), np.einsum("xyhu,h->yxu", i.P, i.cavity[0]))
    for suffix, kernels in i.sparse_kernels().items():
        same(
            backend,
            i.call(f"sparse_reduced{suffix}"),
            np.einsum("txyhu,th->tyxu", kernels, i.cavity),
        )
        theta = np.broadcast_to(i.call(f"sparse_dyn_to_theta{suffix}"), (i.T, i.H))
        same(backend, theta, i.around(kernels).sum((1, 2, 4)))
        region = np.einsum("txyhu,th->txyu", i.around(kernels), i.cavity)
        weight = {"log_weight": log(i.weight) if suffix else None}
        channel, pair = i.call(
            "sparse_dyn_channels_and_pair" + suffix.removeprefix("_weighted"), **weight
        )
        same(backend, pair, unit(region.sum(2), (1, 2)))
        visited = np.broadcast_to(region.sum(2, keepdims=True) > 0, region.shape)
        same(backend, np.asarray(channel)[visited], unit(region, 2)[visited])
        if suffix != "_dyn_channel":
            backend.close(i.call("sparse_pair_marginal", **weight), pair)


@with_inputs
def test_the_ambiguity_planners_action_prior(backend, i):
    region = i.around(i.sparse_kernels()[""]) * i.cavity[:, None, None, :, None]
    assert np.all(unit(region, 2) % 1 == 0)  # T_idx leaves no doubt about the next state
    backend.close(i.call("sparse_efe_action_prior"), np.tile(unit(i.action > 0), (i.T, 1)))

    P = distribution(np.random.default_rng(1), i.P.shape, 1)
    model = dfg.Model(transition=P.swapaxes(0, 1))
    region = i.around(np.broadcast_to(P, i.kernels.shape)) * i.cavity[:, None, None, :, None]
    entropy = -(unit(region, (1, 2, 3)) * np.where(region > 0, log(unit(region, 2)), 0)).sum(
        (1, 2, 3)
    )
    backend.close(
        i.call("sparse_efe_action_prior", T_idx=model), unit(np.exp(entropy) * (i.action > 0))
    )


@with_inputs
def test_passes(backend, i):
    sparse = i.call("sparse_reduced_weighted")
    for reduced, damping in ((log(i.reduced), 1), (sparse, 1), (log(i.reduced), 0.4)):
        kernel, local = np.exp(np.asarray(reduced, float)) * i.action, i.obs_to_x
        alpha, beta, actions = [i.fwd[0]], [i.bwd[0]], []
        for t in range(i.T):
            new = np.einsum("yxu,x->y", kernel[t], alpha[t] * local[t])
            alpha.append(unit(i.pref_to_x[t + 1] ** (1 - damping) * new**damping))
        for t in reversed(range(i.T)):
            value = np.einsum("yxu,y->xu", kernel[t], beta[0] * local[t + 1])
            beta.insert(0, unit(i.pref_to_x[t] ** (1 - damping) * value.sum(1) ** damping))
            actions.insert(0, unit((i.fwd[t] * local[t]) @ value))
        options = {"log_reduced": reduced, "log_previous": log(i.pref_to_x), "damping": damping}
        same(backend, i.call("forward_pass", log_q0=log(i.fwd[0]), **options), np.array(alpha))
        log_beta, q_u = i.call("backward_pass", log_goal=log(i.bwd[0]), **options)
        same(backend, log_beta, np.array(beta))
        backend.close(q_u, actions)


@with_inputs
def test_cavities(backend, i):
    for groups in ([i.cavity, i.obs_cavity], [i.cavity, i.obs_cavity, i.pref]):
        stacked, prior = np.concatenate(groups), i.C[0]
        expected = [unit(prior * np.delete(stacked, f, 0).prod(0)) for f in range(len(stacked))]
        cavities = ops.compute_theta_cavities_extended(log(prior), *map(log, groups))
        same(backend, np.concatenate(cavities), np.array(expected))


@with_inputs
def test_observation_and_preference_factors(backend, i):
    kappa, cavity, around = i.obs_kernels, {"log_cavity": log(i.obs_cavity)}, i.fwd * i.bwd
    same(
        backend,
        i.call("compute_obs_to_x_msgs", **cavity),
        np.einsum("tkyxh,th->tkx", kappa, i.obs_cavity).prod(1),
    )
    same(
        backend,
        i.call("compute_obs_to_theta_msgs"),
        np.einsum("tkyxh,tx->tkh", kappa, around * i.pref_to_x).prod(1),
    )
    same(backend, i.call("compute_pref_to_x_msgs", **cavity), i.obs_cavity @ i.C.T)
    same(backend, i.call("compute_pref_to_theta_msgs"), (around * i.obs_to_x) @ i.C)
    region = np.einsum("tkyxh,tx,th->tkyxh", kappa, around * i.pref_to_x, i.obs_cavity)
    same(backend, i.call("compute_obs_region_beliefs", **cavity), region)
    same(backend, ops.compute_obs_channels(log(region)), unit(region, 2))
    same(backend, ops.compute_marginal_obs_channels(log(region)), unit(region.sum(4), 2))


@with_inputs
def test_the_observation_update(backend, i):
    B, channel, outcome, prior = *i.obs_kernels[:2], i.obs_kernels[-1, ..., 0], i.cavity[0]
    kappa = ratio(B * channel**2, outcome[..., None])
    found = ops.update_observation(*map(log, (B, prior, channel, outcome)), 0.3)
    same(backend, found[0], (kappa @ prior).sum(1).prod(0))
    same(backend, found[1], unit(channel**0.7 * kappa**0.3, 1))
    same(backend, found[2], unit(outcome**0.7 * (kappa @ prior) ** 0.3, 1))


def test_hardening_ends_where_the_updates_do_or_says_that_it_has_not(backend):
    log_B = log(distribution(np.random.default_rng(0), (2, 3, 4, 3), 1, 0.2))
    for prior in ([0.2, 0.3, 0.5], [0, 1, 0]):
        log_prior, channel, outcome = log(np.array(prior)), 0 * log_B, 0 * log_B[..., 0]
        with dfg.use_backend("reference"):
            for _ in range(500):
                o, channel, outcome = ops.update_observation(
                    log_B, log_prior, channel, outcome, 0.9
                )
        log_o, limit, residual = ops.harden(log_B, log_prior)
        backend.close(np.exp(log_o), np.exp(o))
        backend.close(np.exp(limit) @ prior, np.exp(channel) @ prior)
        assert residual == 0

    arguments = log_B, np.log([0.2, 0.3, 0.5])
    with dfg.use_backend("reference"):
        expected = ops.harden(*arguments, rounds=1)[2]
    assert expected > 1e-3
    backend.close(ops.harden(*arguments, rounds=1)[2], expected)


def test_every_kind_of_zero_stays_a_zero(backend):
    zeros = np.array([[-np.inf, ops.LOG_ZERO, 0.6 * ops.LOG_ZERO, 3 * ops.LOG_ZERO]])
    same(backend, ops.damp_log_channel(zeros, zeros, 0.3, 1), np.zeros((1, 4)))
    same(backend, ops.safe_log_div(zeros, zeros), np.zeros((1, 4)))


def test_extreme_logs_are_exact(backend):
    """Scaled probabilities would underflow here."""
    goal, cavity = [[0.0, -2000.0], [-2000.0, -2000.0]], [[-3000.0, 0.0]]
    backend.close(ops.compute_pref_to_x_msgs(goal, cavity), [[-2000, -2000]])
    reduced = np.where(np.eye(2), 0, -3000.0)[None, :, :, None]
    backend.close(ops.forward_pass(reduced, [0, -2000.0], [0.0], np.zeros((2, 2)))[1], [0, -2000])


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("sparse_reduced", {"T_idx": np.full((4, 2, 3), 4)}, r"T_idx\[0, 0, 0\] is 4"),
        ("sparse_reduced", {"n_states": 3}, "n_states is 3"),
        ("sparse_reduced", {"log_cavity": np.zeros((3, 2))}, "θ must be 3, to match T_idx"),
        ("sparse_dyn_to_theta", {"horizon": 9}, "horizon.*T must be 3"),
        ("sparse_dyn_to_theta", {"log_fwd": np.zeros((4, 5))}, "log_fwd has shape"),
        (
            "compute_log_reduced",
            {"log_cavity": np.full((3, 3), np.nan)},
            r"log_cavity\[0, 0\] is nan",
        ),
        ("forward_pass", {"log_q0": np.zeros(4), "damping": 0.5}, "needs log_previous"),
        ("harden", {"log_B": np.zeros((1, 2, 4, 3)), "log_prior": [0, 0]}, "θ must be 3"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(backend, name, given, message):
    with pytest.raises(dfg.InvalidInputError, match=message):
        Inputs(0, (3, 4, 2, 3)).call(name, **given)


@in_float64
def test_no_kernel_is_reached_with_a_state_axis_of_the_wrong_length(backend):
    """Numba would read past the end, and JAX would clamp."""
    i, n_refused = Inputs(0, (2, 7, 4, 5)), 0
    known = {f"log_{key}": log(value) for key, value in vars(i).items() if np.ndim(value)}
    known |= {"T_idx": i.T_idx, "log_q0": known["log_fwd"][0], "log_goal": known["log_bwd"][0]}
    for _, function in inspect.getmembers(ops, inspect.isfunction):
        parameters = inspect.signature(function).parameters.values()
        arguments = {p.name: known.get(p.name) for p in parameters if p.default is p.empty}
        stateful = [key for key, value in arguments.items() if 7 in np.shape(value)]
        for key in stateful if len(stateful) > 1 and known.keys() >= arguments.keys() else ():
            shorter = np.delete(known[key], -1, known[key].shape.index(7))
            with pytest.raises(dfg.InvalidInputError):
                function(**arguments | {key: shorter})
            n_refused += 1
    assert n_refused > 30
