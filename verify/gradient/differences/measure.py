"""Measure the derivative along one line, as cheaply as will settle the claim about it.

Close agreement does not happen by chance, so two calls of f are usually enough to accept.
Disagreement has many innocent causes, so anything else needs a derivative with an error bar.
"""

import numpy as np

from .derivative import Claim, Measured
from .jumps import WIDEST
from .line import LineFunction
from .selection import select_step
from .steps import BOTH, LEFT, RIGHT, StepSequence


def measure(line: LineFunction, claim: Claim) -> Measured:
    """Confirm the claim, or else measure the derivative as well as f's values allow."""
    sequences = _sequences(line)
    found, unmoved = _confirming(sequences[0], claim, sequences[0].first_step), claim.value == 0
    for sequence in sequences:
        if sequence is not sequences[0]:
            found = found.where(found.known, _confirming(sequence, claim, sequence.first_step))
        if found.known.all():
            return found
        unmoved &= np.fmax(*sequence.changes(sequence.first_step)) == 0
        if np.all(found.known | unmoved):
            break
    if unmoved.any():
        found = _zero_if_flat(sequences[-1]).where(unmoved, found)

    outputs = np.flatnonzero(~found.known)
    if not len(outputs):
        return found
    change = np.fmax(*sequences[0].changes(sequences[0].first_step))
    too_short = change < 100 * line.f.rounding(line.value)
    sequence = sequences[-1 if too_short[outputs].all() else 0]
    if (longer := _second_step(sequence, claim)) > sequence.first_step:
        found = found.where(found.known, _confirming(sequence, claim, longer))
        if not len(outputs := np.flatnonzero(~found.known)):
            return found
    sequence.keep_only(outputs)
    return found.updated(outputs, _with_error_bar(sequence, claim[outputs]))


def measure_roughly(line: LineFunction, claim: Claim) -> Measured:
    """Spend at most four calls: the error bar is the gap between two central differences."""
    sequence = _sequences(line)[0]
    h = sequence.first_step
    found = _confirming(sequence, claim, h)
    if found.known.all():
        return found
    other = _second_step(sequence, claim)
    value = sequence.central(other)
    error = np.abs(value - sequence.central(h)) + line.f.rounding(line.value) / min(h, other)
    return found.where(found.known, Measured.of(value, error, other).only(np.isfinite(error)))


def measure_if_doubted(line: LineFunction, claim: Claim) -> Measured:
    """A rough measurement may pass a claim, but only a full one may refute it."""
    rough = measure_roughly(line, claim)
    return measure(line, claim) if claim.refuted_by(rough.value, rough.error).any() else rough


def _sequences(line: LineFunction) -> list[StepSequence]:
    # The textbook step for a central difference. Relative to what? A small x may be in small
    # units, or merely close to zero, so try both.
    relative = 1.6 * max(line.f.eps, line.f.input_eps) ** (1 / 3)
    sizes = [line.size, line.long_step] if 0 < line.size < 0.1 else [line.size or line.long_step]
    return [StepSequence(line, relative * size) for size in sizes]


def _confirming(sequence: StepSequence, claim: Claim, h: float) -> Measured:
    """Return the central difference at step h, where that confirms the claim."""
    value, error = sequence.central(h), sequence.line.f.rounding(sequence.centre) / h
    rise, fall = sequence.rise(h)[1], sequence.rise(-h)[1]
    straight = np.abs(rise + fall) < 2e-3 * h * claim.size  # not so at a kink
    return Measured.of(value, error, h).only(straight & claim.confirmed_by(value, error))


def _second_step(sequence: StepSequence, claim: Claim) -> float:
    """Return a longer step if rounding explains why the first did not confirm, else a shorter."""
    h = sequence.first_step
    rounding = sequence.line.f.rounding(sequence.centre) / h
    is_noise = ~(np.abs(sequence.central(h) - claim.value) > 1000 * rounding)
    return sequence.step(2 if is_noise.all() else -2)


def _zero_if_flat(sequence: StepSequence) -> Measured:
    """Return zero for the outputs that short steps did not move, unless rounding explains that."""
    line, h = sequence.line, sequence.first_step
    rounding, far = line.f.rounding(line.value), 0.7 * line.long_step
    change = np.fmax(*sequence.changes(far))
    flat = Measured.of(np.zeros_like(rounding), rounding / far, far)
    if np.all(change == 0):
        return flat
    # Flat for a stretch only, like ReLU or floor.
    near = max(WIDEST * min(line.long_step, 10), 10 * h)
    stretch = (np.fmin(*sequence.changes(near)) == 0) & ~(change < 1e4 * rounding)
    if not np.all(stretch | (change == 0)) and line.f.means_its_jumps():
        stretch, near = np.ones_like(stretch), h
    partly = Measured.of(np.zeros_like(rounding), rounding / near, near)
    return flat.where(change == 0, partly.only(stretch))


def _with_error_bar(sequence: StepSequence, claim: Claim) -> Measured:
    """Use both sides of x if f is smooth across it, and otherwise each side alone."""
    h = sequence.first_step
    if (jump := _jumps_on_one_side(sequence, claim)).all():
        return Measured.unknown(len(jump))._replace(kink=jump)
    open_sides = [s for s in (LEFT, RIGHT) if np.isfinite(sequence.rise(s[0] * h)[1]).all()]
    if len(open_sides) == 1:  # at a bound, or near the edge of f's domain
        found = select_step(sequence, claim, open_sides[0])
        if claim.confirmed_by(found.value, found.error).all():
            return found

    best = central = select_step(sequence, claim, BOTH)
    first = sequence.fit(0, BOTH)
    # A kink at x puts the same error on steps of every length.
    is_smooth = first.exact | (central.error < 0.1 * first.error)
    if not np.all(is_smooth | claim.confirmed_by(central.value, central.error)):
        left, right = select_step(sequence, claim, LEFT), select_step(sequence, claim, RIGHT)
        for side in (left, right):
            best = side.where(side.error < best.error, best)
        # At a kink, anything between the two sides is a valid subgradient.
        gap, middle = np.abs(right.value - left.value), (left.value + right.value) / 2
        kink = (gap > 2 * (left.error + right.error)) & (gap < 8 * central.error)
        best = central._replace(value=middle, error=0.75 * gap, kink=kink).where(kink, best)
    return Measured.unknown(len(jump))._replace(kink=jump).where(jump, best)


def _jumps_on_one_side(sequence: StepSequence, claim: Claim) -> np.ndarray:
    """Whether f jumps as soon as x moves one way, and changes gently the other."""
    changes = sequence.changes(sequence.first_step)
    gentle, steep = changes.min(axis=0), changes.max(axis=0)
    # Rounding leaves one side flat too, but then the claim is not zero.
    lopsided = (
        ((gentle > 0) | (claim.value == 0))
        & (steep > 1e3 * gentle)
        & (steep > 1e-3 * np.abs(sequence.centre))
    )
    if not lopsided.any():
        return lopsided
    return lopsided & (sequence.changes(1e-9 * sequence.first_step).max(axis=0) > steep / 2)
