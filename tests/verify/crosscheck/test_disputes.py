"""Where a hand gradient and autodiff differ, the loss's own values say which is wrong."""

import jax
import numpy as np
import pytest
import torch

import trigrad

RELUS = {
    "maximum": lambda xp, z: xp.maximum(z, xp.zeros_like(z)),
    "clip": lambda xp, z: xp.clip(z, min=0),
    "where": lambda xp, z: xp.where(z > 0, z, 0.0),
}


def stable_cross_entropy(relu, by_hand=True):
    class Stable(trigrad.Model):
        def loss(self, theta, X, y, *, xp):
            z = X @ theta
            return xp.mean(RELUS[relu](xp, z) - z * y + xp.log1p(xp.exp(-xp.abs(z))))

        if by_hand:

            def gradient(self, theta, X, y):
                return X.T @ (1 / (1 + np.exp(-X @ theta)) - y) / len(y)

    return Stable


@pytest.mark.parametrize("by_hand", [True, False])
@pytest.mark.parametrize(
    ("relu", "wrong"), [("maximum", "jax"), ("clip", "torch"), ("where", "torch")]
)
def test_autodiff_is_named_where_kinks_cancel(relu, wrong, by_hand, data_for):
    model = stable_cross_entropy(relu, by_hand)
    result = trigrad.compare(*data_for(trigrad.Logistic()), model=model, steps=5, timed=False)
    mismatch = result.first_mismatch
    assert mismatch.step == 0
    assert mismatch.backend == wrong or (mismatch.backend, by_hand) == ("jax", False)
    assert "autodiff is wrong" in mismatch.explanation
    assert "hand gradient is wrong" not in mismatch.explanation


def test_away_from_those_kinks_all_agree(data_for):
    options = {"model": stable_cross_entropy("clip"), "theta0": "random", "steps": 5}
    assert trigrad.compare(*data_for(trigrad.Logistic()), timed=False, **options).agree


def test_a_stopped_gradient_is_not_blamed_on_the_hand():
    objective = trigrad.Objective(
        lambda x, xp: xp.sum(x * x),
        [1.0, 2.0],
        lambda x: 2 * x,
        torch=lambda x: torch.sum(x * x.detach()),
        jax=lambda x: jax.numpy.sum(x * jax.lax.stop_gradient(x)),
    )
    result = trigrad.compare(objective, steps=3, timed=False)
    assert (result.first_mismatch.backend, result.leader) == ("torch", "numpy")
    assert "agree with the hand gradient" in result.first_mismatch.explanation


def test_a_wrong_hand_gradient_is_named_with_the_evidence():
    objective = trigrad.Objective(lambda x, xp: xp.sum(x**3), [1.0, 2.0, 3.0], lambda x: 2 * x**2)
    mismatch = trigrad.compare(objective, lr=0.01, steps=3, timed=False).first_mismatch
    assert (mismatch.backend, mismatch.mistake) == ("numpy", "scale")
    assert "The hand gradient is wrong: the loss's own values" in mismatch.explanation


def test_nan_from_autodiff_is_not_blamed_on_the_hand():
    objective = trigrad.Objective(
        lambda x, xp: xp.sqrt(xp.sum(x * x)) ** 2 + x[0], [0.0, 0.0], lambda x: 2 * x + [1, 0]
    )
    mismatch = trigrad.compare(objective, lr=0.1, steps=3, timed=False).first_mismatch
    assert mismatch.backend == "torch"
    assert "root or norm at 0" in mismatch.explanation


def test_at_a_true_kink_any_subgradient_is_valid_and_nothing_else():
    def compare(at_kink):
        def by_hand(x):
            return np.where(x == 1, at_kink, np.sign(x - 1))

        objective = trigrad.Objective(lambda x, xp: xp.sum(xp.abs(x - 1)), [1.0, 3.0], by_hand)
        return trigrad.compare(objective, lr=0.01, steps=1, timed=False)

    assert "valid subgradients" in compare(0.5).notes[0]
    assert compare(3.0).first_mismatch.backend == "numpy"


def test_pythons_numbers_cause_no_dispute(data_for):
    class Expectile(trigrad.Model):
        def loss(self, theta, X, y, *, xp):
            r = y - X @ theta
            return xp.mean(xp.where(r > 0, 0.9, 0.1) * r**2)

        def gradient(self, theta, X, y):
            r = y - X @ theta
            return -2 * X.T @ (np.where(r > 0, 0.9, 0.1) * r) / len(y)

    assert trigrad.compare(*data_for(Expectile), model=Expectile, steps=20, timed=False).digits > 13
