"""kmeans: a Newton step on the centres, from the gradient and a diagonal Hessian."""

from typing import Any

import numpy as np

from ...backends.adapters import Adapter
from ...core.layout import Array
from .base import Inputs, StandardWorkload, gradient
from .control import stop_gradient


class KMeansNewton(StandardWorkload):
    """f = Σᵢ min_c ‖C_c − xᵢ‖², for centres C (k, d) and points X (n, d).

    A small move changes no point's nearest centre, so only a centre's own points pull on it:

    ∂f/∂C_c = 2 Σ_{i in c} (C_c − xᵢ)        ∂²f/∂C_c² = 2 · count_c, and the rest of H is 0

    The answer is H⁻¹∇f = C_c − (Σ_{i in c} xᵢ) / count_c.
    """

    name, title, operation = "kmeans", "k-means by Newton's method", "newton step"
    sizes = tuple({"k": k, "n": 10_000, "d": 16} for k in (10, 100, 1000))

    def draw(self, rng: np.random.Generator, k: int, n: int, d: int) -> Inputs:
        X = rng.random((n, d))
        return Inputs(X[:k].copy(), (X,))  # so that no centre is left without a point

    def value(self, C: Array, X: Array, *, xp: Any) -> Array:
        gaps = xp.take(C, nearest(stop_gradient(C, xp), X, xp), axis=0) - X
        return xp.sum(gaps * gaps)

    def by_hand(self, C: np.ndarray, X: np.ndarray) -> np.ndarray:
        cluster = nearest(C, X, np)
        counts = np.bincount(cluster, minlength=len(C))
        sums = np.array([np.bincount(cluster, column, len(C)) for column in X.T])
        return C - (sums / counts).T

    def by_autodiff(self, framework: Adapter, C: Array, X: Array) -> Array:
        """A diagonal H is its own product with a vector of ones."""
        xp = framework.xp

        def gradient_at(C: Array) -> Array:
            return gradient(framework, lambda C: self.value(C, X, xp=xp), C, again=True)

        g, times_hessian = framework.vjp(gradient_at, C)
        return g / times_hessian(xp.ones_like(C))


def nearest(C: Array, X: Array, xp: Any) -> Array:
    """Return each point's nearest centre, by one matrix product."""
    origin = C[0]
    offsets = origin - C
    distances = X @ offsets.T
    distances -= xp.sum(offsets * (origin + C), axis=1) / 2
    return xp.argmin(distances, axis=1)
