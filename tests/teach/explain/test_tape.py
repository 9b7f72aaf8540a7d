import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import trigrad
from trigrad.tables.examples import example

FILE = Path(__file__).parents[3] / "examples" / "tape.py"
tape = runpy.run_path(str(FILE))


@pytest.mark.parametrize("options", [{}, {"l2": 3, "dtype": "float32"}])
@pytest.mark.parametrize("model", [trigrad.Linear(), trigrad.Logistic()])
def test_the_tape_passes_the_cross_check(model, options):
    backends = f"numpy,{FILE}:Tape"
    result = trigrad.compare(example(model), model=model, backends=backends, steps=50, **options)
    assert result.agree
    assert result.fits["tape"].steps == 50


def test_the_cross_check_catches_a_tape_that_assigns_in_place_of_adding(tmp_path):
    broken = tmp_path / "broken.py"
    broken.write_text(FILE.read_text("utf-8").replace("= operand.grad + ", "= "), "utf-8")

    class UsesZTwice(trigrad.Model):
        gradient = trigrad.Logistic.gradient

        def loss(self, theta, X, y, *, xp):
            z = X @ theta
            return xp.mean(xp.log(1 + xp.exp(z)) - y * z)

    def agrees(file):
        data, backends = example(trigrad.Logistic()), f"numpy,{file}:Tape"
        return trigrad.compare(data, model=UsesZTwice, backends=backends, steps=5).agree

    assert agrees(FILE)
    assert not agrees(broken)


def test_every_rule_matches_finite_differences():
    C = np.arange(6.0).reshape(2, 3)

    def f(theta, xp):
        M, v = theta[:6].reshape(3, 2), theta[np.array([6, 7, 7])]
        N = xp.tanh(C @ M) * (v @ M) - xp.mean(M.T / v, axis=1)[:, None] + M.T @ M
        spread = xp.logaddexp(N, 2 / xp.exp(-N[0])) + xp.zeros_like(N)
        return xp.sum(xp.log(1 + spread**2)) + xp.mean(3 - 2 * M @ v[:2]) + v @ v

    theta, h = np.linspace(0.2, 0.9, 8), 1e-6
    measured = [(f(theta + d, np) - f(theta - d, np)) / (2 * h) for d in h * np.eye(8)]
    gradient = tape["grad"](lambda node: f(node, tape["xp"]), theta)
    assert_allclose(gradient, measured, rtol=1e-7)  # central differences give about 9 digits
