""" "Correct" never rests on one lucky point, or on one scale."""

import numpy as np
import pytest
import torch
from scipy.special import expit

import trigrad
from trigrad import check_gradient

rng = np.random.default_rng(0)
AREA, BEDS = rng.uniform(1000, 3000, 50), rng.integers(1, 6, 50)
HOUSES, PRICES = (
    np.c_[np.ones(50), AREA, BEDS],
    200 * AREA + 9000 * BEDS + 1e4 * rng.normal(size=50),
)
DATA, LABELS = rng.normal(size=(40, 3)), rng.integers(0, 2, 40)


@pytest.mark.parametrize(
    ("f", "right", "lucky", "x"),
    [
        (lambda x: x**2, lambda x: 2 * x, lambda x: x**2, 2.0),
        (lambda x: x**3, lambda x: 3 * x**2, lambda x: x**3, 3.0),
        (lambda v: v[0] * v[1], lambda v: v[::-1], lambda v: v, [2.0, 2.0]),
        (
            lambda x: x.sum() ** 2,
            lambda x: 0 * x + 2 * x.sum(),
            lambda x: 600 * x,
            np.full(300, 0.1),
        ),
    ],
)
def test_a_formula_that_is_right_only_at_x(f, right, lucky, x):
    assert "nearby" in str(check_gradient(f, right, x))
    check = check_gradient(f, lucky, x)
    assert check.verdict == "wrong"
    assert "close to it" in str(check)


@pytest.mark.parametrize("strength", [10, 1])
@pytest.mark.parametrize("w", [np.zeros(3), np.ones(3), [0.5, -1, 2]])
def test_a_penalty_that_is_lost_beside_house_prices(w, strength):
    def loss(w):
        return (np.sum((HOUSES @ w - PRICES) ** 2) + strength * w[1:] @ w[1:]) / 100

    def data_term(w):
        return HOUSES.T @ (HOUSES @ w - PRICES) / 50

    assert check_gradient(loss, lambda w: data_term(w) + strength / 50 * np.r_[0, w[1:]], w)
    check = check_gradient(loss, data_term, w)
    assert check.mistake == "missing_term"
    assert "L2 penalty" in check.message


@pytest.mark.parametrize("n", [4, 300])
@pytest.mark.parametrize(
    "rounded",
    [
        lambda x: float(np.float32(1000) + np.sin(x.astype(np.float32)).sum()),
        lambda x: float(np.float32(5000) + np.sin(x.astype(np.float32)).sum()),
        lambda x: round(np.sin(x).sum(), 3),
    ],
)
def test_a_rounded_term_that_is_left_out(rounded, n):
    x = np.random.default_rng(0).normal(size=n)
    assert check_gradient(lambda x: x @ x + rounded(x), lambda x: 2 * x + np.cos(x), x)
    assert check_gradient(lambda x: x @ x + rounded(x), lambda x: 2 * x, x).verdict == "wrong"


@pytest.mark.parametrize("n", [4, 300])
def test_jumps_that_are_meant_are_not_rounding(n):
    x = 3 * np.random.default_rng(0).normal(size=n)
    assert check_gradient(np.floor, np.zeros_like, x)
    assert check_gradient(lambda x: np.sum(x % 1), np.ones_like, x)
    assert check_gradient(lambda x: torch.round(x, decimals=3), x=x)


def test_a_loss_that_is_clipped_far_away_is_correct_with_a_remark():
    def loss(w):
        p = np.clip(expit(DATA @ w), 1e-7, 1 - 1e-7)
        return -np.mean(LABELS * np.log(p) + (1 - LABELS) * np.log(1 - p))

    check = check_gradient(loss, lambda w: DATA.T @ (expit(DATA @ w) - LABELS) / 40, [0.5, -1, 2])
    assert check
    assert "Far from x, where the entries reach" in check.message


def test_larger_scales_stay_within_the_bounds():
    seen = []
    assert check_gradient(lambda x: seen.append(x) or x * x, lambda x: 2 * x, 1.0, bounds=(0, 50))
    assert 10 < max(seen) <= 50


class Huber(trigrad.Model):
    def __init__(self, delta, clip):
        self.delta, self.clip = delta, clip

    def loss(self, theta, X, y, *, xp):
        r, delta = xp.abs(X @ theta - y), self.delta
        return xp.mean(xp.where(r < delta, r * r / 2, delta * (r - delta / 2)))

    def gradient(self, theta, X, y):
        return X.T @ np.clip(X @ theta - y, -self.clip, self.clip) / len(y)


@pytest.mark.parametrize("delta", [10, 1000])
def test_for_a_model_without_x_every_point_counts(delta):
    assert check_gradient(Huber(delta, delta))
    assert check_gradient(Huber(delta, np.inf)).verdict == "wrong"
    check = check_gradient(Huber(delta, np.inf), x=[0.1, 0.2, -0.3, 0.4])
    assert check
    assert "Far from x" in check.message


@pytest.mark.parametrize("seed", range(4))
def test_a_textbook_loss_that_loses_its_digits_far_away_is_no_fault(seed):
    class Logistic(trigrad.Model):
        target = "binary"

        def loss(self, theta, X, y, *, xp):
            p = 1 / (1 + xp.exp(-X @ theta))
            return -xp.mean(y * xp.log(p) + (1 - y) * xp.log(1 - p))

        def gradient(self, theta, X, y):
            return X.T @ (1 / (1 + np.exp(-X @ theta)) - y) / len(y)

    assert check_gradient(Logistic(), seed=seed)
