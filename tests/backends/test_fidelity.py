"""No mode may change a user's loss: it runs as written, or is refused with the reason."""

import random
import time

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import trigrad

TRACED = [("torch", "tuned"), ("jax", "plain"), ("jax", "tuned"), ("jax", "compiled")]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 3))
    return X, 1e7 + 1e6 * X @ [1, -2, 0.5] + 1e5 * rng.normal(size=len(X))


class Ridge(trigrad.Model):
    """The textbook's penalty is divided by m, so each block would apply it afresh."""

    def loss(self, theta, X, y, *, xp):
        return (xp.sum((X @ theta - y) ** 2) + 100 * xp.sum(theta[1:] ** 2)) / (2 * len(y))

    def gradient(self, theta, X, y):
        return (X.T @ (X @ theta - y) + 100 * np.append(0, theta[1:])) / len(y)


class DeclaredRidge(Ridge):
    row_mean = True


def test_an_undeclared_loss_is_run_whole(no_cache, backend, table):
    X, y = table
    A = np.column_stack([np.ones(len(X)), X])
    expected = np.linalg.solve(A.T @ A + np.diag([0, 100, 100, 100]), A.T @ y)
    fit = trigrad.fit(X, y, model=Ridge, backend=backend)
    assert fit.status == "converged"
    assert_allclose(fit.coefficients, expected, rtol=1e-9)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_false_declaration_is_refused(no_cache, backend, dtype, table):
    with pytest.raises(trigrad.InputError, match="row_mean = False"):
        trigrad.fit(*table, model=DeclaredRidge, backend=backend, dtype=dtype, steps=5)


def test_a_false_declaration_is_refused_wherever_it_is_relied_on(table):
    with pytest.raises(trigrad.InputError, match="row_mean"):
        trigrad.compare(*table, model=DeclaredRidge, steps=5)
    with pytest.raises(trigrad.InputError, match="row_mean"):
        trigrad.make_trainer("numpy", DeclaredRidge, *table)


def test_a_declaration_that_fails_only_at_the_end_is_refused(no_cache, backend):
    class Late(trigrad.Model):
        row_mean = True

        def loss(self, theta, X, y, *, xp):
            excess = xp.where(theta[0] > 5, theta[0] - 5, 0.0)
            return xp.mean((X @ theta - y) ** 2) / 2 + 500 * excess**2 / len(y)

        def gradient(self, theta, X, y):
            return X.T @ (X @ theta - y) / len(y) + np.array(
                [1000 * max(theta[0] - 5, 0), 0]
            ) / len(y)

    X = np.random.default_rng(0).normal(size=(6000, 1))
    options = {"model": Late, "backend": backend, "lr": 0.05}
    assert trigrad.fit(X, X[:, 0] + 10, steps=2, **options).status == "completed"
    with pytest.raises(trigrad.InputError, match="row_mean"):
        trigrad.fit(X, X[:, 0] + 10, steps=100, **options)


def test_a_rare_class_at_the_end_of_the_table_shows_a_false_declaration(backend):
    class Balanced(trigrad.Model):
        row_mean = True

        def weights(self, y):
            return y / (y.sum() + 1e-30) + (1 - y) / ((1 - y).sum() + 1e-30)

        def loss(self, theta, X, y, *, xp):
            return xp.sum(self.weights(y) * (X @ theta - y) ** 2) / 4

        def gradient(self, theta, X, y):
            return X.T @ (self.weights(y) * (X @ theta - y)) / 2

    X, y = np.linspace(-1, 1, 50_000), np.arange(50_000) >= 49_997
    with pytest.raises(trigrad.InputError, match="row_mean"):
        trigrad.fit(X, y, model=Balanced, backend=backend, steps=1)


def test_a_wrong_hand_gradient_of_a_true_row_mean_is_still_a_mismatch(table):
    class Summed(trigrad.Linear):
        def gradient(self, theta, X, y):
            return X.T @ (X @ theta - y)

    mismatch = trigrad.compare(*table, model=Summed, steps=3, timed=False).first_mismatch
    assert (mismatch.backend, mismatch.check) == ("numpy", "gradient")
    assert "6,000" in mismatch.explanation or "6000" in mismatch.explanation


