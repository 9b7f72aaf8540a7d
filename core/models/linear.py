"""Linear regression."""

from typing import Any

import numpy as np

from ..model import Array, Model


class Linear(Model):
    """Least squares. X is (m, n), y is (m,), θ is (n,).

    With r = Xθ − y:  J = 1/(2m) Σ r²
    Per row:          ∂J/∂r = r / m
    Chain rule:       ∇J = Xᵀ(Xθ − y) / m
    """

    row_mean = True  # J is a mean over the rows

    def loss(self, theta: Array, X: Array, y: Array, *, xp: Any) -> Array:
        residual = X @ theta - y
        return xp.mean(residual**2) / 2

    def gradient(self, theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        residual = X @ theta - y
        return X.T.dot(residual) / len(y)
