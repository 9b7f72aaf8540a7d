"""The Hessian at one θ, known only by its products with vectors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.trainer import Trainer
from ..curvature import BlockDiagonal

MOST_ITERATIONS = 200

Axes = np.ndarray | BlockDiagonal  # a matrix, or a length for each entry


class Solution(NamedTuple):
    vector: np.ndarray
    is_positive: bool  # if not, `vector` is a direction in which the loss does not curve upwards


class Hessian:
    """AᵀHA, where A holds axes along which the curvatures are alike, so that none is lost.

    `unit` is each entry's typical size.
    """

    def __init__(self, trainer: Trainer, theta: np.ndarray, axes: Axes, unit: np.ndarray) -> None:
        self.trainer, self.theta, self.axes = trainer, theta, axes
        self.sizes = np.abs(theta) + unit
        self.is_flat = np.zeros(len(theta), bool)  # where `equilibrate` finds no curvature
        self._eps = float(np.finfo(trainer.dtype).eps)

    def equilibrate(self) -> None:
        """Scale each axis until its row of the Hessian has a length of about 1."""
        rng = np.random.default_rng(0)
        self.axes = lengths = self.sizes
        for _ in range(2):
            rows = np.hypot(*(self.times(rng.uniform(-2, 2, len(self.theta))) for _ in range(2)))
            self.axes = lengths = lengths / np.sqrt(np.where(rows > 0, rows, 1))
            self.is_flat = rows == 0

    def times(self, vector: np.ndarray) -> np.ndarray:
        return along(self.axes.T, self._times_in_theta(along(self.axes, vector)))

    def quadratic_form(self, move: np.ndarray) -> float:
        """Return |moveᵀ H move|, for a move of θ itself."""
        return abs(float(move @ self._times_in_theta(move))) if move.any() else 0.0

    def solve(self, b: np.ndarray, tolerance: float = 1e-3) -> Solution:
        """Solve AᵀHA x = b."""
        probe = np.random.default_rng(0).standard_normal(len(b))
        typical = abs(probe @ self.times(probe)) / (probe @ probe)
        # Damping keeps rounding noise along a flat direction from passing for a long way to go.
        damping = max(1e-6, np.sqrt(self._eps)) * typical
        size = np.abs(b).max()  # divided out, or the squares of a tiny gradient would underflow
        x, is_positive = _conjugate_gradients(
            lambda vector: self.times(vector) + damping * vector, b / size, tolerance
        )
        return Solution(x * size, is_positive)

    def _times_in_theta(self, vector: np.ndarray) -> np.ndarray:
        """Return H @ vector, by a central difference of the gradient."""
        h = np.cbrt(self._eps) / (largest_ratio(np.abs(vector), self.sizes) or 1.0)
        ahead, behind = (gradient_at(self.trainer, self.theta + s * vector) for s in (h, -h))
        return (ahead - behind) / (2 * h)


def along(axes: Axes, vector: np.ndarray) -> np.ndarray:
    """Return axes @ vector. A smaller matrix acts on each class's weights alike."""
    if isinstance(axes, BlockDiagonal):
        return axes.times(vector)
    if axes.ndim == 1:
        return axes * vector
    return (axes @ vector.reshape(axes.shape[1], -1)).ravel()


def gradient_at(trainer: Trainer, theta: np.ndarray) -> np.ndarray:
    return np.array(trainer.gradient(trainer.as_theta(theta)), np.float64)


def largest_ratio(part: np.ndarray | float, whole: np.ndarray | float) -> float:
    """Return the largest part / whole, where 0 / 0 counts as 0."""
    with np.errstate(all="ignore"):
        return float(np.max(np.where(part == 0, 0.0, np.divide(part, whole))))


def _conjugate_gradients(
    matrix: Callable[[np.ndarray], np.ndarray], b: np.ndarray, tolerance: float
) -> Solution:
    x, residual, direction = np.zeros_like(b), b, b
    for _ in range(min(2 * len(b) + 5, MOST_ITERATIONS)):
        if residual @ residual <= tolerance**2 * (b @ b):
            break
        image = matrix(direction)
        curvature = direction @ image
        if not curvature > 0:
            return Solution(direction, is_positive=False)
        length = residual @ residual / curvature
        x, before, residual = x + length * direction, residual, residual - length * image
        direction = residual + residual @ residual / (before @ before) * direction
    return Solution(x, is_positive=True)
