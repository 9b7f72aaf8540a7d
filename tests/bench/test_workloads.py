"""Each workload's value against a direct reading of its definition, and then its derivatives."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

import trigrad
from trigrad.backends.adapters import adapter
from trigrad.bench.workloads import WORKLOADS, Inputs
from trigrad.core.layout import Layout
from trigrad.core.support.nests import map_leaves, named_leaves

SMALL = [
    ("llsq", {"n": 51, "m": 37}),  # a point at t = 0, and no full table of powers
    ("llsq", {"n": 2, "m": 1}),
    ("lse", {"n": 9}),
    ("kmeans", {"k": 4, "n": 60, "d": 3}),
    ("gmm", {"d": 4, "k": 3, "n": 11}),
    ("gmm", {"d": 1, "k": 1, "n": 1}),
    ("ode", {"n": 9, "s": 3}),
    ("ode", {"n": 2, "s": 1}),
    ("lstm", {"l": 3, "c": 7}),
    ("ba", {"n": 3, "m": 4, "p": 6}),
]


@pytest.fixture(params=SMALL, ids=lambda case: f"{case[0]}{[*case[1].values()]}")
def case(request):
    name, size = request.param
    params, args = WORKLOADS[name].inputs(0, **size)
    if name == "gmm":
        args = args[0], 2, 1.7
    if name == "ba":  # no rotation, and almost none
        params["cameras"][:2, :3] *= [[0], [1e-9]]
        args[0][:3] = range(3)
    return WORKLOADS[name], Inputs(params, args)


def answer(workload, operation, framework, inputs, compiled=None):
    compiled = framework == "jax" if compiled is None else compiled
    with adapter(framework).settings():
        call = workload.bind(operation, framework, compiled, inputs)
        call()  # a second call must find its inputs as they were
        return map_leaves(adapter(framework).to_numpy, call())


def assert_same(got, expected):
    for (name, a), (_, b) in zip(named_leaves(got, ""), named_leaves(expected, ""), strict=True):
        assert a.shape == np.shape(b)
        assert_allclose(a, b, rtol=0, atol=1e-12 * np.abs(b).max(initial=0), err_msg=name)


def llsq(x, n):
    t = -1 + np.arange(n) * 2 / (n - 1)
    return np.sum((np.sign(t) - np.polyval(x[::-1], t)) ** 2) / 2


def kmeans(C, X):
    return cdist(X, C, "sqeuclidean").min(axis=1).sum()


def gmm(params, X, m, gamma):
    densities, prior, D = [], 0, X.shape[1]
    for mu, q, lower in zip(params["mu"], params["q"], params["l"], strict=True):
        Q = np.diag(np.exp(q))
        Q.T[np.triu_indices(D, 1)] = lower
        covariance = stats.Covariance.from_precision(Q.T @ Q)
        densities.append(stats.multivariate_normal(mu, covariance).logpdf(X))
        prior += stats.wishart(D + m + 1, np.eye(D) / gamma**2).logpdf(Q.T @ Q)
    weights = special.log_softmax(params["alpha"])[:, None]
    return special.logsumexp(weights + np.reshape(densities, (-1, len(X))), axis=0).sum() + prior


def ode(x, s):
    def f(y):
        return x * np.append(1, y[:-1])

    y, h = np.zeros_like(x), 2 / s
    for _ in range(s):
        k1 = f(y)
        k2 = f(y + h / 2 * k1)
        k3 = f(y + h / 2 * k2)
        y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + f(y + h * k3))
    return y


def lstm(params, state, text):
    state, total, (scale_in, scale_out, bias_out) = state.copy(), 0, params["extra"]
    for now, following in zip(text, text[1:], strict=False):  # noqa: RUF007
        u = now * scale_in
        for (w, b), (h, c) in zip(params["main"], state, strict=True):
            gates = w * [u, h, u, h] + b
            forget, let_in, let_out = special.expit(gates[:3])
            c[:] = c * forget + let_in * np.tanh(gates[3])
            u = h[:] = let_out * np.tanh(c)
        y = u * scale_out + bias_out
        total += following @ (y - np.log(np.exp(y).sum() + 2))
    return -total / text[1:].size


def ba(params, camera, point, feature):
    cameras, w = params["cameras"][camera], params["weights"]
    seen = Rotation.from_rotvec(cameras[:, :3]).apply(params["points"][point] - cameras[:, 3:6])
    p = seen[:, :2] / seen[:, 2:]
    square = (p**2).sum(axis=1)
    zoom = cameras[:, 6] * (1 + cameras[:, 9] * square + cameras[:, 10] * square**2)
    error = w[:, None] * (zoom[:, None] * p + cameras[:, 7:9] - feature.T)
    return {"reprojection": error, "weight": 1 - w**2}


DEFINITIONS = {"lse": special.logsumexp} | {
    f.__name__: f for f in (llsq, kmeans, gmm, ode, lstm, ba)
}


@pytest.mark.parametrize("framework", ["numpy", "torch", "jax"])
def test_the_value_is_that_of_the_definition(case, framework):
    workload, inputs = case
    expected = DEFINITIONS[workload.name](inputs.params, *inputs.args)
    assert_same(answer(workload, "value", framework, inputs), expected)


def test_the_hand_derivative_passes_check_gradient(case):
    workload, (params, args) = case

    def f(params):
        value = DEFINITIONS[workload.name](params, *args)
        if workload.name == "ba":
            return np.concatenate([*value.values()], axis=None)
        return value[-1] if workload.name == "ode" else value

    def derivative(params):
        found = workload.by_hand(params, *args)
        if workload.name == "kmeans":  # the Hessian is twice each centre's count of points
            counts = np.bincount(cdist(args[0], params).argmin(axis=1), minlength=len(params))
            return 2 * counts[:, None] * found
        return found

    if workload.name == "ba":
        layout = Layout(params)

        def jacobian(theta):
            found = derivative(layout.unflatten(theta))
            return sparse.csr_array((found["vals"], found["cols"], found["rows"])).toarray()

        flat = layout.flatten(params)
        result = trigrad.check_gradient(lambda theta: f(layout.unflatten(theta)), jacobian, flat)
    else:
        result = trigrad.check_gradient(f, derivative, params)
    assert result.verdict == "correct", result.message


@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_autodiff_gives_the_hand_derivative(case, framework, monkeypatch):
    workload, inputs = case
    expected = answer(workload, workload.operation, "numpy", inputs)
    monkeypatch.setattr(type(workload), "by_hand", None)
    assert_same(answer(workload, workload.operation, framework, inputs), expected)


@pytest.mark.slow
def test_torch_compile_gives_it_too():
    workload = WORKLOADS["gmm"]
    inputs = workload.inputs(0, d=3, k=2, n=10)
    expected = workload.by_hand(inputs.params, *inputs.args)
    assert_same(answer(workload, "gradient", "torch", inputs, compiled=True), expected)


@pytest.mark.parametrize("name", ["gmm", "kmeans"])
def test_data_far_from_zero_keeps_its_digits(name):
    workload = WORKLOADS[name]
    params, (X, *others) = workload.inputs(0, d=3, k=4, n=50)
    centres = params["mu"] if name == "gmm" else params
    X[:], centres[:] = X.round(2) // 2**-10 / 2**10, centres // 2**-10 / 2**10  # shifted exactly
    near = workload.value(params, X, *others, xp=np)
    X += 2**30
    centres += 2**30
    assert_allclose(workload.value(params, X, *others, xp=np), near, rtol=1e-12)


def test_kmeans_in_several_blocks_takes_a_step_of_lloyds_algorithm():
    C, (X,) = WORKLOADS["kmeans"].inputs(0, k=300, n=2000, d=2)
    cluster = cdist(X, C).argmin(axis=1)
    means = [X[cluster == c].mean(axis=0) for c in range(len(C))]
    assert_allclose(C - WORKLOADS["kmeans"].by_hand(C, X), means, atol=1e-14)


def test_large_entries_do_not_overflow_lse():
    assert_array_equal(WORKLOADS["lse"].by_hand(np.array([1e4, 1e4, -1e4])), [0.5, 0.5, 0])


def test_xla_does_not_work_out_llsqs_powers_while_compiling():
    """They depend on n alone, but that is an input, so they must be timed."""
    workload, library = WORKLOADS["llsq"], adapter("jax")
    with library.settings():
        gradient = jax.jit(lambda x: workload.by_autodiff(library, x, 777))
        lines = gradient.lower(np.ones(16)).compile().as_text().splitlines()
    assert any("777]" in line for line in lines)
    assert not [line for line in lines if " constant(" in line and "777]" in line]
