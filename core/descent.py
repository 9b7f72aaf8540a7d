"""Drive a trainer in growing chunks. Between them: record, test, report progress, hear Ctrl-C."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Literal, NamedTuple

import numpy as np

from .convergence import FAR, Judge
from .errors import InputError
from .problem import Problem
from .rate import Rate
from .separation import is_separable, may_separate, separates_all
from .trainer import Trainer

Outcome = Literal[
    "converged", "completed", "diverged", "capped", "stuck", "level", "separable", "interrupted"
]
Progress = Callable[[str, int, int | None], None]  # who, steps done, steps in all if known

SMALL = 200_000  # rows × parameters up to which each of the first thousand steps is recorded
LATENCY = 0.2  # seconds in one call of a trainer, at most: compiled code cannot hear Ctrl-C


class Point(NamedTuple):
    step: int
    theta: np.ndarray
    loss: float
    lr: float  # the rate that led here


@dataclass(frozen=True)
class Run:
    outcome: Outcome
    records: list[Point]
    checkpoints: list[Point]  # the start and the end of every chunk


def step_cap(problem: Problem) -> int:
    """Return the most steps that a run to convergence may take."""
    return int(np.clip(1e11 // (problem.design.rows * len(problem.start)), 2000, 200_000))


class Descent:
    def __init__(
        self, problem: Problem, trainer: Trainer, progress: Progress | None = None
    ) -> None:
        self.problem, self.trainer, self.progress = problem, trainer, progress
        self.judge = Judge(problem, trainer)
        self.is_small = problem.design.rows * trainer.size <= SMALL
        self.records: list[Point] = []
        self.checkpoints: list[Point] = []
        self._total = problem.options.steps
        self._stride = 1  # steps per call of the trainer
        self._distance = FAR
        self._separable: bool | None = None

    def lead(self) -> Run:
        """Run for the steps asked, or until there is a reason to stop."""
        return self._guarded(self._lead)

    def follow(self, leader: Run) -> Run:
        """Take the steps that another backend took, at the same rates."""
        self._total = leader.checkpoints[-1].step
        return self._guarded(lambda: self._follow(leader))

    def _guarded(self, descend: Callable[[], Outcome]) -> Run:
        with self.trainer.settings(), np.errstate(all="ignore"):
            theta = self.trainer.as_theta(self.problem.start)
            self.records = [Point(0, theta, float(self.trainer.loss(theta)), np.nan)]
            self.checkpoints = self.records.copy()
            if not np.isfinite(self.records[0].loss):
                raise InputError(
                    f"{self.problem.model.name}'s loss is {self.records[0].loss} at the start. "
                    "Choose another theta0, or check the loss for a log, root or division at 0."
                )
            try:
                outcome = descend()
            except KeyboardInterrupt:
                outcome = "interrupted"
        last = max(self.records[-1], self.checkpoints[-1], key=lambda point: point.step)
        for points in (self.records, self.checkpoints):
            if points[-1].step < last.step:
                points.append(last)
        return Run(outcome, self.records, self.checkpoints)

    def _lead(self) -> Outcome:
        rate = Rate(self.problem, self.trainer, self.checkpoints[0].theta)
        self.checkpoints[0] = self.records[0] = self.records[0]._replace(lr=rate.value)
        end = step_cap(self.problem) if self._total is None else self._total
        while (before := self.checkpoints[-1]).step < end:
            after = self._advance(before, min(end, self._chunk_end(before.step)), rate.value)
            if rate.can_fall and self._rose(before, after):
                self.records = [point for point in self.records if point.step <= before.step]
                rate.halve()
                if rate.value < 1e-30 * self.checkpoints[0].lr:
                    return "stuck"
                continue
            if self._blew_up(after):
                return "diverged"
            self.checkpoints.append(after)
            if self._total is None and (outcome := self._reason_to_stop(before, after)):
                return outcome
            if after.step < end:
                rate.revise(before.theta, after.theta, after.step - before.step)
        if self._is_unstable(before.lr) and before.loss > min(p.loss for p in self.checkpoints):
            return "diverged"
        if self._total is not None:
            return "completed"
        return "converged" if self._is_close(before) else "capped"

    def _follow(self, leader: Run) -> Outcome:
        self.checkpoints[0] = self.records[0] = self.records[0]._replace(lr=leader.records[0].lr)
        for goal in leader.checkpoints[1:]:
            after = self._advance(self.checkpoints[-1], goal.step, goal.lr)
            if self._blew_up(after):
                return "diverged"
            self.checkpoints.append(after)
        if leader.outcome == "converged" and not self._is_close(self.checkpoints[-1]):
            return "capped"
        return leader.outcome

    def _chunk_end(self, step: int) -> int:
        """Chunks grow with the run and end on every power of two. Large data gets fewer."""
        halvings = 2 if self.is_small else 1 if self._total is None else 0
        return step + 2 ** max(0, step.bit_length() - 1 - halvings)

    def _advance(self, point: Point, end: int, lr: float) -> Point:
        """Step on to `end`, recording on the way. Stop early if the run blows up."""
        every = self.problem.options.record_every
        while point.step < end:
            if every:
                stop = min(end, (point.step // every + 1) * every)
            else:
                stop = point.step + 1 if self.is_small and point.step < 1000 else end
            theta = self._steps(point, stop, lr)
            point = Point(stop, theta, float(self.trainer.loss(theta)), lr)
            if _is_finite(point) and (not every or stop % every == 0):
                self.records.append(point)
            if self._blew_up(point):
                break
        return point

    def _steps(self, point: Point, end: int, lr: float) -> np.ndarray:
        step, theta = point.step, point.theta
        while step < end:
            count, began = min(self._stride, end - step), perf_counter()
            try:
                theta = self.trainer.as_theta(self.trainer.run(theta, lr, count))
            except KeyboardInterrupt:
                reached = Point(step, theta, float(self.trainer.loss(theta)), lr)
                if step > point.step and _is_finite(reached):
                    self.records.append(reached)
                raise
            self._stride = max(1, int(LATENCY * count / (perf_counter() - began + 1e-9)))
            step += count
            if self.progress:
                self.progress(self.trainer.name, step, self._total)
        return theta

    def _rose(self, before: Point, after: Point) -> bool:
        traits, start = self.problem.model.traits, self.checkpoints[0].loss
        slack = 64 * self.judge.eps * max(abs(before.loss), abs(start))
        if not traits.settles:  # a network's loss wobbles at a good rate
            slack += before.loss / 4
        if traits.auto == "parameters":  # and a user's does, if it has a kink
            slack += max(start - before.loss, 0) / 100
        return not (_is_finite(after) and after.loss <= before.loss + slack)

    def _blew_up(self, point: Point) -> bool:
        if not _is_finite(point):
            return True
        if self.problem.model.traits.curvature and not self._is_unstable(point.lr):
            return False  # a stable rate cannot diverge; a loss that flattens only bounces
        start = self.checkpoints[0].loss
        return point.loss - start > 1e6 * (abs(start) + self.judge.eps)

    def _is_unstable(self, lr: float) -> bool:
        return self.problem.model.traits.quadratic and lr * (self.problem.top_curvature or 0) > 2

    def _is_close(self, point: Point) -> bool:
        return self.judge.is_close(self.judge.distance(point.theta, point.loss, point.lr))

    def _reason_to_stop(self, before: Point, after: Point) -> Outcome | None:
        if may_separate(self.problem):
            if separates_all(after.loss, self.problem.design.rows):
                return "separable"
            if self._separable is None and after.step >= 256:
                self._separable = is_separable(self.problem)
        if self._separable:
            return "separable" if self._has_levelled(after) else None
        if not self.problem.model.traits.settles and self._has_levelled(after):
            return "converged" if self._is_close(after) else "level"

        # θ's error is at least its next step, so the full test can wait until steps are tiny.
        pace = _pace(before, after)
        is_slow = pace <= 10 * self.judge.goal * np.abs(after.theta).max()
        is_noise = after.loss >= before.loss and pace >= _pace(*self.checkpoints[-3:][:2]) / 2
        if not (is_slow or is_noise):
            return None
        previous, self._distance = self._distance, self.judge.distance(*after[1:])
        stalled = pace == 0 or self._distance.rounding >= previous.rounding / 1.5
        if self.judge.is_exact(self._distance) or (stalled and self.judge.is_close(self._distance)):
            return "converged"
        is_still = np.array_equal(self.trainer.run(after.theta, after.lr, 1), after.theta)
        return "stuck" if is_still else None

    def _has_levelled(self, point: Point) -> bool:
        """In the second half of the run, a step gained under two millionths of the first loss."""
        halfway = next(p for p in reversed(self.checkpoints) if p.step <= point.step // 2)
        gain = halfway.loss - point.loss
        return point.step >= 1024 and gain < 1e-6 * point.step * abs(self.checkpoints[0].loss)


def _pace(before: Point, after: Point) -> float:
    return float(np.abs(after.theta - before.theta).max()) / (after.step - before.step)


def _is_finite(point: Point) -> bool:
    return bool(np.isfinite(point.loss) and np.isfinite(point.theta).all())
