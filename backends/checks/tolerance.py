"""The one rule for "these two gradients agree": no further apart than rounding can explain."""

from dataclasses import dataclass

import numpy as np

from ...core.support.constants import EPS

UNKNOWN_SUM = 1024  # terms to allow for, at least, where the sums are hidden in a user's code


@dataclass(frozen=True)
class Rounding:
    """What limits a gradient's accuracy at one θ, entry by entry."""

    noise: np.ndarray  # N: how far it moves when every input moves by a few roundings
    size: np.ndarray  # S: the size of the terms that are summed
    gain: float  # how much X and later layers can magnify rounding in a saturated unit
    dtype: np.dtype
    floor: np.ndarray | float = 0.0  # F: the rounding of a user's own formulas, once measured

    def tolerance(self, longest_sum: int, terms: int) -> np.ndarray:
        """N covers cancellation and kinks, n·S one-sided summing, and max S saturated units.

        `longest_sum` is the most terms that the backend adds in one run, and `terms` all of them.
        """
        info = np.finfo(self.dtype)
        eps = float(info.eps)
        summing = max(eps * longest_sum, EPS * terms)  # the reference adds them all, in float64
        saturation = max(64, 16 * self.gain) * eps * self.size.max()
        # Terms that cancel only after they are summed show in N alone, so it grows with n too.
        cancellation = (8 + longest_sum / 32) * self.noise
        return cancellation + summing * self.size + saturation + self.floor + float(info.tiny)
