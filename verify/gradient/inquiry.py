"""Decide where to look, and weigh what was found into a verdict."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from .accusation import explain, suspects
from .calling import OutOfCalls
from .jacobian import MOST_ELEMENTS
from .nearby import neighbours
from .problem import Problem
from .result import GradientCheck, Verdict
from .screen import screen, sees_an_entry, smallest_visible_fault, typical_entry
from .survey import MOST_FAULTS, Survey

MOST_ENTRIES = 1000  # visited one by one, unless a budget of calls says otherwise
FEW_ENTRIES = 20  # too few numbers to diagnose from, without a second point


class Inquiry:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.movable = problem.f.lower < problem.f.upper
        n, limit = self.movable.sum(), problem.budget.limit
        affordable = MOST_ENTRIES if np.isinf(limit) else max((limit - 2) / 4, 1)
        self.screened = n > affordable or (n > 1 and n * problem.f.size > MOST_ELEMENTS)
        self.notes: list[str] = []

    def run(self) -> GradientCheck:
        problem = self.problem
        if not np.isfinite(problem.value).all():
            return self._undecided("f is NaN or infinite at this point. Check at another one.")
        if not self.movable.any():
            return self._undecided("The bounds leave no entry any room to move. Widen them.")
        here = Survey(problem, problem.x, problem.value, problem.first_jacobian())
        if self._is_random(tries=1):
            return self._random()
        self._visit(here)
        if here.faults:
            return self._wrong(here, here)
        if here.out_of_calls:
            raise OutOfCalls

        near = self._look_nearby(here) if self._proves_little(here) else None
        if near and near.faults:
            self.notes.append("The fault does not show at the point given, but at one close to it.")
            return self._wrong(here, near)
        return self._weigh(here, near)

    def _is_random(self, tries: int) -> bool:
        """Whether f changes from call to call, by more than a threaded sum would."""
        f, x, value = self.problem.f, self.problem.x, self.problem.value
        tolerance = max(1e-6, 100 * f.eps) * np.abs(value).max()
        return any(not np.all(np.abs(f(x) - value) <= tolerance) for _ in range(tries))

    def _visit(self, survey: Survey) -> None:
        matrix = survey.jacobian.matrix
        if matrix is not None and not np.isfinite(matrix).all():
            broken = np.flatnonzero(~np.isfinite(matrix).all(axis=0) & self.movable)
            if survey.examine(survey.axes(broken[:10])) or (self.screened and len(broken)):
                return
            survey.findings.clear()
        if self.screened:
            screen(survey, self.movable)
        else:
            survey.examine(survey.axes(np.flatnonzero(self.movable)))

    def _proves_little(self, here: Survey) -> bool:
        """At a zero slope every factor looks right, and at x = 0 or 1 many formulas coincide."""
        tally = here.tally()
        zero_gradient = tally.zero.all(axis=1).any() or tally.hidden.any()
        weak = tally.digits < 6 or not self._convincing(here)
        return bool(zero_gradient or weak or np.isin(here.x, (-1, 0, 1)).any())

    def _convincing(self, survey: Survey) -> bool:
        return survey.tally().convincing and (not self.screened or sees_an_entry(survey))

    def _look_nearby(self, here: Survey) -> Survey | None:
        """Return the first survey close to x that settles anything, or else the best."""
        tried = []
        for near in self._surveys_nearby(here):
            if near.faults or self._convincing(near) or self._convincing(here):
                return near
            tried.append(near)
        return max(tried, key=lambda near: near.tally().digits, default=None)

    def _surveys_nearby(self, here: Survey) -> Iterator[Survey]:
        with suppress(OutOfCalls):
            for near in neighbours(here):
                self._visit(near)
                if near.out_of_calls and not near.faults:
                    return
                yield near

    def _wrong(self, here: Survey, guilty: Survey) -> GradientCheck:
        with suppress(OutOfCalls):
            if self._is_random(tries=3):  # two draws of a dropout mask can match by luck
                return self._random()
        surveys = [guilty]
        if guilty is here:
            surveys += self._second_opinion(here)
        diagnosis = explain(surveys)
        if self.screened or guilty.out_of_calls or len(guilty.faults) >= MOST_FAULTS:
            self.notes.append("Not every entry was visited, so there may be more suspects.")
        return self._result(
            "wrong", diagnosis.sentence, mistake=diagnosis.mistake, suspects=suspects(guilty)
        )

    def _second_opinion(self, here: Survey) -> list[Survey]:
        """Measure a few entries at another point, which tells a pattern from a coincidence."""
        if not self.screened and len(here.x) <= FEW_ENTRIES:
            return list(islice(self._surveys_nearby(here), 1))
        entries = [fault.line.entry for fault in here.faults if fault.line.entry is not None]
        with suppress(OutOfCalls):
            if len(entries) == 1 and (near := next(neighbours(here), None)):
                near.examine(near.axes(entries))
                return [near]
        return []

    def _weigh(self, here: Survey, near: Survey | None) -> GradientCheck:
        """Nothing is wrong. Is that because the gradient is right, or because we could not see?"""
        at_x, nearby = here.tally(), near and near.tally()
        # Rounding makes kinks too, such as at a perfect fit, but only tiny ones.
        if kinks := here.kinks(larger_than=1e-9 * (nearby or at_x).largest):
            return self._on_kink(kinks[0].line.entry, nearby is not None and nearby.convincing)
        sound = [survey for survey in (here, near) if survey and self._convincing(survey)]
        if nearby and near in sound and at_x.most_hidden <= 0.1 * nearby.largest:
            if not at_x.convincing:
                self.notes.append(
                    "The slope is too small to measure here, so the digits come from nearby."
                )
            return self._correct(max(sound, key=lambda survey: survey.tally().digits))
        if here in sound:
            return self._correct(here)
        if at_x.zero.all() and nearby and nearby.zero.all():
            return self._result(
                "correct", "The gradient is zero, and f is constant around x.", digits=15
            )

        budget = self.problem.budget
        if budget.spent >= budget.limit:
            raise OutOfCalls
        unmeasured = [finding for finding in here.findings if np.isinf(finding.uncertainty).any()]
        if unmeasured:
            return self._undecided(
                f"No finite slope could be measured {self._place(unmeasured[0].line.entry)}: the "
                "point is on the edge of f's domain. Check at one further inside."
            )
        if self.screened:
            return self._too_blunt(here, near or here)
        return self._undecided(
            "Noise hides the answer: f or its gradient is too coarse here to compare two digits. "
            "Compute in float64, remove any large constant or rounding, or try another point."
        )

    def _correct(self, survey: Survey) -> GradientCheck:
        tally = survey.tally()
        if hidden := int(tally.hidden.sum()):
            self.notes.append(
                f"Too small for f to resolve, so verified only beside the largest entry: "
                f"{hidden:,} of {tally.hidden.size:,} slopes."
            )
        if survey.witnessed:
            self.notes.append("Autodiff of f was a second witness.")
        resolution = smallest_visible_fault(survey) if self.screened else None
        how = "Every entry agrees with f"
        if resolution is not None:
            how = "Along random directions, the gradient agrees with f"
            self.notes.append(f"An error of {resolution:.0e} in any one entry would have shown.")
        message = f"{how} to {tally.digits} digits."
        return self._result("correct", message, digits=tally.digits, resolution=resolution)

    def _too_blunt(self, here: Survey, near: Survey) -> GradientCheck:
        resolution = smallest_visible_fault(here)
        typical = max(typical_entry(here), typical_entry(near))
        reason = (
            "Noise hides single entries: no fault showed along random directions, but "
            f"one entry could be off by {resolution:.0e} unseen, where a typical one is "
            f"{typical:.0e}. Compute f in float64, or check a smaller problem."
        )
        return self._result("inconclusive", reason, resolution=resolution)

    def _on_kink(self, entry: int | None, right_nearby: bool) -> GradientCheck:
        advice = "The gradient is right close by." if right_nearby else "Check at another point."
        return self._undecided(
            f"The point is on a kink: {self._place(entry)}, f has different "
            f"slopes or values to the left and right, so it has no derivative. {advice}"
        )

    def _place(self, entry: int | None) -> str:
        if entry is None:
            return "along a random direction"
        return f"along {self.problem.inputs.locate(entry)[0]}"

    def _random(self) -> GradientCheck:
        return self._undecided(
            "f is random: it returns different values for the same point. "
            "Fix its seed, or turn off dropout and minibatching."
        )

    def _undecided(self, reason: str) -> GradientCheck:
        return self._result("inconclusive", reason)

    def _result(self, verdict: Verdict, message: str, **details: Any) -> GradientCheck:
        problem, notes = self.problem, self.notes
        if self.screened:
            notes.insert(0, f"Screened: all {len(problem.x):,} entries were moved at once.")
        if problem.mixed:
            notes.append(f"The {problem.outputs.size:,} outputs were checked as one random sum.")
        if fixed := int((~self.movable).sum()):
            notes.append(f"Entries fixed by their bounds, and so not checked: {fixed:,}.")
        calls, screened = problem.budget.spent, bool(self.screened)
        return GradientCheck(
            verdict, message, calls, screened=screened, notes=tuple(notes), **details
        )
