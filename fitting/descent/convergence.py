"""Decide whether θ has converged.

A cost that has stopped falling proves little: along a flat direction θ can still be far off. So we
estimate θ's error as the Newton step H⁺g, without taking it, and measure that in the data's units.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.support.nests import named_leaves
from ...core.support.updates import advance, initial_state
from ...core.trainer import Trainer
from ..families.linear import LeastSquaresProblem
from ..problem import Problem
from .run import Point


class Distance(NamedTuple):
    """How far θ is from the optimum, in two senses. Either being small is enough."""

    relative: float  # the largest relative error of any parameter
    rounding: float  # what the error does to the fit, in units of rounding; covers true zeros


FAR = Distance(np.inf, np.inf)


class ConvergenceTest:
    def __init__(self, problem: Problem, trainer: Trainer) -> None:
        self.problem, self.trainer = problem, trainer
        self.eps = float(np.finfo(trainer.dtype).eps)
        self.goal = max(1e-12, 16 * self.eps)

    def is_exact(self, distance: Distance) -> bool:
        """Further steps would gain nothing that matters."""
        return distance.relative <= self.goal or distance.rounding <= 4

    def is_close(self, distance: Distance) -> bool:
        """Good enough to call converged, once the descent can do no better."""
        return distance.relative <= 3 * np.sqrt(self.eps) or distance.rounding <= 1024

    def distance(self, theta: np.ndarray, loss: float, lr: float | None) -> Distance:
        """`lr` is a learning rate at which plain descent is stable here, if one is known."""
        problem, theta = self.problem, theta.astype(np.float64)
        if (error := problem.known_error(theta)) is not None:
            return Distance(error, error / self.eps)
        if not problem.is_resolvable:
            return FAR
        gradient = problem.without_symmetries(self._gradient(theta))
        if not gradient.any():
            return Distance(0, 0)
        force = self._apply(self._axes.T, gradient)
        if isinstance(problem, LeastSquaresProblem):  # its Hessian is the identity on these axes
            step, size = force, float(np.sum((problem.units.root @ theta) ** 2))
        else:
            step, size = self._newton_step(theta, force, lr), self._size(theta)
        if step is None or not np.isfinite(step).all():
            return FAR
        error = self._apply(self._axes, step)
        now, best = (self._in_data_units(point) for point in (theta, theta - error))
        relative = max(_ratio(np.abs(now - best), np.abs(best)), _ratio(_top(error), _top(theta)))
        return Distance(
            relative, np.sqrt(_ratio(abs(step @ force), size + 2 * abs(loss))) / self.eps
        )

    def is_saddle(self, point: Point) -> bool:
        """A symmetric start, such as all zeros, can hold θ where it is flat but not lowest."""
        trainer, theta, start = self.trainer, point.theta, self.trainer.initial_theta()
        if not (self.problem.may_have_saddles and np.any(theta == start)):
            return False
        kick = np.random.default_rng(0).normal(0, 0.05 * (_top(theta) or 1.0), len(theta))
        kicked = trainer.as_theta(theta + kick)
        state = initial_state(point.optimizer, kicked)
        freed, _ = advance(trainer, point.optimizer, kicked, state, point.lr, 200)
        margin = np.sqrt(self.eps) * (abs(point.loss) + abs(trainer.loss(start)))
        return bool(trainer.loss(freed) < point.loss - margin)

    @property
    def _axes(self) -> np.ndarray:
        return self.problem.even_axes  # so that no curvature is lost beside another

    def _apply(self, axes: np.ndarray, vector: np.ndarray) -> np.ndarray:
        if axes.ndim == 1:
            return axes * vector
        return (axes @ vector.reshape(axes.shape[1], -1)).ravel()

    def _newton_step(
        self, theta: np.ndarray, force: np.ndarray, lr: float | None
    ) -> np.ndarray | None:
        def hessian(vector: np.ndarray) -> np.ndarray:
            return self._apply(self._axes.T, self._hessian(theta, self._apply(self._axes, vector)))

        if lr and np.all(self._axes == 1):
            typical = 1 / lr
        else:
            probe = np.random.default_rng(0).standard_normal(len(force))
            typical = abs(probe @ hessian(probe)) / (probe @ probe)
        # Damping keeps rounding noise along a flat direction from passing for a long way to go.
        damping = max(1e-6, np.sqrt(self.eps)) * typical
        return _conjugate_gradients(lambda vector: hessian(vector) + damping * vector, force)

    def _size(self, theta: np.ndarray) -> float:
        return abs(float(theta @ self._hessian(theta, theta))) if theta.any() else 0.0

    def _hessian(self, theta: np.ndarray, vector: np.ndarray) -> np.ndarray:
        """Return H @ vector, by a central difference of the gradient."""
        if self._axes.ndim == 2:
            unit = np.repeat(np.linalg.norm(self._axes, axis=1), len(theta) // len(self._axes))
        else:
            unit = self._axes * (_top(theta) or 1.0 if np.all(self._axes == 1) else 1.0)
        h = np.cbrt(self.eps) / (_ratio(np.abs(vector), np.abs(theta) + unit) or 1.0)
        return (self._gradient(theta + h * vector) - self._gradient(theta - h * vector)) / (2 * h)

    def _gradient(self, theta: np.ndarray) -> np.ndarray:
        return np.array(self.trainer.gradient(self.trainer.as_theta(theta)), np.float64)

    def _in_data_units(self, theta: np.ndarray) -> np.ndarray:
        parts = named_leaves(self.problem.params(theta), "")
        return np.concatenate([part for _, part in parts], axis=None)


def _conjugate_gradients(
    matrix: Callable[[np.ndarray], np.ndarray], b: np.ndarray
) -> np.ndarray | None:
    """Solve matrix(x) = b to about three digits. Return None if this is no minimum."""
    x, residual, direction = np.zeros_like(b), b, b
    for _ in range(min(2 * len(b) + 5, 200)):
        if residual @ residual <= 1e-6 * (b @ b):
            break
        image = matrix(direction)
        curvature = direction @ image
        if not curvature > 0:
            return None
        length = residual @ residual / curvature
        x, before, residual = x + length * direction, residual, residual - length * image
        direction = residual + residual @ residual / (before @ before) * direction
    return x


def _top(vector: np.ndarray) -> float:
    return float(np.abs(vector).max())


def _ratio(part: np.ndarray | float, whole: np.ndarray | float) -> float:
    """Return the largest part / whole, where 0 / 0 counts as 0."""
    with np.errstate(all="ignore"):
        return float(np.max(np.where(part == 0, 0.0, np.divide(part, whole))))
