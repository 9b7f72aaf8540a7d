"""Find the jumps that rounding leaves in f, and count them as noise.

Rounding inside f (to float32, to four places, against a huge constant) turns it, or one term of
it, into a staircase. Steps that stay on one stair give a slope that is precise and quite wrong.
Only the edge of the stair gives it away, and bisection tells an edge from a bend or a kink:
as the interval shrinks, so does the change across it, unless it holds a jump.
"""

import numpy as np

from .ladder import Ladder, Sides, Window
from .slope import Claim, Slope


def allow_for_grain(ladder: Ladder, sides: Sides, smooth_at: float) -> None:
    """If the first window is rough because of jumps all around x, take its misfit for noise.

    A fast ripple looks like a jump too, until bisection is below the step at which f is smooth.
    """
    first = ladder.window(0, sides)
    rough = np.flatnonzero(~first.clean & np.isfinite(first.misfit))
    if not len(rough):
        return
    output = int(rough[np.argmax((first.misfit / first.rounding)[rough])])
    negligible = first.misfit[output] / 100
    one_side_each = ([t for t in ladder.steps(0, sides) if t * side > 0] for side in sides)
    if all(_jump(ladder, output, first, steps, negligible, smooth_at) for steps in one_side_each):
        ladder.graininess[rough] = np.maximum(ladder.graininess, first.misfit)[rough]


def allow_for_stairs(
    ladder: Ladder, sides: Sides, claim: Claim, slope: Slope, best: np.ndarray, last: np.ndarray
) -> bool:
    """Say whether a climb that found a suspicious slope at rung `best` met a jump by `last`."""
    suspicious = claim.refuted_by(slope.value, slope.error) | slope.flat
    found = False
    for tried, output in enumerate(np.flatnonzero(suspicious).tolist()):
        if tried >= 3 and not found:
            break
        smooth = ladder.window(best[output], sides)
        counted = 8 * slope.error[output] / smooth.gain  # is in the error bar already
        discrepancy = abs(claim.value[output] - slope.value[output])
        for top in sorted({min(best[output] + 2, last[output]), last[output]}):
            h = ladder.step(top)
            negligible = max(counted, 0.003 * h * discrepancy)
            jump = _jump(ladder, output, smooth, [0.0, *ladder.steps(top, sides)], negligible)
            if jump / 2 <= ladder.graininess[output]:
                continue
            # A cliff where f is clipped is no stair: rounding one term moves f only a little.
            size = abs(ladder.centre[output]) + h * abs(slope.value[output])
            if jump > 0.05 * size and not slope.flat[output]:
                continue
            # One jump is a feature of f. Stairs repeat, each about jump / slope wide.
            far = max(30 * h, 10 * jump / discrepancy if discrepancy else 0)
            beyond = ([side * h, side * (h * far) ** 0.5, side * far] for side in sides)
            if any(_jump(ladder, output, smooth, steps, jump / 30) for steps in beyond):
                ladder.graininess[output], found = jump / 2, True
                break
    return found


def _jump(
    ladder: Ladder,
    output: int,
    smooth: Window,
    steps: list[float],
    negligible: float,
    widest: float = np.inf,
) -> float:
    """Bisect towards f's largest departure from a parabola, and return its size if it is a jump."""

    def departure(t: float) -> float:
        t, rise = ladder.rise(t)
        return rise[output] - t * (smooth.slope[output] + t * smooth.bend[output])

    steps, sizes = sorted(steps), []
    while True:
        changes = np.nan_to_num(np.abs(np.diff([departure(t) for t in steps])))
        sizes.append(float(changes.max()))
        if sizes[-1] <= max(negligible, 1e-12 * sizes[0]):
            return 0.0
        if sizes[-1] > 30 * sizes[0]:  # a pole
            return 0.0
        start, stop = steps[changes.argmax() :][:2]
        if len(sizes) > 12 and sizes[-1] > sizes[-7] / 2 and stop - start < widest / 30:
            # Where f has grown far larger than at x, so has its rounding. That says nothing of x.
            rise = abs(ladder.rise(start)[1][output])
            inflated = rise > max(abs(ladder.centre[output]), sizes[-1] / 2e-4)
            return 0.0 if inflated else sizes[-1]
        steps = [start, (start + stop) / 2, stop]
