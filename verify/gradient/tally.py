"""Add up the findings at one point: to how many digits is the derivative verified?"""

import numpy as np

from .finding import Finding

RESOLVED = 1e-2  # an entry is verified once it is known to two digits
NEGLIGIBLE = 1e-3  # and one that is not must be this small beside the largest


class Tally:
    """Arrays are (lines, outputs)."""

    def __init__(self, findings: list[Finding]) -> None:
        reach = np.array([[finding.line.reach] for finding in findings])  # puts all in f's units
        self.size = reach * np.abs([finding.slope.value for finding in findings])
        self.uncertainty = reach * np.array([finding.uncertainty for finding in findings])
        self.zero = np.array([finding.zero for finding in findings])
        self.resolved = self.uncertainty < RESOLVED * self.size
        self.hidden = ~self.resolved & ~self.zero
        self.largest = float(np.max(self.size, where=self.resolved, initial=0))
        self.most_hidden = float(np.max(self.uncertainty, where=self.hidden, initial=0))

    @property
    def convincing(self) -> bool:
        return self.largest > 0 and self.most_hidden <= NEGLIGIBLE * self.largest

    @property
    def digits(self) -> int:
        """Of the worst entry. One that is too small to resolve is judged beside the largest."""
        if not self.largest:
            return 0
        own = np.max(self.uncertainty[self.resolved] / self.size[self.resolved])
        return int(-np.log10(np.clip(max(own, self.most_hidden / self.largest), 1e-15, 1)))
