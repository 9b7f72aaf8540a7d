"""When a descent should step back, give up or stop."""

from typing import cast

import numpy as np

from ...core.support.nests import named_leaves
from ...core.support.updates import is_plain
from ...core.trainer import Trainer
from ..families.table import TableProblem
from ..problem import SMALL, Problem
from .chunk import Chunk
from .convergence import FAR, ConvergenceTest
from .minimum import false_minimum
from .momentum import CHEAP, scale_of
from .run import Outcome, Point, pace
from .separation import is_separable, is_worth_testing, separates_all


def step_cap(problem: Problem) -> int:
    """Return the most steps that a run to convergence may take."""
    return int(np.clip(1e11 // problem.work, 2000, 200_000))


class StoppingRules:
    def __init__(self, problem: Problem, trainer: Trainer, checkpoints: list[Point]) -> None:
        self.problem, self.trainer = problem, trainer
        self.checkpoints = checkpoints  # the descent adds to them
        self.test = ConvergenceTest(problem, trainer, checkpoints)
        self._distance, self._tested_at = FAR, 0  # by the last full test
        self._next_test = np.inf  # the move in a chunk at which it should pass
        self._separable: bool | None = None

    def rose(self, chunk: Chunk) -> bool:
        before, after, start = chunk.before, chunk.after, self.checkpoints[0].loss
        if not after.is_finite:
            return True
        size = max(abs(before.loss), abs(start)) + self.problem.cancelled_loss
        rounding, slack = 64 * self.test.eps * size, 0.0
        if not self.problem.settles:  # a network's loss wobbles at a good learning rate
            slack += before.loss / 4
        if self.problem.is_custom and is_plain(after.optimizer):  # as does a user's, at a kink
            slack += max(start - before.loss, 0) / 100
        elif self.problem.is_custom and chunk.steps > 4:
            gradient, step = chunk.gradients.at(before), chunk.gradients.next_step(before)
            slack += 2 * float(np.abs(gradient) @ np.abs(step))
        if not is_plain(after.optimizer) and abs(after.loss - before.loss) <= rounding:
            return chunk.exceeds_rounding(chunk.move) and chunk.loss_change > slack
        slack += rounding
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
        return self.test.is_close(self.test.distance(point))

    def is_short_of_optimum(self) -> bool:
        """Say whether a run ended over 0.1% off. It is not asked where the test would be costly."""
        problem = self.problem
        if not (problem.settles and (problem.top_curvature or problem.work <= SMALL)):
            return False
        with self.trainer.settings(), np.errstate(all="ignore"):
            distance = self.test.distance(self.checkpoints[-1])
        return distance.relative > 1e-3 and not self.test.is_close(distance)

    def final_outcome(self, otherwise: Outcome) -> Outcome:
        """Say how a run ends that can go no further."""
        return self._at_rest() if self.is_close(self.checkpoints[-1]) else otherwise

    def reason_to_stop(self, chunk: Chunk) -> Outcome | None:
        after = chunk.after
        if isinstance(self.problem, TableProblem) and self.problem.may_be_separable:
            if separates_all(after.loss, self.problem.design.rows):
                return "separable"
            if self._separable is None and is_worth_testing(after, self._last_by(after.step // 2)):
                self._separable = is_separable(self.problem, after.theta)
        if self._separable:
            return "separable" if self._has_levelled(after, self._separable_gain(after)) else None
        if not self.problem.settles and after.step >= 1024 and self._has_levelled(after, 0):
            return self.final_outcome("level")
        if not self._is_test_due(chunk):
            return None

        previous, self._distance = self._distance, self.test.distance(after)
        shortfall = self.test.shortfall(self._distance, after)
        move = float(np.abs(chunk.move).max())
        if shortfall <= 1:
            return self._at_rest()
        has_state = bool([*named_leaves(after.state, "state")])
        is_still = not (chunk.gradients.next_step(after).any() or (move and has_state))
        # A faulty backend can come to rest where its own gradient says that it should not.
        is_still |= self.problem.quadratic and not (move or has_state)
        # While some parameter is still far off, even slow progress is worth having.
        least_gain = 1.5 if self._distance.relative < 0.01 else 1.0
        stalled = is_still or self._distance.rounding >= previous.rounding / least_gain
        if stalled and self.test.is_close(self._distance):
            return self._at_rest()
        self._tested_at, self._next_test = after.step, move / min(2 * shortfall, 1000)
        return "stuck" if is_still else None

    def _is_test_due(self, chunk: Chunk) -> bool:
        """The full test costs many gradients, so it waits until steps are tiny or mere noise."""
        after, move = chunk.after, float(np.abs(chunk.move).max())
        size = float(np.abs(after.theta).max())
        if self.problem.is_custom:  # the optimum may be 0
            size = max(size, 1e-3 * float(np.abs(self.checkpoints[0].theta).max()))
        if is_plain(after.optimizer) or scale_of(after.optimizer).step:
            step = move / chunk.steps  # θ's error is at least its next step
            # Where steps are costly, look at that step: it can be far below the chunk's mean.
            is_costly = self.problem.suits_momentum and self.problem.work > SMALL
            if not is_plain(after.optimizer) or (is_costly and step <= 1e-6 * size):
                step = min(step, float(np.abs(chunk.gradients.next_step(after)).max()))
            is_slow = step <= 10 * self.test.goal * size
        else:  # with momentum, it is about its move in a chunk
            noise = min(self.problem.gradient_noise(after.loss), 10)
            is_slow = move <= min(noise * self.test.goal * size / 10, self._next_test)
        recent = self._eighth_before(after)
        earlier = self._eighth_before(recent)
        is_flat = after.loss >= recent.loss - self.test.eps * abs(self.checkpoints[0].loss) / 8
        is_noise = is_flat and pace(recent, after) >= pace(earlier, recent) / 2
        return is_slow or (is_noise and self._tested_at <= recent.step)

    def _at_rest(self) -> Outcome:
        """The gradient has vanished. That is convergence, unless θ is at no minimum."""
        problem, end = self.problem, self.checkpoints[-1]
        # Adam, or a measured preconditioner, can outrun the usual test, to where the gradient is
        # lost in rounding.
        is_quick = problem.options.optimizer is not None or scale_of(end.optimizer).step
        may_separate = is_quick and self._separable is None and problem.may_be_separable
        if may_separate and is_separable(cast(TableProblem, problem), end.theta):
            return "separable"
        if not self.test.trusts_gradient(end):
            return "stuck"
        if not problem.may_have_saddles:
            return "converged"
        hessian = self.test.hessian(end.theta.astype(np.float64))
        return false_minimum(hessian, self.checkpoints[0], end) or "converged"

    def _has_levelled(self, point: Point, fraction: float) -> bool:
        """The run's second half gained under this fraction of the first loss, or 2e-6 a step."""
        gain = self._last_by(point.step // 2).loss - point.loss
        return gain < max(1e-6 * point.step, fraction) * abs(self.checkpoints[0].loss)

    def _separable_gain(self, point: Point) -> float:
        """With no optimum to reach, a long run must gain more to be worth going on with."""
        return 1e-3 if point.step * self.problem.work < 2 * CHEAP else 2e-2

    def _eighth_before(self, point: Point) -> Point:
        return self._last_by(point.step * 7 // 8)

    def _last_by(self, step: int) -> Point:
        return next(point for point in reversed(self.checkpoints) if point.step <= step)
