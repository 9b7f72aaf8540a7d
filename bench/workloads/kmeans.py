"""kmeans: a Newton step on the centres, from the gradient and a diagonal Hessian."""

from typing import Any

import numpy as np

from ...backends.adapters import Adapter, adapter_of
from ...core.layout import Array
from .base import Inputs, StandardWorkload, gradient

IN_CACHE = 2**18  # distances at a time
MOST_BLOCKS = 64  # a compiler unrolls them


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
        gaps = xp.take(C, nearest(adapter_of(C).stop_gradient(C), X, xp), axis=0) - X
        return xp.sum(gaps * gaps)

    def by_hand(self, C: np.ndarray, X: np.ndarray) -> np.ndarray:
        cluster = nearest(C, X, np)
        counts = np.bincount(cluster, minlength=len(C))
        entry = np.arange(C.size).reshape(C.shape).take(cluster, axis=0)  # of C, for each of X
        sums = np.bincount(entry.ravel(), X.ravel(), C.size).reshape(C.shape)
        return C - sums / counts[:, None]

    def by_autodiff(self, framework: Adapter, C: Array, X: Array) -> Array:
        """A diagonal H is its own product with a vector of ones."""
        xp = framework.xp

        def gradient_at(C: Array) -> Array:
            return gradient(framework, lambda C: self.value(C, X, xp=xp), C, again=True)

        g, times_hessian = framework.vjp(gradient_at, C)
        return g / times_hessian(xp.ones_like(C))


def nearest(C: Array, X: Array, xp: Any) -> Array:
    """Return each point's nearest centre, from matrix products on blocks of points.

    ½‖x − c‖² − ½‖x − o‖² = (o − c)·x − ½(o − c)·(o + c), and the second distance is the same for
    every c. With o among the centres, data that lies far from 0 loses no more than it must.
    """
    offsets = C[0] - C
    constants = xp.sum(offsets * (C[0] + C), axis=1) / 2
    rows = max(IN_CACHE // len(C), len(X) // MOST_BLOCKS, 1)
    blocks = (X[first : first + rows] for first in range(0, len(X), rows))
    return xp.concat([xp.argmin(block @ offsets.T - constants, axis=1) for block in blocks])
