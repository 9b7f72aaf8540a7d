"""When a descent should step back, give up or stop."""

import numpy as np

from ...core.support.updates import advance, is_plain
from ...core.trainer import Trainer
from ..families.table import TableProblem
from ..problem import Problem
from .convergence import FAR, ConvergenceTest, Distance
from .run import Outcome, Point
from .separation import is_separable, separates_all


def step_cap(problem: Problem) -> int:
    """Return the most steps that a run to convergence may take."""
    return int(np.clip(1e11 // problem.work, 2000, 200_000))


class StoppingRules:
    def __init__(self, problem: Problem, trainer: Trainer, checkpoints: list[Point]) -> None:
        self.problem, self.trainer = problem, trainer
        self.checkpoints = checkpoints  # the descent adds to them
        self.test = ConvergenceTest(problem, trainer)
        self._distance = FAR
        self._separable: bool | None = None

    def rose(self, before: Point, after: Point) -> bool:
        start = self.checkpoints[0].loss
        size = max(abs(before.loss), abs(start)) + self.problem.cancelled_loss
        slack = 64 * self.test.eps * size
        if not self.problem.settles:  # a network's loss wobbles at a good learning rate
            slack += before.loss / 4
        if self.problem.is_custom:  # and a user's does, if it has a kink
            slack += max(start - before.loss, 0) / 100
        if not after.is_finite:
            return True
        if after.loss <= before.loss + slack:
            return False
        # A loss with cancellation in it is noisier than its size suggests: see how noisy.
        nudge = self.test.eps ** (2 / 3) * float(np.abs(before.theta).max())
        nearby = (self.trainer.loss(before.theta + k * nudge) for k in (-7, 2, 10))
        return after.loss > before.loss + slack + 8 * max(
            abs(loss - before.loss) for loss in nearby
        )

    def blew_up(self, point: Point) -> bool:
        if not point.is_finite:
            return True
        if self.problem.top_curvature and is_plain(point.optimizer) and not self.is_unstable(point):
            return False  # a stable learning rate cannot diverge; a loss that flattens only bounces
        start = self.checkpoints[0].loss
        rounding = self.test.eps * (1 + self.problem.cancelled_loss)
        return point.loss - start > 1e6 * (abs(start) + rounding)

    def is_unstable(self, point: Point) -> bool:
        is_exact = self.problem.quadratic and is_plain(point.optimizer)
        return is_exact and point.lr * (self.problem.top_curvature or 0) > 2

    def is_close(self, point: Point) -> bool:
        return self.test.is_close(self._distance_at(point))

    def _distance_at(self, point: Point) -> Distance:
        # A learning rate that has been halved many times no longer says what the curvature is.
        lr = max(point.lr, self.checkpoints[0].lr) if is_plain(point.optimizer) else None
        return self.test.distance(point.theta, point.loss, lr)

    def reason_to_stop(self, before: Point, after: Point) -> Outcome | None:
        if isinstance(self.problem, TableProblem) and self.problem.may_be_separable:
            if separates_all(after.loss, self.problem.design.rows):
                return "separable"
            if self._separable is None and after.step >= 256:
                self._separable = is_separable(self.problem)
        if self._separable:
            return "separable" if self._has_levelled(after) else None
        if not self.problem.settles and self._has_levelled(after):
            return "converged" if self.is_close(after) else "level"

        # θ's error is at least its next step, so the full test can wait until steps are tiny.
        pace = _pace(before, after)
        is_slow = pace <= 10 * self.test.goal * np.abs(after.theta).max()
        is_noise = after.loss >= before.loss and pace >= _pace(*self.checkpoints[-3:][:2]) / 2
        if not (is_slow or is_noise):
            return None
        previous, self._distance = self._distance, self._distance_at(after)
        moved, _ = advance(self.trainer, after.optimizer, after.theta, after.state, after.lr, 1)
        is_still = np.array_equal(moved, after.theta)
        stalled = is_still or self._distance.rounding >= previous.rounding / 1.5
        if self.test.is_exact(self._distance) or (stalled and self.test.is_close(self._distance)):
            return "converged"
        return "stuck" if is_still else None

    def _has_levelled(self, point: Point) -> bool:
        """In the second half of the run, a step gained under two millionths of the first loss."""
        halfway = next(p for p in reversed(self.checkpoints) if p.step <= point.step // 2)
        gain = halfway.loss - point.loss
        return point.step >= 1024 and gain < 1e-6 * point.step * abs(self.checkpoints[0].loss)


def _pace(before: Point, after: Point) -> float:
    return float(np.abs(after.theta - before.theta).max()) / (after.step - before.step)
