from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import trigrad


def exact_least_squares(rows, y):
    """Solve the normal equations in rational arithmetic, so with no rounding at all."""
    A = np.array([[Fraction(v) for v in row] for row in rows])
    system = np.column_stack([A.T @ A, A.T @ np.array([Fraction(v) for v in y])])
    for i in range(len(system)):
        system[i] /= system[i, i]
        for other in set(range(len(system))) - {i}:
            system[other] -= system[other, i] * system[i]
    return system[:, -1].astype(float)


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


@pytest.fixture
def mixed_units():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(40, 3)) + rng.normal(size=(40, 1))) * [1000, 1, 0.01] + [3000, 2, 0]
    return X, X @ [0.1, -40, 900] + 7 + rng.normal(size=40)


def test_unscaled_houses_diverge_and_name_the_limit(six_houses, backend):
    fit = trigrad.fit(*six_houses, backend=backend, scale="none", lr=0.01, steps=1000)
    assert fit.status == "diverged"
    assert fit.steps < 10
    assert np.isfinite([*fit.theta, fit.loss]).all()
    assert "6.469e-07" in fit.notes[-1]
    assert "scale" in fit.notes[-1]
    with pytest.raises(trigrad.TrigradError, match="Diverged"):
        fit.predict([1650])


def test_z_scored_houses_follow_the_closed_form(six_houses, backend):
    """The Hessian is the identity, so each step removes 1% of what is left."""
    fit = trigrad.fit(*six_houses, backend=backend, scale="zscore", lr=0.01, steps=1000)
    assert (fit.status, fit.steps) == ("completed", 1000)
    assert_allclose(fit.theta, [349984.8900634, 34155.0279744], rtol=0, atol=1e-7)
    optimum = np.array([350_000, 200 * six_houses[0].std()])
    assert_allclose(fit.history.theta, np.outer(1 - 0.99 ** np.arange(1001), optimum), rtol=1e-12)


def test_default_houses(six_houses, backend):
    fit = trigrad.fit(*six_houses, backend=backend)
    assert fit.status == "converged"
    assert_allclose(fit.coefficients, [0, 200], rtol=1e-14, atol=1e-9)
    assert_allclose(fit.predict([1650]), [330_000], rtol=1e-14)


@pytest.mark.parametrize(("factor", "status"), [(0.999, "completed"), (1.001, "diverged")])
def test_the_stable_rate_is_the_real_edge(mixed_units, factor, status):
    Z = with_ones(StandardScaler().fit_transform(mixed_units[0]))
    limit = 2 / np.linalg.eigvalsh(Z.T @ Z / len(Z))[-1]
    fit = trigrad.fit(*mixed_units, scale="zscore", lr=factor * limit, steps=3000)
    assert fit.stable_rate == pytest.approx(limit, rel=1e-12)
    assert fit.status == status


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("scale", ["auto", "max", "mean", "zscore", "whiten"])
def test_every_scaling_reaches_the_same_coefficients(mixed_units, scale, intercept):
    X, y = mixed_units
    fit = trigrad.fit(X, y, scale=scale, intercept=intercept)
    assert fit.status == "converged"
    expected = exact_least_squares(with_ones(X) if intercept else X, y)
    assert_allclose(fit.coefficients, expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("scale", "formula"),
    [
        ("none", lambda X: X),
        ("max", lambda X: X / np.abs(X).max(0)),
        ("mean", lambda X: (X - X.mean(0)) / np.ptp(X, axis=0)),
        ("zscore", lambda X: (X - X.mean(0)) / X.std(0)),
    ],
)
def test_named_scalings_are_the_textbook_formulas(mixed_units, scale, formula):
    X, y = mixed_units
    fit = trigrad.fit(X, y, scale=scale, lr=1e-8, steps=1)
    assert_allclose(fit.theta, 1e-8 * with_ones(formula(X)).T @ y / len(y), rtol=1e-12)


def test_a_polynomial_far_from_zero_keeps_its_digits():
    """Powers up to 10 of x near −6: `lstsq` gets no digit of this right."""
    rng = np.random.default_rng(1)
    x = rng.uniform(-9, -3, 80)
    y = np.sin(x) + rng.normal(0, 0.01, 80)
    fit = trigrad.fit(x, y, degree=10)
    assert fit.status == "converged"
    expected = exact_least_squares([[Fraction(v) ** p for p in range(11)] for v in x], y)
    assert_allclose(fit.coefficients, expected, rtol=1e-9)


def test_cross_terms_are_named_and_ordered(mixed_units):
    X, y = mixed_units
    fit = trigrad.fit({"a": X[:, 0], "b": X[:, 1]}, y, degree=3)
    assert " ".join(fit.terms) == "intercept a b a^2 a*b b^2 a^3 a^2*b a*b^2 b^3"
    powers = PolynomialFeatures(3).fit_transform(X[:, :2])
    assert_allclose(fit.coefficients, exact_least_squares(powers, y), rtol=1e-9)
    assert_allclose(fit.predict(X[:, :2]), powers @ fit.coefficients, rtol=1e-9)


def test_a_flat_cost_is_not_convergence():
    """Unscaled timestamps: the cost stops falling at once, with the intercept nowhere near."""
    t = 1.7e9 + 1000 * np.arange(20.0)
    y = 3 + 1e-3 * (t - t[0])
    assert trigrad.fit(t, y, scale="none").status == "not_converged"
    assert_allclose(trigrad.fit(t, y).coefficients, [3 - 1.7e6, 1e-3], rtol=1e-12)


