"""Whatever loss a user writes, a tuned mode gives the plain mode's θ."""

import array_api_compat.torch
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import trigrad
from trigrad.backends.adapters import adapter

pytestmark = pytest.mark.filterwarnings("ignore:XLA compiles")

# Every elementwise function of real numbers in the array API, on an argument in (0.1, 0.9).
UNARY = [
    "abs",
    "acos",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "ceil",
    "conj",
    "cos",
    "cosh",
    "exp",
    "expm1",
    "floor",
    "log",
    "log10",
    "log1p",
    "log2",
    "negative",
    "positive",
    "real",
    "reciprocal",
    "round",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "tan",
    "tanh",
    "trunc",
]
BINARY = [
    "add",
    "atan2",
    "copysign",
    "divide",
    "hypot",
    "logaddexp",
    "maximum",
    "minimum",
    "multiply",
    "pow",
    "remainder",
    "subtract",
]
TESTS = ["equal", "greater", "greater_equal", "less", "less_equal", "not_equal"]
FLAGS = ["isfinite", "isinf", "isnan", "signbit"]
LOGIC = ["logical_and", "logical_or", "logical_xor", "bitwise_and", "bitwise_or", "bitwise_xor"]
FUNCTIONS = {
    **{name: lambda xp, u, v, name=name: getattr(xp, name)(u) for name in UNARY},
    **{name: lambda xp, u, v, name=name: getattr(xp, name)(u, v) for name in BINARY},
    **{n: lambda xp, u, v, n=n: xp.where(getattr(xp, n)(u, v), 0.9, 0.1) for n in TESTS},
    **{n: lambda xp, u, v, n=n: 0.3 * getattr(xp, n)(u - v) for n in FLAGS},
    **{n: lambda xp, u, v, n=n: 0.7 * getattr(xp, n)(u > 0.5, v > 0.5) for n in LOGIC},
    "acosh": lambda xp, u, v: xp.acosh(1 + u),
    "clip": lambda xp, u, v: xp.clip(u, 0.4, 0.6),
    "floor_divide": lambda xp, u, v: xp.floor_divide(v, 0.25),  # PyTorch has no derivative for it
    "logical_not": lambda xp, u, v: 0.7 * xp.logical_not(u > v),
    "nextafter": lambda xp, u, v: xp.nextafter(v, 2 * v),
}

# Ways to make one number of each row's cost c, and whether that is a mean over rows.
REDUCTIONS = {
    "mean": (True, lambda xp, c, theta, w: xp.mean(c)),
    "weighted": (True, lambda xp, c, theta, w: xp.mean(w * c)),
    "masked": (True, lambda xp, c, theta, w: xp.mean(xp.where(w > 0.5, c, 0.0))),
    "penalised": (True, lambda xp, c, theta, w: xp.mean(c) + xp.sum(theta**2) / 10),
    "normalised weights": (False, lambda xp, c, theta, w: xp.sum(w * c) / xp.sum(w)),
    "mean of a mask": (
        False,
        lambda xp, c, theta, w: xp.sum(c * (w > 0.8)) / (1 + xp.sum(w > 0.8)),
    ),
    "penalty over m": (False, lambda xp, c, theta, w: (xp.sum(c) + 50 * xp.sum(theta**2)) / len(c)),
    "neighbours": (False, lambda xp, c, theta, w: xp.mean((c[1:] - c[:-1]) ** 2) + xp.mean(c[::7])),
    "running sum": (False, lambda xp, c, theta, w: xp.mean(xp.cumulative_sum(c)) / len(c)),
    "root": (False, lambda xp, c, theta, w: xp.sqrt(xp.mean(c))),
}
NAMES = list(FUNCTIONS)
PER_LOSS = 7  # functions, so that ten losses use them all


def draw_model(seed):
    rng = np.random.default_rng(seed // 10)
    names = np.resize(rng.permutation(NAMES), (10, PER_LOSS))[seed % 10]
    is_row_mean, reduce = REDUCTIONS[rng.permutation(list(REDUCTIONS))[seed % 10]]

    class Drawn(trigrad.Model):
        row_mean = is_row_mean

        def loss(self, theta, X, y, *, xp):
            z = X @ theta
            u, v = 0.5 + 0.4 * xp.tanh(z), 0.5 + 0.4 * xp.sin(y)
            prediction = z + u * sum(FUNCTIONS[name](xp, u, v) for name in names) / 10
            return reduce(xp, (prediction - y) ** 2 / 2, theta, v)

        def gradient(self, theta, X, y):
            """Autodiff stands in for a derivation of each drawn loss."""
            theta, X, y = (torch.tensor(array) for array in (theta, X, y))
            in_float64 = adapter("torch").in_precision(self.loss, np.dtype(np.float64))
            loss = in_float64(theta.requires_grad_(), X, y, xp=array_api_compat.torch)
            return torch.autograd.grad(loss, theta)[0].numpy()

    return Drawn()


def assert_tuned_is_plain(seed, rows, columns):
    rng, model = np.random.default_rng(seed), draw_model(seed)
    X = rng.normal(size=(rows, columns))
    y = np.sort(X[:, 0] + rng.normal(size=rows))  # sorted, so that no block is like another
    start = rng.normal(0, 0.5 / np.sqrt(columns), columns + 1)
    ends = []
    for backend in ("numpy", "torch", "jax"):
        for mode in ("plain", "tuned"):
            trainer = trigrad.make_trainer(backend, model, X, y, mode=mode)
            ends.append(trainer.run(start, 0.2, 3))
        assert (trainer.plan is not None and trainer.longest_sum < rows) == model.row_mean
    assert np.abs(ends[0] - start).max() > 1e-4
    assert_allclose(ends, [ends[0]] * 6, rtol=0, atol=1e-12)  # sums in other orders


def test_ten_losses_use_every_function():
    assert len(FUNCTIONS) <= 10 * PER_LOSS and len(REDUCTIONS) == 10


@pytest.mark.parametrize(
    "seed", [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 10))]
)
def test_on_small_blocks(no_cache, seed):
    assert_tuned_is_plain(seed, rows=5003, columns=4)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10, 20))
def test_on_data_larger_than_the_cache(seed):
    assert_tuned_is_plain(seed, rows=120_001, columns=50)
