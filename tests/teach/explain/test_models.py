import re

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import trigrad
from trigrad.core.models import MODELS
from trigrad.report.explain.arrays import in_brief, in_full
from trigrad.teach.explain import explain
from trigrad.teach.explain.notation import number

X = np.array([[1.0, 2.0], [0.5, -1.0], [-2.0, 0.25]])
Y = np.array([1.0, 0.0, 1.0])


class Unusual(trigrad.Model):
    """Operations that have no formula, one done in place, and one with several results."""

    def loss(self, theta, X, y, *, xp):
        a, b, _ = theta
        z = xp.atan(X @ theta)
        z += xp.sort(xp.sinh(theta)) * a
        z = xp.where(xp.abs(z) > 0.1, z, z**3) + xp.take(theta, xp.asarray([0, 0, 2]))
        return xp.linalg.vector_norm(z - y) + xp.std(xp.stack([z, y * b])) + xp.clip(a, 0.0, 9.0)


class Doubled(trigrad.Linear):
    def gradient(self, theta, X, y):
        return 2 * super().gradient(theta, X, y)


@pytest.mark.parametrize(
    ("model", "l2"),
    [*((name, 0) for name in MODELS), (trigrad.MLP((3, 2), "relu"), 2), (Unusual, 0)],
)
def test_each_traced_gradient_is_the_backends_own(model, l2):
    result = explain(model, X, Y, l2=l2)
    theta, gradients = result.subject.point, result.gradients
    traced = {"numpy": gradients.get("hand"), "torch": result.graph.result, "jax": gradients["jax"]}
    for backend, gradient in traced.items():
        if gradient is not None:
            trainer = trigrad.make_trainer(backend, model, X, Y, l2=l2)
            # The same sums in another order, on numbers near 1.
            assert_allclose(gradient, trainer.gradient(theta), rtol=0, atol=1e-13)
            assert result.value == pytest.approx(trainer.loss(theta), rel=1e-13)
    assert np.abs(gradients["jax"]).max() > 1e-3
    assert result.agree

    for edge in result.graph.edges:  # the chain rule holds for each local derivative on show
        arriving = result.graph.derivative_of(edge.node)
        if edge.form == "entrywise":
            share = torch.tensor(arriving * edge.local).sum_to_size(edge.sent.shape)
            assert_allclose(share, edge.sent, rtol=0, atol=1e-13)
        elif edge.local is not None:
            assert_allclose(arriving.ravel() @ edge.local, edge.sent.ravel(), rtol=0, atol=1e-13)

    # A name means the same numbers in the derivation, in the graph and in JAX's program.
    graph = result.graph
    in_graph = {node.name: node.value for node in graph.nodes}
    in_graph |= {graph.symbols[node]: graph.derivative_of(node) for node in graph.nodes}
    in_graph["∇J"] = gradients["torch"]
    shared = [line for line in [*result.worked, *result.program.lines] if line.name in in_graph]
    assert {"J", "∂J/∂θ", *["∇J"] * ("hand" in gradients)} <= {line.name for line in shared}
    for line in shared:
        assert_allclose(line.value, in_graph[line.name], rtol=0, atol=1e-13)
    for line in result.worked:
        assert line.name in in_graph or line.name[0] not in "∂δ"


def test_a_network_is_drawn_as_its_derivation_is_written():
    result = explain(trigrad.MLP(2, classify=True), X, Y)
    assert [f"{node.name} = {node.formula}" for node in result.graph.nodes[1:]] == [
        "W₁ = θ[0:6] as 3 × 2",
        "Z₁ = W₁ᵀXᵀ",
        "A₁ = tanh(Z₁)",
        "W₂ = θ[8:12] as 2 × 2",
        "b₂ = θ[6:8] as 2 × 1",
        "Z₂ = W₂ᵀA₁ + b₂",
        "J = cross_entropy(Z₂, yᵀ)",
    ]
    names = {"W₁", "Z₁", "A₁", "W₂", "b₂", "Z₂", "δ₂", "δ₁", "∂J/∂W₁", "∂J/∂W₂", "∂J/∂b₂"}
    assert names <= {line.name for line in result.worked}
    assert names <= {line.name for line in result.program.lines}
    text = str(result)
    assert "× (1 − A₁²)" in result._repr_html_()
    assert not re.search(r"\d numbers", text.partition("3. The program")[2])  # each is written out
    for edge in result.graph.edges_into(result.graph.nodes[0]):  # and so is what lands in θ
        assert number(edge.sent[edge.sent != 0][-1]) in in_full(edge.sent)
        assert number(edge.sent[edge.sent != 0][0], 2) in in_brief(edge.sent, 22, 2)


