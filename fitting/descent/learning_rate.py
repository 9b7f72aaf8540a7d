"""Pick the learning rate, and revise it between chunks where the curvature changes."""

import numpy as np

from ...core.optimizers import Momentum, Optimizer
from ...core.support.updates import apply_update, is_plain
from ...core.trainer import Trainer
from ..curvature import IDENTITY
from ..problem import Problem
from .chunk import Chunk
from .hessian import gradient_at
from .momentum import scale_of
from .run import Point


class LearningRate:
    """The one for the next chunk. If the user gave it, or it is exact, it never changes."""

    def __init__(self, problem: Problem, trainer: Trainer, start: Point) -> None:
        self._trainer, options, theta = trainer, problem.options, start.theta
        self._direction = np.random.default_rng(0).standard_normal(len(theta))
        self._measured_at, self._chunks_since = theta, 0
        self._may_oscillate, self._follows_curvature, self._unit = problem.is_custom, True, 1.0
        self._scale = IDENTITY
        self._retreats = 0  # since the last chunk that was kept
        if options.lr is not None:
            self.value = self.ceiling = self._safe = self._first = options.lr
            self._grows = False
            return
        if problem.is_equilibrated:
            self.value, self.ceiling, self._safe, self._grows = 0.5, 0.5, 0.0, False
        else:
            safe = problem.safe_lr
            self._safe = safe or 0.0
            self.ceiling = safe or self._measure(theta, gradient_at(trainer, theta), iterations=8)
            self.value = safe or (self.ceiling / 2 if self.ceiling < np.inf else 1.0)
            # Of a user's loss we know only the curvature at the start, which may be untypical.
            self._grows = problem.is_custom or (options.steps is None and not problem.has_fixed_lr)
        if not is_plain(start.optimizer):
            self._suit_rule(start, to_convergence=options.steps is None)
        self._first = self.value

    def _suit_rule(self, start: Point, *, to_convergence: bool) -> None:
        """Make the rule's first step as long as that of plain descent."""
        gradient = gradient_at(self._trainer, start.theta)
        gradient = gradient if gradient.any() else np.ones_like(gradient)
        origin = np.zeros_like(gradient)
        single, double = (
            np.linalg.norm(apply_update(start.optimizer, origin, g, start.state, 1.0)[0])
            for g in (gradient, 2 * gradient)
        )
        if 0 < single < np.inf:
            self._unit = float(f"{np.linalg.norm(gradient) / single:.2g}")
        self.value, self.ceiling = self.value * self._unit, self.ceiling * self._unit
        self._safe, self._grows = 0.0, self._grows or to_convergence
        # A rule such as Adam ignores the gradient's size, so curvature sets it no limit.
        if not abs(double - 2 * single) < 1e-6 * single:
            self._follows_curvature, self._may_oscillate = False, True

    def suit_added_momentum(self, chunk: Chunk, rule: Optimizer) -> None:
        """Measure afresh, for a rule that differs from the chunk's by more than its β."""
        self._grows, self._scale = True, scale_of(rule)
        if self._scale.step:  # the curvature is about 1, and no bound on it holds everywhere
            self.value, self.ceiling, self._safe = 1.0, 1.0, 0.0
            if len(self._scale.axes.diagonal):  # what it leaves out can add up to several times 1
                here = chunk.gradients.at(chunk.after)
                self.value = self.ceiling = min(self._measure(chunk.after.theta, here, 8), 1.0)
            return
        self._follow_curvature(chunk, rule)
        self.value = max(min(self.value, self.ceiling), self._safe)

    @property
    def can_fall(self) -> bool:
        return self.value > self._safe

    @property
    def is_exhausted(self) -> bool:
        return self.value < 1e-30 * self._first

    def retreat(self, *, can_restart: bool) -> bool:
        """Answer a rise in the loss. Return whether to restart the rule, in place of halving.

        Momentum that points uphill raises the loss at any learning rate. But a restart also loses
        what a rule such as Adam has learnt of the gradient's size, so there it comes last.
        """
        self._retreats += 1
        if can_restart and (self._follows_curvature or self._retreats > 4):
            return True
        self._halve()
        return False

    def revise(self, chunk: Chunk) -> None:
        """Set the next chunk's learning rate, given the chunk that has just ended."""
        self._retreats = 0
        if not self._grows:
            return
        if self._may_oscillate and chunk.oscillates:
            self._halve()
            return
        self._chunks_since += 1
        theta = chunk.after.theta
        moved = np.linalg.norm(theta - self._measured_at) > 0.1 * np.linalg.norm(theta)
        if self._follows_curvature and (moved or self._chunks_since > 4):
            self._follow_curvature(chunk, chunk.after.optimizer)
        elif not self._follows_curvature and self._chunks_since > 1:
            self.ceiling = 2 * self.value
        self.value = max(min(2 * self.value, self.ceiling), self._safe)

    def _follow_curvature(self, chunk: Chunk, rule: Optimizer) -> None:
        theta, here = chunk.after.theta, chunk.gradients.at(chunk.after)
        self.ceiling = self._unit * _stability(rule) * self._measure(theta, here, iterations=2)

    def _halve(self) -> None:
        self.value = self.ceiling = max(self.value / 2, self._safe)
        self._chunks_since = 0

    def _measure(self, theta: np.ndarray, here: np.ndarray, iterations: int) -> float:
        """Return about 1/λmax, by power iteration on differences of the gradient."""
        trainer, axes = self._trainer, self._scale.axes
        self._measured_at, self._chunks_since = theta, 0
        # A long step averages over any kink, whose curvature up close is infinite.
        h, top = 1e-3 * (float(np.linalg.norm(self._scale.inverse.times(theta))) or 1.0), 0.0
        for _ in range(iterations):
            step = axes.times(h * self._direction / np.linalg.norm(self._direction))
            change = axes.T.times(gradient_at(trainer, theta + step) - here)
            top = float(np.linalg.norm(change)) / h
            if not np.isfinite(top):
                h /= 1000
            elif top > 0:
                self._direction = change
        if not 0 < top < np.inf:  # flat, or undefined nearby: trial and error will tell
            return np.inf
        # Coarse steps, so that rounding cannot lead two backends to different learning rates.
        return float(2 ** (np.floor(2 * np.log2(1.3 / top)) / 2))


def _stability(rule: Optimizer) -> float:
    """Return about the largest stable learning rate of a rule, over that of plain descent."""
    if isinstance(rule, Momentum) and not rule.nesterov:
        return 1 + rule.momentum
    return 1.0 if is_plain(rule) else 0.85
