"""Decide whether θ has converged.

A cost that has stopped falling proves little: along a flat direction θ can still be far off. So we
estimate θ's error as the Newton step H⁺g, without taking it, and judge that in the data's units.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.support.cached import cached_property
from ...core.trainer import Trainer
from ..problem import Problem
from ..spaces import MOST_MIXED, design_whitener


class Distance(NamedTuple):
    """How far θ is from the optimum, in two senses. Either being small is enough."""

    relative: float  # the largest relative error of any parameter
    rounding: float  # what the error does to the fit, in units of rounding; covers true zeros


FAR = Distance(np.inf, np.inf)


class Judge:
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

    def distance(self, theta: np.ndarray, loss: float, lr: float) -> Distance:
        theta = theta.astype(np.float64)
        problem = self.problem
        error = problem.model.error(problem.objective.model_theta(theta, np), problem.units)
        if error is not None:
            return Distance(error, error / self.eps)
        if self._target_is_lost:
            return FAR
        gradient = self._gradient(theta)
        if problem.design.one_hot and problem.model.traits.auto == "linear":
            # Raising every class's logit alike changes nothing, so a slope that way is noise.
            rows = gradient.reshape(problem.design.columns, -1)
            free = slice(None) if problem.column_penalty is None else problem.column_penalty == 0
            rows[free] -= rows[free].mean(axis=1, keepdims=True)
        if not gradient.any():
            return Distance(0, 0)
        pull = self._apply(self._axes.T, gradient)
        if self.problem.model.traits.quadratic:  # its Hessian is the identity on these axes
            step, size = pull, float(np.sum((self.problem.units.root @ theta) ** 2))
        else:
            step, size = self._newton_step(theta, pull, lr), self._size(theta)
        if step is None or not np.isfinite(step).all():
            return FAR
        error = self._apply(self._axes, step)
        now, best = (self._in_data_units(point) for point in (theta, theta - error))
        relative = max(_ratio(np.abs(now - best), np.abs(best)), _ratio(_top(error), _top(theta)))
        return Distance(
            relative, np.sqrt(_ratio(abs(step @ pull), size + 2 * abs(loss))) / self.eps
        )

    def is_saddle(self, theta: np.ndarray, loss: float, lr: float) -> bool:
        """A symmetric start, such as all zeros, can pin θ where it is flat but not lowest."""
        is_pinned = np.any(theta == self.trainer.as_theta(self.problem.start))
        if not is_pinned or self.problem.model.traits.auto not in ("parameters", "network"):
            return False
        kick = np.random.default_rng(0).normal(0, 0.05 * (_top(theta) or 1.0), len(theta))
        freed = self.trainer.run(self.trainer.as_theta(theta + kick), lr, 200)
        margin = np.sqrt(self.eps) * (
            abs(loss) + abs(self.trainer.loss(self.trainer.initial_theta()))
        )
        return bool(self.trainer.loss(freed) < loss - margin)

    @cached_property
    def _target_is_lost(self) -> bool:
        """Say whether rounding the target to the run's dtype drowns what varies in it."""
        y = self.problem.design.targets
        if y is None or y.dtype.kind != "f" or np.ptp(y) == 0:
            return False
        return bool(self.eps * abs(y.mean()) > 1e-3 * y.std())

    @cached_property
    def _axes(self) -> np.ndarray:
        """Return axes along which curvatures are alike, so that none is lost beside another."""
        problem, units = self.problem, self.problem.units
        kind, columns = problem.model.traits.auto, problem.design.columns
        if kind == "linear":
            return problem.even_axes
        if kind == "density":
            return np.append(np.sqrt(units.variance), np.ones(columns))
        has_weight_per_column = self.trainer.size == columns <= MOST_MIXED
        if kind == "parameters" and problem.objective.mixing is None and has_weight_per_column:
            return design_whitener(units, complete=True)
        return np.ones(self.trainer.size)

    def _apply(self, axes: np.ndarray, vector: np.ndarray) -> np.ndarray:
        if axes.ndim == 1:
            return axes * vector
        return (axes @ vector.reshape(axes.shape[1], -1)).ravel()

    def _newton_step(self, theta: np.ndarray, pull: np.ndarray, lr: float) -> np.ndarray | None:
        def hessian(vector: np.ndarray) -> np.ndarray:
            return self._apply(self._axes.T, self._hessian(theta, self._apply(self._axes, vector)))

        if np.all(self._axes == 1):
            typical = 1 / lr
        else:
            probe = np.random.default_rng(0).standard_normal(len(pull))
            typical = abs(probe @ hessian(probe)) / (probe @ probe)
        # Damping keeps rounding noise along a flat direction from passing for a long way to go.
        damping = max(1e-6, np.sqrt(self.eps)) * typical
        return _conjugate_gradients(lambda vector: hessian(vector) + damping * vector, pull)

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
        return np.concatenate(list(self.problem.params(theta).values()), axis=None)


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
