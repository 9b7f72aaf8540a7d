"""Each way in which the tuned JAX mode lays out and compiles a step gives the same gradient."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import trigrad
from trigrad.backends.tuned import jax_linear, jax_plan


class Poisson(trigrad.Model):
    row_mean = True

    def loss(self, theta, X, y, *, xp):
        z = X @ theta
        return xp.mean(xp.exp(z) - y * z)

    def gradient(self, theta, X, y):
        return X.T @ (np.exp(X @ theta) - y) / len(y)


class PoissonByEntries(Poisson):
    def loss(self, theta, X, y, *, xp):
        z = xp.sum(X * theta, axis=1)
        return xp.mean(xp.exp(z) - y * z)

    gradient, row_mean = Poisson.gradient, True


class WorstRows(trigrad.Model):
    """It sorts, and is no mean over rows."""

    def loss(self, theta, X, y, *, xp):
        return xp.sum(xp.sort(X @ theta - y)[-3:])

    def gradient(self, theta, X, y):
        return X[np.argsort(X @ theta - y)[-3:]].sum(axis=0)


def assert_as_by_hand(plan, model, X, y, tolerance=1e-12, **options):
    tuned = trigrad.make_trainer("jax", model, X, y, **options)
    if plan in ("tiny", "strips") and not jax_plan.ONE_KERNEL:
        pytest.skip("this XLA cannot make a loop into one kernel")
    assert (tuned.plan and tuned.plan.kind) == plan
    options["dtype"] = "float64"
    plain = trigrad.make_trainer("numpy", model, X, y, mode="plain", **options)
    theta = plain.initial_theta() + np.random.default_rng(0).normal(0, 0.05, plain.size)
    assert tuned.loss(theta) == pytest.approx(plain.loss(theta), rel=tolerance)
    assert_allclose(tuned.gradient(theta), plain.gradient(theta), atol=tolerance)
    assert_allclose(tuned.run(theta, 0.01, 3), plain.run(theta, 0.01, 3), atol=tolerance)


@pytest.mark.parametrize("rows", [9, 41])
def test_tiny_data(model, rows, data_for):
    model = trigrad.MLP(4) if model.name == "MLP" else model
    assert_as_by_hand("tiny", model, *data_for(model, rows, 3))


def test_data_that_fits_the_cache(model, data_for):
    model = trigrad.MLP(2) if model.name == "MLP" else model
    assert_as_by_hand("whole", model, *data_for(model, 700, 110))


@pytest.mark.parametrize(
    "model", [trigrad.Softmax(), trigrad.MLP(), trigrad.KMeans(), trigrad.PCA()]
)
def test_blocks_with_matrix_products(no_cache, model, data_for):
    assert_as_by_hand("blocks", model, *data_for(model, 5001, 6), threads=2)


@pytest.mark.parametrize("name", ["linear", "logistic", "gaussian"])
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("rows", "columns"), [(1001, 5), (1024, 40), (1001, 70), (20, 200)])
def test_steps_that_mostly_read_x(no_cache, name, threads, rows, columns, data_for):
    X, y = data_for(trigrad.Logistic(), rows, columns)
    plan = "blocks" if name == "gaussian" else "strips"
    assert_as_by_hand(plan, name, X, y, threads=threads, l2=0 if name == "gaussian" else 2)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("rows", "columns"), [(2099, 1), (1099, 2), (299, 10), (299, 11), (33, 130), (19, 4100)]
)
def test_strips_of_every_width(no_cache, intercept, rows, columns, data_for):
    X, y = data_for(trigrad.Logistic(), rows, columns)
    assert_as_by_hand("strips", "logistic", X, y, intercept=intercept)


@pytest.mark.parametrize("columns", [3, 12])
def test_strips_of_whitened_columns_reach_the_least_squares_fit(columns):
    rng = np.random.default_rng(0)
    X = rng.normal(50, 3, (jax_plan.LONG + 7, columns)).cumsum(axis=1)
    y = X @ np.arange(1, columns + 1) + rng.normal(700, 1, len(X))
    expected = np.linalg.lstsq(np.column_stack([np.ones(len(X)), X]), y)[0]
    fit = trigrad.fit(X, y, backend="jax", scale="whiten")
    plan = trigrad.make_trainer("jax", "linear", X, y).plan
    assert plan.kind == "strips" or not jax_plan.ONE_KERNEL
    assert_allclose(fit.coefficients, expected, rtol=1e-9)


@pytest.mark.parametrize("kind", [Poisson, PoissonByEntries, WorstRows])
@pytest.mark.parametrize("rows", [9, 5001])
def test_a_users_loss_whatever_it_does_with_x(no_cache, kind, rows, data_for):
    assert_as_by_hand("defaults" if kind.row_mean else None, kind(), *data_for(kind, rows))


@pytest.mark.parametrize(
    "is_jax", [lambda X, xp: xp is jax.numpy, lambda X, xp: isinstance(X, jax.Array)]
)
def test_a_loss_that_asks_whether_it_runs_in_jax_is_told_yes(is_jax):
    class Asking(trigrad.Model):
        def loss(self, theta, X, y, *, xp):
            return xp.mean(X @ theta) * (2 if is_jax(X, xp) else 1)

    trainer = trigrad.make_trainer("jax", Asking(), [[3.0], [5.0]], [0, 1], intercept=False)
    assert trainer.gradient([1.0]).tolist() == [8]


def test_float32_keeps_its_digits_over_thousands_of_strips(no_cache):
    X, y = np.full((1_000_000, 1), 0.1), np.full(1_000_000, 0.7)  # every rounding leans one way
    assert_as_by_hand("strips", "linear", X, y, tolerance=2e-6, dtype="float32", threads=1)


def test_a_tiny_float32_loss_survives_thousands_of_strips(no_cache):
    X, y = np.ones((1_000_000, 1)), np.full(1_000_000, 2e-15)
    trainer = trigrad.make_trainer("jax", "linear", X, y, dtype="float32")
    assert trainer.loss([2.01e-15, 0]) == pytest.approx(1e-17**2 / 2, rel=1e-3, abs=0)


def test_an_option_that_xla_lacks_is_left_out(monkeypatch, data_for):
    monkeypatch.setattr(jax_plan, "LIBRARY_CALLS", "xla_cpu_withdrawn")
    assert_as_by_hand("whole", "linear", *data_for(trigrad.Linear(), 41))


def test_an_xla_that_cannot_make_one_kernel(no_cache, monkeypatch, data_for):
    monkeypatch.setattr(jax_plan, "ONE_KERNEL", False)
    assert_as_by_hand("blocks", "linear", *data_for(trigrad.Linear(), 5001))


def test_logaddexp_at_ties_and_extremes():
    a = np.array([0.0, 3.0, 800, -800, 1e-300, np.inf, -np.inf, -np.inf, np.nan])
    b = np.array([0.0, 3.0, 0, 0, 0, np.inf, -np.inf, 2, 1])
    with jax.enable_x64(True), np.errstate(invalid="ignore"):
        assert_allclose(jax_linear.logaddexp(a, b), np.logaddexp(a, b), rtol=1e-15)
        derivatives = jax.vmap(jax.grad(jax_linear.logaddexp, argnums=(0, 1)))(a[:5], b[:5])
    assert_allclose(derivatives, [[0.5, 0.5, 1, 0, 0.5], [0.5, 0.5, 0, 1, 0.5]], rtol=1e-15)
