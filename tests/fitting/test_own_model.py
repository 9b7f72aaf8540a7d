import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import least_squares
from sklearn.linear_model import Lasso

import trigrad
from trigrad.tables.examples import example


class RMSE(trigrad.Model):
    def loss(self, theta, X, y, *, xp):
        return xp.sqrt(xp.mean((X @ theta - y) ** 2))

    def gradient(self, theta, X, y):
        r = X @ theta - y
        return X.T @ r / np.sqrt(len(y) * (r @ r))


class L1(trigrad.Linear):
    """A subclass must not inherit what is known only of its parent's loss."""

    def loss(self, theta, X, y, *, xp):
        return super().loss(theta, X, y, xp=xp) + 0.3 * xp.sum(xp.abs(theta[1:]))

    def gradient(self, theta, X, y):
        return super().gradient(theta, X, y) + 0.3 * np.sign(theta) * (np.arange(len(theta)) > 0)


class LossOnly(trigrad.Linear):
    def loss(self, theta, X, y, *, xp):
        return xp.mean((X @ theta - y) ** 2)


class RootMeanSquare:
    def loss(self, theta, X, y, *, xp):
        return xp.sqrt(xp.mean((X @ theta - y) ** 2))


@pytest.mark.parametrize("backend", ["torch", "jax"])
def test_a_loss_from_a_mixin_is_not_taken_for_its_siblings(backend):
    class Mixed(RootMeanSquare, trigrad.Linear):
        pass

    y = np.linspace(0, 1, 400_000) ** 4
    trainer = trigrad.make_trainer(backend, Mixed(), np.ones((len(y), 3)), y)
    assert trainer.loss(np.zeros(4)) == pytest.approx(1 / 3, rel=1e-4)  # the root of ∫x⁸ = 1/9
    assert not Mixed().has_gradient


def test_a_loss_and_its_gradient_may_come_from_two_mixins():
    class ByHand:
        def gradient(self, theta, X, y):
            residual = X @ theta - y
            return X.T @ residual / np.sqrt(len(y) * residual @ residual)

    class Mixed(RootMeanSquare, ByHand, trigrad.Linear):
        pass

    trainer = trigrad.make_trainer("numpy", Mixed(), [[2.0], [2.0]], [3.0, 3.0])
    assert trainer.gradient([0.0, 0.0]) == pytest.approx([-1, -2])


@pytest.mark.parametrize("backend", ["numpy", "torch", "jax"])
def test_blocks_of_rows_under_a_change_of_parameters(backend, monkeypatch):
    monkeypatch.setattr("trigrad.backends.tuned.numpy_tuned.IN_CACHE", 0)
    monkeypatch.setattr("trigrad.backends.tuned.torch_tuned.IN_CACHE", 0)
    monkeypatch.setattr("trigrad.backends.tuned.jax_plan.IN_CACHE", 0)

    class Squares(LossOnly):
        row_mean = True

        def gradient(self, theta, X, y):
            return 2 * X.T @ (X @ theta - y) / len(y)

    rng = np.random.default_rng(0)
    X = rng.normal([2000, 0.01, -5], [500, 0.003, 1], (150_001, 3))
    y = X @ [0.001, 300, 2] + rng.normal(7, 1, len(X))
    ones_and_X, ridge = np.column_stack([np.ones(len(X)), X]), np.diag([0, 1.0, 1, 1])
    expected = np.linalg.solve(ones_and_X.T @ ones_and_X + ridge, ones_and_X.T @ y)
    fit = trigrad.fit(X, y, model=Squares(), backend=backend, l2=2)
    assert fit.coefficients == pytest.approx(expected, rel=1e-7)


def test_poisson_example_matches_statsmodels_on_raw_units(root):
    rng = np.random.default_rng(0)
    X = rng.normal([2000, 0.01], [500, 0.003], (200, 2))
    y = rng.poisson(np.exp(2 + X @ [0.001, 90]))
    result = trigrad.compare(X, y, model=f"{root}/examples/poisson.py:Poisson", timed=False)
    reference = sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit(tol=1e-13)
    assert result.agree
    for fit in result.fits.values():
        assert fit.status == "converged"
        assert_allclose(fit.coefficients, reference.params, rtol=1e-8)
        assert_allclose(fit.predict(X), reference.predict(), rtol=1e-8)


def test_huber_example_matches_scipy(root):
    rng = np.random.default_rng(0)
    X = rng.normal([2000, 3], [500, 1], (100, 2))
    y = X @ [150, 9000] + rng.standard_t(2, 100)
    result = trigrad.compare(X, y, model=f"{root}/examples/huber.py:Huber", timed=False)
    A = sm.add_constant(X)
    tight = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15, "x_scale": "jac"}
    best = least_squares(lambda t: A @ t - y, [0, 150, 9000], lambda t: A, loss="huber", **tight)
    assert result.agree
    assert result.fits["numpy"].status == "converged"
    assert_allclose(result.fits["numpy"].coefficients, best.x, atol=1e-5)


def test_a_loss_that_does_not_split_is_run_whole(backend, data_for):
    X, y = data_for(RMSE(), rows=150_000, columns=28)
    y[:30_000] *= 5  # so that the mean of the blocks' RMSEs is far from the RMSE
    tuned, plain = (
        trigrad.fit(X, y, model=RMSE, backend=backend, mode=mode, lr=0.5, steps=5).theta
        for mode in ("tuned", "plain")
    )
    assert_allclose(tuned, plain, rtol=1e-11)


