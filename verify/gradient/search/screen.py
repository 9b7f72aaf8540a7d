"""Check many entries in a few calls, by moving them all at once.

Along a random direction d the derivative must be gradient·d, and a fault in any one entry upsets
that sum. Entries too small to show beside the others then get a direction of their own. Faults
add up linearly too, so halving d again and again leads to the wrong entry.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ..calling.conventions import OutOfCalls
from ..differences.derivative import Claim, Measured
from ..differences.jumps import bisect
from ..differences.line import LineFunction
from ..differences.measure import measure, measure_if_doubted
from ..differences.steps import BOTH, LEFT, RIGHT, StepSequence
from .agreement import LineCheck
from .point import PointCheck

SHARP = 1e-7  # an entry that is known to this share of itself needs no further direction
SAMPLED = 6  # entries tried at random, to tell a widespread fault from a local one
ENOUGH = 600  # calls, after which no search for a further wrong entry begins
THOROUGH = 150  # calls that a full measurement of one wrong entry may take
SIDES = {0: BOTH, -1: LEFT, 1: RIGHT}


def screen(point: PointCheck, *, thorough: bool) -> list[LineCheck]:
    """Return the first direction that is wrong, if any is. A glance settles for fewer digits."""
    x = point.x
    remaining, usual = point.movable, usual_sizes(x)
    # Later directions suit entries in very different units, and entries close to zero.
    sizes = [usual, usual, np.abs(x), np.maximum(usual, 1)] if thorough else [usual] * 3
    is_sound = not thorough
    for size in sizes:
        if not (moving := size * remaining).any():
            continue
        line = point.random_line(moving, outward=not thorough)
        if faults := point.examine([line], measure_if_doubted if is_sound else measure):
            return faults
        if point.out_of_calls:
            break
        last = point.checks[-1]
        if len(point.checks) > 1 and is_sound and not last.measured.known.all():
            point.record([], keeping=point.checks[:-1])  # it needs room on both sides of x
            break
        if not thorough and not (last.uncertainty < 1e-4 * last.claim.size).any():
            break  # f is too rough here for a glance to see small entries
        if is_sound := is_sound or point.sees_an_entry:
            remaining = remaining & (_too_small_to_show(point, last) | (size == 0))
            if not remaining.any():
                break
    return _follow_autodiff(point)


def _too_small_to_show(point: PointCheck, check: LineCheck) -> np.ndarray | bool:
    """Mark the entries that the others hid, and that f's noise alone would not hide."""
    noise = 10 / point.f.eps ** (1 / 3) * point.f.rounding(point.value)
    excess, matrix = (check.uncertainty - noise)[:, None], point.jacobian.matrix
    if not (has_excess := bool((excess > 0).any())) or matrix is None:
        return has_excess
    shares = np.abs(matrix * check.line.direction)
    is_small = shares < 1e-2 * shares.max(axis=1, keepdims=True)
    return (is_small & (excess > SHARP * shares)).any(axis=0)


def usual_sizes(x: np.ndarray) -> np.ndarray:
    """Take each entry for its own size, unless it is smaller than most."""
    size = np.abs(x)
    middle = np.partition(size, len(x) // 2)[len(x) // 2]
    return np.maximum(size, min(middle, 1) if middle > 1e-6 else 1)


def _follow_autodiff(point: PointCheck) -> list[LineCheck]:
    """Autodiff sees every entry, so it can point to faults too small to upset the sum."""
    claimed, exact = point.jacobian.matrix, point.exact_jacobian and point.exact_jacobian.matrix
    if claimed is None or exact is None:
        return []
    size = np.abs(exact) + 1e-9 * np.abs(exact).mean()
    difference = np.nan_to_num(np.abs(claimed - exact) / size).max(axis=0) * point.movable
    worst = np.argsort(-difference)[:2]
    return point.examine(point.axes(worst[difference[worst] > 1e-6]))


def locate(point: PointCheck, fault: LineCheck) -> None:
    """Find the worst entry of a wrong direction, then as many more as come cheaply."""
    try:
        _locate(point, fault)
    except OutOfCalls:
        point.out_of_calls = True


def _locate(point: PointCheck, fault: LineCheck) -> None:
    budget, rng = point.operation.budget, point.operation.rng

    def visit(entry: int) -> list[LineCheck]:
        if budget.limit - budget.spent < THOROUGH and fault.line.direction[entry]:
            return point.examine(point.axes([entry]), partial(_measure_like, fault))
        return point.examine(point.axes([entry]))

    found = visit(_worst_entry(point, fault))
    candidates = np.flatnonzero(point.movable)
    for entry in rng.choice(candidates, min(SAMPLED, len(candidates)), replace=False):
        if budget.spent < ENOUGH and all(entry != check.line.entry for check in found):
            found += visit(entry)
    if len(found) > 2:  # the fault is widespread, and these will do for a diagnosis
        return

    direction = fault.line.direction.copy()
    while found and budget.spent < ENOUGH:
        direction[[check.line.entries.start for check in found]] = 0
        remaining = point.examine([replace(fault.line, direction=direction.copy())])
        found = remaining and visit(_worst_entry(point, remaining[0]))


def _measure_like(fault: LineCheck, axis: LineFunction, claim: Claim) -> Measured:
    """Measure one entry in six calls, at the step and noise already found for its direction."""
    speed, known = fault.line.direction[axis.entries.start], fault.measured
    output = int(np.argmax(fault.wrong))
    step, side = known.step[output] * abs(speed), int(known.side[output] * np.sign(speed))
    fit = StepSequence(axis, step).fit(0, SIDES[side])
    return Measured.of(fit.derivative, np.maximum(fit.error, known.error / abs(speed)), step, side)


def _worst_entry(point: PointCheck, fault: LineCheck) -> int:
    known = fault.measured
    discrepancies = np.where(fault.wrong, fault.claim.value - known.value, 0)
    output = int(np.argmax(np.abs(discrepancies) / (fault.tolerance + 1e-300)))

    def share_of(half: LineFunction) -> float:
        if not half.direction.any():
            return 0.0
        sequence = StepSequence(half, known.step[output])
        sequence.keep_only(np.array([output]))
        measured = sequence.fit(0, SIDES[known.side[output]]).derivative[0]
        return point.jacobian.along(half).value[output] - measured

    return bisect(fault.line, discrepancies[output], share_of)[0].entries.start
