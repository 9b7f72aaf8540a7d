"""Find the jumps that rounding leaves in f, and count them as noise.

Rounding inside f (to float32, to four places, against a huge constant) turns it, or one term of
it, into a step function. Steps that fall between two jumps give a derivative that is precise and
quite wrong. Bisection tells a jump from curvature or a kink: as the interval shrinks, so does the
change across it, unless it holds a jump.
"""

from collections.abc import Callable

import numpy as np

from .derivative import Claim, Measured
from .line import LineFunction
from .steps import BOTH, Sides, StepSequence

WIDEST = 0.02  # jumps further apart than this, beside the size of x, are not rounding


def count_jumps_at_first_step(sequence: StepSequence, sides: Sides, smooth_at: float) -> None:
    """If the first fit is poor because of jumps all around x, take its residual for noise.

    A fast ripple looks like a jump too, until bisection is below the step at which f is smooth.
    """
    first = sequence.fit(0, sides)
    rough = np.flatnonzero(~first.exact & np.isfinite(first.residual))
    if not len(rough):
        return
    output = int(rough[np.argmax((first.residual / first.rounding)[rough])])
    parabola = first.derivative[output], first.curvature[output]
    negligible = first.residual[output] / 100
    each_side = ([t for t in sequence.steps(0, sides) if t * side > 0] for side in sides)
    if all(_jump(sequence, output, parabola, ts, negligible, smooth_at) for ts in each_side):
        sequence.jump[rough] = np.maximum(sequence.jump, first.residual)[rough]


def count_jumps_at_longer_steps(
    sequence: StepSequence,
    sides: Sides,
    claim: Claim,
    found: Measured,
    best: np.ndarray,
    last: np.ndarray,
) -> bool:
    """Say whether a suspicious derivative, found at level `best`, has jumps by level `last`."""
    suspicious = claim.refuted_by(found.value, found.error) | found.flat
    has_jumps = False
    for tried, output in enumerate(np.flatnonzero(suspicious).tolist()):
        if tried >= 3 and not has_jumps:
            break
        smooth = sequence.fit(best[output], sides)
        parabola = smooth.derivative[output], smooth.curvature[output]
        counted = 8 * found.error[output] / smooth.gain  # is in the error bar already
        discrepancy = abs(claim.value[output] - found.value[output])
        for top in sorted({min(best[output] + 2, last[output]), last[output]}):
            h = sequence.step(top)
            negligible = max(counted, 0.003 * h * discrepancy)
            jump = _jump(sequence, output, parabola, [0.0, *sequence.steps(top, sides)], negligible)
            if jump / 2 <= sequence.jump[output]:
                continue
            # Rounding one term moves f only a little, unlike a cliff where f is clipped.
            size = abs(sequence.centre[output]) + h * abs(found.value[output])
            if jump > 0.05 * size and not found.flat[output]:
                continue
            # One jump is a feature of f. Those of rounding repeat, about jump / derivative apart.
            far = max(30 * h, 10 * jump / discrepancy if discrepancy else 0)
            beyond = ([side * h, side * (h * far) ** 0.5, side * far] for side in sides)
            if any(_jump(sequence, output, parabola, steps, jump / 30) for steps in beyond):
                sequence.jump[output], has_jumps = jump / 2, True
                break
    return has_jumps


def hidden_rounding(line: LineFunction, claim_along: Callable[[LineFunction], Claim]) -> float:
    """Return the jump of a rounded term that the claim leaves out and short steps miss, or 0.

    Long steps show such a term as a discrepancy that is the same at any length. One that comes
    from curvature or kinks shrinks with the step.
    """

    def discrepancy(part: LineFunction, h: float) -> np.ndarray:
        return StepSequence(part, h).central(h) - claim_along(part).value

    def stays(part: LineFunction, long: np.ndarray) -> np.ndarray:
        return np.abs(discrepancy(part, WIDEST / 4) - long) < 0.5 * np.abs(long)

    long = discrepancy(line, WIDEST)
    clear = np.abs(long) > 1e-3 * claim_along(line).size + 10 * line.f.rounding(line.value) / WIDEST
    if not (clear.any() and np.any(clear := clear & stays(line, long))):
        return 0.0

    output = int(np.argmax(clear))
    line, share = bisect(line, long[output], lambda half: discrepancy(half, WIDEST)[output])
    sequence, parabola = StepSequence(line, WIDEST), (claim_along(line).value[output], 0.0)
    negligible = abs(share) * WIDEST * 1e-4
    jumps = (_jump(sequence, output, parabola, [0.0, side * WIDEST], negligible) for side in BOTH)
    return min(first, next(jumps)) if (first := next(jumps)) else 0.0


def bisect(
    line: LineFunction, total: float, share_of: Callable[[LineFunction], float]
) -> tuple[LineFunction, float]:
    """Follow the half of a direction that holds more of a discrepancy, down to one entry."""
    while len(line.direction) > 1:
        first, second = line.halves()
        share = share_of(first)
        line, total = (first, share) if abs(share) > abs(total - share) else (second, total - share)
    return line, total


def _jump(
    sequence: StepSequence,
    output: int,
    parabola: tuple[float, float],
    steps: list[float],
    negligible: float,
    widest: float = np.inf,
) -> float:
    """Bisect towards f's largest departure from a parabola, and return its size if it is a jump."""

    def departure(t: float) -> float:
        t, rise = sequence.rise(t)
        return rise[output] - t * (parabola[0] + t * parabola[1])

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
            rise = abs(sequence.rise(start)[1][output])
            inflated = rise > max(abs(sequence.centre[output]), sizes[-1] / 2e-4)
            return 0.0 if inflated else sizes[-1]
        steps = [start, (start + stop) / 2, stop]
