import numpy as np
import pytest
import statsmodels.api as sm
import torch
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from scipy.stats import norm
from sklearn import cluster, datasets
from sklearn.linear_model import LogisticRegression

import trigrad
from trigrad.tables.examples import example


def test_logistic_matches_statsmodels_on_raw_units():
    data = example(trigrad.Logistic())
    fit = trigrad.fit(data.X, data.y)
    reference = sm.Logit(data.y == "spam", sm.add_constant(data.X)).fit(disp=0, tol=1e-13)
    assert (fit.model.name, fit.status) == ("Logistic", "converged")
    assert_allclose(fit.coefficients, reference.params, rtol=1e-9)
    assert_allclose(fit.predict_proba(data.X)[:, 1], reference.predict(), rtol=1e-8)
    labels = np.where(reference.predict() > 0.5, "spam", "ham")
    assert fit.predict(data.X).tolist() == labels.tolist()
    assert fit.metrics["accuracy"] == np.mean(labels == data.y)


def test_softmax_matches_statsmodels():
    data = example(trigrad.Softmax())
    fit = trigrad.fit(data.X, data.y)
    codes = np.unique(data.y, return_inverse=True)[1]
    reference = sm.MNLogit(codes, sm.add_constant(data.X)).fit(disp=0, tol=1e-13)
    assert (fit.model.name, fit.status) == ("Softmax", "converged")
    assert_allclose(fit.coefficients[:, 1:] - fit.coefficients[:, :1], reference.params, rtol=1e-8)


@pytest.mark.parametrize(
    ("load", "name"), [(datasets.load_breast_cancer, "logistic"), (datasets.load_wine, "softmax")]
)
def test_l2_on_raw_units_matches_scikit_learn(load, name):
    X, y = load(return_X_y=True)
    fit = trigrad.fit(X, y, model=name, l2=1)
    reference = LogisticRegression(C=1, solver="newton-cholesky", tol=1e-13).fit(X, y)
    assert fit.status == "converged"
    assert_allclose(fit.coefficients[1:], reference.coef_.T.squeeze(), rtol=1e-6)


def separable_cases():
    X, y = datasets.load_iris(return_X_y=True)
    rng = np.random.default_rng(0)
    noisy = rng.random(200) < 0.5
    rare = (np.arange(200) < 6) & noisy  # a category that only ever has one label
    return [(X, y, 0.98), (X, y == 0, 1), (np.column_stack([rng.random(200), rare]), noisy, 0.5)]


@pytest.mark.parametrize(("X", "y", "accuracy"), separable_cases())
def test_separable_classes_are_never_called_converged(X, y, accuracy):
    fit = trigrad.fit(X, np.char.add("class ", y.astype(str)))
    assert fit.status == "not_converged"
    assert "separable" in fit.notes[-1]
    assert "l2" in fit.notes[-1]
    assert fit.steps <= 10_000
    assert fit.metrics["accuracy"] >= accuracy


def test_nearly_separable_classes_converge():
    X, y = datasets.load_iris(return_X_y=True)
    fit = trigrad.fit(X[50:], y[50:], model="logistic")
    reference = sm.Logit(y[50:] - 1, sm.add_constant(X[50:])).fit(disp=0, tol=1e-13)
    assert fit.status == "converged"
    assert_allclose(fit.coefficients, reference.params, rtol=1e-8)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    ("name", "theta", "loss", "gradient"),
    [
        ("logistic", [0], np.log(2), [-1 / 4]),
        ("logistic", [800], 200, [1 / 4]),
        ("logistic", [-800], 600, [-3 / 4]),
        ("softmax", [0, 0], np.log(2), [1 / 4, -1 / 4]),
        ("softmax", [800, -800], 1200, [3 / 4, -3 / 4]),
        ("softmax", [800, 800], np.log(2), [1 / 4, -1 / 4]),
    ],
)
def test_zero_ties_and_huge_logits(backend, dtype, name, theta, loss, gradient):
    X, y = np.ones((4, 1)), [0, 1, 1, 1]
    trainer = trigrad.make_trainer(backend, name, X, y, intercept=False, dtype=dtype)
    assert trainer.loss(theta) == pytest.approx(loss, rel=1e-6)
    assert_allclose(trainer.gradient(theta), gradient, rtol=1e-6)


def test_kmeans_at_a_tie_on_a_row_and_with_an_empty_cluster(backend):
    """Row 1 lies on centre 0, row 2 halfway between centres 0 and 1; centre 2 has no rows."""
    trainer = trigrad.make_trainer(backend, trigrad.KMeans(3), [[0.0], [1.0], [4.0], [4.0]])
    assert trainer.loss([0, 2, 99]) == (0 + 1 + 4 + 4) / 8
    assert trainer.gradient([0, 2, 99]).tolist() == [-0.5 / 4, (0.5 - 4) / 4, 0]


