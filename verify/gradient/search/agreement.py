"""How well the claimed and the measured derivative agree: along one line, and over many."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ....core.support.cached import cached_property
from ..differences.derivative import Claim, Measured
from ..differences.line import LineFunction

RESOLVED = 1e-2  # an entry is verified once it is known to two digits
NEGLIGIBLE = 1e-3  # and one that is not must be this small beside the largest


@dataclass(frozen=True, eq=False)
class LineCheck:
    """Each array has one element per output of f."""

    line: LineFunction
    claim: Claim
    measured: Measured

    @cached_property
    def wrong(self) -> np.ndarray:
        claimed, measured = self.claim.value, self.measured
        refuted = self.claim.refuted_by(measured.value, measured.error)
        if np.isfinite(claimed).all():
            return refuted
        # An infinite claim is right for √x at 0, so it is wrong only beside a finite measurement.
        is_finite = measured.flat | (measured.error < 1e-2 * np.abs(measured.value))
        return np.isnan(claimed) | (np.isinf(claimed) & is_finite) | refuted

    @cached_property
    def is_wrong(self) -> bool:
        return bool(np.count_nonzero(self.wrong))

    @cached_property
    def zero(self) -> np.ndarray:
        """Whether both say exactly zero, which leaves no digits to compare."""
        return (self.claim.value == 0) & self.measured.flat

    @property
    def tolerance(self) -> np.ndarray:
        return np.fmin(self.claim.tolerance(self.measured.error), np.inf)

    @cached_property
    def uncertainty(self) -> np.ndarray:
        """How far the claim may be from the truth. Error bars are wide, so a sixth will do."""
        claim, measured = self.claim, self.measured
        distance = np.abs(claim.value - measured.value) + (claim.error + measured.error) / 6
        return np.where(self.zero, 0, np.fmin(distance, np.inf))

    def widened(self, extra: np.ndarray) -> "LineCheck":
        """Add to the claim's error bar, for the outputs in doubt."""
        error = self.claim.error + np.where(self.wrong, extra, 0)
        return replace(self, claim=replace(self.claim, error=error))

    def sharpened(self, exact: Claim, eps: float) -> "LineCheck":
        """Take autodiff's value, which lies within our error bar, in place of our own."""
        measured, none = self.measured, np.zeros_like(exact.value)
        sharp = measured._replace(value=exact.value, error=eps * exact.size, refuting_step=none)
        usable = np.isfinite(exact.value) & measured.known & ~measured.kink
        return replace(self, measured=sharp.where(usable, measured))


def faults_among(checks: list[LineCheck]) -> list[LineCheck]:
    return [check for check in checks if check.is_wrong]


class Agreement:
    """To how many digits is the derivative verified at one point? Arrays are (lines, outputs)."""

    def __init__(self, checks: list[LineCheck]) -> None:
        step = np.array([[check.line.long_step] for check in checks])  # puts all in f's units
        self.size = step * np.array([check.claim.size for check in checks])
        self.uncertainty = step * np.array([check.uncertainty for check in checks])
        self.zero = np.array([check.zero for check in checks])
        self.resolved = self.uncertainty < RESOLVED * self.size
        self.hidden = ~self.resolved & ~self.zero
        self.largest = float(self.size[self.resolved].max(initial=0))
        self.most_hidden = float(self.uncertainty[self.hidden].max(initial=0))

    @property
    def convincing(self) -> bool:
        return self.largest > 0 and self.most_hidden <= NEGLIGIBLE * self.largest

    @property
    def digits(self) -> int:
        """Of the worst entry. One that is too small to resolve is judged beside the largest."""
        if not self.largest:
            return 0
        own = (self.uncertainty / self.size)[self.resolved].max()
        return digits_of(max(own, self.most_hidden / self.largest))


def digits_of(relative_error: float) -> int:
    return int(-math.log10(min(1, max(relative_error, 1e-15))))
