"""Logistic regression: two classes."""

from typing import Any

import numpy as np

from ..model import Array, Model


class Logistic(Model):
    """Mean cross-entropy. X is (m, n), y is (m,) of 0s and 1s, θ is (n,).

    With z = Xθ:  J = mean(log(1 + e^z) − yz)
    Per row:      ∂J/∂z = (σ(z) − y) / m,  where σ(z) = 1 / (1 + e^−z)
    Chain rule:   ∇J = Xᵀ(σ(z) − y) / m
    """

    target = "binary"
    row_mean = True

    def loss(self, theta: Array, X: Array, y: Array, *, xp: Any) -> Array:
        z = X @ theta
        # Not max(z, 0) + log1p(e^−|z|): θ = 0 lies on its kinks, where autodiff gets it wrong.
        return xp.mean(xp.logaddexp(xp.zeros_like(z), z) - y * z)

    def gradient(self, theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        error = sigmoid(X @ theta) - y
        return X.T.dot(error) / len(y)

    def predict(self, theta: np.ndarray, X: np.ndarray) -> np.ndarray:
        z = X @ theta
        return np.column_stack([sigmoid(-z), sigmoid(z)])


@np.errstate(over="ignore")  # 1 / ∞ = 0 is the right answer
def sigmoid(z: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-z))
