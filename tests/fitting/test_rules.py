"""With `lr` and `steps` left out, every update rule finds a minimum, and claims no other."""

import runpy

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from sklearn import datasets
from sklearn.linear_model import LogisticRegression

import trigrad
from trigrad.fitting.descent import driver
from trigrad.tables.examples import example


class RMSprop(trigrad.Optimizer):
    def init(self, theta, *, xp):
        return xp.zeros_like(theta)

    def update(self, theta, gradient, state, lr, *, xp):
        state = 0.99 * state + 0.01 * gradient**2
        return theta - lr * gradient / (xp.sqrt(state) + 1e-8), state


RULES = {
    "momentum": "momentum",
    "nesterov": trigrad.Momentum(nesterov=True),
    "adam": "adam",
    "rmsprop": RMSprop(),
}


@pytest.fixture(params=RULES)
def rule(request):
    return RULES[request.param]


@pytest.fixture(params=["sgd", *RULES])
def any_rule(request):
    return RULES.get(request.param, "sgd")


@pytest.fixture
def low_cap(monkeypatch):
    monkeypatch.setattr(driver, "step_cap", lambda problem: 4096)


def objective(function, gradient, start):
    return trigrad.Objective(
        lambda p: np.sum(function(p)), np.array(start, float), lambda p: np.array(gradient(p))
    )


def test_rosenbrock(root, rule):
    problem = runpy.run_path(root / "examples/rosenbrock.py")["objective"]
    fit = trigrad.fit(problem, optimizer=rule)
    assert fit.status == "converged"
    assert_allclose(fit.theta, [1, 1], rtol=1e-9)


def test_lennard_jones(root, any_rule):
    problem = runpy.run_path(root / "examples/lennard_jones.py")["objective"]
    fit = trigrad.fit(problem, optimizer=any_rule)
    assert (fit.status, fit.steps < 5000) == ("converged", True)
    assert fit.loss == pytest.approx(-16.505384, abs=1e-6)  # the known least energy of 7 atoms
    assert np.abs(problem.gradient(fit.params, *problem.args)).max() < 1e-8


A = np.array([[3.0, 1, 0], [1, 2, 0.5], [0, 0.5, 1]])
MINIMA = {
    "origin": (lambda p: p @ A @ p / 2, lambda p: A @ p, [1, -2, 3], [0, 0, 0]),
    "origin, with a loss of 1": (lambda p: np.exp(p) - p, lambda p: np.exp(p) - 1, [1, -2], [0, 0]),
    "zero loss": (lambda p: (p - [3, 0]) ** 2, lambda p: 2 * (p - [3, 0]), [0, 1], [3, 0]),
    "cancelling": (lambda p: p * p - 0.2 * p + 0.01, lambda p: 2 * p - 0.2, [5], [0.1]),
    "far": (lambda p: (p - 1e6) ** 2, lambda p: 2 * (p - 1e6), [0, 1], [1e6, 1e6]),
    "tiny loss": (lambda p: 1e-20 * (p - 2) ** 2, lambda p: 2e-20 * (p - 2), [0, 1], [2, 2]),
    "huge loss": (lambda p: 1e20 * (p - 2) ** 2, lambda p: 2e20 * (p - 2), [0, 1], [2, 2]),
    "uneven": (lambda p: [1, 1e3] * (p - 2) ** 2, lambda p: [2, 2e3] * (p - 2), [0, 1], [2, 2]),
    "unused entry": (lambda p: (p[0] - 2) ** 2, lambda p: [2 * p[0] - 4, 0], [0, 5], [2, 5]),
    "at the start": (lambda p: p**2, lambda p: 2 * p, [0, 0], [0, 0]),
    "ripples": (lambda p: -np.cos(p), np.sin, [200 * np.pi + 0.1], [200 * np.pi]),
}


@pytest.mark.parametrize("name", MINIMA)
def test_known_minima(any_rule, name):
    *problem, optimum = MINIMA[name]
    fit = trigrad.fit(objective(*problem), optimizer=any_rule)
    assert fit.status == "converged"
    assert_allclose(fit.theta, optimum, rtol=1e-9, atol=1e-10)


def test_a_minimum_with_no_curvature(rule):
    fit = trigrad.fit(objective(lambda p: p**4, lambda p: 4 * p**3, [1.3]), optimizer=rule)
    assert fit.status == "converged"
    assert abs(fit.theta[0]) < 1e-11


def test_a_flat_minimum_with_an_edge(any_rule):
    def short(p):
        return np.maximum(1 - p, 0)

    hinge = objective(lambda p: short(p) ** 2, lambda p: -2 * short(p), [0, -1])
    fit = trigrad.fit(hinge, optimizer=any_rule)
    assert fit.status == "converged"
    assert fit.theta.min() > 1 - 1e-10


def hill(p):
    return np.exp(-(p**2))


