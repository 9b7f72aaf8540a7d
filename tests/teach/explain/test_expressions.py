from math import cos, exp, log, sin, sqrt, tan, tanh

import pytest
from numpy.testing import assert_allclose

from trigrad import InputError
from trigrad.teach.explain import explain

x, y = 0.7, 1.9
WORKED_BY_HAND = {
    "x*y + sin(x)": [y + cos(x), x],
    "u = x*y; u + sin(u)": [y * (1 + cos(x * y)), x * (1 + cos(x * y))],
    "x/y - 2/x + (3 - y)^3": [1 / y + 2 / x**2, -x / y**2 - 3 * (3 - y) ** 2],
    "x^y + 2**x": [y * x ** (y - 1) + 2**x * log(2), x**y * log(x)],
    "sqrt(x)*exp(-y)": [exp(-y) / 2 / sqrt(x), -sqrt(x) * exp(-y)],
    "log(x) + log1p(y) + cos(0.1)*x": [1 / x + cos(0.1), 1 / (1 + y)],
    "tan(x) + tanh(y)": [1 + tan(x) ** 2, 1 - tanh(y) ** 2],
    "sigmoid(x) + cos(y)": [exp(-x) / (1 + exp(-x)) ** 2, -sin(y)],
    "abs(x - y) + relu(y) + max(x, 0.1) - min(x, y)": [-1, 2],
}


@pytest.mark.parametrize("text", WORKED_BY_HAND)
def test_each_way_gives_the_gradient_worked_by_hand(text):
    result = explain(text, at={"x": x, "y": y})
    assert [*result.gradients] == ["hand", "torch", "jax"]
    for gradient in result.gradients.values():
        assert_allclose(gradient, WORKED_BY_HAND[text], rtol=1e-14)  # a few roundings in float64
    assert result.agree


def test_a_value_used_twice_gets_both_shares_before_it_passes_any_on():
    graph = explain("u = x*y; u + u*u", at="x=2, y=3").graph
    assert [(n.name, n.formula, n.value, n.grad_fns) for n in graph.nodes] == [
        ("x", "", 2, ()),
        ("y", "", 3, ()),
        ("u", "x · y", 6, ("MulBackward0",)),
        ("v₁", "u · u", 36, ("MulBackward0",)),
        ("f", "u + v₁", 42, ("AddBackward0",)),
    ]
    assert [(e.node.name, e.operand.name, e.local, e.sent, e.total) for e in graph.edges] == [
        ("f", "u", 1, 1, 1),
        ("f", "v₁", 1, 1, 1),
        ("v₁", "u", 6, 6, 7),
        ("v₁", "u", 6, 6, 13),
        ("u", "x", 3, 39, 39),
        ("u", "y", 2, 26, 26),
    ]


def test_the_jax_program_adds_the_two_shares_in_its_backward_half():
    lines = explain().program.lines
    (addition,) = (line for line in lines if line.accumulates)
    assert addition.backward
    assert addition.value == pytest.approx(3 + cos(2))
    assert [line.value for line in lines if line.primitive == "sin" and not line.backward] == [
        pytest.approx(sin(2))
    ]


def test_frameworks_that_differ_at_a_kink_are_shown_to():
    result = explain("abs(x)", at="x=0")
    assert (result.gradients["torch"], result.gradients["jax"]) == (0, 1)
    assert not result.agree
    assert "kink" in result.verdict


def test_an_infinite_slope_is_explained():
    result = explain("sqrt(x)", at="x=0")
    assert not result.agree
    assert "no finite gradient" in result.verdict


@pytest.mark.parametrize(
    "text", ["x", "x - x", "sin(x)^2 + cos(x)^2", "f = 1e12*x; f - f/2", "(x/2)^9^9"]
)
def test_rounding_and_bare_variables_raise_no_alarm(text):
    result = explain(text, at="x=0.3")
    assert result.agree
    assert "All three agree" in str(result)


@pytest.mark.parametrize(
    ("text", "at", "message"),
    [
        ("x*y", "x=1", "y has no value.*--at x=2,y=3"),
        ("x*y", "x=1,y=2,z=3", "no variable 'z'"),
        ("x*y", "1,2", "Cannot read the point"),
        ("x*y", "x=1,x=2", "Cannot read the point"),
        ("x*x", "x=two", "x must be a finite number"),
        ("x*x", {"x": [1, 2]}, "x must be a finite number"),
        ("2x", "x=1", r"Write 2\*x"),
        ("", None, "Cannot read"),
        ("sine(x)", "x=1", "Did you mean 'sin'"),
        ("sin(x, x)", "x=1", "Cannot read"),
        ("x.real", "x=1", "Cannot read"),
        ("open('f')", None, "no function 'open'"),
        ("x + 1" + "0" * 400, "x=1", "may have 200 characters"),
        ("1 + 2", None, "no variable to differentiate"),
        ("u = x; x + 1", "x=1", "u is never used"),
        ("x = x + 1; x", "x=1", "already has a value"),
        ("log(x)", "x=-1", "no finite value at x = -1"),
        ("x/0", "x=1", "no finite value"),
        ("x + 9^9^9", "x=1", "no finite value"),
        ("x + 1e300*1e300", "x=1", "no finite value"),
        ("x + abs((-8)^0.5)", "x=1", "no finite value"),
        ("logistc", None, "Did you mean 'logistic'"),
    ],
)
def test_bad_input_says_what_to_do(text, at, message):
    with pytest.raises(InputError, match=message):
        explain(text, at=at)


def test_ln_is_the_natural_logarithm():
    assert explain("ln(x) * 3", at={"x": 2}).value == pytest.approx(3 * 0.6931471805599453)
