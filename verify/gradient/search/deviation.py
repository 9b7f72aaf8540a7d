"""Compare two runs of the same code on the same values, to within the rounding of a dtype."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ....core.layout import Layout
from ....core.support.cached import cached_property
from ....core.support.constants import EPS
from ....core.support.errors import InputError
from ..calling.conventions import CallFailed, Convention
from ..calling.derivatives import DerivativeFunction
from ..calling.jacobian import FINEST, Malformed
from ..calling.operation import FlatOperation, describe_failure
from .point import PointCheck

PROBES = 12  # points a rounding away from x, which show how much that rounding matters


@dataclass(frozen=True, eq=False)
class Deviation:
    """What a derivative gave, beside what it should have. Arrays are like `Jacobian.sample`."""

    got: np.ndarray
    expected: np.ndarray
    tolerance: np.ndarray
    failure: str | None = None

    @cached_property
    def wrong(self) -> np.ndarray:
        return ~(np.abs(self.got - self.expected) <= self.tolerance) & np.isfinite(self.expected)

    @property
    def relative(self) -> float:
        """The largest difference, beside the largest entry."""
        gap = np.abs(self.got - self.expected).max()
        return float(gap and gap / np.abs(self.expected).max())


def same_values(
    operation: FlatOperation, x: np.ndarray, outputs: np.ndarray, like: Convention
) -> bool | None:
    """Say whether f is the same with this dtype and these strides, or None if it refuses them."""
    convention = operation.reference._replace(dtype=like.dtype, strides=like.strides)
    got, eps = operation.outputs_at(x, convention), operation.eps_in(convention)
    if got is None:
        return None
    gap, tolerance = (
        np.abs(got - outputs),
        _rounding(outputs[None], operation.outputs.layout, eps)[0],
    )
    if not np.all(gap <= 4 * tolerance):
        # A small value may be what is left of terms as large as x, or as 1.
        tolerance += _sensitivity(operation, x, operation.outputs_at, outputs, eps)
        tolerance += eps * np.abs(x).max(initial=1)
    return not np.any(~(gap <= 4 * tolerance) & np.isfinite(outputs))


def compare_derivatives(point: PointCheck, other: DerivativeFunction) -> Deviation:
    """Compare another way to run the derivative with the one that was checked at this point."""
    operation, upstream = other.operation, other.operation.upstream
    checked = replace(point.claimed, operation=operation)
    expected = (point.jacobian if operation is point.operation else checked(point.x)).sample
    try:
        jacobian = other(point.x)
        got = jacobian.sample
    except (CallFailed, Malformed, InputError) as error:
        is_theirs = isinstance(error, CallFailed)
        reason = describe_failure(other.function, error) if is_theirs else str(error)
        return Deviation(np.nan * expected, expected, 0 * expected, reason)

    if (got == expected).all():
        return Deviation(got, expected, np.zeros(got.shape))
    eps = max(operation.eps_in(other.convention), jacobian.eps)
    is_matrix = jacobian.matrix is not None
    tolerance = _rounding(expected, operation.arguments.layout if is_matrix else None, eps)
    if not (deviation := Deviation(got, expected, tolerance)).wrong.any():
        return deviation

    def probe(x: np.ndarray) -> np.ndarray | None:
        moved = operation
        if upstream is not None:
            shift = 2 * eps * upstream * operation.rng.uniform(-1, 1, len(upstream))
            moved = operation.with_upstream(upstream + shift)
        found = replace(checked, operation=moved).try_at(x)
        return found and found.sample

    # A derivative can round away altogether, as 1 − tanh² does, where f is too flat to show it.
    vanished = 2 * eps * min(np.abs(point.outputs).max(), 1) / np.maximum(np.abs(point.x), 1)
    tolerance = np.fmax(tolerance, vanished if is_matrix else vanished.max())
    sensitivity = _sensitivity(operation, point.x, probe, expected, eps)
    deviation = Deviation(got, expected, np.fmax(tolerance, sensitivity))
    if deviation.wrong.any() and operation.is_built_in():
        # A framework's own kernel may cancel more. Its noise then costs digits, but is no fault.
        noise = _sensitivity(
            operation, point.x, lambda x: (j := other.try_at(x)) and j.sample, got, eps
        )
        return Deviation(
            got, expected, np.fmax(deviation.tolerance, 2 * noise * np.isfinite(noise))
        )
    return deviation


def _rounding(expected: np.ndarray, layout: Layout | None, eps: float) -> np.ndarray:
    """Allow a third of the digits to be lost, of each entry or of its array's typical one."""
    size = np.where(np.isfinite(expected), np.abs(expected), 0)
    largest = size.max(initial=0)
    for place in [part.place for part in layout.parts] if layout else [slice(None)]:
        part = size[:, place]
        typical = np.hypot.reduce(part, axis=None, initial=0) / np.sqrt(
            max(np.count_nonzero(part), 1)
        )
        # An array of zeros is what is left of terms as large as the others.
        np.maximum(part, typical if typical > 1e-9 * largest else largest, out=part)
    underflow = 2.0**-22 if eps == 2.0**-10 else 1e-36 * (eps > EPS)
    return max(eps ** (2 / 3), FINEST) * size + underflow


def _sensitivity(
    operation: FlatOperation,
    x: np.ndarray,
    function: Callable[[np.ndarray], np.ndarray | None],
    value: np.ndarray,
    eps: float,
) -> np.ndarray:
    """Return how far a function moves when x moves by a few roundings."""
    box, most = operation.box, np.zeros_like(value)
    for _ in range(PROBES // 2):
        move = 2 * eps * x * operation.rng.uniform(-1, 1, len(x))
        for side in (move, -move):
            moved = function(np.clip(x + side, box.lower, box.upper))
            if moved is not None:
                most = np.fmax(most, np.abs(moved - value))
    return most