def test_relu_has_no_slope_at_its_kink(backend):
    model = trigrad.MLP(hidden=(1,), activation="relu")
    trainer = trigrad.make_trainer(backend, model, [[1.0], [2.0]], [3.0, 5.0])
    assert trainer.gradient([0, 0, 0, 1]).tolist() == [0, 0, -4, 0]


@pytest.mark.parametrize("activation", ["tanh", "relu"])
@pytest.mark.parametrize("classify", [False, True])
@pytest.mark.parametrize("hidden", [(), (5,), (4, 3, 2)])
def test_mlp_matches_torch_nn(data_for, activation, classify, hidden):
    model = trigrad.MLP(hidden, activation, classify)
    X, y = data_for(model)
    trainer = trigrad.make_trainer("numpy", model, X, y, l2=0.7)
    theta = trainer.initial_theta()
    layers, modules = [], []
    for weights in model.split(torch.tensor(theta), 4):
        layer = torch.nn.Linear(len(weights) - 1, weights.shape[1], dtype=torch.float64)
        layer.bias.data, layer.weight.data = weights[0], weights[1:].T
        layers.append(layer)
        modules += [layer, torch.nn.Tanh() if activation == "tanh" else torch.nn.ReLU()]
    output, target = torch.nn.Sequential(*modules[:-1])(torch.tensor(X)), torch.tensor(y)
    if classify:
        loss = torch.nn.functional.cross_entropy(output, target)
    else:
        loss = torch.nn.functional.mse_loss(output[:, 0], target) / 2
    loss = loss + 0.7 / (2 * len(X)) * sum(layer.weight.square().sum() for layer in layers)
    loss.backward()
    gradient = [part for layer in layers for part in (layer.bias.grad, layer.weight.grad.T)]
    assert trainer.loss(theta) == pytest.approx(loss.item(), rel=1e-13)
    assert_allclose(trainer.gradient(theta), np.concatenate(gradient, axis=None), atol=1e-14)


@pytest.mark.parametrize("activation", ["tanh", "relu"])
@pytest.mark.parametrize("l2", [0, 1e5])
def test_mlp_on_house_prices_reports_in_dollars(activation, l2):
    data = example()
    fit = trigrad.fit(data, model=trigrad.MLP((8, 4), activation), l2=l2)
    f, p = np.tanh if activation == "tanh" else lambda z: np.maximum(z, 0), fit.params
    by_hand = (f(f(data.X @ p["W1"] + p["b1"]) @ p["W2"] + p["b2"]) @ p["W3"] + p["b3"])[:, 0]
    assert_allclose(fit.predict(data.X), by_hand, rtol=1e-10)
    penalty = l2 * sum(np.sum(p[name] ** 2) for name in ("W1", "W2", "W3"))
    assert fit.loss == pytest.approx((np.sum((by_hand - data.y) ** 2) + penalty) / 240, rel=1e-9)
    assert l2 or fit.metrics["r_squared"] > 0.94  # a straight line reaches 0.947


@pytest.mark.parametrize("seed", range(3))
def test_mlp_learns_xor(seed):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["even", "odd", "odd", "even"]
    assert trigrad.fit(X, y, model="mlp", seed=seed).predict(X).tolist() == y


REAL_TABLES = [(datasets.load_wine, 3), (datasets.load_digits, 10)]


@pytest.mark.parametrize(("load", "k"), REAL_TABLES)
def test_kmeans_is_as_good_as_scikit_learns(load, k):
    X = load().data
    fit = trigrad.fit(X, model=trigrad.KMeans(k))
    distances = ((X[:, None] - fit.params["centers"]) ** 2).sum(axis=2)
    assert fit.status == "converged"
    assert fit.predict(X).tolist() == distances.argmin(axis=1).tolist()
    assert fit.metrics["inertia"] == pytest.approx(distances.min(axis=1).sum(), rel=1e-10)
    assert (
        fit.metrics["inertia"] < 1.01 * cluster.KMeans(k, n_init=10, random_state=0).fit(X).inertia_
    )


def test_kmeans_with_fewer_distinct_rows_than_clusters():
    fit = trigrad.fit([[1.0, 5]] * 3 + [[2.0, 5]] * 3, model=trigrad.KMeans(4))
    assert {tuple(center) for center in fit.params["centers"]} == {(1, 5), (2, 5)}


@pytest.mark.parametrize(("load", "k"), REAL_TABLES)
def test_pca_matches_the_svd(load, k):
    X = load().data
    fit = trigrad.fit(X, model=trigrad.PCA(k))
    _, sizes, axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    components = fit.params["components"]
    assert fit.status == "converged"
    assert subspace_angles(components.T, axes[:k].T).max() < 1e-6
    assert_allclose(np.abs(components @ axes[:k].T), np.eye(k), atol=1e-6)
    assert_allclose(fit.params["explained_variance"], sizes[:k] ** 2 / len(X), rtol=1e-9)
    assert_allclose(fit.predict(X), (X - X.mean(axis=0)) @ components.T, atol=1e-9)
    assert fit.loss == pytest.approx(np.sum(sizes[k:] ** 2) / (2 * len(X)), rel=1e-8)


