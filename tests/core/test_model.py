import numpy as np
import pytest

import trigrad


@pytest.mark.parametrize("outputs", [1, 2, 3, 7])
def test_split_finds_the_outputs_however_theta_grows_with_them(outputs):
    class Correlated(trigrad.Linear):
        def parts(self, columns, outputs):
            return {"weights": (columns, outputs), "mixing": (outputs, outputs)}

    weights, mixing = Correlated().split(np.arange(4 * outputs + outputs**2), 4)
    assert (weights.shape, mixing.shape) == ((4, outputs), (outputs, outputs))
    assert mixing[0, 0] == 4 * outputs


@pytest.mark.parametrize("rows", [100, 400_000])
def test_a_result_does_not_follow_the_callers_later_edits(model, rows, data_for):
    X, y = data_for(model, rows)
    untouched = trigrad.fit(X.copy(), None if y is None else y.copy(), model=model, steps=3)
    fit = trigrad.fit(X, y, model=model, steps=3)
    X[:] = 0
    if y is not None:
        y[:] = y[::-1]
    assert fit.metrics == untouched.metrics
    assert np.array_equal(fit.fitted, untouched.fitted)
    assert np.array_equal(fit.problem.data.X, untouched.problem.data.X)  # which the plots draw
    assert str(fit) == str(untouched)


def test_a_subclass_of_pca_with_its_own_loss_still_gets_centred_data():
    class Doubled(trigrad.PCA):
        def loss(self, theta, X, y, *, xp):
            return 2 * super().loss(theta, X, y, xp=xp)

    X = np.random.default_rng(0).normal([100, -50], [3, 1], (80, 2))
    fit, variances = trigrad.fit(X, model=Doubled(k=1)), np.linalg.eigvalsh(np.cov(X.T, bias=True))
    assert fit.params["mean"] == pytest.approx(X.mean(axis=0))
    assert fit.params["explained_variance"] == pytest.approx(variances[-1:], rel=1e-6)


def test_a_subclass_predicts_in_the_units_of_y():
    class Positive(trigrad.MLP):
        def predict(self, theta, X):
            return np.maximum(super().predict(theta, X), 0)

    x = np.linspace(-1, 1, 30)
    assert trigrad.fit(x, 3 + x, model=Positive(4)).fitted == pytest.approx(3 + x, abs=0.1)


def test_a_subclass_of_kmeans_may_predict_something_else():
    class Distances(trigrad.KMeans):
        def predict(self, theta, X):
            return np.abs(X - theta)

    fit = trigrad.fit([0.0, 1, 10, 11], model=Distances(k=2))
    assert sorted(fit.fitted[0]) == pytest.approx([0.5, 10.5])
    assert "centre 1" in str(fit)
