"""The formulas are only words, so work each one out and hold it to PyTorch's numbers."""

import ast

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from simpleeval import DEFAULT_OPERATORS, SimpleEval

import trigrad
from trigrad.teach.explain import explain
from trigrad.teach.explain.notation import ENTRYWISE, PRODUCTS

FUNCTIONS = ("sqrt", "exp", "log", "sin", "cos", "tan", "tanh", "abs", "sign", "floor", "outer")
OWN = {"sigmoid": expit, "relu": lambda a: a * (a > 0), "step": lambda a: 1.0 * (a > 0)}
OWN |= {"max": np.maximum, "min": np.minimum}
OPERATORS = DEFAULT_OPERATORS | {
    ast.Add: np.add,
    ast.Mult: np.multiply,
    ast.Pow: np.power,
    ast.MatMult: np.matmul,
}
AS_PYTHON = str.maketrans({"−": "-", "·": "*", "^": "**", "ᵀ": ".T", "²": "**2", "³": "**3"})
AS_PYTHON |= str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")


class Everything(trigrad.Model):
    def loss(self, theta, X, y, *, xp):
        a, b = theta * theta + 0.5, xp.exp(theta)
        terms = [a + b, a - b, 2 - a, a / b, 2 / a, a**b, a**2, a**-1.5, 3**a, -a, xp.abs(theta)]
        terms += [xp.square(a), xp.sqrt(a), xp.log(a), xp.log1p(a), xp.logaddexp(a, b)]
        terms += [xp.sin(a), xp.cos(a), xp.tan(a), xp.tanh(a), xp.floor(a)]
        terms += [xp.maximum(a, b), xp.minimum(a, b)]
        if xp is not np:
            terms += [(xp if hasattr(xp, "relu") else jax.nn).relu(theta)]
            terms += [(xp if hasattr(xp, "relu") else jax.nn).sigmoid(a)]
        M = xp.stack(terms[:3])
        return xp.sum(xp.stack(terms)) + a @ (M @ xp.exp(M)) @ (M @ b)


@pytest.fixture(scope="module")
def graph():
    return explain(Everything, [[1, 2]], [1]).graph


def work_out(formula, graph, **extra):
    names = {node.name.translate(AS_PYTHON): node.value for node in graph.nodes}
    functions = {name: getattr(np, name) for name in FUNCTIONS} | OWN
    walker = SimpleEval(OPERATORS, functions, names | extra | {"e": np.e})
    return walker.eval(formula.translate(AS_PYTHON))


def test_every_entrywise_formula_gives_the_value_and_derivative_on_show(graph):
    edges = [edge for edge in graph.edges if edge.form == "entrywise" and edge.local_formula]
    for edge in edges:
        assert_allclose(work_out(edge.node.formula, graph), edge.node.value, rtol=1e-13)
        assert_allclose(work_out(edge.local_formula, graph), edge.local, rtol=1e-13)
    assert len({edge.node for edge in edges}) >= len(ENTRYWISE)


def test_a_large_index_is_written_in_full():
    objective = trigrad.Objective(lambda w, a: (w * a)[12345], 1.0, args=(np.ones(20_000),))
    assert explain(objective).graph.outputs[0].formula == "v₁[12345]"


def test_every_formula_for_a_product_gives_the_share_on_show(graph):
    edges = [edge for edge in graph.edges if " @ " in edge.node.formula]
    for edge in edges:
        formula = edge.sent_formula.replace(f"∂J/∂{edge.node.name}", "g")
        share = work_out(formula, graph, g=graph.derivative_of(edge.node))
        assert_allclose(share, edge.sent, rtol=1e-13)
        if edge.local_formula:
            assert_allclose(np.atleast_2d(work_out(edge.local_formula, graph)), edge.local)
    assert {tuple(o.value.ndim for o in edge.node.operands) for edge in edges} == set(PRODUCTS)
