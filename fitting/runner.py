"""One backend on one problem, with a note of what each stage cost."""

from functools import partial
from time import perf_counter

import numpy as np

from ..backends.registry import Backend, build, find_backend
from ..core.support.timing import SAMPLES, Timer, Timing
from ..core.trainer import Trainer
from .descent.driver import Descent, Progress
from .descent.run import Run
from .problem import Problem
from .result import Fit


class Runner:
    problem: Problem
    trainer: Trainer

    def __init__(self, backend: Backend, mode: str) -> None:
        began = perf_counter()
        self.backend = find_backend(backend, mode)
        self._import_seconds, self._setup_seconds = perf_counter() - began, 0.0

    def set_up(self, problem: Problem, *, warm_up: bool) -> None:
        """Build the trainer. A warm-up step brings any compiling into the set-up time."""
        began = perf_counter()
        self.problem, self.trainer = problem, build(self.backend, problem)
        if warm_up:
            self.trainer.run(self.trainer.initial_theta(), 0.0, 1)
        self._setup_seconds = perf_counter() - began

    def fit(self, progress: Progress | None, leader: Run | None = None) -> Fit:
        descent = Descent(self.problem, self.trainer, progress)
        run = descent.lead() if leader is None else descent.follow(leader)
        return Fit(self.problem, run, self.trainer.name, self.trainer.mode)

    def timing(self, fit: Fit, *, with_speed: bool) -> Timing:
        if not with_speed:
            return Timing(self._import_seconds, self._setup_seconds, None, None)
        timer = Timer(partial(self.trainer.run, fit.theta, fit.lr))
        with np.errstate(all="ignore"):
            speed, steps = 1 / timer.step_seconds(), SAMPLES * timer.steps
        return Timing(
            self._import_seconds, self._setup_seconds, speed, speed * fit.rows_used, steps
        )
