"""Decide whether θ has converged.

A loss that has stopped falling proves little: along a flat direction θ can still be far off. So we
estimate θ's error as the Newton step H⁺g, without taking it, and measure that in the data's units.
"""

from typing import NamedTuple

import numpy as np

from ...core.support.nests import named_leaves
from ...core.support.updates import is_plain
from ...core.trainer import Trainer
from ..curvature import IDENTITY
from ..families.linear import LeastSquaresProblem
from ..problem import Problem
from .hessian import Hessian, along, gradient_at, largest_ratio
from .momentum import scale_of
from .run import Point


class Distance(NamedTuple):
    """How far θ is from the optimum, in two senses. Either being small is enough."""

    relative: float  # the largest relative error of any parameter
    rounding: float  # what the error does to the fit, in units of rounding; covers true zeros


FAR = Distance(np.inf, np.inf)


class ConvergenceTest:
    def __init__(self, problem: Problem, trainer: Trainer, checkpoints: list[Point]) -> None:
        self.problem, self.trainer, self.checkpoints = problem, trainer, checkpoints
        self.eps = float(np.finfo(trainer.dtype).eps)
        self.goal = max(1e-12, 16 * self.eps)
        self.tolerance = 3 * np.sqrt(self.eps)  # enough, once the descent can do no better

    def shortfall(self, distance: Distance, point: Point) -> float:
        """Return the factor by which the error must still shrink. At 1, steps gain nothing more."""
        floor = 4 if is_plain(point.optimizer) else 32  # a rule with a memory adds up its rounding
        floor = max(
            floor, min(floor * self.problem.gradient_noise(point.loss), self.goal / self.eps)
        )
        return min(distance.relative / self.goal, distance.rounding / floor)

    def is_close(self, distance: Distance) -> bool:
        """Good enough to call converged, once the descent can do no better."""
        floor = 1024 * self.problem.gradient_noise(self.checkpoints[-1].loss)
        floor = min(floor, self.tolerance / self.eps)
        return distance.relative <= self.tolerance or distance.rounding <= floor

    def trusts_gradient(self, point: Point) -> bool:
        """A gradient that has mostly rounded away can vanish far from the optimum."""
        return 8 * self.eps * self.problem.gradient_noise(point.loss) <= self.tolerance

    def distance(self, point: Point) -> Distance:
        problem, theta = self.problem, point.theta.astype(np.float64)
        if (error := problem.known_error(theta)) is not None:
            return Distance(error, error / self.eps)
        if not problem.is_resolvable:
            return FAR
        gradient = problem.without_symmetries(gradient_at(self.trainer, theta), theta)
        if not gradient.any():
            return Distance(0, 0)
        if isinstance(problem, LeastSquaresProblem):  # its Hessian is the identity on these axes
            axes, size = problem.even_axes, float(np.sum((problem.units.root @ theta) ** 2))
            step = along(axes.T, gradient)
        else:
            hessian = self.hessian(theta)
            axes = hessian.axes
            step, is_positive = hessian.solve(along(axes.T, gradient))
            if not (is_positive and np.isfinite(step).all()) or gradient[hessian.is_flat].any():
                return FAR
            size = hessian.quadratic_form(theta)
            # An entry of a user's θ can be far off and yet do next to nothing to the loss.
            is_off = np.abs(along(axes, step)) > self.tolerance * hessian.sizes
            if problem.is_custom and is_off.any():
                return FAR
        error = along(axes, step)
        effect = largest_ratio(abs(error @ gradient), size + 2 * abs(point.loss))
        return Distance(self._relative(theta, error), np.sqrt(effect) / self.eps)

    def hessian(self, theta: np.ndarray) -> Hessian:
        axes, top = self.problem.even_axes, float(np.abs(theta).max())
        if (scale := scale_of(self.checkpoints[-1].optimizer)).step:
            return Hessian(self.trainer, theta, scale.axes, scale.axes.row_lengths)
        if scale is not IDENTITY:
            lengths = scale.axes.diagonal
            return Hessian(self.trainer, theta, lengths * (axes != 0), lengths)
        if axes.ndim == 2:
            unit = np.repeat(np.linalg.norm(axes, axis=1), len(theta) // len(axes))
            return Hessian(self.trainer, theta, axes, unit)
        if not np.all(axes == 1) or self.problem.top_curvature:
            return Hessian(self.trainer, theta, axes, np.where(axes > 0, axes, 1))
        if not self.problem.is_custom:
            # The optimum may be 0, so the start's size counts too. A network's data is scaled.
            top = max(top, np.abs(self.checkpoints[0].theta).max() if self.problem.settles else 1.0)
            return Hessian(self.trainer, theta, axes, axes * (top or 1.0))
        # Nothing is known of a user's units, except the sizes that each entry has taken.
        extent, start = self._extent(), self.checkpoints[0]
        knows_size = start.theta.any() or self.checkpoints[-1].loss < start.loss
        top = max(top, 1e-3 * extent.max()) if knows_size else 1.0
        unit = np.where(extent > 1e4 * self.eps * top, np.minimum(extent, top), top)
        hessian = Hessian(self.trainer, theta, axes, unit)
        hessian.equilibrate()
        return hessian

    def _relative(self, theta: np.ndarray, error: np.ndarray) -> float:
        if self.problem.is_custom:
            # An optimum of 0 has no digits to get right: it is enough to be 0 beside the path.
            may_be_zero = np.abs(theta) <= 8 * np.abs(error)
            is_tiny = np.abs(theta) + np.abs(error) <= self.goal * self._extent()
            error = np.where(may_be_zero & is_tiny, 0, error)
        now, best = (self._in_data_units(point) for point in (theta, theta - error))
        overall = largest_ratio(np.abs(error).max(), np.abs(theta).max())
        return max(largest_ratio(np.abs(now - best), np.abs(best)), overall)

    def _extent(self) -> np.ndarray:
        """Return the largest size that each entry of θ has had."""
        extent = np.zeros(self.trainer.size)
        for point in self.checkpoints:
            np.maximum(extent, np.abs(point.theta), out=extent)
        return extent

    def _in_data_units(self, theta: np.ndarray) -> np.ndarray:
        parts = named_leaves(self.problem.params(theta), "")
        return np.concatenate([part for _, part in parts], axis=None)
