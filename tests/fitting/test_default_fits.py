"""A default fit adds momentum, or condenses its data, only where that pays, and stays exact."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from sklearn import cluster, datasets
from sklearn.linear_model import LogisticRegression, Ridge

import trigrad
from trigrad.fitting.descent.momentum import ScaledMomentum
from trigrad.tables.examples import example

WINE = datasets.load_wine(return_X_y=True)
WEAK_L2 = {"model": "softmax", "l2": 0.01}


def test_the_built_in_examples_stay_plain_descent(model):
    default, plain = (trigrad.fit(example(model), model=model, optimizer=o) for o in (None, "sgd"))
    assert default.to_dict()["optimizer"] == "sgd"
    assert np.array_equal(default.history.theta, plain.history.theta)


def test_digits_with_a_weak_penalty():
    X, y = datasets.load_digits(return_X_y=True)
    fit = trigrad.fit(X, y, model="softmax", l2=1)
    reference = LogisticRegression(C=1, solver="newton-cholesky", tol=1e-13).fit(X, y)
    assert (fit.status, fit.steps < 250) == ("converged", True)
    assert_allclose(fit.coefficients[1:], reference.coef_.T, atol=1e-9)
    assert fit.history.loss[0] == pytest.approx(np.log(10))  # it started from zeros
    assert f"momentum added after step {fit.momentum_from}" in " ".join(str(fit).split())


def hard_classes(kind):
    """Return rows whose curvature at the optimum is far from XᵀX."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 12)) * np.logspace(-2, 2, 12) + 5
    z = (X - 5) @ (rng.normal(size=12) / X.std(axis=0)) / 3
    logits = {"sharp": 40 * z, "rare": 3 * z - 8}[kind]
    return X, (logits + rng.logistic(size=len(X)) > 0).astype(int)


@pytest.mark.parametrize("kind", ["sharp", "rare"])
@pytest.mark.parametrize(("dtype", "rtol"), [("float64", 1e-9), ("float32", 2e-3)])
def test_a_classifier_is_preconditioned_by_its_curvature(kind, dtype, rtol):
    X, y = hard_classes(kind)
    fit = trigrad.fit(X, y, model="logistic", dtype=dtype)
    reference = sm.Logit(y, sm.add_constant(X)).fit(disp=False)
    assert (fit.status, len(fit.optimizer.scale.axes.block), fit.steps < 150) == (
        "converged",
        13,
        True,
    )
    assert_allclose(fit.coefficients, reference.params, rtol=rtol)


def test_a_preconditioner_copes_with_useless_columns_and_a_separable_category():
    X, y = hard_classes("sharp")
    plain = trigrad.fit(X, y, model="logistic")
    padded = trigrad.fit(np.column_stack([X, X[:, 0], np.ones(len(X))]), y, model="logistic")
    assert padded.status == "converged"
    assert padded.loss == pytest.approx(plain.loss, rel=1e-11)
    only_positives = y * (np.arange(len(y)) % 50 == 0)
    split = trigrad.fit(np.column_stack([X, only_positives]), y, model="logistic")
    assert split.run.outcome == "separable"


