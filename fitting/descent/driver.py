"""Drive a trainer in growing chunks. Between them: record, test, report progress, hear Ctrl-C."""

from collections.abc import Callable
from dataclasses import replace
from time import perf_counter

import numpy as np

from ...core.support.errors import InputError
from ...core.trainer import Trainer
from ..problem import Problem
from .rate import Rate
from .run import Outcome, Point, Run
from .stopping import StoppingRules, step_cap

Progress = Callable[[str, int, int | None], None]  # who, steps done, steps in all if known

SMALL = 200_000  # rows × parameters up to which each of the first thousand steps is recorded
LATENCY = 0.2  # seconds in one call of a trainer, at most: compiled code cannot hear Ctrl-C


class Descent:
    def __init__(
        self, problem: Problem, trainer: Trainer, progress: Progress | None = None
    ) -> None:
        self.problem, self.trainer, self.progress = problem, trainer, progress
        self.is_small = problem.design.rows * trainer.size <= SMALL
        self.records: list[Point] = []
        self.checkpoints: list[Point] = []
        self.rules = StoppingRules(problem, trainer, self.checkpoints)
        self._total = problem.options.steps
        self._stride = 1  # steps per call of the trainer

    def lead(self) -> Run:
        """Run for the steps asked, or until there is a reason to stop."""
        run = self._guarded(self._lead)
        if run.outcome != "converged":
            return run
        _, theta, loss, lr = run.records[-1]
        with np.errstate(all="ignore"):
            is_saddle = self.rules.judge.is_saddle(theta, loss, min(lr, run.records[0].lr))
        return replace(run, outcome="saddle") if is_saddle else run

    def follow(self, leader: Run) -> Run:
        """Take the steps that another backend took, at the same rates."""
        self._total = leader.checkpoints[-1].step
        return self._guarded(lambda: self._follow(leader))

    def _guarded(self, descend: Callable[[], Outcome]) -> Run:
        with self.trainer.settings(), np.errstate(all="ignore"):
            theta = self.trainer.as_theta(self.problem.start)
            self.records = [Point(0, theta, float(self.trainer.loss(theta)), np.nan)]
            self.checkpoints.append(self.records[0])
            if not np.isfinite(self.records[0].loss):
                raise InputError(
                    f"{self.problem.model.name}'s loss is {self.records[0].loss} at the start, "
                    f"on the {self.trainer.name} backend. "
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
            if rate.can_fall and self.rules.rose(before, after):
                self.records = [point for point in self.records if point.step <= before.step]
                rate.halve()
                if rate.value < 1e-30 * self.checkpoints[0].lr:
                    return "stuck"
                continue
            if self.rules.blew_up(after):
                return "diverged"
            self.checkpoints.append(after)
            if self._total is None and (outcome := self.rules.reason_to_stop(before, after)):
                return outcome
            if after.step < end:
                rate.revise(before.theta, after.theta, after.step - before.step)
        lowest = min(point.loss for point in self.checkpoints)
        if self.rules.is_unstable(before.lr) and before.loss > lowest:
            return "diverged"
        if self._total is not None:
            return "completed"
        return "converged" if self.rules.is_close(before) else "capped"

    def _follow(self, leader: Run) -> Outcome:
        self.checkpoints[0] = self.records[0] = self.records[0]._replace(lr=leader.records[0].lr)
        for goal in leader.checkpoints[1:]:
            after = self._advance(self.checkpoints[-1], goal.step, goal.lr)
            if self.rules.blew_up(after):
                return "diverged"
            self.checkpoints.append(after)
        if leader.outcome == "converged" and not self.rules.is_close(self.checkpoints[-1]):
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
            if point.is_finite and (not every or stop % every == 0):
                self.records.append(point)
            if self.rules.blew_up(point):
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
                if step > point.step and reached.is_finite:
                    self.records.append(reached)
                raise
            self._stride = max(1, int(LATENCY * count / (perf_counter() - began + 1e-9)))
            step += count
            if self.progress:
                self.progress(self.trainer.name, step, self._total)
        return theta
