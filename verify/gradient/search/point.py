"""Check lines through one point: measure, compare with autodiff, and allow for noise."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from ....core.support.cached import cached_property
from ..calling.conventions import OutOfCalls
from ..calling.derivatives import DerivativeFunction, autodiff_of
from ..calling.jacobian import FLOAT32_EPS, Jacobian
from ..differences.derivative import Claim, Measured
from ..differences.line import LineFunction, away_from_zero
from ..differences.measure import measure
from . import noise
from .agreement import Agreement, LineCheck, faults_among

Measure = Callable[[LineFunction, Claim], Measured]

NOISE_CALLS = 20  # kept back to measure the derivative's noise, since that may call f too
MOST_FAULTS = 100  # lines found wrong, after which we have seen enough


class PointCheck:
    def __init__(
        self,
        claimed: DerivativeFunction,
        x: np.ndarray,
        outputs: np.ndarray,
        jacobian: Jacobian,
    ) -> None:
        self.claimed, self.operation = claimed, claimed.operation
        self.x, self.outputs, self.jacobian = x, outputs, jacobian
        self.f, self.value = self.operation.function_near(outputs), self.operation.weighted(outputs)
        self.movable = self.operation.movable
        self.checks: list[LineCheck] = []
        self.out_of_calls = self.used_autodiff = False

    @classmethod
    def at(
        cls, claimed: DerivativeFunction, x: np.ndarray, outputs: np.ndarray | None = None
    ) -> "PointCheck | None":
        """Begin at a point of our own choosing, if f and the derivative are finite there."""
        if outputs is None:
            outputs = claimed.operation.outputs_at(x)
        if outputs is None or not np.isfinite(outputs).all():
            return None
        jacobian = claimed.try_at(x)
        if jacobian is None or not np.isfinite(jacobian.sample).all():
            return None
        return cls(claimed, x, outputs, jacobian)

    def anew(self) -> "PointCheck":
        return PointCheck(self.claimed, self.x, self.outputs, self.jacobian)

    def axes(self, entries: Iterable[int]) -> list[LineFunction]:
        return [LineFunction.axis(self.f, self.x, self.value, int(entry)) for entry in entries]

    def random_line(self, size: np.ndarray, *, outward: bool = False) -> LineFunction:
        """Move each entry by about its `size`. Outward, the terms of a penalty cannot cancel."""
        direction = size * away_from_zero(self.operation.rng, len(size))
        direction = np.copysign(direction, self.x) if outward else direction
        direction = self.f.box.inward(self.x, direction, reach=1e-3)
        return LineFunction(self.f, self.x, self.value, slice(0, len(size)), direction)

    def examine(self, lines: list[LineFunction], measure: Measure = measure) -> list[LineCheck]:
        """Measure the lines, as far as the budget goes, and return those that are wrong."""
        checks: list[LineCheck] = []
        try:
            self._measure(lines, checks, measure)
        except OutOfCalls:
            self.out_of_calls = True
        self.operation.budget.reserved = 0
        try:
            checks = self._allow_for_noise(self._compare_with_autodiff(checks))
        except OutOfCalls:  # a disagreement that noise might explain is no fault
            self.out_of_calls = True
            checks = [check for check in checks if not check.is_wrong]
        self.record(checks)
        return faults_among(checks)

    def examine_every_entry(self) -> None:
        self.record([], keeping=[])
        self.examine(self.axes(np.flatnonzero(self.movable)))

    def record(self, checks: list[LineCheck], keeping: list[LineCheck] | None = None) -> None:
        self.checks = [*(self.checks if keeping is None else keeping), *checks]
        for summary in ("agreement", "resolution", "faults"):
            vars(self).pop(summary, None)

    def _measure(
        self, lines: list[LineFunction], checks: list[LineCheck], measure: Measure
    ) -> None:
        faults = 0
        for line in lines:
            claim = finite = self.jacobian.along(line)
            if not (is_finite := np.isfinite(claim.size)).all():
                value, size = np.where(is_finite, [claim.value, claim.size], 0)
                finite = Claim(value, size, claim.precision)
            checks.append(LineCheck(line, claim, measure(line, finite)))
            faults += checks[-1].is_wrong
            self.operation.budget.reserved = NOISE_CALLS if faults else 0
            if faults == MOST_FAULTS and faults_among(self._allow_for_noise(checks)):
                return

    @cached_property
    def _autodiff(self) -> tuple[DerivativeFunction, Jacobian] | None:
        budget = self.operation.budget
        autodiff = autodiff_of(self.operation) if budget.spent + 2 <= budget.limit else None
        jacobian = autodiff and autodiff.try_at(self.x)
        return (autodiff, jacobian) if autodiff and jacobian else None

    def _compare_with_autodiff(self, checks: list[LineCheck]) -> list[LineCheck]:
        """Let autodiff add digits, unless f's values contradict it, as after a `detach`."""
        if self.operation.kind == "autodiff":  # that is what is being checked
            return checks
        # An f that takes any namespace would have to import JAX, so spare it where we can.
        spreads = ((np.where(c.wrong, c.measured.error, c.uncertainty), c.claim) for c in checks)
        is_vague = (np.any(spread > 1e-8 * claim.size) for spread, claim in spreads)
        has_framework = self.operation.outputs.adapter.name != "numpy"
        if not checks or not (has_framework or any(is_vague)) or not self._autodiff:
            return checks
        autodiff, jacobian = self._autodiff
        exact = [replace(check, claim=jacobian.along(check.line)) for check in checks]
        if faults_among(_widen(exact, partial(noise.across_the_step, autodiff, exact))):
            self._autodiff = None
            return checks
        self.used_autodiff = True
        return [c.sharpened(e.claim, jacobian.eps) for c, e in zip(checks, exact, strict=True)]

    def _allow_for_noise(self, checks: list[LineCheck]) -> list[LineCheck]:
        """Widen the error bars of doubted lines by what the derivatives' own rounding explains."""
        if not faults_among(checks):
            return checks
        sources = [partial(noise.across_the_step, self.claimed, checks)]
        if self.used_autodiff and self._autodiff:
            sources.append(partial(noise.across_the_step, self._autodiff[0], checks))
        if any(check.measured.jumpy.any() for check in checks):
            sources.append(partial(noise.from_rounding_x, self.claimed))
        if self.jacobian.declared_eps > FLOAT32_EPS:
            sources.append(partial(noise.of_half_precision, self.jacobian))
        sources.append(partial(noise.shared_by_entries, checks, self.jacobian.eps))
        return reduce(_widen, sources, checks)

    @property
    def exact_jacobian(self) -> Jacobian | None:
        return self._autodiff[1] if self.used_autodiff and self._autodiff else None

    @cached_property
    def faults(self) -> list[LineCheck]:
        return faults_among(self.checks)

    @property
    def on_axes(self) -> list[LineCheck]:
        return [check for check in self.checks if check.line.entry is not None]

    def kinks(self, larger_than: float) -> list[LineCheck]:
        sizes = (c.line.long_step * c.measured.error[c.measured.kink].sum() for c in self.checks)
        return [c for c, size in zip(self.checks, sizes, strict=True) if size > larger_than]

    @cached_property
    def agreement(self) -> Agreement:
        return Agreement(self.checks)

    @cached_property
    def resolution(self) -> float:
        """The absolute error that random directions would have caught, in any one entry."""
        smallest = np.inf
        for check in self.checks:
            if check.line.entry is None:
                allowed = (check.tolerance + check.uncertainty).max()
                smallest = np.fmin(smallest, allowed / np.abs(check.line.direction))
        return float(np.where(self.movable, smallest, 0).max())

    @cached_property
    def typical_entry(self) -> float:
        """The root mean square of the entries that are not zero, or of a Jacobian's columns."""
        sample = self.jacobian.sample
        used = self.jacobian.columns / 2
        if self.jacobian.matrix is not None:
            used = np.count_nonzero(sample.any(axis=0))
        return float(np.hypot.reduce(sample, axis=None) / np.sqrt(max(used, 1)))

    @property
    def sees_an_entry(self) -> bool:
        """Whether random directions would show a typical entry that was wholly wrong."""
        return self.resolution <= self.typical_entry / 2


def _widen(
    checks: list[LineCheck], source: Callable[[list[LineCheck]], list[np.ndarray]]
) -> list[LineCheck]:
    doubted = faults_among(checks)
    extra = dict(zip(doubted, source(doubted), strict=True)) if doubted else {}
    return [check.widened(extra[check]) if check in extra else check for check in checks]
