"""A multilayer perceptron, and backpropagation by hand."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ..model import Array, Model, Parts
from ..support.errors import unknown, whole_number
from ..support.model_base import Units
from .softmax import cross_entropy, softmax


class MLP(Model):
    """A network of any depth. Labels (or classify=True) give cross-entropy, numbers least squares.

    θ holds a matrix per layer, with a column per unit and the biases in row 0; the first layer's
    biases meet X's column of ones. Activations A have a column per row of data.

    Forward:   A₀ = Xᵀ,  Zₗ = WₗᵀAₗ₋₁ + bₗ,  Aₗ = f(Zₗ), and the last Z is the output
    Output:    δ = ∂J/∂Z = (Z − y) / m for numbers, (softmax(Z) − y) / m for classes
    Backward:  ∂J/∂Wₗ = Aₗ₋₁δᵀ,  ∂J/∂bₗ = Σ_rows δ,  then δ ← (Wₗδ) · f′(Zₗ₋₁)
    where tanh′ = 1 − A², and ReLU′ = 1 where A > 0 and otherwise 0.
    """

    row_mean = True

    def __init__(
        self, hidden: int | Sequence[int] = (16,), activation: str = "tanh", classify: bool = False
    ) -> None:
        if activation not in ("tanh", "relu"):
            raise unknown("activation", activation, ("tanh", "relu"))
        widths = hidden if isinstance(hidden, Sequence) else [hidden]
        self.hidden = tuple(whole_number("Each hidden width", width, 1) for width in widths)
        self.activation = activation
        self.target = "classes" if classify else "number"

    def loss(self, theta: Array, X: Array, y: Array, *, xp: Any) -> Array:
        output, _ = self.forward(self.split(theta, X.shape[1]), X, xp)
        if y.ndim == 2:
            return cross_entropy(output, y.T, xp)
        return xp.mean((output - y) ** 2) / 2

    def gradient(self, theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        layers = self.split(theta, X.shape[1])
        output, activations = self.forward(layers, X, np)
        delta = ((softmax(output) if y.ndim == 2 else output) - y.T) / len(y)
        gradients = []
        for layer, A in zip(reversed(layers[1:]), reversed(activations), strict=True):
            W = layer[1:]
            dW, db = A.dot(delta.T), delta.sum(axis=1)
            gradients = [db, dW, *gradients]
            delta = W.dot(delta)
            delta *= self.activation_derivative(A)
        return np.concatenate([X.T.dot(delta.T), *gradients], axis=None)

    def forward(self, layers: list[Array], X: Array, xp: Any) -> tuple[Array, list[Array]]:
        """Return the output and each hidden layer's activations."""
        Z, activations = layers[0].T @ X.T, []
        for layer in layers[1:]:
            # ReLU by `where`, whose derivative at 0 is 0 everywhere; `maximum` would give ½.
            A = xp.tanh(Z) if self.activation == "tanh" else xp.where(Z > 0, Z, 0.0)
            activations.append(A)
            b, W = layer[:1], layer[1:]
            Z = W.T @ A + b.T
        return Z, activations

    def activation_derivative(self, A: np.ndarray) -> np.ndarray:
        return 1 - A**2 if self.activation == "tanh" else A > 0

    def parts(self, columns: int, outputs: int) -> Parts:
        widths = (*self.hidden, outputs)
        shapes = [(columns, widths[0]), *((a + 1, b) for a, b in pairwise(widths))]
        return {f"layer{number}": shape for number, shape in enumerate(shapes, 1)}

    def start(self, size: int, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        theta = rng.standard_normal(size)
        for layer in self.split(theta, X.shape[1]):
            layer /= np.sqrt(len(layer))  # keeps each unit's input near 1 in size
        return theta

    def predict(self, theta: np.ndarray, X: np.ndarray) -> np.ndarray:
        output, _ = self.forward(self.split(theta, X.shape[1]), X, np)
        return output[0] if len(output) == 1 else softmax(output).T

    def penalty_weights(self, columns: np.ndarray, outputs: int, y_scale: float) -> np.ndarray:
        weights = super().penalty_weights(columns, outputs, y_scale)
        layers = self.split(weights, len(columns))
        for layer in layers[1:]:
            layer[0] = 0
        for layer in layers[:-1]:
            layer /= y_scale**2  # the loss shrank by this much, and so did the last layer's squares
        return weights

    def params(self, theta: np.ndarray, units: Units) -> dict[str, np.ndarray]:
        first, *others = self.split(theta, units.columns)
        first = units.weights(first)
        if not units.intercept:
            first = np.vstack([np.zeros(first.shape[1]), first])
        layers = [first, *others]
        layers[-1] = layers[-1] * units.output_scale
        layers[-1][0] += units.output_shift
        params = {}
        for number, layer in enumerate(layers, 1):
            params |= {f"W{number}": layer[1:], f"b{number}": layer[0]}
        if not units.intercept:
            del params["b1"]
        return params
