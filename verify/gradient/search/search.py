"""Look for a fault at x, nearby, in other storage and at larger scales, and give the verdict."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from ....core.support.constants import EPS
from ..calling.conventions import CallFailed, OutOfCalls
from ..calling.derivatives import DerivativeFunction
from ..calling.jacobian import MOST_ELEMENTS, Jacobian
from ..differences.jumps import hidden_rounding
from ..result import GradientCheck, inconclusive, wrong
from .agreement import digits_of
from .coverage import Coverage
from .far import name_faint_fault, one_mistake_everywhere, screen_far_points, where
from .mismatch import describe_mismatch, suspects
from .nearby import neighbours, with_even_outputs
from .point import MOST_FAULTS, PointCheck
from .screen import locate, screen, usual_sizes
from .variants import (
    StorageVariant,
    all_at_once,
    as_given,
    check_forward_mode,
    check_variants,
    differs_as_given,
    scattered,
)

SCREENED_FROM = 100  # entries, unless a budget of calls says otherwise
MOST_ENTRIES = 1000  # visited one by one, when a screen does not pass them
FEW_ENTRIES = 20  # too few numbers to diagnose from, without a second point

RANDOM = inconclusive(
    "f is random, or keeps state: it returns different values for the same point. "
    "Fix its seed, or turn off dropout and minibatching."
)


class Search:
    def __init__(self, claimed: DerivativeFunction, jacobian: Jacobian) -> None:
        operation = self.operation = claimed.operation
        self.here = PointCheck(claimed, operation.x, operation.first_outputs, jacobian)
        self.near: PointCheck | None = None
        self.passed_variants: list[StorageVariant] = []
        self.coverage = Coverage()
        n, limit = int(self.here.movable.sum()), operation.budget.limit
        affordable = MOST_ENTRIES if np.isinf(limit) else max((limit - 2) / 4, 1)
        self.can_visit_all = n <= affordable and (n == 1 or n * self.here.f.size <= MOST_ELEMENTS)
        self.screens = not self.can_visit_all or (np.isinf(limit) and n >= SCREENED_FROM)

    def run(self) -> GradientCheck:
        here, coverage = self.here, self.coverage
        result = self._look_around_x()
        if result and self.near and self._finds_hidden_rounding(self.near):
            return Search(here.claimed, here.jacobian).run()  # the short steps were misled
        if not result and (given := differs_as_given(here)):  # float64 is only a stand-in
            return Search(given, given(here.x)).run()

        if result and self.near:
            result = self._look_far(result, self.near)
        if result:
            result = check_variants(result, here, self.near, coverage, self.passed_variants)
        if result:
            result = check_forward_mode(result, here, coverage)
        return coverage.describe(result, here, screened=self._is_screened(here))

    def _look_around_x(self) -> GradientCheck:
        here = self.here
        if not np.isfinite(here.outputs).all():
            return inconclusive("f is NaN or infinite at this point. Check at another one.")
        if not here.movable.any():
            return inconclusive("The bounds leave no entry any room to move. Widen them.")
        if self._is_random(tries=1):
            return RANDOM
        self._visit(here)
        if here.faults:
            return self._wrong(here)
        if here.out_of_calls:
            raise OutOfCalls

        near = self.near = self._look_nearby()
        if near and not near.faults and (even := with_even_outputs(here, near)):
            near = self._glance(even)
        if near and near.faults:
            self.coverage.note(
                "The fault does not show at the point given, but at one close to it."
            )
            return self._wrong(near)
        return self._weigh(self.near)

    def _is_random(self, tries: int) -> bool:
        """Whether f changes from call to call, by more than a threaded sum would."""
        here = self.here
        tolerance = max(1e-6, 100 * here.f.eps) * np.abs(here.outputs).max()
        for _ in range(tries):
            again, self.operation.seconds = self.operation.timed_outputs_at(here.x)
            if again is None or not (abs(again - here.outputs) <= tolerance).all():
                return True
        return False

    def _visit(self, point: PointCheck) -> None:
        """Check every entry: by a screen if that will do, and otherwise one by one."""
        matrix = point.jacobian.matrix
        if matrix is not None and not np.isfinite(matrix).all():
            broken = np.flatnonzero(~np.isfinite(matrix).all(axis=0) & point.movable)
            if point.examine(point.axes(broken[:10])) or (not self.can_visit_all and len(broken)):
                return
        elif self.screens:
            if screen(point, thorough=True):
                self._pin_down(point)
                return
            if not self.can_visit_all or self._convincing(point) or point.agreement.zero.all():
                return
        point.examine_every_entry()

    def _glance(self, point: PointCheck, *, thorough: bool = False) -> PointCheck:
        return self._pin_down(point) if screen(point, thorough=thorough) else point

    def _pin_down(self, point: PointCheck) -> PointCheck:
        """Go from a wrong direction to the entries that are wrong."""
        if self.can_visit_all:
            direction = point.faults
            point.examine_every_entry()
            point.record(direction if point.out_of_calls else [])
        elif point.faults[0].line.entry is None:
            locate(point, point.faults[0])
        return point

    def _convincing(self, point: PointCheck) -> bool:
        is_seen = bool(self.can_visit_all and point.on_axes) or point.sees_an_entry
        return point.agreement.convincing and is_seen

    def _look_nearby(self) -> PointCheck | None:
        """Return the first point close to x that settles anything, or else the best."""
        is_sound = self._convincing(self.here)
        if is_sound and self.screens and (near := self._pass_nearby_with_strides()):
            return near
        tried = []
        for near in neighbours(self.here):
            if not is_sound:  # as at a zero gradient, where every factor looks right
                self._visit(near)
            elif not self._glance(near).faults and not near.agreement.convincing:
                self._glance(near := near.anew(), thorough=True)
            if near.out_of_calls and not near.faults:
                raise OutOfCalls
            is_flat = tried and self._is_flat(self.here) and self._is_flat(near)
            if near.faults or is_sound or self._convincing(near) or is_flat:
                return near
            tried.append(near)
        return max(tried, key=lambda near: near.agreement.digits, default=None)

    def _pass_nearby_with_strides(self) -> PointCheck | None:
        """If all is well, one run of the derivative tests both another point and other strides."""
        claimed = self.here.claimed
        if as_given(claimed) or not (variants := scattered(claimed)):
            return None
        near = next(neighbours(self.here, all_at_once(variants), tries=1), None)
        if not near or screen(near, thorough=False) or not near.agreement.convincing:
            return None
        near.claimed, self.passed_variants = claimed, variants
        return near

    def _finds_hidden_rounding(self, near: PointCheck) -> bool:
        if self.operation.jump or self.operation.is_built_in():
            return False
        line = near.random_line(np.maximum(usual_sizes(near.x), 1) * near.movable)
        with suppress(CallFailed):
            self.operation.jump = hidden_rounding(line, near.jacobian.along)
        return bool(self.operation.jump)

    def _wrong(self, point: PointCheck) -> GradientCheck:
        with suppress(OutOfCalls):
            if self._is_random(tries=3):  # two draws of a dropout mask can match by luck
                return RANDOM
            point.claimed.require_linear(point.x)
        diagnosis = describe_mismatch([point, *self._more_points(point)])
        if diagnosis.mistake == "subtle":
            diagnosis = name_faint_fault(point) or diagnosis
        if len(point.on_axes) < point.movable.sum() or len(point.faults) >= MOST_FAULTS:
            self.coverage.note("Not every entry was visited, so there may be more suspects.")
        return wrong(diagnosis, suspects(point))

    def _more_points(self, first: PointCheck) -> Iterator[PointCheck]:
        """Measure a few entries elsewhere, which tells a pattern from a coincidence."""
        entries = [check.line.entries.start for check in first.on_axes if check.is_wrong]
        count = 2  # for one entry: at a point close by, a penalty can pass for a factor
        if self.can_visit_all and len(first.x) <= FEW_ENTRIES:
            entries, count = np.flatnonzero(first.movable).tolist(), 1
        elif len(entries) != 1:
            return
        with suppress(OutOfCalls):
            for near in islice(neighbours(first), count):
                near.examine(near.axes(entries))
                yield near

    def _weigh(self, near: PointCheck | None) -> GradientCheck:
        """Nothing is wrong. Is that because the gradient is right, or because we could not see?"""
        here = self.here
        at_x, nearby = here.agreement, near and near.agreement
        if near:
            self.coverage.checked.append("at a point nearby")
        else:
            self.coverage.unchecked.append(
                "any point nearby, as f or its gradient has no value there"
            )
        # Rounding makes kinks too, such as at a perfect fit, but only tiny ones.
        if kinks := here.kinks(larger_than=1e-9 * (nearby or at_x).largest):
            advice = (
                "The gradient is right close by."
                if nearby and nearby.convincing
                else "Check at another point."
            )
            return inconclusive(
                f"The point is on a kink: {self._place(kinks[0].line.entry)}, f has different "
                f"derivatives or values to the left and right. {advice}"
            )
        if self._convincing(here):
            return self._correct(here)
        if near and nearby and self._convincing(near) and at_x.most_hidden <= 0.1 * nearby.largest:
            self.coverage.note(
                "The derivative is too small to measure at x, so the digits come from nearby."
            )
            return self._correct(near)
        if near and self._is_flat(here) and self._is_flat(near):
            return self._flat()

        unmeasured = [check for check in here.checks if np.isinf(check.uncertainty).any()]
        if unmeasured:
            return inconclusive(
                f"No finite derivative could be measured {self._place(unmeasured[0].line.entry)}: "
                "the point is on the edge of f's domain. Check at one further inside."
            )
        if not self.can_visit_all:
            resolution = here.resolution
            typical = max(here.typical_entry, (near or here).typical_entry)
            reason = (
                "Noise hides single entries: no fault showed along random directions, but "
                f"one entry could be off by {resolution:.0e} unseen, where a typical one is "
                f"{typical:.0e}. Compute f in float64, or check a smaller problem."
            )
            return replace(inconclusive(reason), resolution=resolution)
        return inconclusive(
            "Noise hides the answer: f or its gradient is too coarse here to compare two digits. "
            "Compute in float64, remove any large constant or rounding, or try another point."
        )

    def _is_flat(self, point: PointCheck) -> bool:
        """Autodiff of a constant, such as the correlation of two points, leaves rounding for 0."""
        found = point.agreement
        noise = 1e3 * EPS * max(np.abs(point.outputs).max(), 1)
        is_noise = self.operation.kind == "autodiff" and found.size.max() < noise
        return bool(found.zero.all() or (is_noise and found.uncertainty.max() < 1e4 * noise))

    def _flat(self) -> GradientCheck:
        """Both say zero. But a large f may only be too coarse to change."""
        unseen = max(check.measured.error.max() for check in self.here.checks)
        if np.max(self.here.f.rounding(self.here.value)) > max(1e-6, 100 * self.here.f.eps):
            return inconclusive(
                f"Noise hides the answer: the gradient is zero and f does not change, but f is so "
                f"large that a derivative of {unseen:.0e} would not change it. Remove any constant."
            )
        return GradientCheck(
            "correct",
            "The gradient is zero, and f does not change around x beyond its rounding. "
            "There are no digits to compare.",
        )

    def _correct(self, point: PointCheck) -> GradientCheck:
        agreement = point.agreement
        if point.on_axes and (hidden := int(agreement.hidden.sum())):
            self.coverage.note(
                f"Too small for f to resolve, so verified only beside the largest entry: "
                f"{hidden:,} of {agreement.hidden.size:,} derivatives."
            )
        if point.used_autodiff:
            self.coverage.note("Autodiff of f was a second reference.")
        resolution = point.resolution if self._is_screened(point) else None
        if resolution is not None:
            self.coverage.note(f"An error of {resolution:.0e} in any one entry would have shown.")
        digits = min(agreement.digits, digits_of(point.jacobian.declared_eps))
        return GradientCheck("correct", "", digits=digits, resolution=resolution)

    def _look_far(self, result: GradientCheck, near: PointCheck) -> GradientCheck:
        """A small term or a rare branch may show only far from x. But so may a clip on f alone."""
        points = screen_far_points(self.here, near, self.coverage)
        first = next((point for point in reversed(points) if point.faults), None)
        if first is None:
            return result
        if self.operation.request.is_x_ours and self._pin_down(first).faults:
            self.coverage.note(f"The fault shows {where(first.x)}.")
            return self._wrong(first)
        if named := one_mistake_everywhere(first, [self.here, *points]):
            diagnosis, clearest = named
            self.coverage.note(
                f"The fault is too small to show at the point given. It shows {where(clearest.x)}, "
                "and the same mistake fits at every scale."
            )
            return wrong(diagnosis, suspects(clearest))
        remark = f"Far from x, {where(first.x)}, it disagrees: f may be clipped or inexact there."
        return replace(result, message=f"{result.message} {remark}")

    def _is_screened(self, point: PointCheck) -> bool:
        return self.screens and not (self.can_visit_all and point.on_axes)

    def _place(self, entry: int | None) -> str:
        return "along " + (
            "a random direction" if entry is None else self.operation.entry_name(entry)
        )
