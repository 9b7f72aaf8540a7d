"""Look at multiples of x, where a term that is too small to see at x may have grown."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...diagnosis import Diagnosis
from ..calling.conventions import OutOfCalls
from ..calling.derivatives import DerivativeFunction
from ..differences.measure import measure, measure_roughly
from .coverage import Coverage
from .mismatch import describe_mismatch
from .nearby import moved_from
from .point import PointCheck
from .screen import screen

SCALES = ((30, 4), (10_000, 300))  # each with a fallback, for where f overflows


class FarPoint(NamedTuple):
    factor: int
    x: np.ndarray
    outputs: np.ndarray
    claimed: DerivativeFunction

    def begin(self) -> PointCheck | None:
        return PointCheck.at(self.claimed, self.x, self.outputs)


def larger_scales(near: PointCheck, *, from_zero: bool = False) -> Iterator[FarPoint]:
    """Yield multiples of a generic point, as large as leaves f finite and quick."""
    operation, unit = near.operation, near.x / np.abs(near.x).max() if from_zero else near.x
    limit = max(0.01, 5 * operation.seconds)
    for factors in SCALES:
        for factor in factors:
            x = moved_from(near, factor * unit - near.x)
            outputs, seconds = operation.timed_outputs_at(x)
            if limit < seconds < 1:  # one slow call may be the garbage collector's doing
                _, seconds = operation.timed_outputs_at(x)
            if seconds > limit:  # an iterative solver may take for ever on what we have made stiff
                return
            if outputs is not None and np.isfinite(outputs).all():
                yield FarPoint(factor, x, outputs, near.claimed)
                if factor == factors[0]:
                    break
                return
        else:
            return


def screen_far_points(here: PointCheck, near: PointCheck, coverage: Coverage) -> list[PointCheck]:
    """Return the points screened, largest first. If x was given, a pass at the largest will do."""
    points, largest = [], 0
    with suppress(OutOfCalls):
        for far in reversed([*larger_scales(near, from_zero=not here.x.any())]):
            point = far.begin()
            if point is None:
                coverage.note(f"Far from x, {where(far.x)}, f is finite but the gradient is not.")
                continue
            screen(point, thorough=False)
            points.append(point)
            largest = max(largest, 0 if point.out_of_calls else far.factor)
            is_clear = point.checks and (point.agreement.convincing or point.agreement.zero.all())
            has_passed = is_clear and not points[0].faults
            if has_passed and not here.operation.request.is_x_ours:
                break
    if largest:
        coverage.checked.append(f"at {largest:,} times the scale")
    else:
        coverage.unchecked.append("larger scales")
    return points


def one_mistake_everywhere(
    far: PointCheck, others: list[PointCheck]
) -> tuple[Diagnosis, PointCheck] | None:
    """Return a mistake that fits at all these points, and the one where it shows best."""
    # A missing penalty shows best where x is large beside the gradient.
    gradient, n = np.abs(far.jacobian.sample).max(axis=0), len(far.x)
    order = np.argsort(-np.nan_to_num(np.abs(far.x) / gradient), kind="stable")
    entries = order[far.movable[order]][: 20 if n <= 1000 else 4]
    with suppress(OutOfCalls):
        # A faint fault may show at only one scale, and a repair needs two numbers to fit.
        x = others[0].x
        between = (PointCheck.at(far.claimed, x + (far.x - x) * share) for share in (0.125, 0.8))
        points = [point.anew() for point in dict.fromkeys([far, *others, *between]) if point]
        for point in points:
            point.examine(point.axes(entries), measure if n <= 8 else measure_roughly)
        clearest = max(points, key=lambda point: len(point.faults))
        if clearest.faults and not any(point.out_of_calls for point in points):
            diagnosis = describe_mismatch(points)
            if diagnosis.is_verified and diagnosis.mistake != "subtle":
                return diagnosis, clearest
    return None


def name_faint_fault(point: PointCheck) -> Diagnosis | None:
    """A fault that barely shows is easier to recognise where it is large."""
    if any(np.any(c.uncertainty > 5e-6 * c.claim.size, where=c.wrong) for c in point.faults):
        return None
    with suppress(OutOfCalls):
        far = [*filter(None, (each.begin() for each in larger_scales(point)))]
        named = one_mistake_everywhere(far[-1], [point, *far]) if far else None
        return named[0] if named and named[0].mistake != "scale" else None
    return None


def where(x: np.ndarray) -> str:
    return f"where the entries reach {np.abs(x).max():.3g}"
