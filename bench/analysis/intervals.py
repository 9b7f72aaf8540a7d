"""Medians and their intervals, by a two-level bootstrap.

Where a process's arrays and threads land affects all of its samples alike. So each resample draws
processes first, and then samples from within them.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

RESAMPLES = 2000

ByProcess = Sequence[Sequence[float]]


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def spread(self) -> float:
        """How far the interval reaches, relative to the value."""
        return max(self.high - self.value, self.value - self.low) / self.value


def median_of(samples: ByProcess) -> Estimate:
    """Return the median, with its 95% interval."""
    return _estimate(_median(samples), _resampled(_frozen(samples), 0), 0.95)


def ratio_of(top: ByProcess, bottom: ByProcess, confidence: float = 0.95) -> Estimate:
    """Return the ratio of two medians, with its interval."""
    ratios = _resampled(_frozen(top), 0) / _resampled(_frozen(bottom), 1)
    return _estimate(_median(top) / _median(bottom), ratios, confidence)


def _estimate(value: float, resampled: np.ndarray, confidence: float) -> Estimate:
    low, high = np.quantile(resampled, [(1 - confidence) / 2, (1 + confidence) / 2]).tolist()
    return Estimate(value, min(low, value), max(high, value))


def _median(samples: ByProcess) -> float:
    return float(np.median(np.concatenate(samples)))


def _frozen(samples: ByProcess) -> ByProcess:
    return tuple(map(tuple, samples))


@lru_cache(maxsize=1024)
def _resampled(samples: ByProcess, seed: int) -> np.ndarray:
    rng, counts = np.random.default_rng(seed), np.array([len(taken) for taken in samples])
    processes = rng.integers(len(counts), size=(RESAMPLES, len(counts), 1))
    within = rng.integers(counts[processes], size=(RESAMPLES, len(counts), counts.max()))
    starts = np.cumsum(counts) - counts
    return np.median(np.concatenate(samples)[starts[processes] + within], axis=(1, 2))