@pytest.mark.parametrize("backend", ["torch", "jax"])
def test_autodiff_backends_take_the_same_short_cuts(backend):
    X, y = hard_classes("rare")
    for arguments in ({"y": y, "model": "logistic"}, {"model": trigrad.PCA(3)}):
        by_hand, by_autodiff = (trigrad.fit(X, backend=b, **arguments) for b in ("numpy", backend))
        assert by_autodiff.status == "converged"
        assert_allclose(by_autodiff.coefficients, by_hand.coefficients, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("choice", [{"optimizer": "sgd"}, {"lr": 1.0}, {"steps": 3000}])
def test_a_users_choice_is_plain_descent(choice, monkeypatch):
    monkeypatch.setattr("trigrad.fitting.descent.driver.step_cap", lambda problem: 3000)
    assert trigrad.fit(*WINE, **WEAK_L2).momentum_from < 3000
    assert trigrad.fit(*WINE, **WEAK_L2, **choice).to_dict()["optimizer"] == "sgd"


def test_added_momentum_is_the_same_at_any_record_every():
    first, second = (trigrad.fit(*WINE, **WEAK_L2, record_every=every) for every in (None, 7))
    assert first.momentum_from
    assert np.array_equal(first.theta, second.theta)


def test_every_backend_repeats_the_added_momentum():
    X, y = datasets.load_digits(n_class=3, return_X_y=True)
    result = trigrad.compare(X[:150], y[:150], **WEAK_L2, timed=False)
    assert isinstance(result.fits["numpy"].optimizer, ScaledMomentum)
    assert (result.verdict, result.digits >= 9) == ("agree", True)
    assert all(fit.status == "converged" and fit.momentum_from for fit in result.fits.values())


@pytest.mark.parametrize(
    ("shape", "spread"),
    [
        *(((30_000, 20), 0), ((100, 600), 0), ((60, 900), 3), ((40, 4100), 3)),
        *(((700, 300), 3), ((300, 700), 0), ((300, 700), 3)),  # more axes than it keeps
    ],
)
def test_pca_on_its_square_factor(shape, spread):
    rng = np.random.default_rng(0)
    X = rng.normal(5, 1, shape) * 10 ** rng.uniform(-spread, spread, shape[1])
    fit = trigrad.fit(X, model=trigrad.PCA(3))
    _, sizes, axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    assert (fit.status, 50 < fit.steps < 5000) == ("converged", True)
    assert subspace_angles(fit.params["components"].T, axes[:3].T).max() < 1e-9
    assert fit.loss == pytest.approx(np.sum(sizes[3:] ** 2) / (2 * len(X)), rel=1e-10)
    assert (fit.rows_used, fit.fitted.shape) == (len(X), (len(X), 3))
    # θ and the history are those of the descent on every row.
    for record in (0, 3, -1):
        there = trigrad.fit(X, model=trigrad.PCA(3), theta0=fit.history.theta[record], steps=0)
        assert there.loss == pytest.approx(fit.history.loss[record], rel=1e-10)


def test_pca_whose_last_component_is_far_smaller_than_the_rest():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 600)) + rng.normal(0, 3, (6, 600))[rng.integers(6, size=200)]
    fit = trigrad.fit(X, model=trigrad.PCA(6))
    axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False).Vh
    assert (fit.status, fit.steps < 2000) == ("converged", True)
    assert subspace_angles(fit.params["components"].T, axes[:6].T).max() < 1e-9


@pytest.mark.parametrize("offset", [0, 1e7])
def test_linear_predictions_keep_their_digits_far_from_the_origin(offset):
    X = np.random.default_rng(0).integers(-50, 50, (300, 3)).astype(float)
    y = X @ [0.1, 0.7, -0.3]
    assert_allclose(trigrad.fit(X + offset, y).fitted, y, atol=1e-11)


def test_ridge_on_many_columns():
    rng = np.random.default_rng(0)
    X, y = rng.normal(3, 1, (600, 250)) * np.logspace(0, -3, 250), rng.normal(size=600)
    X[:, 1], X[:, 2] = X[:, 0], 7
    fit, ridge = trigrad.fit(X, y, l2=0.1), Ridge(alpha=0.1, solver="svd").fit(X, y)
    assert (fit.status, fit.steps < 8) == ("converged", True)
    assert_allclose(fit.coefficients[1:], ridge.coef_, atol=1e-10 * np.abs(ridge.coef_).max())


