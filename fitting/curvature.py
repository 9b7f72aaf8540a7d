"""A classifier's Hessian, and the change of parameters that makes a Hessian the identity."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..core.layout import Array
from .scaling.factors import cholesky, inverse_of_triangle


@dataclass(frozen=True, eq=False)
class BlockDiagonal:
    """A matrix that is dense in its leading rows and columns, and diagonal in the rest."""

    block: np.ndarray
    diagonal: np.ndarray

    @property
    def T(self) -> "BlockDiagonal":
        return BlockDiagonal(self.block.T, self.diagonal)

    @property
    def row_lengths(self) -> np.ndarray:
        return np.concatenate([np.linalg.norm(self.block, axis=1), self.diagonal])

    def times(self, vector: Array, xp: Any = np) -> Array:
        block, diagonal = (xp.asarray(a, dtype=vector.dtype) for a in (self.block, self.diagonal))
        return xp.concat([block @ vector[: len(block)], diagonal * vector[len(block) :]])


@dataclass(frozen=True, eq=False)
class Preconditioner:
    """θ = Aφ, where A holds axes along which the curvatures are alike."""

    axes: BlockDiagonal
    inverse: BlockDiagonal
    step: int = 0  # at which its curvature was measured

    @classmethod
    def of_curvatures(cls, curvatures: np.ndarray) -> Self:
        none = np.zeros((0, 0))
        return cls(BlockDiagonal(none, curvatures**-0.5), BlockDiagonal(none, curvatures**0.5))

    @classmethod
    def of_hessian(cls, hessian: BlockDiagonal, step: int) -> Self | None:
        """Return None if rounding has left the Hessian without a square root."""
        root, lengths = cholesky(hessian.block), hessian.diagonal**0.5
        if root is None:
            return None
        axes = BlockDiagonal(inverse_of_triangle(root), 1 / lengths)
        return cls(axes, BlockDiagonal(root, lengths), step)


IDENTITY = Preconditioner.of_curvatures(np.ones(1))


def cross_entropy_hessian(X: np.ndarray, P: np.ndarray) -> np.ndarray:
    """Return Σ xxᵀ ⊗ (diag p − ppᵀ), given X (m, n) and the probabilities P (m, k)."""
    (m, n), k = X.shape, P.shape[1]
    if k == 1:
        weighted = X * np.sqrt(P * (1 - P))
        return weighted.T @ weighted
    weighted = (X[:, :, None] * P[:, None]).reshape(m, -1)
    hessian, diagonal = -(weighted.T @ weighted), (weighted.T @ X).reshape(n, k, n)
    hessian.reshape(n, k, n, k)[:, range(k), :, range(k)] += diagonal.swapaxes(0, 1)
    return hessian
