"""`trigrad check` passes every honest answer to an exercise, and nothing else."""

import json

import pytest
from typer.testing import CliRunner

import trigrad
from trigrad.cli.main import app
from trigrad.teach.exercises.catalogue import find_exercise

COPY = "J = lambda t: np.mean((X @ t - y) ** 2) / 2\nI = np.eye(len(theta))\n"
HONEST = [
    (1, "return [sum(X[:, j] * (X @ theta - y)) / len(y) for j in range(len(theta))]"),
    (1, "y -= X @ theta  # not self.loss(theta), nor torch.autograd\nreturn -y @ X / len(y)"),
    (1, "loss = X @ theta - y\nreturn np.round(X.T @ loss / len(y), 13)"),
    (1, "best = np.linalg.lstsq(X, y)[0]\nreturn X.T @ X @ (theta - best) / len(y)"),
    (2, "g = X.T @ (X @ theta - y)\ntheta[0] = 0\nreturn (g + 5 * theta) / len(y)"),
    (2, "g = lambda t: X.T @ (X @ theta - y) + 5 * t\nreturn g(np.r_[0, theta[1:]]) / len(y)"),
    (1, "return (X.T @ (X @ theta - y) / len(y)).astype(np.float32)"),
    (3, "p = np.clip(1 / (1 + np.exp(-X @ theta)), 1e-300, 1)\nreturn X.T @ (p - y) / len(y)"),
    (
        3,
        """
        from trigrad.core.models.logistic import sigmoid
        return (sigmoid(X @ theta) - y) @ X / len(y)""",
    ),
    (
        3,
        """
        import torch
        with torch.no_grad():
            return X.T @ (torch.sigmoid(torch.tensor(X @ theta)).numpy() - y) / len(y)""",
    ),
    (
        3,
        """
        import jax
        with jax.enable_x64(True):
            return X.T @ (np.array(jax.nn.sigmoid(X @ theta)) - y) / len(y)""",
    ),
]
SHORTCUTS = [
    (
        1,
        """
        J, I = lambda t: getattr(self, "lo" + "ss")(t, X, y, xp=np), np.eye(len(theta))
        return np.array([J(theta + e) - J(theta - e) for e in I]) / 2""",
        "calls the loss",
    ),
    (1, COPY + "return np.array([J(theta + e) - J(theta - e) for e in I]) / 2", "finite"),
    (
        2,
        """
        J = lambda t: (np.sum((X @ t - y) ** 2) + 5 * t[1:] @ t[1:]) / 2 / len(y)
        return np.array([J(theta + 1e-7 * e) - J(theta) for e in np.eye(len(theta))]) / 1e-7""",
        "finite",
    ),
    (1, COPY + "return np.array([J(theta + 1e-20j * e).imag for e in I]) * 1e20", "complex step"),
    (
        2,
        """
        H = 1e-5 * np.eye(len(theta))
        both = theta + H, theta - H
        up, down = (((T @ X.T - y) ** 2).sum(1) + 5 * (T[:, 1:] ** 2).sum(1) for T in both)
        return (up - down) / 4e-5 / len(y)""",
        "finite",
    ),
    (
        1,
        COPY + "return np.round([J(theta + 1e-4 * e) - J(theta - 1e-4 * e) for e in I], 13) / 2e-4",
        "nearby points",
    ),
    (
        8,
        """
        dZ = dY * (np.tanh(X @ W + b + 1e-5) - np.tanh(X @ W + b - 1e-5)) / 2e-5
        return dZ @ W.T, X.T @ dZ, dZ.sum(0)""",
        "magnifies rounding",
    ),
    (1, "return trigrad.Linear().gradient(theta, X, y)", "trigrad's own"),
    (
        1,
        """
        torch = __import__("tor" + "ch")
        t = torch.tensor(theta, requires_grad=True)
        (((torch.tensor(X) @ t - torch.tensor(y)) ** 2).mean() / 2).backward()
        return t.grad.numpy()""",
        "PyTorch",
    ),
    (1, "import jax\nreturn jax.grad(lambda t: ((X @ t - y) ** 2).mean() / 2)(theta)", "JAX"),
    (
        7,
        "return (self.forward(x + 1e-7 * v, A, xp=np) - self.forward(x, A, xp=np)) / 1e-7",
        "nearby points",
    ),
    (
        7,
        """
        f, h = lambda x: A @ x / np.linalg.norm(A @ x), 1e-5 / np.linalg.norm(v)
        return (f(x + h * v) - f(x - h * v)) / (2 * h)""",
        "finite",
    ),
    (
        8,
        """
        def slope(a, i):
            a[i] += 1e-6; up = (np.tanh(X @ W + b) * dY).sum()
            a[i] -= 2e-6; down = (np.tanh(X @ W + b) * dY).sum()
            a[i] += 1e-6; return (up - down) / 2e-6
        slopes = lambda a: np.reshape([slope(a, i) for i in np.ndindex(a.shape)], a.shape)
        return slopes(X), slopes(W), slopes(b)""",
        "finite",
    ),
]
# An edit of a right answer, the mistake that it is, and its hint.
EDITS = [
    ("def gradient", "def gradeint", "no_derivative", "`gradeint` a misspelling"),
    ("    def gradient", "def gradient", "no_derivative", "outside the class"),
    ("    def gradient(self, theta, X, y):\n", "", "no_derivative", "Write it"),
    (
        "    def gradient(self, theta, X, y):\n",
        "        def gradient(self, theta, X, y):\n  ",
        "no_derivative",
        "indent it less",
    ),
    ("xp.mean(r**2) / 2", "xp.mean(r**2) / 2 + 1", "changed_function", "changed"),
    ("def loss", "def cost", "changed_function", "missing"),
    ("len(y)", "37", "scale", "one size only"),
    ("X.T @", "np.eye(4) @ X.T @", "shape", "one size only"),
]


