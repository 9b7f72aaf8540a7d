"""Do each exercise as a student would, rightly and wrongly, and read what `check` says."""

import re
import shlex

import pytest
from typer.testing import CliRunner

from trigrad.cli.main import app
from trigrad.teach.exercises import exercise, exercises

SOLUTIONS = {
    "squared-error": """
        return X.T @ (X @ theta - y) / len(y)""",
    "ridge": """
        shrunk = np.append(0, theta[1:])
        return (X.T @ (X @ theta - y) + self.strength * shrunk) / len(y)""",
    "logistic": """
        p = 1 / (1 + np.exp(-X @ theta))
        return X.T @ (p - y) / len(y)""",
    "likelihood": """
        w, s = theta[:-1], theta[-1]
        r = X @ w - y
        dw = X.T @ r * np.exp(-2 * s) / len(y)
        ds = 1 - np.mean(r**2) * np.exp(-2 * s)
        return np.append(dw, ds)""",
    "softmax": """
        E = np.exp(X @ theta.reshape(X.shape[1], -1))
        P = E / E.sum(axis=1, keepdims=True)
        dW = X.T @ (P - y) / len(y)
        return dW.ravel()""",
    "network": """
        W, v, b = self.split(theta, X.shape[1])
        A = np.tanh(X @ W)
        dr = (A @ v + b - y) / len(y)
        db = dr.sum()
        dv = A.T @ dr
        dW = X.T @ (np.outer(dr, v) * (1 - A**2))
        return np.concatenate([dW, dv, db], axis=None)""",
    "jvp": """
        u, du = A @ x, A @ v
        f = self.forward(x, A, xp=np)
        return (du - f * (f @ du)) / np.linalg.norm(u)""",
    "layer": """
        dZ = dY * (1 - self.forward(X, W, b, xp=np) ** 2)
        return dZ @ W.T, X.T @ dZ, dZ.sum(axis=0)""",
}


def blames_only(part):
    return rf"\(component\): The gradient is wrong only in all of {part}: "


# The exercise, what is right, what students write in its place, and the hint that they need.
SLIPS = [
    ("squared-error", "X @ theta - y", "y - X @ theta", r"\(sign\).*wrong way round"),
    ("squared-error", " / len(y)", "", r"\(scale\).*mean over \d+ rows, but the gradient is a sum"),
    (
        "squared-error",
        "return X.T",
        "return 2 * X.T",
        r"\(scale\).*has a ½ that the gradient lacks",
    ),
    ("squared-error", "len(y)", "(2 * len(y))", r"\(scale\).*2 from differentiating a square"),
    ("squared-error", "X.T @ ", "", r"\(shape\).*wrong shape"),
    ("ridge", " + self.strength * shrunk", "", r"\(missing_term\).*·θ.*L2 penalty"),
    ("ridge", "* shrunk", "* theta", r"\(component\).*only in intercept.*0.1351·θ.*spares"),  # 5/37
    ("ridge", "* shrunk", "* shrunk * len(y)", r"\(missing_term\).*wrong weight"),
    ("ridge", "X @ theta - y", "y - X @ theta", r"\(sign\).*in front of the data term"),
    ("ridge", "X.T @ (X @ theta - y)", "X.T @ (X @ theta - y) * 37", r"\(scale\).*to θ.*37 rows"),
    ("logistic", "p - y", "y - p", r"\(sign\)"),
    ("logistic", " / len(y)", "", r"\(scale\).*the gradient is a sum"),
    ("logistic", "(p - y)", "((p - y) * p * (1 - p))", r"\(other\).*chain rule"),
    ("logistic", "(p - y)", "((p - y) / p / (1 - p))", r"\(other\).*missing inner derivative"),
    ("likelihood", "ds = 1 - ", "ds = -", r"\(component\).*only in s\b"),
    ("likelihood", "1 - np.mean(r**2)", "1 + np.mean(r**2) / 2", r"\(component\).*only in s\b"),
    ("likelihood", "r * np.exp(-2 * s)", "r", blames_only("w")),
    ("likelihood", "(dw, ds)", "(ds, dw)", r"\(permuted\).*values are right"),
    ("softmax", "P - y", "y - P", r"\(sign\)"),
    ("softmax", " / len(y)", "", r"\(scale\).*the gradient is a sum"),
    ("softmax", "X.T @ (P - y)", "(P - y).T @ X", r"\(permuted\).*W is transposed"),
    ("softmax", "axis=1", "axis=0", r"\(other\)"),
    ("network", " * (1 - A**2)", "", blames_only("W")),
    ("network", "(1 - A**2)", "(1 - np.tanh(A) ** 2)", blames_only("W")),
    ("network", "np.outer(dr, v)", "dr[:, None]", blames_only("W")),
    ("network", "dr.sum()", "dr.mean()", r"\(component\).*only in b\b.*row count, 37"),
    ("network", "dW = X.T", "dW = 0 * X.T", r"\(component\).*W.*never filled in"),
    ("network", "[dW, ", "[dW.T, ", r"\(permuted\).*W is transposed"),
    ("network", " / len(y)", "", r"\(scale\).*the gradient is a sum"),
    ("jvp", "(du - f * (f @ du))", "du", r"\(\w+\)"),
    ("jvp", "(du - f * (f @ du))", "(f * (f @ du) - du)", r"\(sign\)"),
    ("layer", "dZ.sum(axis=0)", "dZ.mean(axis=0)", r"\(component\).*db"),
    ("layer", "X.T @ dZ", "dZ.T @ X", r"\((shape|permuted)\)"),
]


@pytest.fixture
def mark(tmp_path, monkeypatch):
    """Write a starter, put an answer in it, and run the command that is printed at its top."""
    monkeypatch.chdir(tmp_path)

    def mark(name, answer=None, command="check"):
        path = exercise(name)
        text = path.read_text(encoding="utf-8")
        if answer:
            path.write_text(text[: text.rindex("):") + 2] + answer, encoding="utf-8")
        line = re.search(rf"trigrad ({command} .*)", text)[1]
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        return result.exit_code, " ".join(result.output.split())

    return mark


each_exercise = pytest.mark.parametrize("name", [entry.name for entry in exercises()])


@each_exercise
def test_the_right_answer_is_marked_correct(mark, name):
    status, output = mark(name, SOLUTIONS[name])
    assert (status, output.partition(":")[0]) == (0, "correct")


@each_exercise
def test_an_untouched_starter_is_told_that_it_is_not_filled_in(mark, name):
    status, output = mark(name)
    assert status == 1
    assert "never filled in" in output


@pytest.mark.parametrize(("name", "right", "wrong", "hint"), SLIPS)
def test_a_usual_wrong_answer_gets_its_hint(mark, name, right, wrong, hint):
    assert SOLUTIONS[name].count(right) == 1
    status, output = mark(name, SOLUTIONS[name].replace(right, wrong))
    assert status == 1
    assert re.match(f"wrong {hint}", output)


@pytest.mark.parametrize("name", ["jvp", "layer"])
def test_the_small_case_of_an_operation_can_be_watched(mark, name):
    assert mark(name, command="explain")[0] == 0


@pytest.mark.parametrize("name", [entry.name for entry in exercises() if not entry.watch])
def test_a_student_who_is_stuck_can_watch_the_backward_pass(mark, name):
    _, output = mark(name, command="explain")
    assert "Back through J = " in output
    assert "PyTorch and JAX agree" in output
