"""One backend on one problem, with a note of what each stage cost."""

import sys
from dataclasses import replace
from statistics import median
from time import perf_counter

import numpy as np

from ..backends.registry import Backend, build, find_backend
from ..core.support.timing import SAMPLES, Timer, wait_until_idle
from ..core.support.updates import advance
from ..core.trainer import Trainer
from .descent.driver import Descent, Progress
from .descent.run import Run, first_point
from .families.table import TableProblem
from .problem import Problem
from .result import Fit
from .table_result import TableFit
from .timing import Timing


class Runner:
    problem: Problem
    trainer: Trainer

    def __init__(self, backend: Backend, mode: str) -> None:
        loaded, began = {"torch", "jax"} & set(sys.modules), perf_counter()
        self.backend = find_backend(backend, mode)
        self._import_seconds, self._already_imported = (
            perf_counter() - began,
            self.backend.name in loaded,
        )
        self._setup_seconds = self._descent_seconds = 0.0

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
        run = descent.lead() if leader is None else descent.follow(leader)
        self._descent_seconds = sum(descent.seconds.values())
        return run

    def timing(self, run: Run, *, with_speed: bool) -> Timing:
        timing = Timing(
            self._import_seconds, self._already_imported, self._setup_seconds, self._descent_seconds
        )
        if not with_speed:
            return timing
        trainer, end = self.trainer, run.checkpoints[-1]
        timer = Timer(
            lambda steps: advance(trainer, end.optimizer, end.theta, end.state, end.lr, steps)
        )
        wait_until_idle()
        with np.errstate(all="ignore"):
            samples = sorted(timer.sample().step_seconds for _ in range(SAMPLES))
        speed = 1 / median(samples)
        rows = speed * self.problem.design.rows if isinstance(self.problem, TableProblem) else None
        return replace(
            timing,
            steps_per_second=speed,
            rows_per_second=rows,
            spread=samples[-2] / samples[1],
            timed_steps=SAMPLES * timer.steps,
        )

    def result(self, run: Run) -> Fit:
        name, mode = self.backend.name, self.backend.mode
        if isinstance(self.problem, TableProblem):
            return TableFit(self.problem, run, name, mode)
        return Fit(self.problem, run, name, mode)
