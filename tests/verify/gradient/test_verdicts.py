"""Where the honest answer is "inconclusive", and where a pass at x would prove too little."""

import numpy as np
import pytest

from trigrad import check_gradient

X = np.array([0.3, -1.2, 0.8])


@pytest.mark.parametrize("slope_at_zero", [0, 0.5, 1])
def test_any_convention_on_a_kink_is_inconclusive(slope_at_zero):
    check = check_gradient(
        lambda x: np.maximum(x, 0).sum(), lambda x: np.heaviside(x, slope_at_zero), [0.4, 0]
    )
    assert check.verdict == "inconclusive"
    assert "kink: along x[1]" in check.message


def test_a_kink_does_not_hide_a_wrong_gradient():
    assert check_gradient(abs, lambda x: 2 * np.sign(x), 0.0).mistake == "scale"


def test_a_convention_is_wrong_where_f_is_smooth():
    """Softplus written with max and abs has slope ½ at 0, whatever its pieces' conventions say."""
    check = check_gradient(
        lambda z: max(z, 0) + np.log1p(np.exp(-abs(z))),
        lambda z: (z > 0) - np.sign(z) / (1 + np.exp(abs(z))),
        0.0,
    )
    assert check.verdict == "wrong"
    assert check.suspects[0].measured == pytest.approx(0.5)


def test_a_random_function_is_inconclusive():
    rng = np.random.default_rng(0)
    check = check_gradient(lambda x: x @ x + 0.01 * rng.normal(), lambda x: 2 * x, X)
    assert check.verdict == "inconclusive"
    assert "random" in check.message


@pytest.mark.parametrize("factor", [1, 1.3])
@pytest.mark.parametrize("coarsen", [lambda v: v + 1e17, lambda v: round(v)])
def test_noise_that_hides_the_answer_is_inconclusive(coarsen, factor):
    check = check_gradient(lambda x: coarsen(np.sin(x).sum()), lambda x: factor * np.cos(x), X)
    assert check.verdict == "inconclusive"
    assert "Noise" in check.message


def test_no_value_at_x_is_inconclusive():
    assert "NaN" in check_gradient(np.log, np.reciprocal, -1.0).message


def test_an_infinite_slope_is_not_held_against_the_gradient():
    assert check_gradient(np.sqrt, lambda x: 0.5 / np.sqrt(x), 0.0).verdict == "inconclusive"
    assert check_gradient(np.sin, lambda x: np.inf, 0.5).mistake == "not_finite"


@pytest.mark.parametrize(
    ("f", "grad", "x"),
    [
        (lambda x: x @ x, lambda x: x, np.zeros(3)),  # zero times anything is zero
        (lambda x: np.sum(x**3), lambda x: 3 * x, np.ones(3)),  # x² and x coincide
    ],
)
def test_a_coincidence_at_x_is_found_out_nearby(f, grad, x):
    check = check_gradient(f, grad, x)
    assert check.verdict == "wrong"
    assert "close to it" in str(check)


def test_a_constant_has_a_zero_gradient():
    assert check_gradient(lambda x: 3.0, np.zeros_like, X)
    assert check_gradient(lambda x: 3.0, np.ones_like, X).verdict == "wrong"


def test_digits_are_not_overstated():
    assert check_gradient(np.sin, lambda x: np.cos(x) * (1 + 3e-8), 0.5).digits == 7
    assert check_gradient(lambda x: np.float32(np.sin(x)), np.cos, 0.5).digits <= 7


def test_a_seed_fixes_the_result():
    first, second = (check_gradient(lambda x: x @ x, lambda x: x, 0 * X, seed=3) for _ in "12")
    assert first == second


def test_there_is_no_derivative_at_a_jump():
    check = check_gradient(lambda x: (x[0] >= 0) + x @ x + x[0], lambda x: 2 * x + [1, 0], [0, 1])
    assert check.verdict == "inconclusive"
    assert "along x[0]" in check.message
