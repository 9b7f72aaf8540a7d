"""A classifier's Hessian, and the change of parameters that makes a Hessian the identity."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .scaling.factors import cholesky, inverse_of_triangle


@dataclass(frozen=True, eq=False)
class Preconditioner:
    """θ = Aφ. A is a matrix, or a length for each entry."""

    axes: np.ndarray
    inverse: np.ndarray
    step: int = 0  # at which its curvature was measured

    @classmethod
    def of_curvatures(cls, curvatures: np.ndarray) -> Self:
        return cls(curvatures**-0.5, curvatures**0.5)

    @classmethod
    def of_hessian(cls, hessian: np.ndarray, step: int) -> Self | None:
        """Return None if rounding has left the Hessian without a square root."""
        root = cholesky(hessian)
        return None if root is None else cls(inverse_of_triangle(root), root, step)


IDENTITY = Preconditioner.of_curvatures(np.ones(1))


def cross_entropy_hessian(pieces: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Return Σ xxᵀ ⊗ (diag p − ppᵀ), given pieces of X (m, n) and of the probabilities (m, k)."""
    hessian = np.zeros(())
    for X, P in pieces:
        (m, n), k = X.shape, P.shape[1]
        if k == 1:
            weighted = X * np.sqrt(P * (1 - P))
            hessian = hessian + weighted.T @ weighted
            continue
        weighted = (X[:, :, None] * P[:, None]).reshape(m, -1)
        piece, diagonal = -(weighted.T @ weighted), (weighted.T @ X).reshape(n, k, n)
        piece.reshape(n, k, n, k)[:, range(k), :, range(k)] += diagonal.swapaxes(0, 1)
        hessian = hessian + piece
    return hessian
