from itertools import pairwise
from math import cos, exp, log, sin, sqrt, tan, tanh

import pytest
from numpy.testing import assert_allclose

from trigrad import InputError
from trigrad.report.explain.steps import steps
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


@pytest.mark.parametrize("text", ["relu(x - y)", "max(x, y)", "2*min(x, 1) + y"])
def test_agreement_on_a_kink_is_called_a_convention(text):
    result = explain(text, at="x=1,y=1")
    assert (result.agree, result.conclusion.tone) == (True, "warning")
    assert "kink" in result.verdict
    assert any("kink" in step.remark for step in steps(result))
    assert "θ" not in result._repr_html_()


@pytest.mark.parametrize(
    ("text", "at", "at_a_step", "in_the_verdict"),
    [
        ("sqrt(x)", "x=0", "1 / (2 · 0), which is infinite", "a division by 0"),
        ("sqrt(x*x)", "x=0", "∞ · 0 has no value", "0/0"),
        ("x^n", "x=-2,n=2", "4 · log(−2), which has no real value", "log(−2)"),
        ("x^y", "x=0,y=2", "", "PyTorch and JAX agree on the gradient. By hand, ∂f/∂x"),
    ],
)
def test_a_derivative_with_no_value_is_traced_to_its_cause(text, at, at_a_step, in_the_verdict):
    result = explain(text, at=at)
    assert not result.agree
    assert any(at_a_step in step.remark for step in steps(result))
    assert at_a_step in result.verdict
    assert in_the_verdict in result.verdict
    assert "kink" not in result.verdict


def test_the_two_factors_of_a_square_are_told_apart():
    assert [step.facts[0].formula for step in steps(explain("x*x", at="x=3")) if step.edges] == [
        "∂f/∂(left factor x) = x",
        "∂f/∂(right factor x) = x",
    ]


def test_deep_nests_give_short_formulas_and_the_right_number():
    value, derivative = 0.3, 1.0
    for _ in range(10):
        value = 1 / (1 + exp(-value))
        derivative *= value * (1 - value)
    nested = explain("sigmoid(" * 10 + "x" + ")" * 10, at="x=0.3")
    assert_allclose([*nested.gradients.values()], derivative, rtol=1e-13)

    # Written out in full, this would have 2²⁰ factors.
    names = "xabcdghijklmnopqrstu"
    text = "".join(f"{new}={old}*{old};" for old, new in pairwise(names)) + "u*u"
    doubling = explain(text, at="x=1")
    assert_allclose([*doubling.gradients.values()], 2**20)
    assert max(len(result.subject.hand.text) for result in (nested, doubling)) < 2000


@pytest.mark.parametrize(
    "text",
    [
        *("x", "x - x", "sin(x)^2 + cos(x)^2", "f = 1e12*x; f - f/2", "(x/2)^9^9"),
        *("sigmoid(x - 800)", "tanh(x + 20)", "((((x/9)^99)^99)^99)^99"),
    ],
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


def test_an_expressions_numbers_are_shown_as_they_were_typed():
    result = explain("x^2.00001 + 1000001*y + 0.5*z", at="x=2,y=1,z=1")
    assert [node.formula for node in result.graph.nodes[3:5]] == ["x^2.00001", "y · 1000001"]
    assert result.graph.edges[-1].local_formula == "2.00001 · x^1.00001"
    assert "x, 2.00001" in [line.arguments for line in result.program.lines]
    assert result.subject.hand.text.endswith("∂f/∂z = 0.5")


def test_a_keyboards_micro_sign_is_a_variable():
    assert explain("\u00b5 * x", at="\u00b5=3,x=2").gradients["hand"].tolist() == [2, 3]