def test_names_are_not_given_by_chance_where_everything_is_zero():
    graph = explain(trigrad.MLP((1, 1), "relu"), X, Y, at=np.zeros(7), rows=1).graph
    nodes = {node.name: node for node in graph.nodes}
    assert {name: {x.name for x in node.inputs} for name, node in nodes.items()} == {
        **{"θ": set(), "Z₁": {"W₁"}, "A₁": {"Z₁"}, "Z₂": {"W₂", "A₁", "b₂"}, "A₂": {"Z₂"}},
        **{"Z₃": {"W₃", "A₂", "b₃"}, "J": {"Z₃"}},
        **{part: {"θ"} for part in ("W₁", "W₂", "b₂", "W₃", "b₃")},
    }
    assert [graph.symbols[nodes[name]] for name in ("Z₁", "Z₂", "Z₃")] == ["δ₁", "δ₂", "δ₃"]
    assert any(node.on_kink for node in graph.nodes)


@pytest.mark.slow
@pytest.mark.parametrize("forward", [False, True])
def test_every_model_on_one_row_has_the_hessian_of_its_hand_gradient(model, forward):
    """With one row, many quantities coincide. Central differences are good to about 1e-9."""
    model = trigrad.MLP(2) if model.name == "MLP" else model
    result = explain(model, X, Y, rows=1, order=2, forward=forward)
    theta, (rows, y, _) = result.subject.point, result.subject.constants.values()
    steps = 1e-6 * np.eye(len(theta))
    changes = [
        model.gradient(theta + h, rows, y) - model.gradient(theta - h, rows, y) for h in steps
    ]
    assert_allclose([*result.hessians.values()], [np.array(changes) / 2e-6] * 2, 1e-7, 1e-7)
    assert result.agree


def test_a_product_that_is_all_rounding_raises_no_alarm():
    """Adding one number to every logit changes nothing, so Hv is 0 for a v of ones."""
    result = explain("softmax", X, Y, rows=1, order=2, forward=True, vector=np.ones(6))
    assert_allclose([*result.hvps.values()], 0, atol=1e-14)
    assert result.agree


def test_the_code_on_show_gives_the_answer_on_show():
    result = explain("logistic", X, Y, l2=2)
    assert "λ = 2 and m = 3" in result.subject.hand.text
    definitions, _, penalty = result.subject.hand.code.rpartition("\n\n")
    names = {"np": np, "xp": np, "Array": None, "Any": None, "theta": result.subject.point}
    exec(definitions, names)
    names["model"] = type("Shown", (), {name: names[name] for name in ("loss", "gradient")})()
    exec(penalty, names := names | result.subject.constants)
    assert names["J"] == pytest.approx(result.value, rel=1e-14)
    assert_allclose(names["dJ"], result.gradients["jax"], rtol=1e-13)


@pytest.mark.parametrize("forward", [False, True])
def test_the_hessian_of_logistic_regression_is_the_textbooks(forward):
    theta, v, ones = np.array([0.1, -0.4, 0.3]), np.array([1.0, -2, 0]), np.ones((3, 1))
    result = explain("logistic", X, Y, at=theta, forward=forward, order=2, vector=v)
    design = np.hstack([ones, X])
    p = 1 / (1 + np.exp(-design @ theta))
    hessian = design.T @ np.diag(p * (1 - p)) @ design / 3
    assert [*result.hessians] == ["torch", "jax"]
    for way in result.hessians:
        assert_allclose(result.hessians[way], hessian, rtol=1e-13)
        assert_allclose(result.hvps[way], hessian @ v, rtol=1e-13)
    assert_allclose([one.result for one in result.passes], [*hessian, hessian @ v], rtol=1e-13)
    assert "All three agree on the gradient, and PyTorch and JAX on the second" in result.verdict


