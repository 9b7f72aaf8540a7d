"""Every form of request accepts a derivative worked by hand, and rejects a spoiled one."""

import subprocess
import sys
from collections import namedtuple

import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.sparse.linalg import aslinearoperator

from trigrad import InputError, assert_gradient, check_gradient

X = np.array([0.3, -1.2, 0.8])
A = np.array([[1.0, 2, 0], [0, -1, 3]])
Pair = namedtuple("Pair", "a b")


def sines(x):
    return np.sin(x).sum()


def field(x):
    return np.sin(A @ x)


def field_jacobian(x):
    return np.cos(A @ x)[:, None] * A


@pytest.mark.parametrize(
    "x",
    [
        0.7,
        2,
        np.array(0.7),
        [1, 2],
        (0.5, 1.5),
        np.float32([0.1, 0.2]),
        np.arange(6).reshape(2, 3),
        np.asfortranarray(A / 7),
        (A / 7)[::-1, ::2],
        np.full((2, 1, 2), 0.4),
        X.astype(">f8"),
    ],
)
def test_any_array(x):
    assert check_gradient(sines, np.cos, x).verdict == "correct"
    assert check_gradient(sines, lambda x: -np.cos(x), x).mistake == "sign"


@pytest.mark.parametrize("kind", [list, tuple, Pair._make])
def test_a_sequence_of_arrays(kind):
    def grad(p, slip=1):
        return [np.cos(p[0]), slip * 2 * p[1]]

    def f(p):
        assert type(p) is type(kind([X, A]))
        return sines(p[0]) + np.sum(p[1] ** 2)

    assert check_gradient(f, grad, kind([X, A + 0.1]))
    check = check_gradient(f, lambda p: grad(p, 0.5), kind([X, A + 0.1]))
    assert check.mistake == "component"
    assert ("all of p[1]" if kind in (list, tuple) else "all of b") in check.message


def test_only_the_wrong_entry_of_a_dict_is_a_suspect():
    def grad(p):
        dW = np.cos(p["W"]) * p["b"]
        dW[1, 2] = 5
        return {"b": sines(p["W"]), "W": dW}

    check = check_gradient(lambda p: sines(p["W"]) * p["b"], grad, {"W": A, "b": 2.0})
    (suspect,) = check.suspects
    assert (suspect.name, suspect.index, suspect.claimed) == ("W[1, 2]", (1, 2), 5)
    assert abs(suspect.measured - 2 * np.cos(3)) <= suspect.error < 1e-9


def test_x_in_any_position():
    def rhs(t, y, k):
        return [y[1], -k * t * np.sin(y[0])]

    def jac(t, y, k):
        return [[0, 1], [-k * t * np.cos(y[0]), 0]]

    assert check_gradient(rhs, jac, X[:2], args=(0.5, 3), wrt=1)
    check = check_gradient(rhs, lambda *a: np.transpose(jac(*a)), X[:2], args=(0.5, 3), wrt=1)
    assert check.mistake == "permuted"
    assert {s.name for s in check.suspects} == {"∂f[0]/∂y[1]", "∂f[1]/∂y[0]"}


@pytest.mark.parametrize("grad", [True, None])
def test_value_and_gradient_together(grad):
    assert check_gradient(lambda x: (sines(x), np.cos(x)), grad, X)
    assert check_gradient(lambda x: (sines(x), 2 * np.cos(x)), grad, X).mistake == "scale"


@pytest.mark.parametrize(
    "wrap", [np.array, list, sparse.csr_array, sparse.coo_matrix, aslinearoperator]
)
def test_jacobian(wrap):
    assert check_gradient(field, lambda x: wrap(field_jacobian(x)), X)
    check = check_gradient(field, lambda x: wrap(field_jacobian(x) + np.eye(2, 3, k=2)), X)
    assert [s.index for s in check.suspects] == [(0, 2)]


def test_hessian_and_its_product():
    assert check_gradient(optimize.rosen_der, optimize.rosen_hess, X)
    assert check_gradient(optimize.rosen_der, x=X, jvp=optimize.rosen_hess_prod)


@pytest.mark.parametrize(
    ("kind", "product"),
    [("jvp", lambda x, v: field_jacobian(x) @ v), ("vjp", lambda x, u: u @ field_jacobian(x))],
)
def test_a_product_alone(kind, product):
    assert check_gradient(field, x=X, **{kind: product})
    assert check_gradient(field, x=X, **{kind: lambda x, v: product(x, v) / 2}).mistake == "scale"


def test_a_vjp_that_ignores_its_vector_is_wrong():
    assert "grad_output" in check_gradient(sines, x=X, vjp=lambda x, u: np.cos(x)).message


def test_a_vjp_of_many_outputs():
    B = np.random.default_rng(0).standard_normal((900, 3))
    assert check_gradient(lambda x: np.sin(B @ x), x=X, vjp=lambda x, u: u * np.cos(B @ x) @ B)
    assert check_gradient(lambda x: np.sin(B @ x), x=X, vjp=lambda x, u: u @ B).verdict == "wrong"


def test_an_elementwise_derivative_stands_for_a_diagonal_jacobian():
    assert check_gradient(np.sin, np.cos, A)
    assert check_gradient(np.cumsum, np.ones_like, X).verdict == "wrong"


