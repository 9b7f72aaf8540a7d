"""One backend on one problem, with a note of what each stage cost."""

from time import perf_counter

import numpy as np

from ..backends.registry import Backend, build, find_backend
from ..core.support.timing import SAMPLES, Timer, Timing
from ..core.support.updates import advance
from ..core.trainer import Trainer
from .descent.driver import Descent, Progress
from .descent.run import Run, first_point
from .families.table import TableProblem
from .problem import Problem
from .result import Fit
from .table_result import TableFit


class Runner:
    problem: Problem
    trainer: Trainer

    def __init__(self, backend: Backend, mode: str) -> None:
        began = perf_counter()
        self.backend = find_backend(backend, mode)
        self._import_seconds, self._setup_seconds = perf_counter() - began, 0.0

    def set_up(self, problem: Problem, *, warm_up: bool) -> None:
        """Build the trainer. A warm-up step brings any compiling into the set-up time."""
        began, optimizer = perf_counter(), problem.options.first_optimizer
        self.problem = problem
        self.trainer = build(self.backend, problem.objective, problem.options.threads, optimizer)
        if warm_up:
            start = first_point(self.trainer, optimizer)
            advance(self.trainer, optimizer, start.theta, start.state, 0.0, 1)
        self._setup_seconds = perf_counter() - began

    def descend(self, progress: Progress | None, leader: Run | None = None) -> Run:
        descent = Descent(self.problem, self.trainer, progress)
        return descent.lead() if leader is None else descent.follow(leader)

    def timing(self, run: Run, *, with_speed: bool) -> Timing:
        if not with_speed:
            return Timing(self._import_seconds, self._setup_seconds, None, None)
        trainer, end = self.trainer, run.checkpoints[-1]
        timer = Timer(
            lambda steps: advance(trainer, end.optimizer, end.theta, end.state, end.lr, steps)
        )
        with np.errstate(all="ignore"):
            speed, steps = 1 / timer.step_seconds(), SAMPLES * timer.steps
        rows = speed * self.problem.design.rows if isinstance(self.problem, TableProblem) else None
        return Timing(self._import_seconds, self._setup_seconds, speed, rows, steps)

    def result(self, run: Run) -> Fit:
        name, mode = self.backend.name, self.backend.mode
        if isinstance(self.problem, TableProblem):
            return TableFit(self.problem, run, name, mode)
        return Fit(self.problem, run, name, mode)