def test_a_loss_that_splits_gets_blocks(root, data_for):
    X, y = data_for(RMSE(), rows=150_000, columns=28)
    trainer = trigrad.make_trainer("numpy", f"{root}/examples/huber.py:Huber", X, y)
    assert trainer.longest_sum < len(X) / 2


@pytest.mark.parametrize("scale", ["auto", "none"])
@pytest.mark.parametrize("slopes", [[3, -2, 1], [3, 0, 1]], ids=["dense", "sparse"])
def test_auto_does_not_move_a_users_optimum(scale, slopes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3)) * [4, 1, 0.8] + 1
    y = X @ slopes + rng.normal(size=80)
    lasso = Lasso(alpha=0.3, tol=1e-14).fit(X, y)
    fit = trigrad.fit(X, y, model=L1, scale=scale)
    # On a kink, descent at any fixed rate hovers about the optimum.
    tolerance = 1e-9 if all(slopes) else 1e-4
    assert_allclose(fit.coefficients, [lasso.intercept_, *lasso.coef_], atol=tolerance)
    assert (fit.status == "converged") == all(slopes)


def test_frameworks_may_differ_on_a_kink(data_for):
    result = trigrad.compare(*data_for(L1()), model=L1, steps=20, timed=False)
    assert result.agree
    assert "kink" in result.notes[0]


def test_without_a_hand_gradient_numpy_is_left_out():
    result = trigrad.compare(example(), model=LossOnly, timed=False)
    assert result.agree
    assert list(result.fits) == ["torch", "jax"]
    assert "no hand-derived" in result.notes[0]
    assert_allclose(result.fits["jax"].coefficients, trigrad.fit(example()).coefficients, rtol=1e-9)
    assert trigrad.fit(example(), model=LossOnly).backend == "torch"
    with pytest.raises(trigrad.InputError, match="torch or jax"):
        trigrad.fit(example(), model=LossOnly, backend="numpy")


def test_named_parts():
    class Noise(trigrad.Model):
        def parts(self, columns, outputs):
            return {"weights": (columns,), "log_sd": ()}

        def loss(self, theta, X, y, *, xp):
            weights, log_sd = self.split(theta, X.shape[1])
            return xp.mean((X @ weights - y) ** 2) * xp.exp(-2 * log_sd) / 2 + log_sd

    rng = np.random.default_rng(0)
    X = rng.normal(500, 100, (50, 2))
    y = X @ [0.01, -0.02] + rng.normal(size=50)
    fit, reference = (
        trigrad.fit(X, y, model=Noise, backend="jax"),
        sm.OLS(y, sm.add_constant(X)).fit(),
    )
    assert_allclose(fit.params["weights"], reference.params, rtol=1e-8)
    assert np.exp(fit.params["log_sd"]) == pytest.approx(reference.resid.std(), rel=1e-8)


@pytest.mark.parametrize(
    ("line", "framework"),
    [
        ("return np.mean(np.exp(X @ theta) - y)", "torch"),
        ("return xp.mean((X @ theta - y).pow(2))", "jax"),
        ("return xp.mean(X @ theta) if theta[0] > 0 else xp.mean((X @ theta - y) ** 2)", "jax"),
    ],
)
def test_a_loss_for_one_framework_is_blamed_on_its_line(tmp_path, six_houses, line, framework):
    header = "import numpy as np, trigrad\nclass Mine(trigrad.Model):\n"
    (tmp_path / "my.py").write_text(f"{header}  def loss(self, theta, X, y, *, xp):\n    {line}\n")
    with pytest.raises(trigrad.InputError) as raised:
        trigrad.compare(*six_houses, model=f"{tmp_path}/my.py:Mine")
    assert f"on the {framework} backend. my.py, line 4:\n    {line}" in str(raised.value)


def test_wrong_shapes_are_named(six_houses):
    class Column(RMSE):
        def gradient(self, theta, X, y):
            return super().gradient(theta, X, y)[:, None]

    class PerRow(trigrad.Model):
        def loss(self, theta, X, y, *, xp):
            return (X @ theta - y) ** 2

    with pytest.raises(trigrad.InputError, match=r"shape \(2, 1\), but θ has shape \(2,\)"):
        trigrad.fit(*six_houses, model=Column)
    with pytest.raises(trigrad.InputError, match="one number"):
        trigrad.fit(*six_houses, model=PerRow, backend="torch")


@pytest.mark.parametrize("style", ["branch", "mask", "in place"])
def test_torch_does_not_replay_a_loss_whose_steps_depend_on_theta(data_for, style):
    class Varies(trigrad.Model):
        def loss(self, theta, X, y, *, xp):
            r = X @ theta - y
            if style == "mask":
                return xp.sum(r[r > 0] ** 2) / len(y) + xp.mean(r**2)
            if style == "branch":
                return xp.mean(r**2) * (2 if theta[1] == 0 else 1)
            total = xp.zeros_like(r)
            total += r**2
            return xp.mean(total)

    tuned, plain = (
        trigrad.make_trainer("torch", Varies, *data_for(Varies), mode=mode).run(np.zeros(4), 0.1, 9)
        for mode in ("tuned", "plain")
    )
    assert_allclose(tuned, plain, rtol=1e-13)
