"""Pick the learning rate, and revise it between chunks where the curvature changes."""

import numpy as np

from ...core.support.updates import advance, apply_update, is_plain
from ...core.trainer import Trainer
from ..problem import Problem
from .run import Point


class LearningRate:
    """The one for the next chunk. If the user gave it, or it is exact, it never changes."""

    def __init__(self, problem: Problem, trainer: Trainer, start: Point) -> None:
        self._trainer, options, theta = trainer, problem.options, start.theta
        self._direction = np.random.default_rng(0).standard_normal(len(theta))
        self._measured_at, self._chunks_since = theta, 0
        self._may_hover, self._follows_curvature, self._unit = problem.is_custom, True, 1.0
        if options.lr is not None:
            self.value, self._safe, self._grows = options.lr, options.lr, False
            return
        if problem.is_equilibrated:
            self.value, self._ceiling, self._safe, self._grows = 0.5, 0.5, 0.0, False
        else:
            safe = problem.safe_lr
            self._safe, self._ceiling = safe or 0.0, safe or self._measure(theta, iterations=8)
            self.value = safe or (self._ceiling / 2 if self._ceiling < np.inf else 1.0)
            # Of a user's loss we know only the curvature at the start, which may be untypical.
            self._grows = problem.is_custom or (options.steps is None and not problem.has_fixed_lr)
        if not is_plain(start.optimizer):
            self._suit_rule(start, to_convergence=options.steps is None)

    def _suit_rule(self, start: Point, *, to_convergence: bool) -> None:
        """Make the rule's first step as long as that of plain descent."""
        gradient = np.asarray(self._trainer.gradient(start.theta), np.float64)
        gradient = gradient if gradient.any() else np.ones_like(gradient)
        origin = np.zeros_like(gradient)
        single, double = (
            np.linalg.norm(apply_update(start.optimizer, origin, g, start.state, 1.0)[0])
            for g in (gradient, 2 * gradient)
        )
        if 0 < single < np.inf:
            self._unit = float(f"{np.linalg.norm(gradient) / single:.2g}")
        self.value, self._ceiling, self._safe = (
            self.value * self._unit,
            self._ceiling * self._unit,
            0.0,
        )
        # A rule such as Adam ignores the gradient's size, so curvature sets it no limit.
        if not abs(double - 2 * single) < 1e-6 * single:
            self._follows_curvature, self._may_hover = False, True
            self._grows |= to_convergence

    @property
    def can_fall(self) -> bool:
        return self.value > self._safe

    def halve(self) -> None:
        self.value = self._ceiling = max(self.value / 2, self._safe)
        self._chunks_since = 0

    def revise(self, before: Point, after: Point) -> None:
        """Set the next chunk's learning rate, given the chunk that has just ended."""
        if not self._grows:
            return
        if self._may_hover and after.step - before.step >= 2 and self._hovers(before, after):
            self.halve()
            return
        self._chunks_since += 1
        theta = after.theta
        moved = np.linalg.norm(theta - self._measured_at) > 0.1 * np.linalg.norm(theta)
        if self._follows_curvature and (moved or self._chunks_since > 4):
            self._ceiling = self._unit * self._measure(theta, iterations=2)
        elif self._chunks_since > 4:
            self._ceiling, self._chunks_since = 2 * self._ceiling, 0
        self.value = max(min(2 * self.value, self._ceiling), self._safe)

    def _hovers(self, before: Point, after: Point) -> bool:
        """A whole chunk went no further than a step does: θ is hopping to and fro, as on a kink."""
        theta = after.theta
        moved, _ = advance(self._trainer, after.optimizer, theta, after.state, self.value, 1)
        step = np.linalg.norm(moved - theta)
        noise = 1000 * np.finfo(theta.dtype).eps * np.linalg.norm(theta)
        return bool(step > noise and np.linalg.norm(theta - before.theta) < 1.5 * step)

    def _measure(self, theta: np.ndarray, iterations: int) -> float:
        """Return about 1/λmax, by power iteration on differences of the gradient."""
        trainer = self._trainer
        self._measured_at, self._chunks_since = theta, 0
        here = np.asarray(trainer.gradient(theta), np.float64)
        # A long step averages over any kink, whose curvature up close is infinite.
        h, top = 1e-3 * (float(np.linalg.norm(theta)) or 1.0), 0.0
        for _ in range(iterations):
            step = h * self._direction / np.linalg.norm(self._direction)
            change = trainer.gradient(trainer.as_theta(theta + step)) - here
            top = float(np.linalg.norm(change)) / h
            if not np.isfinite(top):
                h /= 1000
            elif top > 0:
                self._direction = change
        if not 0 < top < np.inf:  # flat, or undefined nearby: trial and error will tell
            return np.inf
        # Coarse steps, so that rounding cannot lead two backends to different learning rates.
        return float(2 ** (np.floor(2 * np.log2(1.3 / top)) / 2))