@pytest.mark.parametrize("scale", ["auto", "zscore", "whiten"])
@pytest.mark.parametrize(
    "extra",
    [
        lambda X: np.full(len(X), 0.1),
        lambda X: np.zeros(len(X)),
        lambda X: X[:, 0],
        lambda X: 1e6 + X[:, 0] / 3 + X[:, 1],
    ],
    ids=["constant", "zeros", "duplicate", "combination"],
)
def test_redundant_columns_keep_the_predictions(mixed_units, extra, scale):
    X, y = mixed_units
    wider = np.column_stack([X, extra(X)])
    fit = trigrad.fit(wider, y, scale=scale)
    assert fit.status == "converged"
    assert "not unique" in fit.notes[0]
    right = with_ones(X) @ exact_least_squares(with_ones(X), y)
    assert_allclose(fit.predict(wider), right, rtol=1e-9)
    assert_allclose(with_ones(wider) @ fit.coefficients, right, rtol=1e-8)


@pytest.mark.parametrize("shape", [(1, 1), (5, 20), (20, 5000)])
def test_more_columns_than_rows_interpolates(shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    fit = trigrad.fit(X, y)
    assert fit.status == "converged"
    assert "not unique" in fit.notes[0]
    assert_allclose(fit.predict(X), y, atol=1e-11)


@pytest.mark.parametrize("rows", [40, 3])
@pytest.mark.parametrize("intercept", [True, False])
def test_auto_penalises_in_the_datas_units(mixed_units, rows, intercept):
    X, y = (array[:rows] for array in mixed_units)
    ridge = Ridge(alpha=2.5, fit_intercept=intercept, solver="svd").fit(X, y)
    fit = trigrad.fit(X, y, l2=2.5, intercept=intercept)
    assert fit.status == "converged"
    assert_allclose(fit.coefficients[-3:], ridge.coef_, rtol=1e-8)
    cost = (np.sum((ridge.predict(X) - y) ** 2) + 2.5 * ridge.coef_ @ ridge.coef_) / (2 * rows)
    assert fit.loss == pytest.approx(cost, rel=1e-10)


def test_a_named_scaling_penalises_in_its_own_units(mixed_units):
    X, y = mixed_units
    ridge = Ridge(alpha=2.5).fit(StandardScaler().fit_transform(X), y)
    fit = trigrad.fit(X, y, l2=2.5, scale="zscore")
    assert_allclose(fit.theta, [ridge.intercept_, *ridge.coef_], rtol=1e-10)


@pytest.mark.parametrize("size", [1e-200, 1e-30, 1e200])
def test_extreme_units(mixed_units, size):
    X, y = mixed_units
    fit = trigrad.fit(X * size, y)
    assert_allclose(fit.coefficients[1:] * size, exact_least_squares(with_ones(X), y)[1:], 1e-9)


@pytest.mark.parametrize("y", [np.zeros(4), np.full(4, 0.1), np.array([1.0, -1, -1, 1]) / 3])
def test_a_target_that_x_says_nothing_about(y):
    fit = trigrad.fit([0.1, 0.2, 0.3, 0.4], y)
    assert fit.status == "converged"
    assert_allclose(fit.coefficients, [y.mean(), 0], atol=1e-14)


def test_float32(mixed_units, backend):
    X, y = mixed_units
    fit = trigrad.fit(X, y, dtype="float32", backend=backend)
    assert (fit.status, fit.theta.dtype) == ("converged", np.float32)
    assert_allclose(fit.coefficients[1:], exact_least_squares(with_ones(X), y)[1:], rtol=1e-4)


def test_starts(mixed_units):
    chosen = trigrad.fit(*mixed_units, theta0=[1, 2, 3, 4], steps=0)
    assert chosen.theta.tolist() == [1, 2, 3, 4]
    a, b, c = (trigrad.fit(*mixed_units, theta0="random", seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(a.history.theta, b.history.theta)
    assert not np.array_equal(a.history.theta[0], c.history.theta[0])
    assert_allclose(a.coefficients, c.coefficients, rtol=1e-9)


def test_record_every(mixed_units):
    sparse = trigrad.fit(*mixed_units, steps=25, record_every=10)
    assert sparse.history.steps.tolist() == [0, 10, 20, 25]
    assert np.array_equal(sparse.theta, trigrad.fit(*mixed_units, steps=25).theta)


def test_data_of_many_blocks_matches_lstsq():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_001, 20)) + rng.normal(size=(60_001, 1)) + 50
    y = X @ rng.normal(size=20) + rng.normal(size=len(X))
    fit = trigrad.fit(X, y)
    assert fit.status == "converged"
    assert_allclose(fit.coefficients, np.linalg.lstsq(with_ones(X), y)[0], rtol=1e-8)


def test_float32_with_a_target_far_from_zero(mixed_units):
    X, y = mixed_units[0], mixed_units[1] + 1.7e9
    fit = trigrad.fit(X, y, dtype="float32")
    assert fit.status == "converged"
    assert_allclose(fit.coefficients, exact_least_squares(with_ones(X), y), rtol=1e-4)
    assert_allclose(fit.predict(X), y, atol=5)
    assert trigrad.fit(X, y, dtype="float32", scale="whiten").status == "not_converged"


@pytest.mark.parametrize(("size", "word"), [(1e-200, "small"), (1e200, "large")])
def test_a_target_that_cannot_be_squared_is_refused(size, word):
    with pytest.raises(trigrad.InputError, match=f"too {word} to square"):
        trigrad.fit([1, 2, 3], np.array([1, 2, 4]) * size)
