"""Steps of gradient descent, on a model of a table or on any objective."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...backends.base import FrameworkTrainer
from ...backends.checks.evaluation import Evaluator, with_numpy_function
from ...backends.checks.reference import Expected, Reference
from ...backends.registry import build, find_backend
from ...core.optimizers import PLAIN_DESCENT
from ...core.support.table_objective import TableObjective, is_built_in
from ...core.support.timing import seconds_per_call
from ...core.trainer import Trainer
from ...fitting.descent.learning_rate import LearningRate
from ...fitting.descent.run import first_point
from ...fitting.families.table import TableProblem
from ...fitting.problem import Problem
from .base import Candidate, Subject, Task

LONGEST_REPLAY = 1000  # steps of a timed run that are taken again, one at a time


def stable_lr(problem: Problem, trainer: Trainer) -> float:
    """Return a small learning rate: unlike `fit`, a timed run cannot lower it later."""
    return LearningRate(problem, trainer, first_point(trainer, PLAIN_DESCENT)).value / 16


def trainer_class(candidate: Candidate) -> type[Trainer]:
    return find_backend(candidate.framework or pickle.loads(candidate.trainer), candidate.mode)


@dataclass
class TableDescent(Subject):
    problem: TableProblem

    def __post_init__(self) -> None:
        # The encoder of new rows is left behind, so that no cell has to import pandas.
        self.problem = replace(self.problem, data=replace(self.problem.data, encode=None))

    def cell_bytes(self, operation: str) -> int:
        design = self.problem.design
        data = design.features.nbytes + design.rows * design.row_bytes  # as given, and as laid out
        width = len(self.problem.start) // design.columns
        return 2 * data + 4 * design.rows * width * design.dtype.itemsize  # the check copies it

    def task(self, candidate: Candidate, operation: str) -> Task:
        return Steps(self.problem, candidate)


class Steps(Task):
    """trigrad's trials of a user's code are kept off the clock: they are not the framework's."""

    def __init__(self, problem: Problem, candidate: Candidate) -> None:
        self.problem, backend, objective = problem, trainer_class(candidate), problem.objective
        self._try_out = partial(build, backend, objective, problem.options.threads)
        with self._explaining_errors():
            if backend.name not in ("torch", "jax"):
                objective = with_numpy_function(objective)
            self.trainer = backend(objective, problem.options.threads)
        self._start, self._lr = self.trainer.initial_theta(), 0.0

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self._try_out()
            raise

    def first(self) -> None:
        with self._explaining_errors():
            self.repeat(1)

    def answer(self) -> Any:
        if not (is_built_in(self.problem.objective) and isinstance(self.trainer, FrameworkTrainer)):
            self._try_out()

    def choose_lr(self, known: float | None) -> float:
        self._lr = known or stable_lr(self.problem, self.trainer)
        return self._lr

    def repeat(self, times: int) -> None:
        # Taking the values waits for a backend that returns before its work is done.
        self._reached = np.asarray(self.trainer.run(self._start.copy(), self._lr, times))

    @property
    def dtype(self) -> str:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self._reached.dtype.name

    def figures(self) -> dict[str, float]:
        def cost(function: Callable[[np.ndarray], object]) -> float:
            return seconds_per_call(lambda: np.asarray(function(self._start)))

        with self.trainer.settings():
            return {"gradient_cost": cost(self.trainer.gradient) / cost(self.trainer.loss)}

    @np.errstate(all="ignore")
    def check_timed_run(self, times: int) -> str | None:
        # Imported here, or they would count in every framework's import time.
        from ...verify.crosscheck import on_few_rows
        from ...verify.mismatch import Mismatched, Place
        from ...verify.step_checker import StepChecker
        from ...verify.update_tolerance import StepInputs

        objective = self.problem.objective
        reference = self._reference()
        few_rows = on_few_rows(objective) or reference
        start, end = (
            Expected(reference, theta, few_rows.rounding(theta))
            for theta in (self._start, self._reached)
        )
        checker = StepChecker(self.trainer.name, self.trainer, reference, self.problem)
        first = StepInputs(start.theta, (), PLAIN_DESCENT, self._lr)
        try:
            for expected, step in ((start, 0), (end, times)):
                place = Place(step, "the timed run")
                checker.gradient(expected, place)
                checker.update(expected, first._replace(theta=expected.theta), place)
            steps = int(np.clip(times, 2, LONGEST_REPLAY))
            checker.loop(start, first, steps, Place(0, "the timed run"))
        except Mismatched as found:
            return str(found.mismatch)
        if not (start.is_finite and end.is_finite):
            return "The gradient is not finite on the timed run, so nothing could be checked."
        return None

    def _reference(self) -> Reference:
        """A user's hand gradient may be the thing that is wrong, so it judges no other backend."""
        objective, trainer = self.problem.objective, self.trainer
        if not isinstance(objective, TableObjective) and isinstance(trainer, FrameworkTrainer):
            # This framework's gradient has passed the function's own cross-check.
            return Reference(objective, Evaluator(objective, trainer.adapter))
        reference = Reference(objective)
        if is_built_in(objective) or not objective.gradient:
            return reference
        return reference.by(next(iter(reference.autodiff), None))
