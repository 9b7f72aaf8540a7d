"""A multilayer perceptron, and backpropagation by hand."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import matmul
from typing import Any

import numpy as np

from ...fitting.scaling.units import Units
from ..model import Array, Model, Parts, Traits
from ..support.errors import unknown, whole_number
from .softmax import cross_entropy, softmax
from .sums import constant


class MLP(Model):
    """A network of any depth. Labels (or classify=True) give cross-entropy, numbers least squares.

    θ holds a matrix per layer, with a column per unit and the biases in row 0; the first layer's
    biases meet X's column of ones. Activations A have a column per row of data.

    Forward:   A₀ = Xᵀ,  Zₗ = WₗᵀAₗ₋₁ + bₗ,  Aₗ = f(Zₗ), and the last Z is the output
    Output:    δ = ∂J/∂Z = (Z − y) / m for numbers, (softmax(Z) − y) / m for classes
    Backward:  ∂J/∂Wₗ = Aₗ₋₁δᵀ,  ∂J/∂bₗ = Σ_rows δ,  then δ ← (Wₗδ) · f′(Zₗ₋₁)
    where tanh′ = 1 − A², and ReLU′ = 1 where A > 0 and otherwise 0.
    """

    traits = Traits(auto="network", splits=True, transposed=True, settles=False)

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
        output, activations = self.forward(layers, X, np, np.ndarray.dot)
        delta = ((softmax(output) if y.ndim == 2 else output) - y.T) / float(len(y))
        gradients = []
        for layer, A in zip(layers[:0:-1], activations[::-1], strict=True):
            gradients += [A.dot(delta.T), delta.dot(constant(1, len(y), delta.dtype))]
            delta = layer[1:].dot(delta)
            delta *= self.slope(A)
        gradients.append(X.T.dot(delta.T))
        return np.concatenate(gradients[::-1], axis=None)

    def forward(
        self, layers: list[Array], X: Array, xp: Any, times: Callable[..., Array] = matmul
    ) -> tuple[Array, list[Array]]:
        """Return the output and each hidden layer's activations. `times` multiplies matrices."""
        Z, activations = times(layers[0].T, X.T), []
        for layer in layers[1:]:
            # ReLU by `where`, whose slope at 0 is 0 everywhere; `maximum` would give ½.
            A = xp.tanh(Z) if self.activation == "tanh" else xp.where(Z > 0, Z, 0.0)
            activations.append(A)
            Z = times(layer[1:].T, A) + layer[:1].T
        return Z, activations

    def slope(self, A: np.ndarray) -> np.ndarray:
        """Return f′, given the activations, which are overwritten."""
        if self.activation == "relu":
            return A > 0
        return np.subtract(1.0, np.square(A, out=A), out=A)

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

    def coefficients(self, params: dict[str, np.ndarray]) -> np.ndarray:
        return np.vstack([params["b1"], params["W1"]]) if "b1" in params else params["W1"]
