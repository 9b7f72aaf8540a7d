"""Recognise float32 rounding in a derivative that does not vary, and so shows no noise.

The gradient of a piecewise-linear loss is a sum of constants. Its rounding is the same all around
x, so `roughness.py` cannot measure it. But rounding touches every entry, by a similar amount and
in no pattern, whereas a small mistake is confined to a few entries or follows x or the gradient.
"""

import numpy as np

from ...core.support.constants import EPS
from .finding import Finding

FAINTEST = 3e-9  # a typical relative error below this is too small for float32
UNSEEN, SEEN = 3e-6, 5e-5  # the most that is excused, by whether the float32 can be seen


def shared_rounding(
    findings: list[Finding], eps: float, doubted: list[Finding]
) -> list[np.ndarray]:
    """Return, for each doubted line, the error bar that the other entries' errors earn it."""
    relative, absolute = _typical_error(findings, SEEN if eps > EPS else UNSEEN)
    sizes = (np.abs(finding.claim.value) for finding in doubted)
    # A small entry may be what is left of large terms, or be in small units: so cap its share.
    return [np.fmax(relative * size, np.fmin(absolute, 1e-3 * size)) for size in sizes]


def _typical_error(findings: list[Finding], most: float) -> tuple[float, float]:
    """Return generous relative and absolute error bars, or zeros if this is not rounding."""
    columns = [
        np.broadcast_arrays(f.claim.value, f.slope.value, f.slope.error, f.line.x[f.line.entry])
        for f in findings
        if f.line.entry is not None
    ]
    claimed, measured, error, x = np.hstack([np.zeros((4, 0)), *columns])
    usable = error < most * np.abs(claimed)
    if usable.sum() < 2:
        return 0, 0
    claimed, x, missing = claimed[usable], x[usable], (measured - claimed)[usable]
    beyond = np.maximum(np.abs(missing) - error[usable], 0)
    relative, absolute = _lower_median(beyond / np.abs(claimed)), _lower_median(beyond)
    off = beyond > FAINTEST * np.abs(claimed)
    if not FAINTEST < relative < most or any(
        _parallel(missing[off], pattern[off]) for pattern in (claimed, x, np.sign(x))
    ):
        return 0, 0
    return min(15 * relative, most / 2), min(15 * absolute, most / 2 * np.abs(claimed).max())


def _lower_median(values: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, method="lower"))


def _parallel(a: np.ndarray, b: np.ndarray) -> bool:
    a, b = a / np.abs(a).max(), b / np.abs(b).max()
    return bool((a @ b) ** 2 > 0.9999 * (a @ a) * (b @ b))
