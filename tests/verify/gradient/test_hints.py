"""Hints that name a real cause, and none that invent one."""

import numpy as np
import pytest
from sklearn.gaussian_process.kernels import RBF

from trigrad import check_gradient

rng = np.random.default_rng(0)
X = np.array([0.3, 1.2, 2.8])
COVARIANCE = np.cov(rng.normal(size=(3, 9)))


def test_a_gradient_for_log_parameters():
    points = rng.normal(size=(4, 3))

    def kernel(scales):
        return RBF(scales)(points, eval_gradient=True)

    assert check_gradient(lambda t: kernel(np.exp(t))[0], lambda t: kernel(np.exp(t))[1], X)
    assert check_gradient(kernel, True, X).mistake == "log_parameters"


@pytest.mark.parametrize("x", [X, np.ones(3), np.full(3, 2.0), 0.7])
def test_the_ratio_is_exactly_x(x):
    check = check_gradient(lambda x: np.sin(x).sum(), lambda x: x * np.cos(x), x)
    assert "gradient for log x" in check.message


def test_an_f_that_takes_log_parameters():
    check = check_gradient(lambda t: np.sin(np.exp(t)).sum(), lambda t: np.cos(np.exp(t)), X)
    assert "Multiply it by exp(t)" in check.message


def test_an_f_that_overwrites_its_input():
    def forward(x):
        return np.square(x, out=x), x

    check = check_gradient(forward, x=X, backward=lambda u, x: 2 * x * u)
    assert check.verdict == "wrong"
    assert "f overwrites x" in check.message
    assert "f overwrites x" in str(check_gradient(lambda x: forward(x)[0], lambda x: 2 * x, X))
    assert "overwrites" not in str(check_gradient(np.square, np.square, X))


@pytest.mark.parametrize("side", ["lower", "upper"])
def test_an_f_that_reads_one_triangle(side):
    def log_determinant(A):
        return np.log(np.linalg.eigvalsh(A, side[0])).sum()

    check = check_gradient(log_determinant, np.linalg.inv, COVARIANCE)
    assert check.mistake == "triangle"
    assert f"only the {side} triangle" in check.message

    def symmetric(function):
        return lambda A: function((A + A.T) / 2)

    assert check_gradient(symmetric(log_determinant), symmetric(np.linalg.inv), COVARIANCE)
    doubled = check_gradient(log_determinant, lambda A: 2 * np.linalg.inv(A), COVARIANCE)
    assert doubled.mistake != "triangle"


@pytest.mark.parametrize("factors", [1 + 1e-5, 1 + 1e-4 * np.array([1, -1, 0.3])])
def test_a_small_error_may_be_a_solvers_tolerance(factors):
    check = check_gradient(lambda x: np.sin(x).sum(), lambda x: factors * np.cos(x), X)
    assert "tolerance of a solver" in check.message


@pytest.mark.parametrize("rows", [None, 30, 50])
def test_two_per_cent_is_a_row_count_only_if_the_data_say_so(rows):
    args = (np.ones(rows),) if rows else ()
    check = check_gradient(
        lambda x, *_: np.sin(x).sum(), lambda x, *_: 1.02 * np.cos(x), X, args=args
    )
    assert check.mistake == "scale"
    assert ("51" in check.message) == (rows == 50)