def test_forward_mode_fills_a_models_gradient_past_the_passes_on_show():
    model = trigrad.MLP(2)
    result = explain(model, X, Y, forward=True)
    by_hand = trigrad.make_trainer("numpy", model, X, Y).gradient(result.subject.point)
    assert_allclose([result.gradients["torch"], result.gradients["jax"]], [by_hand] * 2, atol=1e-14)
    assert_allclose(np.ravel([one.result for one in result.passes]), by_hand[:3], atol=1e-14)
    assert "Forward mode took 9 passes" in str(result)


def test_least_squares_matches_values_worked_by_hand():
    """Predictions 2 and 3 against 3 and 7 leave residuals of −1 and −4."""
    result = explain("linear", [[1], [2]], [3, 7], at=[1, 1])
    assert result.value == 17 / 4
    for gradient in result.gradients.values():
        assert_allclose(gradient, [-5 / 2, -9 / 2], rtol=1e-15)


def test_nodes_are_named_after_the_lines_of_the_loss():
    class Poisson(trigrad.Model):
        def loss(self, θ, X, y, *, xp):
            z = X @ θ  # the log of the mean
            return xp.mean(xp.exp(z) - y * z)

    graph = explain(Poisson, X, Y).graph
    assert [f"{node.name} = {node.formula}" for node in graph.nodes[1:]] == [
        "z = X @ θ",
        "v₁ = exp(z)",
        "v₂ = y · z",
        "v₃ = v₁ − v₂",
        "J = mean(v₃)",
    ]
    assert graph.nodes[1].source == ("z = ", "X @ θ", "  # the log of the mean")
    assert_allclose(graph.edges[-1].local, np.column_stack([np.ones(3), X]))


def test_a_wrong_hand_gradient_is_diagnosed():
    result = explain(Doubled, X, Y)
    assert not result.agree
    assert "2 times the true one" in result.verdict


def test_large_columns_are_divided_by_a_power_of_ten_and_say_so():
    table = {"area": [1650, 2400, 900], "rooms": [3, 4, 2], "price": [310e3, 450e3, 180e3]}
    columns = explain("linear", table).subject.columns
    assert {name: column[0] for name, column in columns.items()} == {
        "X: intercept": 1,
        "X: area / 1,000": 1.65,
        "X: rooms": 3,
        "y: price / 100,000": 3.1,
    }
    assert explain("linear", table, scale="none").subject.columns["X: area"][0] == 1650


def test_the_few_rows_of_a_sorted_table_show_every_class():
    assert_allclose(explain("softmax").subject.constants["y"], np.eye(3))


def test_the_frameworks_are_left_as_found():
    was_x64 = jax.config.jax_enable_x64
    with torch.inference_mode():
        assert explain("linear", X, Y).agree
        assert torch.is_inference_mode_enabled()
    assert jax.config.jax_enable_x64 == was_x64
    with torch.device("meta"):  # stands in for a GPU
        assert explain("max(x, 1) * y", at="x=2,y=3", forward=True).agree
        assert torch.ones(1).is_meta


class NumpyOnly(trigrad.Model):
    def loss(self, theta, X, y, *, xp):
        return xp.sum(xp.exp(X @ theta).copy())


class Aliased(trigrad.Model):
    def loss(self, theta, X, y, *, xp):
        z = X @ theta
        first = z[:1]
        first *= 3  # PyTorch changes z too, and JAX does not
        return xp.sum(z)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("linear", {"at": "1,2"}, r"3 numbers between commas \(intercept, x1, x2\)"),
        ("linear", {"at": "x=2"}, "3 numbers"),
        ("linear", {"at": [1e200] * 3}, "not finite"),
        ("linear", {"rows": 0}, "rows must be a whole number"),
        ("linear", {"rows": 50}, "too many to follow"),
        (trigrad.MLP(1000), {}, "parameters are too many"),
        (NumpyOnly, {}, r"test_models.py, line \d+"),
        (Aliased, {}, "through a slice"),
        (trigrad.MLP(40), {"order": 2}, "up to 100 parameters"),
        (lambda x: x, {}, "needs a start"),
        ("x*x", {"at": "x=1"}, "takes only a point"),
    ],
)
def test_bad_input_says_what_to_do(model, options, message):
    with pytest.raises(trigrad.InputError, match=message):
        explain(model, X, Y, **options)
