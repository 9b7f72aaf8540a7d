"""Medians and their intervals, by Student's t.

Where a process's arrays and threads land affects all of its samples alike. So a process counts as
one observation, the logarithm of its median, and a single process gives no interval at all.
"""

from collections.abc import Sequence
from math import exp, inf, isfinite, log, sqrt
from statistics import fmean, median
from typing import NamedTuple

ByProcess = Sequence[Sequence[float]]

# Degrees of freedom. With more, a few noisy cells among quiet ones raise false alarms.
MOST_POOLED = 4


class Estimate(NamedTuple):
    """A positive quantity. Where nothing bounds it, the interval runs from 0 to infinity."""

    value: float
    low: float = 0.0
    high: float = inf

    @property
    def is_bounded(self) -> bool:
        return isfinite(self.high)

    @property
    def spread(self) -> float:
        """How far the interval reaches, relative to the value."""
        return max(self.high - self.value, self.value - self.low) / self.value

    def reciprocal(self) -> "Estimate":
        return Estimate(1 / self.value, 1 / self.high, 1 / self.low if self.low else inf)


def median_of(samples: ByProcess) -> Estimate:
    """Return the median of all the samples, with its 95% interval."""
    logs = _log_medians(samples)
    if len(logs) < 2:
        return Estimate(_median(samples))
    margin = critical_t(0.95, len(logs) - 1) * sqrt(_variance(logs) / len(logs))
    return _estimate(_median(samples), fmean(logs), margin)


def ratio_of(top: ByProcess, bottom: ByProcess) -> Estimate:
    """Return the ratio of two medians, with Welch's 95% interval: each may vary in its own way."""
    value, a, b = _median(top) / _median(bottom), _log_medians(top), _log_medians(bottom)
    if min(len(a), len(b)) < 2:
        return Estimate(value)
    u, v = _variance(a) / len(a), _variance(b) / len(b)
    freedom = (u + v) ** 2 / (u**2 / (len(a) - 1) + v**2 / (len(b) - 1)) if u + v else 1
    return _estimate(value, fmean(a) - fmean(b), critical_t(0.95, round(freedom)) * sqrt(u + v))


def ratios_of(pairs: Sequence[tuple[ByProcess, ByProcess]], confidence: float) -> list[Estimate]:
    """Return the ratio of each pair, where a pair is one cell in two runs, and the cells are alike.

    A cell's few processes can agree by chance, so it is given at least the cells' mean variance.
    In return, it gains a few degrees of freedom from the others.
    """
    logs = [(_log_medians(top), _log_medians(bottom)) for top, bottom in pairs]
    variances = {
        number: fmean([_variance(a), _variance(b)], [len(a) - 1, len(b) - 1])
        for number, (a, b) in enumerate(logs)
        if min(len(a), len(b)) > 1
    }
    ratios = [Estimate(_median(top) / _median(bottom)) for top, bottom in pairs]
    typical = fmean(variances.values() or [0])
    for number, own in variances.items():
        a, b = logs[number]
        error = sqrt(max(own, typical) * (1 / len(a) + 1 / len(b)))
        freedom = len(a) + len(b) - 2 + min(len(variances) - 1, MOST_POOLED)
        margin = critical_t(confidence, freedom) * error
        ratios[number] = _estimate(ratios[number].value, fmean(a) - fmean(b), margin)
    return ratios


def critical_t(confidence: float, freedom: int) -> float:
    """Return the t that |T| stays below with this probability."""
    from scipy.special import stdtrit  # only here: it loads a BLAS, and no cell's process needs it

    return float(stdtrit(freedom, (1 + confidence) / 2))


def _estimate(value: float, centre: float, margin: float) -> Estimate:
    margin = min(margin, 100)  # or `exp` could overflow
    return Estimate(value, min(exp(centre - margin), value), max(exp(centre + margin), value))


def _median(samples: ByProcess) -> float:
    return float(median(sample for taken in samples for sample in taken))


def _log_medians(samples: ByProcess) -> list[float]:
    return [log(median(taken)) for taken in samples]


def _variance(values: list[float]) -> float:
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values) / (len(values) - 1)
