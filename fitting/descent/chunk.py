"""What one chunk of steps shows about the loss, from the gradients at its two ends."""

import numpy as np

from ...core.support.cached import cached_property
from ...core.support.updates import apply_update
from ...core.trainer import Trainer
from ..curvature import Preconditioner
from .run import Point


class Gradients:
    """The gradient at checkpoints. Each is worked out when it is first asked for, and only once."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._recent: list[tuple[np.ndarray, np.ndarray]] = []

    def at(self, point: Point) -> np.ndarray:
        known = (gradient for theta, gradient in self._recent if theta is point.theta)
        if (gradient := next(known, None)) is None:
            gradient = np.array(self._trainer.gradient(point.theta.copy()), np.float64)
        self._recent = [*self._recent[-2:], (point.theta, gradient)]
        return gradient

    def next_step(self, point: Point) -> np.ndarray:
        """Return how far the next step would move θ."""
        theta, gradient = point.theta, self.at(point)
        return apply_update(point.optimizer, theta, gradient, point.state, point.lr)[0] - theta


class Chunk:
    def __init__(self, before: Point, after: Point, gradients: Gradients) -> None:
        self.before, self.after, self.gradients = before, after, gradients
        self.steps = after.step - before.step
        self.move = after.theta.astype(np.float64) - before.theta

    def exceeds_rounding(self, move: np.ndarray) -> bool:
        theta = self.after.theta
        return bool(np.linalg.norm(move) > 1000 * np.finfo(theta.dtype).eps * np.linalg.norm(theta))

    def curvature(self, scale: Preconditioner) -> float:
        """The mean curvature along the move. Late in a run, that is about the Hessian's lowest."""
        change = self.gradients.at(self.after) - self.gradients.at(self.before)
        return float(change @ self.move / np.sum(scale.inverse.times(self.move) ** 2))

    @cached_property
    def loss_change(self) -> float:
        """By the trapezoid rule, which still tells a rise from a fall when rounding hides both."""
        return (
            float((self.gradients.at(self.before) + self.gradients.at(self.after)) @ self.move) / 2
        )

    @property
    def oscillates(self) -> bool:
        """The whole chunk went no further than a step does: θ goes to and fro, as about a kink."""
        if self.steps < 2:
            return False
        step = self.gradients.next_step(self.after)
        is_short = np.linalg.norm(self.move) < 1.5 * np.linalg.norm(step)
        return bool(is_short and self.exceeds_rounding(step))