@pytest.mark.parametrize("model", [trigrad.Gaussian(), trigrad.KMeans(1)])
def test_an_optimum_of_exactly_zero_is_recognised(model):
    X = np.array([[1.0, -1], [-1, 1], [1, 1], [-1, -1], [0.3, 0.1], [-0.3, -0.1]])
    fit = trigrad.fit(X, model=model)
    assert (fit.status, fit.steps < 1000) == ("converged", True)
    assert_allclose(next(iter(fit.params.values())), 0, atol=1e-12)


def test_gaussian_matches_the_closed_form():
    X = datasets.load_wine().data * np.logspace(-6, 6, 13)
    fit = trigrad.fit(X, model="gaussian")
    scores = -norm.logpdf(X, X.mean(axis=0), X.std(axis=0)).sum(axis=1)
    assert fit.status == "converged"
    assert_allclose(fit.params["mean"], X.mean(axis=0), rtol=1e-11)
    assert_allclose(fit.params["variance"], X.var(axis=0), rtol=1e-11)
    assert_allclose(fit.predict(X), scores, rtol=1e-10)
    assert fit.loss == pytest.approx(scores.mean())
    assert fit.unusual_rows(1)[0][0] == scores.argmax() + 1
    assert trigrad.fit(X[:, 6:], model="gaussian", scale="none").status == "not_converged"


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_constant_column_gives_no_nan(model, data_for, dtype):
    X, y = data_for(model)
    X[:, 1] = 0.1
    fit = trigrad.fit(X, y, model=model, dtype=dtype)
    assert fit.status == "converged" or isinstance(model, trigrad.MLP)
    assert all(np.isfinite(part).all() for part in (*fit.params.values(), fit.predict(X)))


@pytest.mark.parametrize("scale", ["none", "max", "mean", "zscore", "whiten"])
def test_every_model_takes_every_scaling(model, data_for, scale):
    X, y = data_for(model)
    fit = trigrad.fit(X * [1, 2, 3] + 1, y, model=model, scale=scale, steps=200)
    assert fit.status == "completed"
    # Whitened, every direction is as good as any other, so PCA starts at an optimum.
    assert fit.loss < fit.history.loss[0] or (model.name, scale) == ("PCA", "whiten")
    assert len(fit.coefficients) == len(fit.terms)


def house_columns():
    rng = np.random.default_rng(0)
    return np.column_stack([rng.normal(3e5, 1e5, 200), *rng.integers(1, [[6], [4]], (2, 200))])


@pytest.mark.parametrize(
    ("X", "k", "dtype"),
    [
        (house_columns(), 2, "float64"),
        (house_columns(), 3, "float64"),
        (datasets.load_breast_cancer().data, 12, "float64"),
        (datasets.load_wine().data, 5, "float32"),
    ],
)
def test_pca_finds_small_components_beside_huge_ones(X, k, dtype):
    fit = trigrad.fit(X, model=trigrad.PCA(k), dtype=dtype)
    axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False).Vh[:k]
    assert fit.status == "converged"
    assert subspace_angles(fit.params["components"].T, axes.T).max() < np.finfo(dtype).eps ** 0.4


def test_kmeans_finds_tiny_far_clusters_among_many_rows():
    rng = np.random.default_rng(0)
    groups = [rng.normal(at, 1, (size, 2)) for at, size in ((-3000, 3), (0, 30_000), (3000, 3))]
    fit = trigrad.fit(np.vstack(groups), model=trigrad.KMeans(3))
    assert (fit.status, fit.steps < 500) == ("converged", True)
    centers = sorted(fit.params["centers"].tolist())
    assert_allclose(centers, [group.mean(axis=0) for group in groups], atol=1e-8)


def test_softmax_on_two_classes_is_logistic_with_half_the_penalty():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    fit = trigrad.fit(X, y, model="softmax", l2=1)
    reference = LogisticRegression(C=2, solver="newton-cholesky", tol=1e-13).fit(X, y)
    assert fit.status == "converged"
    assert_allclose(np.diff(fit.coefficients[1:]).ravel(), reference.coef_[0], rtol=1e-6)


def test_a_saddle_is_not_convergence(data_for):
    class Network(trigrad.Model):
        def parts(self, columns, outputs):
            return {"W": (columns, 2), "v": (2,)}

        def loss(self, theta, X, y, *, xp):
            W, v = self.split(theta, X.shape[1])
            return xp.mean((xp.tanh(X @ W) @ v - y) ** 2)

    X, y = data_for(Network)
    for fit in (
        trigrad.fit(X, y, model=Network, backend="jax"),
        trigrad.fit(X, y, model=trigrad.MLP(4), theta0=np.zeros(21)),
    ):
        assert fit.status == "not_converged"
        assert "saddle" in fit.notes[-1]
    assert trigrad.fit(X, model="pca", scale="none", theta0=np.zeros(12)).status == "not_converged"