NOT_MINIMA = {
    "maximum": (np.cos, lambda p: -np.sin(p), [0]),
    "saddle": (lambda p: [1, -1] * p**2, lambda p: [2, -2] * p, [1, 0]),
    "diagonal saddle": (lambda p: p[0] * p[1], lambda p: p[::-1], [1, 1]),
    "flat saddle": (lambda p: p[0] ** 2 - p[1] ** 4, lambda p: [2 * p[0], -4 * p[1] ** 3], [1, 0]),
    "inflection": (lambda p: p**3, lambda p: 3 * p**2, [1]),
    "plateau": (lambda p: -hill(p), lambda p: 2 * p * hill(p), [100]),
    "fading": (lambda p: np.exp(-p), lambda p: -np.exp(-p), [0]),
    "saturating": (lambda p: -np.tanh(p), lambda p: np.tanh(p) ** 2 - 1, [0.5]),
    "fading in one": (
        lambda p: (p[0] - 1) ** 2 + np.exp(-p[1]),
        lambda p: [2 * (p[0] - 1), -np.exp(-p[1])],
        [0, 40],
    ),
    "line": (lambda p: -p, lambda p: -np.ones(1), [0]),
    "logarithm": (lambda p: -np.log(p), lambda p: -1 / p, [1]),
    "gutter": (lambda p: (p[0] - 1) ** 2 - 1e-15 * p[1], lambda p: [2 * p[0] - 2, -1e-15], [0, 1]),
}


@pytest.mark.parametrize("name", NOT_MINIMA)
def test_no_other_point_is_called_converged(any_rule, name, low_cap):
    fit = trigrad.fit(objective(*NOT_MINIMA[name]), optimizer=any_rule)
    assert fit.status in ("not_converged", "diverged")
    assert fit.notes


@pytest.mark.parametrize("curvature", [1e-8, 1e-14, 1e-20, 1e-30])
def test_a_badly_scaled_entry_is_not_overlooked(any_rule, curvature, low_cap):
    c = np.array([1, curvature])
    bowl = objective(lambda p: c * (p - 2) ** 2, lambda p: 2 * c * (p - 2), [0, 1])
    fit = trigrad.fit(bowl, optimizer=any_rule)
    assert fit.status == "not_converged" or np.allclose(fit.theta, 2, rtol=1e-7)


@pytest.mark.parametrize("lr", [1e-13, 1e-20, 1e-300])
def test_a_tiny_learning_rate_is_not_convergence(any_rule, lr, low_cap):
    bowl = objective(*MINIMA["origin"][:3])
    assert trigrad.fit(bowl, optimizer=any_rule, lr=lr).status == "not_converged"
    for model in ("kmeans", "logistic"):
        data = example(trigrad.Logistic())
        assert trigrad.fit(data, model=model, optimizer=any_rule, lr=lr).status == "not_converged"


def test_linear_and_logistic(rule):
    data = example()
    fit = trigrad.fit(data, optimizer=rule)
    assert fit.status == "converged"
    assert_allclose(fit.coefficients, sm.OLS(data.y, sm.add_constant(data.X)).fit().params, 1e-9)
    data = example(trigrad.Logistic())
    fit = trigrad.fit(data, optimizer=rule)
    reference = sm.Logit(data.y == "spam", sm.add_constant(data.X)).fit(disp=0, tol=1e-13)
    assert fit.status == "converged"
    assert_allclose(fit.coefficients, reference.params, rtol=1e-9)


def test_softmax(rule):
    X, y = datasets.load_iris(return_X_y=True)
    fit = trigrad.fit(X, y, model="softmax", l2=1, optimizer=rule)
    reference = LogisticRegression(C=1, solver="newton-cholesky", tol=1e-13).fit(X, y)
    assert fit.status == "converged"
    assert_allclose(fit.coefficients[1:], reference.coef_.T, rtol=1e-7)
    assert "separable" in trigrad.fit(X, y, model="softmax", optimizer=rule).notes[-1]


def test_unsupervised(rule):
    X = datasets.load_wine().data
    models = trigrad.PCA(2), trigrad.KMeans(3), trigrad.Gaussian()
    pca, kmeans, gaussian = fits = [trigrad.fit(X, model=m, optimizer=rule) for m in models]
    assert [fit.status for fit in fits] == ["converged"] * 3
    axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False).Vh[:2]
    assert subspace_angles(pca.params["components"].T, axes.T).max() < 1e-9
    means = [X[kmeans.fitted == cluster].mean(axis=0) for cluster in range(3)]
    assert_allclose(kmeans.params["centers"], means, rtol=1e-9)
    assert_allclose(gaussian.params["variance"], X.var(axis=0), rtol=1e-9)


def test_a_network(rule):
    fit = trigrad.fit(example(), model="mlp", optimizer=rule)
    assert fit.metrics["r_squared"] > 0.95  # a straight line reaches 0.947
    assert fit.steps < 10_000
