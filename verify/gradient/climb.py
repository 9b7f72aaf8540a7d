"""Choose the best of a ladder's windows.

First descend until f is a plain polynomial, so that no finer detail can hide below. Then climb
while the error bars overlap, and keep the narrowest. Starting from the top instead would believe
long steps that stride over a kink or a ripple.
"""

from dataclasses import replace

import numpy as np

from .jumps import allow_for_grain, allow_for_stairs
from .ladder import Ladder, Sides
from .slope import Claim, Slope

WARM_UP = 2  # windows that only sample the noise, before any is believed
DEEPEST, HIGHEST = -32, 80  # rungs, counted from the first step
LONGEST = 1e6  # step, in units of the line's reach


def best_slope(ladder: Ladder, claim: Claim, sides: Sides) -> Slope:
    """Return the best slope that the ladder gives, stopping early if it confirms the claim."""
    bottom, confirmed = _descend(ladder, claim, sides)
    if bottom < 0 or not confirmed.known.all():
        smooth = np.all(confirmed.known | ladder.window(bottom, sides).clean)
        allow_for_grain(ladder, sides, ladder.step(bottom) if smooth else np.inf)
        # Steps that stay on one stair would confirm a gradient that leaves the stairs' term out.
        confirmed = confirmed.where(ladder.graininess == 0, Slope.unknown(len(claim.value)))
    if confirmed.known.all():
        return confirmed
    while True:
        slope, best_rung, last_rung = _climb(ladder, claim, sides, bottom)
        if not allow_for_stairs(ladder, sides, claim, slope, best_rung, last_rung):
            return confirmed.where(confirmed.known, slope)


def _descend(ladder: Ladder, claim: Claim, sides: Sides) -> tuple[int, Slope]:
    """Return a rung below all of f's detail, and any confirmations met on the way down."""
    confirmed = Slope.unknown(len(claim.value))
    finest = 8 * ladder.line.f.input_eps * ladder.line.size  # shorter steps would not move x
    done = np.zeros(len(claim.value), dtype=bool)
    for rung in range(0, DEEPEST, -1):
        window = ladder.window(rung, sides)
        slope = Slope.of(window.slope, window.error, ladder.step(rung), sum(sides))
        confirmed = slope.where(claim.confirmed_by(slope.value, slope.error), confirmed)
        done |= confirmed.known | window.clean
        if done.all() or abs(ladder.steps(rung - 1 - WARM_UP, sides)[0]) < finest:
            return rung, confirmed
    return DEEPEST, confirmed


def _climb(
    ladder: Ladder, claim: Claim, sides: Sides, bottom: int
) -> tuple[Slope, np.ndarray, np.ndarray]:
    """Return the best slope, its rung, and the rung at which the climb ended."""
    size = len(claim.value)
    best = Slope.unknown(size)
    best_rung, last_rung = np.full((2, size), bottom)
    first_doubt = np.zeros(size)
    climbing = np.ones(size, dtype=bool)
    noise = ladder.graininess
    for rung in range(bottom - WARM_UP, HIGHEST):
        step = ladder.step(rung)
        if not climbing.any() or step > LONGEST * ladder.line.reach:
            break
        window = ladder.window(rung, sides)
        # Noise seen at short steps is in long ones too. And since a window's misfit comes mostly
        # from its shortest steps, the next window up knows more of this one's longest.
        noise = np.fmax.reduce([noise, window.misfit, ladder.window(rung + 1, sides).misfit])
        if rung < bottom:
            continue
        last_rung[climbing] = rung + 1
        error = np.maximum(window.gain * noise, window.error)
        overlaps = np.abs(window.slope - best.value) <= error + best.error
        # Keep going while the claim is doubted: a longer step might yet vindicate it.
        doubts = claim.refuted_by(window.slope, error)
        useful = overlaps & (doubts | (error < 30 * best.error))
        climbing &= np.isfinite(error) & (useful | ~best.known)

        better = climbing & (error <= best.error)
        best = Slope.of(window.slope, error, step, sum(sides)).where(better, best)
        best_rung[better] = rung
        first_doubt[better & doubts & (first_doubt == 0)] = step
        climbing &= ~claim.confirmed_by(best.value, best.error)
    return replace(best, needed=first_doubt, grainy=ladder.graininess > 0), best_rung, last_rung
