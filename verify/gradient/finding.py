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
        """How far the claim may be from the truth. Error bars are wide, so a sixth will do."""
        claim, slope = self.claim, self.slope
        distance = np.abs(claim.value - slope.value) + (claim.error + slope.error) / 6
        return np.where(self.zero, 0, np.nan_to_num(distance, nan=np.inf, posinf=np.inf))

    def widened(self, extra: np.ndarray) -> "Finding":
        """Add to the claim's error bar, for the outputs in doubt."""
        error = self.claim.error + np.where(self.wrong, extra, 0)
        return replace(self, claim=replace(self.claim, error=error))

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
