"""Choose where to check the backends, and hold their free runs against each other."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np

from ..backends.checks.reference import Expected, Reference, displacements
from ..backends.registry import build
from ..core.objective import Objective
from ..core.support.table_objective import is_row_mean
from ..core.support.updates import initial_state
from ..core.trainer import Trainer
from ..fitting.descent.run import Point
from ..fitting.problem import Problem
from .mismatch import Mismatch, Mismatched, Place
from .step_checker import StepChecker
from .update_tolerance import StepInputs

LARGE = 500_000  # work in a step from which most checks use a sample of the rows, or fewer points
SAMPLE = 256
RUN, DISPLACED = "the run", "a short descent from a displaced θ"


class CrossCheck:
    """Call `before` on the trainers, run them, then call `after` on their runs."""

    def __init__(self, problem: Problem, trainers: dict[str, Trainer]) -> None:
        self.problem, self.objective = problem, problem.objective
        self.reference = Reference(self.objective)
        self.checkers = {
            name: StepChecker(name, trainer, self.reference, problem)
            for name, trainer in trainers.items()
        }
        self.is_large = problem.work > LARGE and (self.reference.rows or np.inf) > 4 * SAMPLE
        self._few_rows = on_few_rows(self.objective) if self.is_large else None
        self.mismatches: dict[str, Mismatch] = {}  # by the backend whose check failed
        self.used: dict[str, dict[int, float]] = {name: {} for name in trainers}
        self.amplifies = False
        # For each backend and entry, the least relative fault that a check would have caught.
        self._visible = {name: np.full(len(problem.start), np.inf) for name in trainers}
        self._start = self._expected(problem.start.astype(self.objective.dtype))

    @np.errstate(all="ignore")
    def before(self) -> None:
        """Check the first gradient, so that a faulty backend does not choose the learning rate."""
        for name, checker in self.checkers.items():
            with self._noting(name):
                self.used[name][0] = checker.gradient(self._start, Place(0, RUN))

    @np.errstate(all="ignore")
    def after(self, runs: dict[str, list[Point]], leader: str, lr: float) -> None:
        # A run that starts at its optimum, or gets there at once, shows few faults.
        nearby = map(self._expected, displacements(self.objective, runs[leader][-1].theta))
        displaced = next((expected for expected in nearby if expected.is_finite), self._start)
        for name, checker in self._unfaulted():
            with self._noting(name):
                self._along_run(checker, runs[name], lr)
                self._short_descent(checker, displaced, lr / 4, DISPLACED)
                self._note_sensitivity(checker, self._start)
        if self.objective.dtype != np.float64:
            self._in_float64(displaced.theta.astype(np.float64), lr / 4)
        self._on_sample(runs[leader], displaced.theta, lr)
        for name, _ in self._unfaulted():
            if name != leader and leader not in self.mismatches:
                self._free_runs({key: runs[key] for key in (leader, name)})

    @property
    def sensitivity(self) -> float | None:
        """A relative fault of this size, in any entry of any backend's gradient, would show."""
        visible = np.array([*self._visible.values()])
        return float(visible[np.isfinite(visible)].max(initial=0)) or None

    @property
    def faulty(self) -> set[str]:
        return {mismatch.backend for mismatch in self.mismatches.values()}

    @property
    def first_mismatch(self) -> Mismatch | None:
        found = self.mismatches.values()
        return min(found, key=lambda mismatch: (mismatch.where != RUN, mismatch.step), default=None)

    def _along_run(self, checker: StepChecker, run: list[Point], lr: float) -> None:
        checker.update(self._start, self._first_step(self._start, lr), Place(0, RUN))
        if self._few_rows:
            return
        passed = run[0]
        for point in _landmarks(run)[-1 if self.is_large else 0 :]:
            expected, place = self._expected(point.theta), Place(point.step, RUN)
            try:
                self.used[checker.name][point.step] = checker.gradient(expected, place)
                checker.update(expected, _step_from(point), place)
            except Mismatched:  # an earlier step may have failed first
                for a, b in pairwise(p for p in run if passed.step <= p.step <= point.step):
                    checker.each_step(
                        _step_from(a.heading_for(b)), b.step - a.step, Place(a.step, RUN)
                    )
                raise
            passed = point

    def _short_descent(self, checker: StepChecker, start: Expected, lr: float, where: str) -> None:
        is_cheap = not self.is_large or checker.reference is not self.reference
        step, place = self._first_step(start, lr), Place(0, where)
        checker.gradient(start, place)
        if is_cheap or not self._few_rows:
            checker.each_step(step, 8, place)
        for steps in (2, 3, 67) if is_cheap else (2,):
            checker.loop(start, step, steps, place)
        if checker.trainer.dtype == np.float64:
            checker.loss(start, place)
        self._note_sensitivity(checker, start)

    def _in_float64(self, theta: np.ndarray, lr: float) -> None:
        """float32's tolerance for a long sum is wide enough to hide a dropped block of rows."""
        reference = Reference(self.objective.astype(np.float64))
        few_rows = on_few_rows(reference.objective) if self.is_large else None
        expected = Expected(reference, theta, few_rows and few_rows.rounding(theta))
        step, place = self._first_step(expected, lr), Place(0, f"{DISPLACED}, in float64")
        for name, checker in self._rebuilt(reference):
            with self._noting(name):
                checker.gradient(expected, place)
                checker.update(expected, step, place)
                checker.loop(expected, step, 2, place)
                checker.loss(expected, place)
                self._note_sensitivity(checker, expected)

    def _on_sample(self, run: list[Point], displaced: np.ndarray, lr: float) -> None:
        """A sample is cheap, can be checked in float64, and has no orthogonal columns.

        Whitened columns hide a non-simultaneous update, since no weight affects another's gradient.
        """
        objective, at_once = self.objective, self.problem.options.steps is None and run[-1].step < 8
        is_wanted = self.is_large or objective.dtype != np.float64 or at_once
        if not (is_wanted and is_row_mean(objective) and objective.design.rows > 1):
            return
        rows = min(SAMPLE, objective.design.rows * 3 // 4)
        reference = Reference(objective.on(objective.design.sample(rows)).astype(np.float64))
        points = [run[0]._replace(lr=lr), *_landmarks(run)] if self.is_large else []
        along = [(p, Expected(reference, p.theta.astype(np.float64))) for p in points]
        start = Expected(reference, displaced.astype(np.float64))
        on_sample = f", on {rows} of the rows in float64"
        for name, checker in self._rebuilt(reference):
            with self._noting(name):
                for point, expected in along:
                    place = Place(point.step, RUN + on_sample)
                    self.used[name][point.step] = checker.gradient(expected, place)
                    checker.update(
                        expected, _step_from(point._replace(theta=expected.theta)), place
                    )
                self._short_descent(checker, start, lr / 4, DISPLACED + on_sample)

    def _rebuilt(self, reference: Reference) -> Iterator[tuple[str, StepChecker]]:
        """Yield checkers of the same backends, on the rows and dtype of another reference."""
        for name, old in self._unfaulted():
            trainer = build(type(old.trainer), reference.objective, old.trainer.threads)
            yield name, StepChecker(name, trainer, reference, self.problem)

    def _note_sensitivity(self, checker: StepChecker, passed: Expected) -> None:
        """A fault must exceed the widest tolerance, even where rounding takes as much off it."""
        is_costly = self._few_rows and passed.reference.rows == self.reference.rows
        if checker.trainer.dtype != np.float64 or is_costly:
            return
        passed.refine()
        if passed.is_finite:
            least = 2 * passed.tolerance(checker.trainer) / np.abs(passed.gradient)
            self._visible[checker.name] = np.fmin(self._visible[checker.name], least)

    def _free_runs(self, runs: dict[str, list[Point]]) -> None:
        """A stable descent drifts by at most the sum of its steps' tolerances. Explain any more."""
        (leader, ours), (name, theirs) = runs.items()
        checkers = [self.checkers[key] for key in runs]
        expected, budget = self._start, 0.0

        def allowed(before: Point, after: Point) -> float:
            larger = np.maximum(np.abs(before.theta), np.abs(after.theta))
            step = _step_from(before.heading_for(after)._replace(theta=larger))
            each = (checker.step_tolerance(expected, step)[: len(larger)] for checker in checkers)
            return (after.step - before.step) * float(sum(map(np.linalg.norm, each)))

        for number in range(1, min(len(ours), len(theirs))):
            before, after = ours[number - 1], ours[number]
            steps = after.step - before.step
            gap = np.linalg.norm(after.theta.astype(np.float64) - theirs[number].theta)
            if not gap <= budget + allowed(before, after):
                expected = self._expected(before.theta)
            budget += allowed(before, after)
            if not gap <= budget:
                for key, checker in zip(runs, checkers, strict=True):
                    step = _step_from(runs[key][number - 1].heading_for(after))
                    with self._noting(key):
                        checker.each_step(step, steps, Place(before.step, RUN))
                        checker.loop(
                            self._expected(step.theta), step, steps, Place(before.step, RUN)
                        )
                self.amplifies |= not {leader, name} & set(self.mismatches)
                return

    def _first_step(self, start: Expected, lr: float) -> StepInputs:
        optimizer = self.problem.options.first_optimizer
        return StepInputs(start.theta, initial_state(optimizer, start.theta), optimizer, lr)

    @np.errstate(all="ignore")
    def _expected(self, theta: np.ndarray) -> Expected:
        return Expected(self.reference, theta, self._few_rows and self._few_rows.rounding(theta))

    def _unfaulted(self) -> list[tuple[str, StepChecker]]:
        return [pair for pair in self.checkers.items() if pair[0] not in self.mismatches]

    @contextmanager
    def _noting(self, name: str) -> Iterator[None]:
        try:
            yield
        except Mismatched as found:
            self.mismatches.setdefault(name, found.mismatch)


def on_few_rows(objective: Objective) -> Reference | None:
    """Return a reference that estimates the rounding cheaply, if the loss is a mean over rows."""
    return (
        Reference(objective.on(objective.design.sample(SAMPLE))) if is_row_mean(objective) else None
    )


def _step_from(point: Point) -> StepInputs:
    # The last finite point of a run that diverged is no checkpoint, and has kept no state.
    state = initial_state(point.optimizer, point.theta) if point.state is None else point.state
    return StepInputs(point.theta, state, point.optimizer, point.lr)


def _landmarks(run: list[Point]) -> list[Point]:
    """Return steps 1, 2, 4, 8, … and the last."""
    return [point for point in run[1:] if point.step.bit_count() == 1 or point is run[-1]]
