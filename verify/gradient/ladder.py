"""Measure the slope of a line with an error bar, from values of f alone.

A short step drowns in f's noise (error ≈ noise / h); a long one is bent by f's curvature.
Nobody knows either in advance, so we take steps of many lengths, each about 3.5 times the last:
the rungs of a ladder. Through a window of neighbouring rungs we fit a polynomial:

    its linear coefficient is the slope, with curvature cancelled as in Richardson's method;
    its misfit measures whatever a polynomial cannot follow, be that noise or curvature;
    the error bar is that misfit, carried through the fit to the slope.

We descend until the misfit is mere rounding, so that no finer detail can hide below, then climb
while the error bars overlap, and keep the narrowest. Arrays hold one element per output of f.
"""

from dataclasses import dataclass, replace

import numpy as np

from .objective import Line
from .slope import Claim, Slope

BOTH, LEFT, RIGHT = (-1, 1), (-1,), (1,)
Sides = tuple[int, ...]

RATIO = 3.5
SAFETY = 8  # error bar / standard error: the noise is known from only a few samples
WARM_UP = 2  # windows that only sample the noise, before any is believed
DEEPEST, HIGHEST = -32, 64  # rungs, counted from the first step


@dataclass(frozen=True, eq=False)
class Window:
    """A polynomial fitted through f(x) and a few neighbouring rungs."""

    slope: np.ndarray
    bend: np.ndarray  # the coefficient of t²
    misfit: np.ndarray  # in units of f
    rounding: np.ndarray  # the least noise that f's number format allows
    gain: float  # error bar per unit of noise

    @property
    def error(self) -> np.ndarray:
        return self.gain * np.maximum(self.misfit, self.rounding)

    @property
    def clean(self) -> np.ndarray:
        """Whether f is a polynomial here, to within rounding."""
        return self.misfit <= 30 * self.rounding


