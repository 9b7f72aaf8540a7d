"""Select the step whose polynomial fit gives the best derivative.

First shorten the steps until f is a plain polynomial, so that no finer detail can hide. Then
lengthen them while the error bars overlap, and keep the narrowest. Starting from long steps
instead would believe those that pass over a kink or a ripple.
"""

import numpy as np

from .derivative import Claim, Measured
from .jumps import count_jumps_at_first_step, count_jumps_at_longer_steps
from .steps import Sides, StepSequence

WARM_UP = 2  # levels that only sample the noise, before any is believed
LOWEST, HIGHEST = -32, 80  # levels, counted from the first step
LONGEST = 1e6  # step, in units of the line's `long_step`


def select_step(sequence: StepSequence, claim: Claim, sides: Sides) -> Measured:
    """Return the best derivative that the steps give, stopping early if it confirms the claim."""
    bottom, confirmed = _shorten(sequence, claim, sides)
    lowest = sequence.fit(bottom, sides)
    if not (claim.value.any() or lowest.derivative.any()) and sequence.line.f.means_its_jumps():
        return Measured.of(lowest.derivative, lowest.error, sequence.step(bottom), sum(sides))
    if bottom < 0 or not confirmed.known.all():
        smooth = np.all(confirmed.known | sequence.fit(bottom, sides).exact)
        count_jumps_at_first_step(sequence, sides, sequence.step(bottom) if smooth else np.inf)
        # Steps that fall between two jumps would confirm a gradient that leaves their term out.
        confirmed = confirmed.only(sequence.jump == 0)
    if confirmed.known.all():
        return confirmed
    while True:
        best, best_level, last_level = _lengthen(sequence, claim, sides, bottom)
        if not count_jumps_at_longer_steps(sequence, sides, claim, best, best_level, last_level):
            return confirmed.where(confirmed.known, best)


def _shorten(sequence: StepSequence, claim: Claim, sides: Sides) -> tuple[int, Measured]:
    """Return a level below all of f's detail, and any confirmations met on the way down."""
    confirmed = Measured.unknown(len(claim.value))
    finest = 8 * sequence.line.f.input_eps * sequence.line.size  # shorter steps would not move x
    done = np.zeros(len(claim.value), dtype=bool)
    for level in range(0, LOWEST, -1):
        fit = sequence.fit(level, sides)
        found = Measured.of(fit.derivative, fit.error, sequence.step(level), sum(sides))
        confirmed = found.where(claim.confirmed_by(found.value, found.error), confirmed)
        done |= confirmed.known | fit.exact
        if done.all() or abs(sequence.steps(level - 1 - WARM_UP, sides)[0]) < finest:
            return level, confirmed
    return LOWEST, confirmed


def _lengthen(
    sequence: StepSequence, claim: Claim, sides: Sides, bottom: int
) -> tuple[Measured, np.ndarray, np.ndarray]:
    """Return the best derivative, its level, and the last level that was tried."""
    size = len(claim.value)
    best = Measured.unknown(size)
    best_level, last_level = np.full((2, size), bottom)
    refuting_step = np.zeros(size)
    going = np.ones(size, dtype=bool)
    noise = sequence.jump
    for level in range(bottom - WARM_UP, HIGHEST):
        step = sequence.step(level)
        if not going.any() or step > LONGEST * sequence.line.long_step:
            break
        fit = sequence.fit(level, sides)
        # Noise seen at short steps is in long ones too. And since a fit's residual comes mostly
        # from its shortest steps, the next fit up knows more of this one's longest.
        noise = np.fmax.reduce([noise, fit.residual, sequence.fit(level + 1, sides).residual])
        if level < bottom:
            continue
        last_level[going] = level + 1
        error = np.maximum(fit.gain * noise, fit.error)
        overlaps = np.abs(fit.derivative - best.value) <= error + best.error
        # Keep going while the claim is refuted: a longer step might yet agree with it.
        refutes = claim.refuted_by(fit.derivative, error)
        useful = overlaps & (refutes | (error < 30 * best.error))
        going &= np.isfinite(error) & (useful | ~best.known)

        better = going & (error <= best.error)
        best = Measured.of(fit.derivative, error, step, sum(sides)).where(better, best)
        best_level[better] = level
        refuting_step[better & refutes & (refuting_step == 0)] = step
        going &= ~claim.confirmed_by(best.value, best.error)
    best = best._replace(refuting_step=refuting_step, jumpy=sequence.jump > 0)
    return best, best_level, last_level
