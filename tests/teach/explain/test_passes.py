"""Every number of forward mode, of a Jacobian and of a Hessian, against SymPy or by hand."""

import re
from math import cos, sin

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose

from trigrad.teach.explain import explain

AT = {"x": 0.7, "y": 1.9}
x, y = VARIABLES = sympy.symbols("x y")
AS_PYTHON = str.maketrans({"−": "-", "·": "*", "^": "**", "²": "**2", "³": "**3"})
AS_PYTHON |= str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")
FUNCTIONS = {
    "sigmoid": lambda a: 1 / (1 + sympy.exp(-a)),
    "log1p": lambda a: sympy.log(1 + a),
    "ln": sympy.log,
}
# Between them, every operation that has a second derivative.
SCALARS = [
    "x/y * sqrt(x) + 2/x - log(x)*log1p(y)",
    "x^y + 2^x * exp(-y) - y^3 * tan(x)",
    "sigmoid(x*y) * tanh(sin(x) - cos(y))",
]
CASES = [("x*cos(y), x*sin(y) + x*x, y, 3", 1), *((text, 2) for text in SCALARS)]


def read(text):
    return sympy.sympify(text.translate(AS_PYTHON), FUNCTIONS)


def close(shown, formula, values):
    assert_allclose(shown, float(formula.xreplace(values)), rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("forward", [True, False], ids=["forward", "reverse"])
@pytest.mark.parametrize(("text", "order"), CASES)
def test_every_number_on_show_is_sympys(text, order, forward):
    vector = [2.0, -3.0] if order == 2 else None
    result = explain(text, at=AT, forward=forward, order=order, vector=vector)
    point = {x: AT["x"], y: AT["y"]}
    outputs = sympy.Matrix(read(f"[{text}]"))
    outputs = outputs if order == 1 else outputs.jacobian(VARIABLES).T
    matrix = np.array(outputs.jacobian(VARIABLES).xreplace(point), float)

    assert [*result.matrix.ways] == ["hand", "torch", "jax"]
    assert_allclose([*result.matrix.ways.values()], [matrix] * 3, rtol=1e-12, atol=1e-14)
    lines = [*(matrix.T if forward else matrix), *([matrix @ vector] if vector else [])]
    assert_allclose([one.result for one in result.passes], lines, rtol=1e-12, atol=1e-14)
    if vector:
        assert_allclose([*result.hvps.values()], [matrix @ vector] * 3, rtol=1e-12)
    assert result.agree

    # Now each step. SymPy is given only the nodes' formulas, as a reader is.
    nodes = result.graph.nodes
    symbol = {node: read(node.name) for node in nodes}
    formula = {node: read(node.formula or node.name) for node in nodes}
    values = {symbol[node]: node.value.item() for node in nodes}
    for node in nodes:
        close(node.value, formula[node], values)
    for one in result.passes:
        expected = {node: float(one.seeds.get(node, 0)) for node in nodes}
        for edge in one.edges:
            local = formula[edge.node].diff(symbol[edge.operand])
            local /= edge.node.inputs.count(edge.operand)  # x · x: half for each factor
            close(edge.local, local, values)
            close(edge.local, read(edge.local_formula), values)
            source, target = (edge.operand, edge.node) if forward else (edge.node, edge.operand)
            sent = float(local.xreplace(values)) * expected[source]
            expected[target] += sent
            assert_allclose([edge.sent, edge.total], [sent, expected[target]], 1e-11, 1e-13)
        if one is result.graph:
            named = {one.symbols[n]: expected[n] for n in nodes} | {n.name: n.value for n in nodes}
            for line in result.program.lines:
                if line.in_graph:
                    assert_allclose(line.value, named[line.name], 1e-11, 1e-13)


def test_polar_coordinates_by_columns_and_by_rows():
    r, t = 2.0, 0.5
    jacobian = np.array([[cos(t), -r * sin(t)], [sin(t), r * cos(t)]])
    for forward, lines in ((True, jacobian.T), (False, jacobian)):
        result = explain("r*cos(t), r*sin(t)", at={"r": r, "t": t}, forward=forward)
        assert_allclose(result.value, [r * cos(t), r * sin(t)], rtol=1e-15)
        assert_allclose([*result.jacobians.values()], [jacobian] * 3, rtol=1e-15)
        assert_allclose([one.result for one in result.passes], lines, rtol=1e-15)
        assert re.search(f"by {'columns' if forward else 'rows'}", str(result))


def test_forward_mode_is_each_frameworks_own(monkeypatch):
    """Give each one's forward mode a fault, and it shows in that framework's column alone."""
    import jax
    from torch.autograd import forward_ad

    make_dual, jvp = forward_ad.make_dual, jax.jvp
    monkeypatch.setattr(forward_ad, "make_dual", lambda a, tangent: make_dual(a, 2 * tangent))
    monkeypatch.setattr(jax, "jvp", lambda f, a, t: jvp(f, a, ([3 * u for u in t[0]],)))
    result = explain("sin(x)", at="x=0", forward=True)
    assert {way: g.item() for way, g in result.gradients.items()} == {
        "hand": 1,
        "torch": 2,
        "jax": 3,
    }
    assert not result.agree


def test_a_hessian_with_constant_and_empty_rows():
    result = explain("x + 3*y*y + abs(z)", at="x=1,y=2,z=-1", order=2)
    assert_allclose([*result.hessians.values()], [np.diag([0, 6, 0])] * 3)
    assert [node.value for node in result.graph.outputs] == [1, 12, -1]
    assert "Hv takes one pass" in str(result)


def test_jaxs_program_ends_with_the_variables_even_after_a_product_with_one():
    program = explain("x^2*y", at={"x": 1, "y": 2}, order=2).program
    assert program.results == ["∂g_x/∂x", "∂g_x/∂y"]
