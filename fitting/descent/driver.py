"""Drive a trainer in growing chunks. Between them: record, test, report progress, hear Ctrl-C."""

from collections.abc import Callable
from dataclasses import replace
from time import perf_counter

import numpy as np

from ...core.support.errors import InputError
from ...core.support.updates import advance, is_plain
from ...core.trainer import Trainer
from ..problem import Problem
from .learning_rate import LearningRate
from .run import Outcome, Point, Run, first_point
from .stopping import StoppingRules, step_cap

Progress = Callable[[str, int, int | None], None]  # who, steps done, steps in all if known

SMALL = 200_000  # work in a step up to which each of the first thousand steps is recorded
LATENCY = 0.2  # seconds in one call of a trainer, at most: compiled code cannot hear Ctrl-C


class Descent:
    def __init__(
        self, problem: Problem, trainer: Trainer, progress: Progress | None = None
    ) -> None:
        self.problem, self.trainer, self.progress = problem, trainer, progress
        self.is_small = problem.work <= SMALL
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
        end = run.records[-1]
        with np.errstate(all="ignore"):
            is_saddle = self.rules.test.is_saddle(end._replace(lr=min(end.lr, run.records[0].lr)))
        return replace(run, outcome="saddle") if is_saddle else run

    def follow(self, leader: Run) -> Run:
        """Take the steps that another backend took, at the same learning rates."""
        self._total = leader.checkpoints[-1].step
        return self._guarded(lambda: self._follow(leader))

    def _guarded(self, descend: Callable[[], Outcome]) -> Run:
        with self.trainer.settings(), np.errstate(all="ignore"):
            start = first_point(self.trainer, self.problem.options.first_optimizer)
            start = start._replace(loss=float(self.trainer.loss(start.theta)))
            self.records = [start]
            self.checkpoints.append(start)
            if not np.isfinite(start.loss):
                raise InputError(
                    f"{self.problem.objective.name}'s loss is {start.loss} at the start, "
                    f"on the {self.trainer.name} backend. "
                    "Choose another start, or check the loss for a log, root or division at 0."
                )
            try:
                outcome = descend()
            except KeyboardInterrupt:
                outcome = "interrupted"
        last = max(self.checkpoints[-1], self.records[-1], key=lambda point: point.step)
        for points in (self.records, self.checkpoints):
            if points[-1].step < last.step:
                points.append(last)
        return Run(outcome, self.records, self.checkpoints)

    def _lead(self) -> Outcome:
        lr = LearningRate(self.problem, self.trainer, self.checkpoints[0])
        self.checkpoints[0] = self.records[0] = self.records[0]._replace(lr=lr.value)
        end = step_cap(self.problem) if self._total is None else self._total
        restart = False
        while (before := self.checkpoints[-1]).step < end:
            start = before.going_on(lr.value, before.optimizer, restart)
            after = self._advance(start, min(end, self._chunk_end(before.step)))
            if lr.can_fall and self.rules.rose(before, after):
                self.records = [point for point in self.records if point.step <= before.step]
                # Momentum that points uphill raises the loss at any learning rate: drop it first.
                if restart or is_plain(before.optimizer):
                    lr.halve()
                restart = not is_plain(before.optimizer)
                if lr.value < 1e-30 * self.checkpoints[0].lr:
                    return "stuck"
                continue
            if self.rules.blew_up(after):
                return "diverged"
            self.checkpoints.append(after)
            restart = False
            if self._total is None and (outcome := self.rules.reason_to_stop(before, after)):
                return outcome
            if after.step < end:
                lr.revise(before, after)
        lowest = min(point.loss for point in self.checkpoints)
        if self.rules.is_unstable(before) and before.loss > lowest:
            return "diverged"
        if self._total is not None:
            return "completed"
        return "converged" if self.rules.is_close(before) else "capped"

    def _follow(self, leader: Run) -> Outcome:
        self.checkpoints[0] = self.records[0] = self.records[0]._replace(lr=leader.records[0].lr)
        for goal in leader.checkpoints[1:]:
            after = self._advance(self.checkpoints[-1].heading_for(goal), goal.step)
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

    def _advance(self, point: Point, end: int) -> Point:
        """Step on to `end`, recording on the way. Stop early if the run blows up."""
        every = self.problem.options.record_every
        while point.step < end:
            if every:
                stop = min(end, (point.step // every + 1) * every)
            else:
                stop = point.step + 1 if self.is_small and point.step < 1000 else end
            point = self._steps(point, stop)
            if point.is_finite and (not every or stop % every == 0):
                self.records.append(point._replace(state=None))
            if self.rules.blew_up(point):
                break
        return point

    def _steps(self, point: Point, end: int) -> Point:
        step, theta, state = point.step, point.theta, point.state

        def reached() -> Point:
            loss = float(self.trainer.loss(theta))
            return point._replace(step=step, theta=theta, loss=loss, state=state)

        while step < end:
            count, began = min(self._stride, end - step), perf_counter()
            try:
                theta, state = advance(self.trainer, point.optimizer, theta, state, point.lr, count)
            except KeyboardInterrupt:
                if step > point.step and (so_far := reached()).is_finite:
                    self.records.append(so_far)
                raise
            self._stride = max(1, int(LATENCY * count / (perf_counter() - began + 1e-9)))
            step += count
            if self.progress:
                self.progress(self.trainer.name, step, self._total)
        return reached()
