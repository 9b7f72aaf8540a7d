import numpy as np
import pytest

import trigrad
from trigrad.backends.tuned.numpy_tuned import NumpyTuned
from trigrad.tables.examples import example


class ByHand(trigrad.Trainer):
    """A fourth backend is one class."""

    def loss(self, theta):
        return np.mean((self.X @ theta - self.y) ** 2) / 2

    def gradient(self, theta):
        return self.X.T @ (self.X @ theta - self.y) / len(self.y)


class Doubled(ByHand):
    def gradient(self, theta):
        return 2 * super().gradient(theta)


class Slightly(ByHand):
    def gradient(self, theta):
        return (1 + 1e-9) * super().gradient(theta)


class OneRowFewer(ByHand):
    def gradient(self, theta):
        return self.X.T @ (self.X @ theta - self.y) / (len(self.y) - 1)


class HiddenFloat32(ByHand):
    def gradient(self, theta):
        X, y, theta = (array.astype(np.float32) for array in (self.X, self.y, theta))
        return (X.T @ (X @ theta - y) / len(y)).astype(np.float64)


class NotANumber(ByHand):
    def gradient(self, theta):
        return super().gradient(theta) * np.nan


class OneAtATime(ByHand):
    def run(self, theta, lr, steps):
        theta = theta.copy()
        for j in np.tile(range(len(theta)), steps):
            theta[j] -= lr * self.gradient(theta)[j]
        return theta


class DropsLastStep(NumpyTuned):
    def run(self, theta, lr, steps):
        return super().run(theta, lr, max(1, steps - 1))


class DropsLastBlock(ByHand):
    def run(self, theta, lr, steps):
        X, y = self.X[:-7], self.y[:-7]
        for _ in range(steps):
            theta = theta - lr * X.T @ (X @ theta - y) / len(self.y)
        return theta


class WholeBlocksOnly(ByHand):
    def gradient(self, theta):
        rows = len(self.X) // 4096 * 4096 or len(self.X)
        return self.model.gradient(theta, self.X[:rows], self.y[:rows])


FAULTS = {
    Doubled: ("gradient", "2"),
    Slightly: ("gradient", ""),
    OneRowFewer: ("gradient", ""),
    HiddenFloat32: ("gradient", "float32"),
    NotANumber: ("gradient", "NaN"),
    OneAtATime: ("update", "not simultaneous"),
    DropsLastStep: ("loop", "one step short"),
    DropsLastBlock: ("update", "does not follow"),
}


def large_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50_000, 12)) + rng.normal(size=(50_000, 1))
    return X, X @ rng.normal(size=12) + rng.normal(size=len(X))


@pytest.fixture(params=["a long descent", "a single step", "large data"])
def table(request, six_houses):
    size, price = six_houses
    one_step = np.tile(size, 3) / 7, np.tile(price, 3) / 3
    return {"a long descent": (example(),), "a single step": one_step}.get(
        request.param
    ) or large_table()


def test_a_right_fourth_backend_agrees(table):
    result = trigrad.compare(*table, backends=["numpy", ByHand], timed=False)
    assert result.agree
    assert result.first_mismatch is None
    assert result.digits >= 13
    assert result.sensitivity < 1e-10


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught_and_located(table, fault):
    result = trigrad.compare(*table, backends=[fault, "numpy"], timed=False)
    check, phrase = FAULTS[fault]
    mismatch = result.first_mismatch
    assert not result.agree
    assert (mismatch.backend, mismatch.check) == (fault.__name__, check)
    assert mismatch.parameter in result.fits["numpy"].terms
    assert mismatch.step == (2 if check == "loop" else 0)
    assert phrase in mismatch.explanation
    assert fault is not DropsLastBlock or result.fits["numpy"].steps < 2000  # and not the cap


def test_a_faulty_backend_shows_no_speed():
    fits = trigrad.compare(example(), backends=["numpy", Doubled]).fits
    assert fits["numpy"].timing.steps_per_second > 0
    assert fits["Doubled"].timing.steps_per_second is None


@pytest.mark.parametrize(
    "fault", [Doubled, OneRowFewer, DropsLastStep, OneAtATime, WholeBlocksOnly]
)
def test_float32_runs_are_checked_too(fault):
    options = {"backends": ["numpy", fault], "dtype": "float32", "timed": False}
    assert trigrad.compare(*large_table(), **options).first_mismatch.backend == fault.__name__


def test_a_start_at_the_optimum_hides_nothing():
    best = trigrad.fit(example(), scale="zscore").theta
    options = {"scale": "zscore", "theta0": best, "steps": 10, "timed": False}
    assert not trigrad.compare(example(), backends=["numpy", Doubled], **options).agree


@pytest.mark.parametrize("until", [np.inf, 38], ids=["from then on", "for one step"])
def test_a_late_fault_is_traced_to_its_first_step(six_houses, until):
    def intercept_after(steps):
        return 350_000 * (1 - 0.99 ** (steps - 0.5))

    class Late(ByHand):
        def gradient(self, theta):
            is_late = intercept_after(37) < theta[0] < intercept_after(until)
            return super().gradient(theta) * [1, 1 + 1e-6 * is_late]

    result = trigrad.compare(*six_houses, backends=["numpy", Late], lr=0.01, steps=100, timed=False)
    assert (result.first_mismatch.step, result.first_mismatch.parameter) == (37, "x1")


def test_a_fault_only_in_long_runs_shows_in_the_final_theta(six_houses):
    class Tires(NumpyTuned):
        def run(self, theta, lr, steps):
            return super().run(theta, lr, steps - (steps > 200))

    options = {"lr": 0.001, "steps": 2000, "timed": False}
    result = trigrad.compare(*six_houses, backends=["numpy", Tires], **options)
    assert (result.first_mismatch.backend, result.first_mismatch.check) == ("Tires", "loop")


@pytest.mark.parametrize("entry", [1, -1])
def test_a_tiny_fault_in_any_hand_gradient_is_named(model, entry):
    class Faulty(type(model)):
        def gradient(self, theta, X, y):
            gradient = super().gradient(theta, X, y)
            gradient[entry] *= 1 + 1e-9
            return gradient

    result = trigrad.compare(
        example(model), model=Faulty, backends=["numpy", "torch"], steps=20, timed=False
    )
    names = result.fits["numpy"].problem.parameter_names()
    assert (result.first_mismatch.backend, result.first_mismatch.parameter) == (
        "numpy",
        names[entry],
    )


def test_a_wrong_loss_is_caught():
    class Unhalved(ByHand):
        def loss(self, theta):
            return 2 * super().loss(theta)

    mismatch = trigrad.compare(example(), backends=["numpy", Unhalved], timed=False).first_mismatch
    assert (mismatch.backend, mismatch.check) == ("Unhalved", "loss")


def test_a_run_that_returns_nothing_is_named():
    class Forgetful(ByHand):
        def run(self, theta, lr, steps):
            super().run(theta, lr, steps)

    with pytest.raises(trigrad.InputError, match=r"Forgetful\.run returns nothing"):
        trigrad.fit(example(), backend=Forgetful)