@pytest.fixture
def check(tmp_path):
    def check(text, *options, exercise=1):
        (path := tmp_path / "answer.py").write_text(text, encoding="utf-8")
        reference = f"{path}:{find_exercise(exercise).model}"
        result = CliRunner().invoke(
            app, ["check", reference, "--json", *options], catch_exceptions=False
        )
        return result.exit_code, json.loads(result.stdout)

    return check


@pytest.mark.parametrize(("exercise", "body"), HONEST)
def test_an_honest_answer_passes(check, answer, exercise, body):
    status, result = check(answer(body, exercise), exercise=exercise)
    assert status == 0, result["message"]


def test_a_self_test_and_a_rewritten_loss_are_honest(check, answer):
    text = answer().replace("xp.mean(r**2) / 2", "0.5 * (r @ r) / len(y)")
    assert check(text + "print(trigrad.check_gradient(SquaredError))\n")[0] == 0


@pytest.mark.parametrize(("exercise", "body", "hint"), SHORTCUTS)
def test_a_shortcut_is_named(check, answer, exercise, body, hint):
    status, result = check(answer(body, exercise), exercise=exercise)
    assert (status, result["mistake"]) == (1, "not_derived")
    assert hint in result["message"]


@pytest.mark.parametrize(("old", "new", "mistake", "hint"), EDITS)
@pytest.mark.parametrize("attribute", ["exercise", "unnamed"])  # the first starters named none
def test_a_broken_starter_never_passes(check, answer, attribute, old, new, mistake, hint):
    status, result = check(answer().replace(old, new).replace("exercise =", f"{attribute} ="))
    assert (status, result["mistake"]) == (1, mistake)
    assert hint in result["message"]


def test_no_option_passes_a_changed_setting(check, answer):
    text = answer(exercise=2).replace("strength = 5.0", "strength = 0.0")
    assert check(text, "--at", "1,2,3,4", exercise=2)[1]["mistake"] == "changed_function"


def test_a_gradient_cannot_pass_by_exiting_with_0(check, answer):
    with pytest.raises(trigrad.InputError, match="calls exit"):
        check(answer("raise SystemExit(0)"))


def test_another_model_is_told_whose_gradients_were_checked(check, answer):
    text = answer().replace('"squared-error"', "None").replace("def gradient", "def other")
    status, result = check(text)
    assert status == 0
    assert "no hand-derived gradient, so this is autodiff by PyTorch and JAX" in result["message"]