def test_a_new_loss_loses_its_parents_declaration():
    class Renamed(trigrad.Linear):
        pass

    class Replaced(DeclaredRidge):
        def loss(self, theta, X, y, *, xp):
            return xp.sqrt(super().loss(theta, X, y, xp=xp))

    assert (Renamed.row_mean, Replaced.row_mean, Ridge.row_mean) == (True, False, False)


@pytest.mark.parametrize("name", ["huber.py:Huber", "poisson.py:Poisson"])
def test_the_examples_keep_their_blocks(backend, name, root):
    X = np.random.default_rng(0).normal(size=(130_000, 50))
    trainer = trigrad.make_trainer(backend, f"{root}/examples/{name}", X, np.abs(X[:, 0]).round())
    assert trainer.longest_sum < len(X) / 2


@pytest.mark.parametrize("declared", [False, True])
def test_xla_gets_no_option_for_a_users_loss(declared):
    class Arctan(trigrad.Model):
        row_mean = declared

        def loss(self, theta, X, y, *, xp):
            return xp.mean(xp.atan(X @ theta))

    X, theta = np.random.default_rng(0).normal(size=(1000, 2)), np.array([1.0, -0.5])
    trainer = trigrad.make_trainer("jax", Arctan, X, X[:, 0], intercept=False)
    assert trainer.loss(theta) == pytest.approx(np.arctan(X @ theta).mean(), abs=1e-15)
    assert trainer.plan is None or trainer.plan.options == {}


def squares(theta, X, y, xp):
    return xp.mean((X @ theta - y) ** 2) / 2


class Counter(trigrad.Model):
    calls = 0

    def loss(self, theta, X, y, *, xp):
        self.calls += 1
        return squares(theta, X, y, xp) + (self.calls < 20) * xp.sum(theta**2)


class Log(trigrad.Model):
    def __init__(self):
        self.seen = {"losses": []}

    def loss(self, theta, X, y, *, xp):
        self.seen["losses"].append(squares(theta, X, y, xp))
        return self.seen["losses"][-1]


class Dropout(trigrad.Model):
    """At θ = 0 its draws do not show."""

    def loss(self, theta, X, y, *, xp):
        return squares(theta * random.uniform(0.999, 1.001), X, y, xp)


class Clock(trigrad.Model):
    def loss(self, theta, X, y, *, xp):
        return squares(theta * (1 + time.perf_counter_ns() % 997 / 1e6), X, y, xp)


RNG = np.random.default_rng(0)


def is_unlucky():
    return RNG.random() < 1e-9


class Rare(trigrad.Model):
    """No number of calls would show its draws, which are in a helper."""

    def loss(self, theta, X, y, *, xp):
        return squares(theta, X, y, xp) * (2 if is_unlucky() else 1)


SCHEDULE = {"calls": 0}


class Global(trigrad.Model):
    def loss(self, theta, X, y, *, xp):
        SCHEDULE["calls"] += 1
        return squares(theta, X, y, xp) + (SCHEDULE["calls"] > 1e6) * xp.sum(theta**2)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (Counter, "changes self.calls"),
        (Log, "changes self.seen"),
        (Dropout, "changes the global random state"),
        (Clock, "different values at one θ"),
        (Rare, "changes RNG"),
        (Global, "changes SCHEDULE"),
    ],
)
def test_a_loss_with_state_is_not_traced_and_plain_pytorch_runs_it(model, reason):
    data, options = ([-1.0, 0, 1], [1.0, 3, 5]), {"model": model, "lr": 0.2, "steps": 200}
    for backend, mode in TRACED:
        with pytest.raises(trigrad.InputError, match=f"{reason}.*--backend torch --mode plain"):
            trigrad.fit(*data, backend=backend, mode=mode, **options)
    fit = trigrad.fit(*data, backend="torch", mode="plain", **options)
    assert_allclose(fit.coefficients, [3, 2], rtol=3e-3)