@pytest.mark.parametrize("shape", [(30_000, 20), (100, 600)])
def test_a_timing_is_of_steps_on_every_row(shape):
    rows_run = []

    class Spy(trigrad.Trainer):
        def loss(self, theta):
            return self.model.loss(theta, self.X, self.y, xp=np)

        def gradient(self, theta):
            rows_run.append(self.X.shape)
            return self.model.gradient(theta, self.X, self.y)

    X = np.random.default_rng(0).normal(size=shape) / np.arange(1, shape[1] + 1)
    fit = trigrad.fit(X, model="pca", backend=Spy, timed=True)
    assert rows_run[0] != shape
    assert set(rows_run[-fit.timing.timed_steps :]) == {shape}


def test_wide_ridge_with_uneven_columns():
    rng = np.random.default_rng(0)
    X, y = rng.normal(3, 1, (40, 300)) * 10 ** rng.uniform(-4, 4, 300), rng.normal(size=40)
    fit, ridge = trigrad.fit(X, y, l2=2), Ridge(alpha=2, solver="svd").fit(X, y)
    assert fit.status == "converged"
    assert_allclose(fit.coefficients[1:], ridge.coef_, atol=1e-10 * np.abs(ridge.coef_).max())


def test_a_classifier_whose_least_loss_is_almost_zero():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(60, 800)) + 3) * 10 ** rng.uniform(-3, 3, 800)
    y = rng.integers(2, size=60)
    fit = trigrad.fit(X, y, model="logistic", l2=0.01)
    assert (fit.status, fit.loss < 1e-6, fit.steps < 5000) == ("converged", True, True)
    # At the optimum, l2 · w = Xᵀ(y − p). Written with signs, y − p loses no digits.
    weights, signs = fit.coefficients[1:], 2 * y - 1
    residuals = signs / (1 + np.exp(signs * (X @ weights + fit.coefficients[0])))
    assert_allclose(X.T @ residuals / 0.01, weights, atol=1e-6 * np.abs(weights).max())


def test_separable_classes_on_many_rows_stop_early():
    X = np.random.default_rng(0).normal(size=(50_000, 20))
    fit = trigrad.fit(X, X.sum(axis=1) > 0.3, model="logistic")
    assert "separable" in fit.notes[-1]
    assert (fit.steps < 1500, fit.metrics["accuracy"] > 0.998) == (True, True)


def test_kmeans_on_unclustered_rows_ends_at_its_clusters_means():
    X = np.random.default_rng(0).normal(size=(10_000, 6))
    fit = trigrad.fit(X, model=trigrad.KMeans(12))
    nearest = ((X[:, None] - fit.params["centers"]) ** 2).sum(axis=2).argmin(axis=1)
    assert (fit.status, fit.steps < 600) == ("converged", True)
    means = [X[nearest == centre].mean(axis=0) for centre in range(12)]
    assert_allclose(fit.params["centers"], means, atol=1e-10)


@pytest.mark.parametrize(("rows", "decades"), [(260, 0), (200, 0), (600, 3), (600, 9)])
def test_pca_on_hundreds_of_columns_keeps_its_digits(rows, decades):
    """The first three may take their axes from XᵀX. The last would lose digits that way."""
    X = np.random.default_rng(0).normal(size=(rows, 260)) * np.logspace(0, -decades, 260)
    k = 100 if decades == 9 else 4
    fit = trigrad.fit(X, model=trigrad.PCA(k))
    axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False).Vh[:k]
    assert fit.status == "converged"
    assert_allclose(np.abs(fit.params["components"] @ axes.T), np.eye(k), atol=1e-10)
    again = trigrad.fit(X, model=trigrad.PCA(k), theta0=fit.theta, steps=1, lr=1e-30)
    assert_allclose(again.loss, fit.loss, rtol=1e-12, atol=1e-14)  # terms of size 1 cancel


