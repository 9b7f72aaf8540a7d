"""Choose where to check the backends, and hold their free runs against each other."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np

from ..backends.registry import build
from ..core.trainer import Trainer
from ..fitting.descent.run import Point
from ..fitting.problem import Problem
from .mismatch import Mismatch, Mismatched, Place
from .reference import Expected, Reference, Rounding
from .steps import Inspector

LARGE = 500_000  # rows × parameters from which most checks use a sample of the rows
SAMPLE = 256
RUN, DISPLACED = "the run", "a short descent from a displaced θ"


class CrossCheck:
    """Call `before` on the trainers, run them, then call `after` on their runs."""

    def __init__(self, problem: Problem, trainers: dict[str, Trainer]) -> None:
        self.problem, design = problem, problem.design
        self.reference = Reference(problem.objective, design)
        self.inspectors = {
            name: Inspector(name, trainer, self.reference, problem)
            for name, trainer in trainers.items()
        }
        many = design.rows > 4 * SAMPLE and design.rows * len(problem.start) > LARGE
        self.is_large = many and self.reference.splits
        self._small = Reference(problem.objective, design.sample(SAMPLE)) if self.is_large else None
        self.mismatches: dict[str, Mismatch] = {}  # by the backend whose check failed
        self.used: dict[str, dict[int, float]] = {name: {} for name in trainers}
        self.amplifies = False
        self.sensitivity = np.full(len(problem.start), np.inf)
        self._start = self._expected(problem.start.astype(design.dtype))

    @np.errstate(all="ignore")
    def before(self) -> None:
        """Check the first gradient, so that a faulty backend does not set the pace."""
        for name, inspector in self.inspectors.items():
            with self._noting(name):
                self.used[name][0] = inspector.gradient(self._start, Place(0, RUN))

    @np.errstate(all="ignore")
    def after(self, runs: dict[str, list[Point]], leader: str, lr: float) -> None:
        # A run that starts at its optimum, or gets there at once, shows few faults.
        displaced = self._displaced(runs[leader][-1].theta)
        for name, inspector in self._unfaulted():
            with self._noting(name):
                self._along_run(inspector, runs[name], lr)
                self._short_descent(inspector, displaced, lr / 4, DISPLACED)
        if self.problem.design.dtype != np.float64 and self.problem.design.rows > SAMPLE:
            self._in_float64(displaced.theta.astype(np.float64), lr / 4)
        if self._needs_sample(runs[leader]):
            self._on_sample(runs[leader], displaced.theta, lr)
        for name, _ in self._unfaulted():
            if name != leader and leader not in self.mismatches:
                self._free_runs({key: runs[key] for key in (leader, name)})
        for inspector in self.inspectors.values():
            self.sensitivity = np.fmin(self.sensitivity, inspector.sensitivity)

    @property
    def faulty(self) -> set[str]:
        return {mismatch.backend for mismatch in self.mismatches.values()}

    @property
    def first_mismatch(self) -> Mismatch | None:
        found = self.mismatches.values()
        return min(found, key=lambda mismatch: (mismatch.where != RUN, mismatch.step), default=None)

    def _along_run(self, inspector: Inspector, run: list[Point], lr: float) -> None:
        inspector.update(self._start, lr, Place(0, RUN))
        if self.is_large:
            return
        passed = run[0]
        for point in _landmarks(run):
            expected, place = self._expected(point.theta), Place(point.step, RUN)
            try:
                self.used[inspector.name][point.step] = inspector.gradient(expected, place)
                inspector.update(expected, point.lr, place)
            except Mismatched:
                for a, b in pairwise(p for p in run if passed.step <= p.step <= point.step):
                    inspector.walk(a.theta, b.lr, b.step - a.step, Place(a.step, RUN))  # the first?
                raise
            passed = point

    def _short_descent(self, inspector: Inspector, start: Expected, lr: float, where: str) -> None:
        is_cheap = not self.is_large or inspector.reference is not self.reference
        place = Place(0, where)
        inspector.gradient(start, place)
        if is_cheap:
            inspector.walk(start.theta, lr, 8, place)
        for steps in (2, 3, 67) if is_cheap else (2,):
            inspector.loop(start, lr, steps, place)
        if inspector.trainer.dtype == np.float64:
            inspector.loss(start, place)

    def _in_float64(self, theta: np.ndarray, lr: float) -> None:
        """float32's allowance for a long sum is wide enough to hide a dropped block of rows."""
        design = self.problem.design.as_float64()
        reference = Reference(self.problem.objective, design)
        few_rows = (
            Reference(self.problem.objective, design.sample(SAMPLE)) if self.is_large else None
        )
        expected = Expected(reference, theta, few_rows and few_rows.rounding(theta))
        place = Place(0, f"{DISPLACED}, in float64")
        for name, _ in self._unfaulted():
            inspector = self._rebuilt(name, reference)
            with self._noting(name):
                inspector.gradient(expected, place)
                inspector.update(expected, lr, place)
                inspector.loop(expected, lr, 2, place)

    def _rebuilt(self, name: str, reference: Reference) -> Inspector:
        """Return an inspector of the same backend, on the rows and dtype of another reference."""
        trainer = build(type(self.inspectors[name].trainer), self.problem, reference.design)
        return Inspector(name, trainer, reference, self.problem)

    def _needs_sample(self, run: list[Point]) -> bool:
        """A sample is cheap, can be checked in float64, and has no orthogonal columns.

        Whitened columns hide a non-simultaneous update, since no weight affects another's slope.
        """
        design = self.problem.design
        at_once = self.problem.options.steps is None and run[-1].step < 8
        wanted = self.is_large or design.dtype != np.float64 or at_once
        return wanted and self.reference.splits and design.rows > 1

    def _on_sample(self, run: list[Point], displaced: np.ndarray, lr: float) -> None:
        rows = min(SAMPLE, self.problem.design.rows * 3 // 4)
        design = self.problem.design.sample(rows).as_float64()
        reference = Reference(self.problem.objective, design)
        points = [run[0], *_landmarks(run)] if self.is_large else []
        along = [(p, Expected(reference, p.theta.astype(np.float64))) for p in points]
        start = Expected(reference, displaced.astype(np.float64))
        on_sample = f", on {rows} of the rows in float64"
        for name, _ in self._unfaulted():
            inspector = self._rebuilt(name, reference)
            with self._noting(name):
                for point, expected in along:
                    place = Place(point.step, RUN + on_sample)
                    self.used[name][point.step] = inspector.gradient(expected, place)
                    inspector.update(expected, lr, place)
                self._short_descent(inspector, start, lr / 4, DISPLACED + on_sample)
            self.sensitivity = np.fmin(self.sensitivity, inspector.sensitivity)

    def _free_runs(self, runs: dict[str, list[Point]]) -> None:
        """A stable descent drifts by at most the sum of its steps' allowances. Explain any more."""
        (leader, ours), (name, theirs) = runs.items()
        inspectors = [self.inspectors[key] for key in runs]
        rounding, budget = self._start.rounding, 0.0

        def allowed(rounding: Rounding, before: Point, after: Point) -> float:
            larger = np.maximum(np.abs(before.theta), np.abs(after.theta))
            each = (i.step_allowance(rounding, larger, after.lr) for i in inspectors)
            return (after.step - before.step) * float(sum(map(np.linalg.norm, each)))

        for number in range(1, min(len(ours), len(theirs))):
            before, after = ours[number - 1], ours[number]
            steps = after.step - before.step
            gap = np.linalg.norm(after.theta.astype(np.float64) - theirs[number].theta)
            if not gap <= budget + allowed(rounding, before, after):
                rounding = self._rounding(before.theta)
            budget += allowed(rounding, before, after)
            if not gap <= budget:
                for key, inspector in zip(runs, inspectors, strict=True):
                    theta, place = runs[key][number - 1].theta, Place(before.step, RUN)
                    with self._noting(key):
                        inspector.walk(theta, after.lr, steps, place)
                        inspector.loop(self._expected(theta), after.lr, steps, place)
                self.amplifies |= not {leader, name} & set(self.mismatches)
                return

    def _displaced(self, theta: np.ndarray) -> Expected:
        typical = np.sqrt(np.mean(theta.astype(np.float64) ** 2))
        offset = self.problem.objective.offset
        if not typical or (offset is not None and offset.any()):  # θ may be only a tiny correction
            typical = max(typical, 1.0)
        size = np.abs(theta) + typical
        shift = 0.1 * size * np.random.default_rng(0).standard_normal(len(theta))
        for _ in range(6):
            expected = self._expected((theta + shift).astype(theta.dtype))
            if expected.is_finite:
                return expected
            shift /= 100  # on raw units, even a small move can overflow an exponential
        return self._start

    def _rounding(self, theta: np.ndarray) -> Rounding:
        return (self._small or self.reference).rounding(theta)

    @np.errstate(all="ignore")
    def _expected(self, theta: np.ndarray) -> Expected:
        return Expected(self.reference, theta, self._rounding(theta) if self.is_large else None)

    def _unfaulted(self) -> list[tuple[str, Inspector]]:
        return [pair for pair in self.inspectors.items() if pair[0] not in self.mismatches]

    @contextmanager
    def _noting(self, name: str) -> Iterator[None]:
        try:
            yield
        except Mismatched as found:
            self.mismatches.setdefault(name, found.mismatch)


def _landmarks(run: list[Point]) -> list[Point]:
    """Return steps 1, 2, 4, 8, … and the last."""
    return [point for point in run[1:] if point.step.bit_count() == 1 or point is run[-1]]
