import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import trigrad
from trigrad.tables.examples import example

FILE = Path(__file__).parents[2] / "examples" / "dual.py"


def compare(file, model, **options):
    backends = f"numpy,{file}:Forward"
    return trigrad.compare(example(model), model=model, backends=backends, timed=False, **options)


@pytest.mark.parametrize("options", [{}, {"l2": 3, "dtype": "float32"}])
@pytest.mark.parametrize("model", [trigrad.Linear(), trigrad.Logistic()])
def test_dual_numbers_pass_the_cross_check(model, options):
    result = compare(FILE, model, steps=20, **options)
    assert result.agree
    assert result.fits["dual"].steps == 20


def test_the_cross_check_catches_a_wrong_rule(tmp_path):
    broken = tmp_path / "broken.py"
    broken.write_text(FILE.read_text("utf-8").replace("n * self.value", "self.value"), "utf-8")
    assert not compare(broken, trigrad.Linear(), steps=5).agree


def test_every_rule_matches_finite_differences(every_rule):
    (f, theta, measured), dual = every_rule, runpy.run_path(str(FILE))
    tangents = [f(dual["Dual"](theta, d), dual["xp"]).dot for d in np.eye(8)]
    assert_allclose(tangents, measured, rtol=1e-7)  # central differences give about 9 digits