@pytest.mark.parametrize("shape", [(900, 450), (300, 700), (300, 330)])
@pytest.mark.parametrize("l2", [0, 3])
def test_least_squares_on_hundreds_of_rows_and_columns(shape, l2):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    fit, ridge = trigrad.fit(X, y, l2=l2), Ridge(alpha=l2, solver="svd").fit(X, y)
    assert (fit.status, fit.steps < 8) == ("converged", True)
    assert_allclose(fit.fitted, ridge.predict(X), atol=1e-10)
    if l2 or shape[0] > shape[1]:  # otherwise they are not unique
        assert_allclose(fit.coefficients[1:], ridge.coef_, atol=1e-11)


@pytest.mark.parametrize(("columns", "classes"), [(3000, 2), (1500, 3), (12_000, 2)])
def test_a_wide_classifier_descends_on_as_many_columns_as_it_has_rows(columns, classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, columns)) * 10 ** rng.uniform(-1, 1, columns)
    y, model = rng.integers(classes, size=90), "logistic" if classes == 2 else "softmax"
    fit = trigrad.fit(X, y, model=model, l2=30, timed=True)
    reference = LogisticRegression(C=1 / 30, solver="newton-cg", tol=1e-13).fit(X, y)
    assert (fit.status, fit.timing.steps_per_second > 0) == ("converged", True)
    assert_allclose(fit.coefficients[1:], reference.coef_.T.squeeze(), atol=1e-9)
    again = trigrad.fit(X, y, model=model, l2=30, theta0=fit.history.theta[2], record_every=1)
    assert again.history.loss[0] == pytest.approx(fit.history.loss[2], rel=1e-12)
    assert again.theta.size == (columns + 1) * (classes if classes > 2 else 1)


