"""Check a gradient with too many entries to visit: move them all at once.

Along a random direction d the slope must be gradient·d, and a fault in any one entry upsets that
sum. Faults add up linearly too, so halving d again and again leads to the culprit.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from .calling import OutOfCalls
from .finding import Finding
from .ladder import BOTH, LEFT, RIGHT, Ladder
from .objective import Line
from .slope import Claim, Slope
from .survey import Survey

SAMPLED = 6  # entries tried at random, to tell a widespread fault from a local one
ENOUGH = 600  # calls, after which no search for a further culprit begins
CHEAP = 40  # calls; after a costlier first direction there is no second
THOROUGH = 150  # calls that a full measurement of one wrong entry may take
SIDES = {0: BOTH, -1: LEFT, 1: RIGHT}


def screen(survey: Survey, movable: np.ndarray) -> None:
    budget = survey.problem.budget
    before = budget.spent
    for size in _sizes(survey.x):
        line = _random_line(survey, size * movable)
        if faults := survey.examine([line]):
            try:
                _locate(survey, faults[0], movable)
            except OutOfCalls:
                survey.out_of_calls = True
            return
        affordable = budget.spent - before < min(CHEAP, (budget.limit - before) / 3)
        if (
            not affordable
            and survey.findings
            and survey.tally().convincing
            and sees_an_entry(survey)
        ):
            return
    _follow_witness(survey, movable)


def _sizes(x: np.ndarray) -> list[np.ndarray]:
    """One direction treats all entries alike; the other suits entries in very different units."""
    return [np.maximum(np.abs(x), 1), np.abs(x)][: 1 + x.any()]


def _random_line(survey: Survey, size: np.ndarray) -> Line:
    f, rng = survey.problem.f, survey.problem.rng
    direction = size * rng.uniform(0.5, 1, len(size)) * rng.choice([-1, 1], len(size))
    direction = f.inward(survey.x, 1e-3 * direction) / 1e-3  # leave room for steps up to 1e-3
    return Line(f, survey.x, survey.value, slice(0, len(size)), direction)


def _follow_witness(survey: Survey, movable: np.ndarray) -> None:
    """Autodiff sees every entry, so it can point to faults too small to upset the sum."""
    claimed, exact = survey.jacobian.matrix, survey.exact and survey.exact.matrix
    if claimed is not None and exact is not None:
        size = np.abs(exact) + 1e-9 * np.abs(exact).mean()
        difference = np.nan_to_num(np.abs(claimed - exact) / size).max(axis=0) * movable
        worst = np.argsort(-difference)[:2]
        survey.examine(survey.axes(worst[difference[worst] > 1e-6]))


def _locate(survey: Survey, fault: Finding, movable: np.ndarray) -> None:
    """Find the worst entry, then as many more as come cheaply."""
    budget, rng = survey.problem.budget, survey.problem.rng

    def visit(entry: int) -> list[Finding]:
        if budget.limit - budget.spent < THOROUGH:
            return survey.examine(survey.axes([entry]), partial(_glance, fault))
        return survey.examine(survey.axes([entry]))

    found = visit(_bisect(survey, fault))
    candidates = np.flatnonzero(movable)
    for entry in rng.choice(candidates, min(SAMPLED, len(candidates)), replace=False):
        if budget.spent < ENOUGH and all(entry != f.line.entry for f in found):
            found += visit(entry)
    if len(found) > 2:  # the fault is widespread, and these will do for a diagnosis
        return

    direction = fault.line.direction.copy()
    while found and budget.spent < ENOUGH:
        direction[[finding.line.entries.start for finding in found]] = 0
        remaining = survey.examine([replace(fault.line, direction=direction.copy())])
        found = remaining and visit(_bisect(survey, remaining[0]))


def _glance(fault: Finding, axis: Line, claim: Claim) -> Slope:
    """Measure one entry in six calls, at the step and noise already found for its direction."""
    speed, slope = fault.line.direction[axis.entries.start], fault.slope
    output = int(np.argmax(fault.wrong))
    step, side = slope.step[output] * abs(speed), int(slope.side[output] * np.sign(speed))
    window = Ladder(axis, step).window(0, SIDES[side])
    return Slope.of(window.slope, np.maximum(window.error, slope.error / abs(speed)), step, side)


def _bisect(survey: Survey, fault: Finding) -> int:
    """Follow the half that holds more of the discrepancy, down to one entry."""
    slope = fault.slope
    discrepancies = np.where(fault.wrong, fault.claim.value - slope.value, 0)
    output = int(np.argmax(np.abs(discrepancies) / fault.claim.allowance(slope.error + 1e-300)))
    sides = SIDES[slope.side[output]]

    start, stop, discrepancy = 0, len(survey.x), discrepancies[output]
    while stop - start > 1:
        middle = (start + stop) // 2
        entries = slice(start, middle)
        half = replace(fault.line, entries=entries, direction=fault.line.direction[entries])
        ladder = Ladder(half, slope.step[output])
        ladder.keep_only(np.array([output]))
        share = survey.jacobian.along(half).value[output] - ladder.window(0, sides).slope[0]
        if abs(share) > abs(discrepancy - share):
            stop, discrepancy = middle, share
        else:
            start, discrepancy = middle, discrepancy - share
    return start


def sees_an_entry(survey: Survey) -> bool:
    """Whether a typical entry would show if it were wholly wrong."""
    return smallest_visible_fault(survey) <= typical_entry(survey) / 2


def typical_entry(survey: Survey) -> float:
    """Return the root mean square of the entries that are not zero, or of a Jacobian's columns."""
    if (matrix := survey.jacobian.matrix) is not None:
        used = np.count_nonzero(matrix.any(axis=0))
        return float(np.hypot.reduce(matrix, axis=None) / np.sqrt(max(used, 1)))
    sizes = (
        np.hypot.reduce(abs(f.claim.value)) / np.hypot.reduce(abs(f.line.direction))
        for f in survey.findings
    )
    return float(max(sizes))


def smallest_visible_fault(survey: Survey) -> float:
    """Return the absolute error that would have been caught, whichever one entry it was in."""
    smallest = np.full(len(survey.x), np.inf)
    for finding in survey.findings:
        if finding.line.entry is None:
            allowed = np.max(finding.claim.allowance(finding.slope.error) + finding.uncertainty)
            smallest = np.fmin(smallest, allowed / np.abs(finding.line.direction))
    return float(np.max(smallest, where=np.isfinite(smallest), initial=0))
