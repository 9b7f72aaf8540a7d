"""Linear regression."""

from typing import Any

import numpy as np

from ..model import Array, Model, Traits


class Linear(Model):
    """Least squares. X is (m, n), y is (m,), θ is (n,).

    With r = Xθ − y:  J = 1/(2m) Σ r²
    Per row:          ∂J/∂r = r / m
    Chain rule:       ∇J = Xᵀ(Xθ − y) / m
    """

    traits = Traits(auto="linear", splits=True, curvature=1.0, quadratic=True)

    def loss(self, theta: Array, X: Array, y: Array, *, xp: Any) -> Array:
        residual = X @ theta - y
        return xp.mean(residual**2) / 2

    def gradient(self, theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        # `dot` is `@`, but quicker to call, and other threads can run meanwhile.
        residual = X.dot(theta) - y
        return residual.dot(X) / len(y)
