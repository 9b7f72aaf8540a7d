"""Pick the learning rate, and revise it between chunks where the curvature changes."""

import numpy as np

from ...core.trainer import Trainer
from ..problem import Problem


class Rate:
    """The rate for the next chunk. One that the user gave, or one that is exact, never changes."""

    def __init__(self, problem: Problem, trainer: Trainer, theta: np.ndarray) -> None:
        self._trainer, traits, options = trainer, problem.model.traits, problem.options
        self._direction = np.random.default_rng(0).standard_normal(len(theta))
        self._measured_at, self._chunks_since = theta, 0
        self._may_hover = traits.auto == "parameters"
        if options.lr is not None:
            self.value, self._safe, self._grows = options.lr, options.lr, False
            return
        if problem.objective.scale is not None:  # every entry's curvature has been brought near 1
            self.value, self._safe, self._grows = 0.5, 0.0, False
            return
        top = problem.top_curvature
        safe = 1 / top if top else problem.model.safe_rate(problem.units)
        self._safe = safe or 0.0
        self._ceiling = safe or self._measure(theta, iterations=8)
        self.value = safe or (self._ceiling / 2 if self._ceiling < np.inf else 1.0)
        # Of a user's model we know only the curvature at the start, which may be far from typical.
        to_the_end = options.steps is None and not traits.quadratic and traits.auto != "density"
        self._grows = to_the_end or traits.auto == "parameters"

    @property
    def can_fall(self) -> bool:
        return self.value > self._safe

    def halve(self) -> None:
        self.value = self._ceiling = max(self.value / 2, self._safe)
        self._chunks_since = 0

    def revise(self, before: np.ndarray, theta: np.ndarray, steps: int) -> None:
        """Set the next chunk's rate, given that the last took θ from `before` in `steps`."""
        if not self._grows:
            return
        if self._may_hover and steps >= 2 and self._hovers(before, theta):
            self.halve()
            return
        self._chunks_since += 1
        moved = np.linalg.norm(theta - self._measured_at) > 0.1 * np.linalg.norm(theta)
        if moved or self._chunks_since > 4:
            self._ceiling = self._measure(theta, iterations=2)
        self.value = max(min(2 * self.value, self._ceiling), self._safe)

    def _hovers(self, before: np.ndarray, theta: np.ndarray) -> bool:
        """A whole chunk went no further than a step does: θ is hopping to and fro, as on a kink."""
        step = np.linalg.norm(self._trainer.run(theta, self.value, 1) - theta)
        noise = 1000 * np.finfo(theta.dtype).eps * np.linalg.norm(theta)
        return bool(step > noise and np.linalg.norm(theta - before) < 1.5 * step)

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
        # Coarse steps, so that rounding cannot lead two backends to different rates.
        return float(2 ** (np.floor(2 * np.log2(1.3 / top)) / 2))