@pytest.mark.parametrize(
    "backend", ["numpy", *(pytest.param(b, marks=pytest.mark.slow) for b in ("torch", "jax"))]
)
def test_softmax_on_clusters_with_more_parameters_than_rows(backend):
    """A class that is absent from a cluster leaves a direction that only the penalty curves."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 120)) + rng.normal(0, 3, (8, 120))[rng.integers(8, size=600)]
    y = (X @ rng.normal(size=(120, 8)) / 3 + rng.gumbel(size=(600, 8))).argmax(axis=1)
    fit = trigrad.fit(X, y, model="softmax", l2=1, backend=backend)
    reference = LogisticRegression(solver="newton-cholesky", tol=1e-13).fit(X, y)
    assert (fit.status, fit.steps < 700) == ("converged", True)
    assert len(fit.optimizer.scale.axes.block) < fit.theta.size
    assert_allclose(fit.coefficients[1:], reference.coef_.T, atol=1e-8)


def test_kmeans_on_many_sparse_columns_leaves_no_centre_on_a_lone_row():
    X = np.random.default_rng(1).random((2500, 500)) < np.logspace(-0.5, -3, 500)
    fit = trigrad.fit(X.astype(float), model=trigrad.KMeans(4))
    reference = cluster.KMeans(4, n_init=3, random_state=0).fit(X.astype(float))
    assert (fit.status, fit.steps < 300) == ("converged", True)
    assert np.bincount(fit.fitted, minlength=4).min() > 100
    assert fit.metrics["inertia"] < 1.005 * reference.inertia_


@pytest.mark.parametrize("decades", [1.5, 3.5, 6])
@pytest.mark.parametrize(("columns", "l2"), [(700, 0.01), (280, 0.01), (280, 1e-6)])
def test_wide_ridge_keeps_its_digits_whichever_way_its_axes_are_found(decades, columns, l2):
    rng = np.random.default_rng(0)
    U, V = (np.linalg.qr(rng.normal(size=(n, 250))).Q for n in (250, columns))
    X, y = 20 * U * np.logspace(0, -decades, 250) @ V.T, rng.normal(size=250)
    fit, ridge = trigrad.fit(X, y, l2=l2), Ridge(alpha=l2, solver="svd").fit(X, y)
    assert_allclose(
        fit.coefficients[1:],
        ridge.coef_,
        rtol=0,
        atol=(1e-12 if l2 > 1e-6 else 3e-11) * abs(ridge.coef_).max(),
    )


def test_pca_with_more_components_than_columns_that_vary():
    X = np.ones((250, 230))
    X[:, :205] = np.random.default_rng(0).normal(size=(250, 205))
    fit = trigrad.fit(X, model=trigrad.PCA(206))
    variances = np.linalg.eigvalsh(np.cov(X[:, :205].T))
    assert fit.status == "converged"
    expected = [*variances[::-1] / variances.sum(), 0]
    assert_allclose(fit.params["explained_variance_ratio"], expected, atol=1e-12)


def test_a_wide_table_takes_any_optimizer_and_gives_back_one_that_suits_it():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(210, 1100)) + 2 * rng.normal(size=(4, 1100))[rng.integers(4, size=210)]
    logits = (X - X.mean(axis=0)) @ rng.normal(size=(1100, 3))
    y, options = logits.argmax(axis=1), {"model": "softmax", "l2": 5}
    default = trigrad.fit(X, y, **options)
    assert default.momentum_from is not None
    again = trigrad.fit(X, y, **options, optimizer=default.optimizer, theta0=default.theta)
    reference = LogisticRegression(C=1 / 5, solver="newton-cg", tol=1e-13).fit(X, y)
    assert again.status == "converged"
    assert_allclose(again.coefficients[1:], reference.coef_.T, atol=1e-9)


def test_a_wide_table_of_zeros_leaves_no_column_to_descend_on():
    fit = trigrad.fit(np.zeros((210, 1000)), np.arange(210.0), intercept=False)
    assert (fit.status, fit.coefficients.any()) == ("converged", False)


def test_a_start_on_columns_of_zeros_does_not_slow_a_classifier():
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random((340, 500)) < np.logspace(-0.5, -3, 500))
    y, theta0 = rng.integers(2, size=340), rng.normal(size=501)
    fit = trigrad.fit(X, y, model="logistic", l2=1e-8, theta0=theta0)
    assert (fit.status, fit.steps < 2000) == ("converged", True)


def test_float32_softmax_on_repeated_rows_is_close_when_it_says_so():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 800)), rng.integers(3, size=200)
    X[:10] = X[10:20]
    fit = trigrad.fit(X, y, model="softmax", l2=0.003, dtype="float32")
    weights = LogisticRegression(C=1 / 0.003, solver="newton-cg", tol=1e-12).fit(X, y).coef_.T
    assert fit.status == "converged"
    assert_allclose(fit.coefficients[1:], weights, atol=3e-3 * abs(weights).max())


def test_kmeans_finds_a_lone_row_that_lies_less_far_out_than_a_small_cluster():
    rng = np.random.default_rng(0)
    labels = np.repeat(range(6), [440, 427, 30, 1, 1, 1])[rng.permutation(900)]
    centres = rng.normal(size=(6, 2500)) * np.array([2, 2, 40, 20, 20, 20])[:, None]
    fit = trigrad.fit(centres[labels] + rng.normal(size=(900, 2500)), model=trigrad.KMeans(6))
    assert sorted(np.bincount(fit.fitted)) == [1, 1, 1, 30, 427, 440]


@pytest.mark.parametrize(
    ("l2", "status"), [(1e-8, "not_converged"), (0.1, "converged"), (1e9, "converged")]
)
def test_float32_says_converged_only_of_right_coefficients(l2, status):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 20))
    y = X.sum(axis=1) > 0
    fit = trigrad.fit(X, y, model="logistic", l2=l2, dtype="float32")
    assert fit.status == status
    if status == "converged":  # at the optimum, l2 · w = Xᵀ(y − p)
        weights = fit.coefficients[1:]
        residuals = y - 1 / (1 + np.exp(-X @ weights - fit.coefficients[0]))
        assert_allclose(X.T @ residuals / l2, weights, atol=0.03 * np.abs(weights).max())
    else:
        assert "float64" in fit.notes[-1]