class Ladder:
    """Steps of many lengths along one line. Each is paid for once, however often it is used."""

    def __init__(self, line: Line, first_step: float) -> None:
        self.line, self.first_step = line, first_step
        self.samples: dict[float, tuple[float, np.ndarray]] = {}
        self.keep_only(slice(None))

    def keep_only(self, outputs: np.ndarray | slice) -> None:
        """Forget the outputs of f that need no more work."""
        self.outputs = outputs
        self.centre = self.line.value[outputs]
        self.samples = {t: (taken, rise[outputs]) for t, (taken, rise) in self.samples.items()}
        self.graininess = np.zeros_like(self.centre)  # the size of any jumps found in f

    def step(self, rung: int) -> float:
        """Irregular, so that no period of f, or of its rounding, can keep time with the steps."""
        return self.first_step * RATIO**rung * (1 + 0.08 * np.sin(2.4 * rung))

    def rise(self, t: float) -> tuple[float, np.ndarray]:
        """Return the step really taken, and φ(t) − φ(0)."""
        if t not in self.samples:
            taken, value = self.line.at(t)
            self.samples[t] = taken, value[self.outputs] - self.centre
        return self.samples[t]

    def window(self, rung: int, sides: Sides) -> Window:
        """Fit the rungs up to this one, leaving two degrees of freedom to show the misfit."""
        rungs = range(rung - _depth(sides), rung + 1)
        samples = [self.rise(side * self.step(k)) for k in rungs for side in sides]
        steps, rises = map(np.array, zip((0.0, 0 * self.centre), *samples, strict=True))
        h = self.step(rung)
        powers = np.vander(steps / h, len(steps) - 2, increasing=True)
        weights = np.linalg.pinv(powers)
        coefficients = weights @ rises
        largest = np.abs(self.centre) + 8 * np.abs(rises).max(axis=0)
        return Window(
            slope=coefficients[1] / h,
            bend=coefficients[2] / h / h,
            misfit=np.hypot.reduce(rises - powers @ coefficients, axis=0),
            rounding=self.line.f.rounding(largest),
            gain=SAFETY * float(np.linalg.norm(weights[1])) / h,
        )

    def measure(self, claim: Claim, sides: Sides) -> Slope:
        """Return the best slope that the ladder gives, stopping early if it confirms the claim."""
        rung, found = self._descend(claim, sides)
        if claim.confirmed_by(found.value, found.error).all():
            return found
        while True:
            climbed, best, last = self._climb(claim, sides, rung)
            if not self._find_jumps(claim, sides, climbed, best, last):
                return found.where(claim.confirmed_by(found.value, found.error), climbed)

    def _descend(self, claim: Claim, sides: Sides) -> tuple[int, Slope]:
        """Return a rung below all of f's detail, and any confirmations met on the way down."""
        found = Slope.unknown(len(self.centre))
        finest = 8 * self.line.f.input_eps * self.line.size
        done = np.zeros(len(self.centre), dtype=bool)
        for rung in range(0, DEEPEST, -1):
            window = self.window(rung, sides)
            confirmed = claim.confirmed_by(window.slope, window.error)
            found = Slope.of(window.slope, window.error, self.step(rung), sum(sides)).where(
                confirmed, found
            )
            done |= confirmed | window.clean
            if done.all() or self.step(rung - 1 - WARM_UP - _depth(sides)) < finest:
                return rung, found
        return DEEPEST, found

    def _climb(
        self, claim: Claim, sides: Sides, bottom: int
    ) -> tuple[Slope, np.ndarray, np.ndarray]:
        """Return the best slope, its rung, and the rung at which the climb broke off."""
        best = Slope.unknown(len(self.centre))
        best_rung, last_rung = np.full((2, len(self.centre)), HIGHEST)
        first_doubt = np.zeros_like(self.centre)
        climbing = np.ones(len(self.centre), dtype=bool)
        noise = self.graininess
        for rung in range(bottom - WARM_UP, HIGHEST):
            if not climbing.any() or self.step(rung) > 1e3 * self.line.reach:
                break
            window = self.window(rung, sides)
            noise = np.fmax(noise, window.misfit)  # noise seen at short steps is in long ones too
            if rung < bottom:
                continue
            error = np.maximum(window.gain * noise, window.error)
            overlaps = np.abs(window.slope - best.value) <= error + best.error
            # Keep going while the claim is doubted: a longer step might yet vindicate it.
            doubts = claim.refuted_by(window.slope, error)
            useful = overlaps & (doubts | (error < 30 * best.error))
            ends = climbing & ~useful & best.known
            last_rung[ends] = rung
            climbing &= ~ends & ~np.isnan(error)

            better = climbing & (error <= best.error)
            best = Slope.of(window.slope, error, self.step(rung), sum(sides)).where(better, best)
            best_rung[better] = rung
            first_doubt[better & doubts & (first_doubt == 0)] = self.step(rung)
            climbing &= ~claim.confirmed_by(best.value, best.error)
        return replace(best, needed=first_doubt), best_rung, last_rung

    def _find_jumps(
        self, claim: Claim, sides: Sides, slope: Slope, best: np.ndarray, last: np.ndarray
    ) -> bool:
        """See whether a climb ended at a jump in f, and if so count that as noise.

        Rounding inside f turns it, or one term of it, into a staircase. Steps that stay on one
        stair give a precise slope that is quite wrong, and the next stair is the only clue.
        """
        refuted = claim.refuted_by(slope.value, slope.error)
        known = self.graininess.copy()
        for tried, output in enumerate(np.flatnonzero((refuted | slope.flat) & (last < HIGHEST))):
            if tried >= 3 and np.array_equal(known, self.graininess):
                break
            window = self.window(int(best[output]), sides)
            h = self.step(int(last[output]))
            negligible = max(
                8 * slope.error[output] / window.gain,
                0.003 * h * abs(claim.value[output] - slope.value[output]),
            )
            jump = max(self._jump(output, window, side * h, negligible) for side in sides)
            self.graininess[output] = max(known[output], jump / 2)
        return not np.array_equal(known, self.graininess)

    def _jump(self, output: int, smooth: Window, far: float, negligible: float) -> float:
        """Bisect towards the largest departure from a parabola. Only a jump does not shrink."""

        def departure(t: float) -> float:
            t, rise = self.rise(t)
            return rise[output] - t * (smooth.slope[output] + t * smooth.bend[output])

        near, sizes = 0.0, [abs(departure(far))]
        while sizes[-1] > max(negligible, 1e-12 * sizes[0]):
            if len(sizes) > 10 and sizes[-1] > sizes[-11] / 4:
                return sizes[-1]
            middle = (near + far) / 2
            if abs(departure(middle) - departure(near)) > abs(departure(far) - departure(middle)):
                far = middle
            else:
                near = middle
            sizes.append(abs(departure(far) - departure(near)))
        return 0.0


def _depth(sides: Sides) -> int:
    """How many rungs a window reaches down: seven points on two sides, or six on one."""
    return 2 if sides == BOTH else 4