@pytest.mark.parametrize(
    "bounds",
    [(0, 1), ([0, 0, 0], 1), [(0, None), (None, 1), (0, 1)], optimize.Bounds(0, 1)],
)
@pytest.mark.parametrize("factor", [1, 2])
def test_nothing_is_called_outside_the_bounds(bounds, factor):
    seen = []

    def watched(function):
        return lambda x: seen.append(x.copy()) or function(x)

    grad = watched(lambda x: factor * np.cos(x))
    check = check_gradient(watched(sines), grad, [0, 1, 1e-9], bounds=bounds)
    assert check.mistake == (None if factor == 1 else "scale")
    assert check.verdict != "inconclusive"
    lowest, highest = np.min(seen, axis=0), np.max(seen, axis=0)
    assert min(lowest[[0, 2]]) >= 0
    assert max(highest[[1, 2]]) <= 1


def test_an_entry_fixed_by_its_bounds_is_left_out():
    check = check_gradient(sines, np.cos, X, bounds=[(0.3, 0.3), (None, None), (None, None)])
    assert check
    assert "not checked: 1" in str(check)


@pytest.mark.parametrize("limit", [1, 2, 3, 5, 10, 30, 100, 300])
@pytest.mark.parametrize("factor", [1, 2])
def test_a_budget_is_kept_and_never_changes_the_verdict(limit, factor):
    calls = []

    def both(x):
        calls.append(1)
        return sines(x), factor * np.cos(x)

    check = check_gradient(both, True, X, max_calls=limit)
    assert check.calls == len(calls) <= limit
    truth = "correct" if factor == 1 else "wrong"
    assert check.verdict in ([truth] if limit >= 100 else [truth, "inconclusive"])


def test_the_callers_array_is_left_alone():
    def vandal(x):
        value = sines(x)
        x[:] = 0
        return value

    x = X.copy()
    assert check_gradient(vandal, lambda x: np.cos(x, out=x), x)
    assert np.array_equal(x, X)


@pytest.mark.parametrize(
    ("grad", "x"),
    [
        (lambda x: np.cos(x)[:, None], X),
        (lambda x: np.cos(x).sum(), X),
        (lambda x: np.cos(x).ravel(), A),
        (lambda x: (1.0, np.cos(x)), X),
    ],
)
def test_a_wrong_shape_is_a_verdict(grad, x):
    check = check_gradient(sines, grad, x)
    assert (check.verdict, check.mistake) == ("wrong", "shape")
    assert "shape" in check.message


def test_a_missing_key_is_a_wrong_shape():
    check = check_gradient(lambda p: p["a"] * p["b"], lambda p: {"a": p["b"]}, {"a": 1, "b": 2})
    assert check.mistake == "shape"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"x": X + 1j}, "complex outputs"),
        ({"x": [1, np.nan]}, r"x\[1\] is nan"),
        ({"x": []}, "empty"),
        ({"x": "text"}, "real numbers"),
        ({"x": None}, "Pass x"),
        ({"f": 3}, "must be a function"),
        ({"f": lambda x: None}, "`return` missing"),
        ({"grad": lambda x: None}, "`return` missing"),
        ({"grad": X}, "must be a function"),
        ({"grad": None}, "no derivative"),
        ({"grad": True}, "must return a pair"),
        ({"grad": lambda x: x[7]}, r"test_forms.py, line \d+"),
        ({"jvp": np.cos}, "one derivative"),
        ({"wrt": 1}, "from 0 to 0"),
        ({"bounds": (0, 1)}, r"x\[1\] = -1.2 lies outside"),
        ({"bounds": (0, 1, 2, 3)}, "bounds must be"),
        ({"max_calls": 0}, "whole number"),
    ],
)
def test_bad_input_says_what_to_do(change, words):
    with pytest.raises(InputError, match=words):
        check_gradient(**{"f": sines, "grad": np.cos, "x": X, **change})


def test_assert_gradient_raises_unless_correct():
    assert assert_gradient(sines, np.cos, X).digits >= 8
    with pytest.raises(AssertionError, match=r"wrong \(sign\)"):
        assert_gradient(sines, lambda x: -np.cos(x), X)
    with pytest.raises(AssertionError, match="inconclusive"):
        assert_gradient(abs, np.sign, 0.0)


ONLY_NUMPY = """
import sys

class OnlyNumPy:
    def find_spec(self, name, *_):
        root = name.partition(".")[0]
        if root not in {"numpy", "trigrad", *sys.stdlib_module_names} and root[0] != "_":
            asked.append(name)
            raise ModuleNotFoundError(name)

import numpy as np
asked = []
sys.meta_path.insert(0, OnlyNumPy())
import trigrad

x = np.linspace(1, 2, 300, dtype="float32")
trigrad.assert_gradient(np.sin, np.cos, x)
trigrad.assert_gradient(lambda a, b: (a * b, (b, a)), x=(x, x), backward=lambda u, c: u * c)
print(trigrad.check_gradient(np.sin, np.sin, 1.0).verdict, {*asked} - {"org"})  # `copy` asks for it

square = trigrad.Objective(lambda x, xp: 1e9 + xp.sum(x**2), [1, 2], lambda x: 2 * x)
print(trigrad.check_gradient(square).verdict)
"""


def test_numpy_code_is_checked_with_nothing_but_numpy_installed():
    printed = subprocess.check_output([sys.executable, "-c", ONLY_NUMPY], text=True)
    assert printed.splitlines() == ["wrong set()", "correct"]


def test_rows_are_counted_in_a_sparse_argument():
    A = sparse.csr_array(np.arange(14.0).reshape(7, 2))
    check = check_gradient(
        lambda w, A: np.mean((A @ w) ** 2) / 2, lambda w, A: A.T @ (A @ w), [0.5, 2.0], args=(A,)
    )
    assert "mean over 7 rows" in check.message
