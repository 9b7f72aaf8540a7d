import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import trigrad
from trigrad.core.models import MODELS
from trigrad.teach.explain import explain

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


def swept(graph):
    """Return the gradient that the steps on show add up to."""
    return sum(edge.sent for edge in graph.uses(graph.nodes[0]))


@pytest.mark.parametrize(
    ("model", "l2"),
    [*((name, 0) for name in MODELS), (trigrad.MLP((3, 2), "relu"), 2), (Unusual, 0)],
)
def test_each_traced_gradient_is_the_backends_own(model, l2):
    result = explain(model, X, Y, l2=l2)
    theta, gradients = result.subject.point, result.gradients
    traced = {"numpy": gradients.get("hand"), "torch": swept(result.graph), "jax": gradients["jax"]}
    for backend, gradient in traced.items():
        if gradient is not None:
            trainer = trigrad.make_trainer(backend, model, X, Y, l2=l2)
            # The same sums in another order, on numbers near 1.
            assert_allclose(gradient, trainer.gradient(theta), rtol=0, atol=1e-13)
            assert result.value == pytest.approx(trainer.loss(theta), rel=1e-13)
    assert np.abs(gradients["jax"]).max() > 1e-3
    assert result.agree

    for edge in result.graph.edges:  # the chain rule holds for each local derivative on show
        arriving = result.graph.gradient_of(edge.node)
        if edge.form == "entrywise":
            share = torch.tensor(arriving * edge.local).sum_to_size(edge.sent.shape)
            assert_allclose(share, edge.sent, rtol=0, atol=1e-13)
        elif edge.local is not None:
            assert_allclose(arriving.ravel() @ edge.local, edge.sent.ravel(), rtol=0, atol=1e-13)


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
        ("x*x", {"at": "x=1"}, "takes only a point"),
    ],
)
def test_bad_input_says_what_to_do(model, options, message):
    with pytest.raises(trigrad.InputError, match=message):
        explain(model, X, Y, **options)
