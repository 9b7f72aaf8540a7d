"""Drive a trainer in growing chunks. Between them: record, test, report progress, allow Ctrl-C."""

from collections.abc import Callable
from time import perf_counter

import numpy as np

from ...core.optimizers import Momentum
from ...core.support.errors import InputError
from ...core.support.updates import advance, is_plain
from ...core.trainer import Trainer
from ..problem import SMALL, Problem
from .chunk import Chunk, Gradients
from .learning_rate import LearningRate
from .momentum import is_contracting_fast, may_add_momentum, needs_restart, next_rule
from .run import Outcome, Point, Run, first_point
from .stopping import StoppingRules, step_cap

Progress = Callable[[str, int, int | None], None]  # who, steps done, steps in all if known

LATENCY = 0.2  # seconds in one call of a trainer, at most: compiled code cannot be interrupted


class Descent:
    def __init__(
        self, problem: Problem, trainer: Trainer, progress: Progress | None = None
    ) -> None:
        self.problem, self.trainer, self.progress = problem, trainer, progress
        self.is_small = problem.work <= SMALL
        self.records: list[Point] = []
        self.checkpoints: list[Point] = []
        self.rules = StoppingRules(problem, trainer, self.checkpoints)
        # What every backend does alike, by the step reached. A retry replaces its first try.
        self.seconds: dict[int, float] = {}
        self._total = problem.options.steps
        self._stride = 1  # steps per call of the trainer

    def lead(self) -> Run:
        """Run for the steps asked, or until there is a reason to stop."""
        return self._guarded(self._lead)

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
        gradients, adds_momentum = Gradients(self.trainer), may_add_momentum(self.problem)
        rule, restart = self.checkpoints[0].optimizer, False
        while (before := self.checkpoints[-1]).step < end:
            start = before.going_on(lr.value, rule, restart)
            after = self._advance(start, min(end, self._chunk_end(start)))
            chunk = Chunk(start, after, gradients)
            can_restart = self.problem.options.lr is None and not (restart or is_plain(rule))
            if (lr.can_fall or can_restart) and self.rules.rose(chunk):
                self.records = [point for point in self.records if point.step <= before.step]
                restart = lr.retreat(can_restart=can_restart) or restart
                if lr.is_exhausted:
                    return self.rules.final_outcome("stuck")
                continue
            if self.rules.blew_up(after):
                return "diverged"
            self.checkpoints.append(after)
            if self._total is None and (outcome := self.rules.reason_to_stop(chunk)):
                return outcome
            if after.step < end:
                lr.revise(chunk)
            if adds_momentum and not is_contracting_fast(self.checkpoints):
                rule = next_rule(self.problem, chunk, lr.ceiling)
            restart = needs_restart(after.optimizer, rule)
            if restart:
                lr.suit_added_momentum(chunk, rule)
        lowest = min(point.loss for point in self.checkpoints)
        if self.rules.is_unstable(before) and before.loss > lowest:
            return "diverged"
        if self._total is not None:
            return "completed"
        return self.rules.final_outcome("capped")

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

    def _chunk_end(self, start: Point) -> int:
        """Chunks grow with the run and end on every power of two. Large data gets fewer."""
        halvings = 2 if self.is_small else 1 if self._total is None else 0
        power, rule = start.step.bit_length() - 1 - halvings, start.optimizer
        if self._total is None and not is_plain(rule):
            # A rule with a memory needs more frequent correction, but time to show its effect.
            memory = 1 / (1 - rule.momentum) if isinstance(rule, Momentum) else 32
            power = min(power, max(round(np.log2(2 * memory)), 3, power - 2))
        length = 2 ** max(0, power)
        return (start.step // length + 1) * length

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
        step, theta, state, entered = point.step, point.theta, point.state, perf_counter()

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
        last = reached()
        self.seconds[end] = perf_counter() - entered
        return last
