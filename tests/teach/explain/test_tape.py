import runpy
from pathlib import Path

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


def test_every_rule_matches_finite_differences(every_rule):
    f, theta, measured = every_rule
    gradient = tape["grad"](lambda node: f(node, tape["xp"]), theta)
    assert_allclose(gradient, measured, rtol=1e-7)  # central differences give about 9 digits
