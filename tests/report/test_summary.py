"""What the report of a run claims."""

import re
from html import unescape

import numpy as np
import pytest

import trigrad
from trigrad.backends.numpy_backend import NumpyPlain

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 2)) * [1, 100]
Y = X @ [1, 0.01] + RNG.normal(size=40)


class Second(NumpyPlain):
    name = "second"


class Cosh(trigrad.Model):
    row_mean = True

    def loss(self, theta, X, y, *, xp):
        return xp.mean(xp.log(xp.cosh(X @ theta - y)))

    def gradient(self, theta, X, y):
        return X.T @ np.tanh(X @ theta - y) / len(y)


def compare(other=Second, timed=False, **options):
    return trigrad.compare(X, Y, backends=["numpy", other], timed=timed, **options)


def test_times_come_with_a_sentence_the_meaning_of_the_mode_and_the_machine():
    result = compare(timed=True)
    for report in (str(result), result._repr_html_()):
        assert result.ranking.message in unescape(report)  # a time may be "<1 ms"
        assert "own optimised loop" in report and "do not rank the frameworks" in report
        assert f"numpy {np.__version__}" in report
    assert "tuned" not in str(compare(mode="compiled"))


@pytest.mark.parametrize("options", [{}, {"dtype": "float32"}, {"model": Cosh}])
def test_an_error_of_the_size_that_the_verdict_names_does_show(options):
    verdict = str(compare(steps=4, **options))
    assert ("repeated in float64" in verdict) == ("dtype" in options)
    size = float(re.search(r"relative error of (\S+)", verdict)[1])
    for fault in size * np.diag([1, -1, 1]):

        class Faulty(Second):
            def native_gradient(self, theta, fault=fault):
                return (super().native_gradient(theta) * (1 + fault)).astype(theta.dtype)

        assert not compare(Faulty, steps=4, **options).agree


def test_divergence_advises_scaling_and_a_run_that_ends_short_says_so():
    advice = trigrad.fit(X, Y, scale="none", lr=0.1, steps=200).notes[-1]
    assert advice.index("--scale auto") < advice.index("--lr")
    slow = compare(scale="none", lr=1e-5, steps=200)
    assert slow.agree and "not reached the optimum. Use --scale auto" in str(slow)
    assert not compare(steps=200).short_of_optimum


def test_a_report_names_the_file_and_not_its_folders(tmp_path):
    (folder := tmp_path / "private").mkdir()
    np.savetxt(folder / "table.csv", np.column_stack([X, Y]), delimiter=",")
    result = trigrad.fit(folder / "table.csv")
    result.save(tmp_path / "run.html")
    for report in (str(result), (tmp_path / "run.html").read_text(encoding="utf-8")):
        assert "table.csv" in report and "private" not in report
        assert "on the training rows" in report and "per unit of each term" in report


def test_a_narrow_terminal_shows_every_centre_unbroken(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    result = trigrad.fit(X, model=trigrad.KMeans(10), steps=5)
    words = str(result).split()
    assert all(f"{value:.4g}" in words for value in result.params["centers"].ravel())
