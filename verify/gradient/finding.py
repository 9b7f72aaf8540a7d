"""What was learnt along one line: the claim, the measurement, and how well they agree."""

from dataclasses import dataclass, replace

import numpy as np

from .objective import Line
from .slope import Claim, Slope


@dataclass(frozen=True, eq=False)
class Finding:
    """Each array has one element per output of f."""

    line: Line
    claim: Claim
    slope: Slope

    @property
    def wrong(self) -> np.ndarray:
        claimed, slope = self.claim.value, self.slope
        # An infinite claim is right for √x at 0, so it is wrong only beside a measured slope.
        measured = slope.flat | (slope.error < 1e-2 * np.abs(slope.value))
        refuted = self.claim.refuted_by(slope.value, slope.error)
        return np.isnan(claimed) | (np.isinf(claimed) & measured) | refuted

    @property
    def zero(self) -> np.ndarray:
        """Whether both say exactly zero, which leaves no digits to compare."""
        return (self.claim.value == 0) & self.slope.flat

    @property
    def uncertainty(self) -> np.ndarray:
        """How far the claim may be from the truth. The error bar is wide, so a sixth will do."""
        distance = np.abs(self.claim.value - self.slope.value) + self.slope.error / 6
        return np.where(self.zero, 0, np.nan_to_num(distance, nan=np.inf, posinf=np.inf))

    def widened(self, extra: np.ndarray) -> "Finding":
        """Add to the error bar of the outputs in doubt."""
        error = self.slope.error + np.where(self.wrong, extra, 0)
        return replace(self, slope=replace(self.slope, error=error))

    def contradicts(self, exact: Claim) -> bool:
        return bool(np.any(exact.refuted_by(self.slope.value, self.slope.error) & ~self.slope.kink))

    def sharpened(self, exact: Claim, eps: float) -> "Finding":
        """Take autodiff's value, which lies within our error bar, in place of our own."""
        sharp = replace(
            self.slope,
            value=exact.value,
            error=eps * np.abs(exact.value),
            needed=np.zeros_like(exact.value),
        )
        usable = np.isfinite(exact.value) & self.slope.known & ~self.slope.kink
        return replace(self, slope=sharp.where(usable, self.slope))
