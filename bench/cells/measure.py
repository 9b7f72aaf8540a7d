"""One cell's measurements, as its own process takes them, in the order of these methods."""

import pickle
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import psutil

from ...backends.checks.reference import Expected, Reference
from ...backends.registry import build, find_backend
from ...core.optimizers import PLAIN_DESCENT
from ...core.support.timing import Timer, TimeSample, seconds, seconds_per_call
from ...core.trainer import Trainer
from ...fitting.descent.learning_rate import LearningRate
from ...fitting.descent.run import first_point
from ...fitting.problem import Problem
from ...verify.crosscheck import on_few_rows
from ...verify.mismatch import Mismatched, Place
from ...verify.step_checker import StepChecker
from ...verify.update_tolerance import StepInputs
from ..machine import kernels, peak_bytes

LONGEST_REPLAY = 1000  # steps of a timed run that are taken again, one at a time


def stable_lr(problem: Problem, trainer: Trainer) -> float:
    """Return a small learning rate: unlike `fit`, a timed run cannot lower it later."""
    return LearningRate(problem, trainer, first_point(trainer, PLAIN_DESCENT)).value / 16


class CellRunner:
    problem: Problem
    trainer: Trainer

    def __init__(self, launched: float) -> None:
        self._launched = launched

    def start(self, backend: bytes, mode: str, problem: str, lr: float | None) -> float:
        """Import, set up and take a first step, timing each. Return the learning rate."""
        trainer_class = find_backend(pickle.loads(backend), mode)
        self._import_seconds, self._kernels = perf_counter() - self._launched, kernels()
        with Path(problem).open("rb") as file:
            self.problem = pickle.load(file)
        self._bytes_before = psutil.Process().memory_info().rss

        began = perf_counter()
        self.trainer = build(trainer_class, self.problem.objective, self.problem.options.threads)
        self._build_seconds = perf_counter() - began
        self._start = self.trainer.initial_theta()
        self._first_step_seconds = seconds(lambda: self.trainer.run(self._start.copy(), 0.0, 1))

        self._lr = lr or stable_lr(self.problem, self.trainer)
        self._timer = Timer(self._descend)
        return self._lr

    def sample(self) -> TimeSample:
        return self._timer.sample()

    def figures(self, step_seconds: float) -> dict[str, Any]:
        """Return the fields of a Measurement that are not samples."""
        peak = peak_bytes()
        with self.trainer.settings():
            gradient_cost = self._cost(self.trainer.gradient) / self._cost(self.trainer.loss)
        return {
            "steps_per_sample": self._timer.steps,
            "import_seconds": self._import_seconds,
            "setup_seconds": self._build_seconds,
            "compile_seconds": max(self._first_step_seconds - step_seconds, 0.0),
            "peak_bytes": peak,
            "added_bytes": max(peak - self._bytes_before, 0),
            "gradient_cost": gradient_cost,
            "dtype": np.asarray(self._reached).dtype.name,
            "kernels": self._kernels,
        }

    @np.errstate(all="ignore")
    def cross_check(self) -> str | None:
        """Compare the trainer that was timed with the reference. Return any mismatch."""
        objective = self.problem.objective
        reached, steps = np.asarray(self._reached), self._timer.steps
        if reached.dtype != objective.dtype:
            return f"It was asked for {objective.dtype}, and returned θ in {reached.dtype}."
        reference = Reference(objective)
        few_rows = on_few_rows(objective) or reference
        start, end = (
            Expected(reference, theta, few_rows.rounding(theta)) for theta in (self._start, reached)
        )
        checker = StepChecker(self.trainer.name, self.trainer, reference, self.problem)
        first, place = (
            StepInputs(start.theta, (), PLAIN_DESCENT, self._lr),
            Place(0, "the timed run"),
        )
        try:
            for expected, step in ((start, 0), (end, steps)):
                checker.gradient(expected, place._replace(step=step))
                checker.update(
                    expected, first._replace(theta=expected.theta), place._replace(step=step)
                )
            checker.loop(start, first, int(np.clip(steps, 2, LONGEST_REPLAY)), place)
        except Mismatched as found:
            return str(found.mismatch)
        if not (start.is_finite and end.is_finite):
            return "The gradient is not finite on the timed run, so nothing could be checked."
        return None

    def _descend(self, steps: int) -> None:
        # Taking the values waits for a backend that returns before its work is done.
        self._reached = np.asarray(self.trainer.run(self._start.copy(), self._lr, steps))

    def _cost(self, function: Callable[[np.ndarray], object]) -> float:
        return seconds_per_call(lambda: np.asarray(function(self._start)))
