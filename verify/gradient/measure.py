"""Measure one line's slope as cheaply as will settle the claim about it.

Close agreement does not happen by chance, so two calls of f are usually enough to accept.
Disagreement has many innocent causes, so anything else goes to the ladder.
"""

from dataclasses import replace

import numpy as np

from .climb import best_slope
from .ladder import BOTH, LEFT, RIGHT, Ladder
from .objective import Line
from .slope import Claim, Slope


def measure(line: Line, claim: Claim) -> Slope:
    # The textbook step for a central difference. Relative to what? A small x may be in small
    # units, or merely close to zero, so try both.
    relative = 1.6 * max(line.f.eps, line.f.input_eps) ** (1 / 3)
    sizes = [line.size, line.reach] if 0 < line.size < 0.1 else [line.size or line.reach]
    ladders = [Ladder(line, relative * size) for size in sizes]

    slope = Slope.unknown(len(claim.value))
    unmoved = claim.value == 0
    for ladder in ladders:
        slope = slope.where(slope.known, _central_difference(ladder, claim))
        unmoved &= _change(ladder) == 0
        if np.all(slope.known | unmoved):
            break
    if unmoved.any():
        slope = _no_slope(line).where(unmoved, slope)

    outputs = np.flatnonzero(~slope.known)
    if len(outputs):
        too_short = _change(ladders[0]) < 100 * line.f.rounding(line.value)
        ladder = ladders[-1 if too_short[outputs].all() else 0]
        ladder.keep_only(outputs)
        jump = _jumps_on_one_side(ladder)
        none = replace(Slope.unknown(len(jump)), kink=jump)
        slope.put(outputs, none.where(jump, _with_care(ladder, claim[outputs])))
    return slope


def _change(ladder: Ladder) -> np.ndarray:
    """Return how far f moves over the first step, on whichever sides it has a value."""
    return np.fmax(*(np.abs(ladder.rise(side * ladder.first_step)[1]) for side in BOTH))


def _central_difference(ladder: Ladder, claim: Claim) -> Slope:
    """Return (φ(h) − φ(−h)) / 2h where that confirms the claim."""
    h = ladder.first_step
    (before, fall), (after, rise) = ladder.rise(-h), ladder.rise(h)
    slope = Slope.of((rise - fall) / (after - before), ladder.line.f.rounding(ladder.centre) / h, h)
    straight = np.abs(rise + fall) < 1e-3 * np.abs(rise - fall)  # not so at a kink
    confirmed = straight & claim.confirmed_by(slope.value, slope.error)
    return slope.where(confirmed, Slope.unknown(len(rise)))


def _no_slope(line: Line) -> Slope:
    """Return zero for the outputs that even a long step leaves untouched."""
    far = Ladder(line, 0.7 * line.reach)
    error = line.f.rounding(line.value) / far.first_step
    slope = Slope.of(np.zeros_like(error), error, far.first_step)
    return slope.where(_change(far) == 0, Slope.unknown(len(error)))


def _with_care(ladder: Ladder, claim: Claim) -> Slope:
    """Use both sides of x if f is smooth across it, and otherwise each side alone."""
    open_sides = [
        s for s in (LEFT, RIGHT) if np.isfinite(ladder.rise(s[0] * ladder.first_step)[1]).all()
    ]
    if len(open_sides) == 1:  # at a bound, or near the edge of f's domain
        slope = best_slope(ladder, claim, open_sides[0])
        if claim.confirmed_by(slope.value, slope.error).all():
            return slope

    central = best_slope(ladder, claim, BOTH)
    first = ladder.window(0, BOTH)
    # A kink at x puts the same error on steps of every length.
    if np.all(first.clean | (central.error < 0.1 * first.error)):
        return central

    left, right = best_slope(ladder, claim, LEFT), best_slope(ladder, claim, RIGHT)
    best = central
    for side in (left, right):
        best = side.where(side.error < best.error, best)

    # At a kink, any slope between the two sides is a fair convention.
    gap = np.abs(right.value - left.value)
    kink = (gap > 2 * (left.error + right.error)) & (gap < 8 * central.error)
    between = replace(central, value=(left.value + right.value) / 2, error=0.75 * gap, kink=kink)
    return between.where(kink, best)


def _jumps_on_one_side(ladder: Ladder) -> np.ndarray:
    """Whether f leaps as soon as x moves one way, and slopes gently the other."""
    rises = np.abs([ladder.rise(side * ladder.first_step)[1] for side in BOTH])
    gentle, leap = rises.min(axis=0), rises.max(axis=0)
    lopsided = (gentle > 0) & (leap > 1e3 * gentle) & (leap > 1e-3 * np.abs(ladder.centre))
    if not lopsided.any():
        return lopsided
    at_once = np.abs([ladder.rise(side * 1e-9 * ladder.first_step)[1] for side in BOTH])
    return lopsided & (at_once.max(axis=0) > leap / 2)
