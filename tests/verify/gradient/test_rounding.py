"""Rounding must neither fail a right gradient nor hide a wrong one."""

import numpy as np
import pytest

from trigrad import check_gradient


def absolute_error(seed, dtype):
    """Return a penalised loss, its gradient with the data term summed in `dtype`, and a point."""
    rng = np.random.default_rng(seed)
    A, b = rng.normal(size=(3000, 6)).astype(dtype), rng.normal(size=3000)

    def loss(w):
        return np.abs(A @ w - b).mean() + 0.05 * w @ w

    def gradient(w):
        return (A * np.sign(A @ w - b).astype(dtype)[:, None]).mean(axis=0) + 0.1 * w

    return loss, gradient, rng.normal(size=6)


@pytest.mark.parametrize("seed", range(4))
def test_a_float32_gradient_of_a_piecewise_linear_loss_is_correct(seed):
    assert check_gradient(*absolute_error(seed, np.float32))


@pytest.mark.parametrize(
    ("dtype", "spoil", "mistake"),
    [
        (np.float32, lambda g, w: g * [1, 1, 0.6, 1, 1, 1], "component"),
        (np.float64, lambda g, w: g * [1, 1, 1 + 3e-6, 1, 1, 1], "subtle"),
        (np.float64, lambda g, w: g * (1 + 1e-6), "subtle"),
        (np.float64, lambda g, w: g * (1 + 1e-5 * np.array([1, -1, 1, 1, -1, -1])), "subtle"),
    ],
)
def test_that_tolerance_covers_no_real_fault(dtype, spoil, mistake):
    loss, gradient, w = absolute_error(0, dtype)
    assert check_gradient(loss, lambda w: spoil(gradient(w), w), w).mistake == mistake


def test_a_float32_term_left_out_is_seen_although_short_steps_do_not_move_it():
    def loss(w):
        return np.sin(w).sum() + float(np.sum(w.astype(np.float32) ** 2))

    checks = [check_gradient(loss, np.cos, [0.3, -1.2, 0.8], seed=seed) for seed in range(8)]
    assert {check.verdict for check in checks} == {"wrong"}
    assert "missing_term" in {check.mistake for check in checks}  # f's jumps often hide the name


def test_a_fast_ripple_is_not_taken_for_rounding():
    assert check_gradient(lambda x: np.sin(1e9 * x + 1), lambda x: 1e9 * np.cos(1e9 * x + 1), 0.0)


def test_distant_cliffs_are_not_taken_for_rounding():
    def terraced(x):
        return 5 + np.sin(x) + 100 * np.round(x / 0.3)

    assert check_gradient(terraced, lambda x: 0.6 * np.cos(x), 0.03).verdict == "wrong"
