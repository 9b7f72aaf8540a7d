"""`trigrad check`, and the check of a whole model."""

import json
import sys

import numpy as np
import pytest

import trigrad
from trigrad.cli.main import main

SCRIPT = """
import numpy as np
import trigrad

print("loading")
X, y, w0 = np.array([[1.0, 2], [1, -1], [1, 0.5]]), np.array([1.0, 0, 2]), np.array([0.1, 0.2])

def loss(w, X=X, y=y): return np.mean((X @ w - y) ** 2) / 2
def right(w, X=X, y=y): return X.T @ (X @ w - y) / len(y)
def summed(w, X=X, y=y): return X.T @ (X @ w - y)
def broken(w): return w[7]
def size(w): return np.abs(w).sum()
def signs(w): return np.sign(w)
def quits(w): raise SystemExit(0)

class Huber(trigrad.Model):
    def loss(self, theta, X, y, *, xp):
        r = X @ theta - y
        return xp.mean(xp.where(r * r < 1, r * r / 2, xp.abs(r) - 0.5))

    def gradient(self, theta, X, y):
        return X.T @ np.clip(X @ theta - y, -1, 1) / len(y)

class HalfClipped(Huber):
    def gradient(self, theta, X, y):
        return X.T @ np.minimum(X @ theta - y, 1) / len(y)

def both(w): return loss(w), summed(w)
def forward(x, w): return x @ w, (x, w)
def backward(u, cache): return np.outer(u, cache[1]), -u @ cache[0]
from torch import sin
objective = trigrad.Objective(
    lambda p: loss(p["w"]), {"w": w0}, lambda p: {"w": right(p["w"]) * [1, 0]}
)
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    (tmp_path / "my.py").write_text(SCRIPT)
    (tmp_path / "rows.csv").write_text("[red]size,price\n1,30\n2,50\n4,80\n")
    np.save(tmp_path / "w.npy", [0.5, 0.25])
    monkeypatch.chdir(tmp_path)

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["trigrad", "check", *arguments.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *(" ".join(text.split()) for text in capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("my.py:loss --grad right --at -1,2.5", 0, "correct"),
        ("my.py:loss --grad my.py:right --at w.npy --bounds 0,inf", 0, "correct"),
        ("my.py:loss --grad summed --at w0 --args X,y", 1, "mean over 3 rows"),
        ("my.py:size --grad signs --at 0,1", 3, "kink"),
        ("my.py:loss --grad right --at w0 --max-calls 2", 3, "budget"),
        ("my.py:both --grad True --at w0", 1, "3 times"),
        ("my.py:forward --backward backward --at X,w0", 1, "only in all of dw"),
        ("my.py:sin --at w0 --order 2", 0, "double backward"),
        ("my.py:objective", 1, "only in w[1]"),
        ("my.py:Huber", 0, "made-up rows"),
        ("my.py:HalfClipped", 1, "intercept"),
        ("my.py:Huber rows.csv --at 20,14.5", 0, "3 rows of rows.csv"),
        ("my.py:HalfClipped rows.csv", 1, "[red]size"),
    ],
)
def test_verdict_and_exit_status(run, arguments, status, words):
    code, out, _ = run(arguments)
    assert code == status
    assert words in out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("my.py", "FILE.py:NAME"),
        ("my.py:loss --grad rihgt --at 1,2", "Did you mean 'right'"),
        ("my.py:loss --grad right", "--at"),
        ("my.py:loss --at 1,2", "--grad"),
        ("my.py:loss --grad right --at 1;2", "--at cannot be"),
        ("my.py:loss --grad right --at none.npy", "numpy.save"),
        ("my.py:loss --grad broken --at 1,2", "my.py, line 11"),
        ("my.py:loss rows.csv --grad right --at 1,2", "Only a trigrad.Model"),
        ("my.py:Huber --at 1,2", "4 parameters"),
        ("my.py:Huber --target price", "picks from a table"),
        ("my.py:Huber --wrt 1", "Leave wrt out"),
        ("my.py:quits --grad right --at 1,2", "my.py, line 14"),
    ],
)
def test_bad_input(run, arguments, words):
    code, out, error = run(arguments)
    assert (code, out) == (2, "")
    assert words in error


def test_json_is_all_that_is_printed(run):
    result = json.loads(run("my.py:loss --grad summed --at 0,0 --json")[1])
    assert (result["format"], result["verdict"], result["mistake"]) == (1, "wrong", "scale")
    assert result["suspects"][0]["claimed"] == -3  # −Σy
    assert result["suspects"][0]["measured"] == pytest.approx(-1)


@pytest.mark.parametrize("model", [trigrad.Logistic, trigrad.Softmax, trigrad.KMeans(k=2)])
def test_made_up_data_fits_every_kind_of_target(model):
    assert trigrad.check_gradient(model).digits >= 8


def test_without_a_hand_gradient_autodiff_is_checked():
    class Root(trigrad.Model):
        def loss(self, theta, X, y, *, xp):
            z = X @ theta
            return xp.mean(xp.where(z > 0, xp.sqrt(z), z))  # the unused branch is NaN

    class Poisson(trigrad.Model):
        def loss(self, theta, X, y, *, xp):
            return xp.mean(xp.exp(X @ theta) - y * (X @ theta))

    assert trigrad.check_gradient(Root()).mistake == "not_finite"
    assert "PyTorch and JAX" in str(trigrad.assert_gradient(Poisson()))