def test_an_objective_with_state_is_not_traced():
    rng, calls = np.random.default_rng(0), 0

    def noisy(x, *, xp):
        return xp.sum((x - rng.normal()) ** 2)

    def annealed(x, *, xp):
        nonlocal calls
        calls += 1
        return xp.sum(x**2) * (calls < 1e6)

    for function in (noisy, annealed):
        with pytest.raises(trigrad.InputError, match="cannot be traced"):
            trigrad.fit(trigrad.Objective(function, [1.0]), backend="jax", steps=3)


def test_a_log_outside_the_model_is_no_reason_to_refuse():
    shapes = []

    class Logged(trigrad.Model):
        def loss(self, theta, X, y, *, xp):
            shapes.append(X.shape)
            return squares(self.split(theta, 2)[0], X, y, xp)

    assert_allclose(trigrad.fit([1, 2, 3], [2, 4, 6], model=Logged).coefficients[1], 2)


@pytest.mark.parametrize("mode", ["plain", "tuned"])
@pytest.mark.parametrize(
    ("weight", "expected"),
    [
        (lambda xp, x: xp.where(x > 0, 0.9, 0.1), [0.9, 0.1]),
        (lambda xp, x: 0.9 * (x > 0) + 0.1 * (x < 0), [0.9, 0.1]),
        (lambda xp, x: xp.asarray([0.9, 0.1]), [0.9, 0.1]),
        (lambda xp, x: xp.linspace(0.9, 0.1, 2), [0.9, 0.1]),
        (lambda xp, x: xp.full((2,), 0.1), [0.1, 0.1]),
        (lambda xp, x: xp.sum(x > 0) / 3, [1 / 3, 1 / 3]),
        (lambda xp, x: xp.sqrt(xp.arange(2, 4)), [2**0.5, 3**0.5]),
        (lambda xp, x: xp.asarray([0.9, 0.1], dtype=xp.float32), np.float32([0.9, 0.1])),
    ],
)
def test_pythons_numbers_keep_their_digits_in_pytorch(mode, weight, expected):
    def function(x, *, xp):
        assert torch.get_default_dtype() == torch.float32
        return xp.sum(weight(xp, x) * x)

    trainer = trigrad.make_trainer("torch", trigrad.Objective(function, [1.0, -1.0]), mode=mode)
    assert_allclose(trainer.gradient([1.0, -1.0]), np.float64(expected), rtol=1e-15)


def test_jax_runs_without_jit_where_xla_changes_only_the_loss():
    def function(x):
        is_compiling = isinstance(jax.numpy.zeros(()), jax.core.Tracer)
        return jax.numpy.sum(x**2) + 0.01 * is_compiling

    objective = trigrad.Objective(None, [1.0, 2.0], jax=function)
    with pytest.warns(UserWarning, match="loss wrongly"):
        assert trigrad.fit(objective, lr=0.25, steps=1).loss == 1.25


@pytest.mark.filterwarnings("ignore:XLA compiles")
@pytest.mark.parametrize("mode", ["plain", "compiled", "tuned"])
def test_kmeans_on_three_long_columns_has_its_true_loss_in_jax(mode):
    """At its defaults, jaxlib 0.10.2 gets the rows after the 16,384th wrong."""
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    distances = ((X[:, None] - X[:3]) ** 2).sum(axis=2)
    trainer = trigrad.make_trainer("jax", "kmeans", X, mode=mode)
    assert_allclose(trainer.loss(X[:3].ravel()), distances.min(axis=1).mean() / 2, rtol=1e-12)


def test_jax_runs_without_jit_where_xla_changes_the_gradient():
    """A function that knows when it is being compiled stands in for the fault."""

    def function(x):
        is_compiling = isinstance(jax.numpy.zeros(()), jax.core.Tracer)
        return jax.numpy.sum(x**2) * (1.01 if is_compiling else 1)

    objective = trigrad.Objective(None, [1.0, 2.0], jax=function)
    with pytest.warns(UserWarning, match="without jit"):
        assert_allclose(trigrad.fit(objective, lr=0.25, steps=2).theta, [0.25, 0.5], rtol=1e-15)
