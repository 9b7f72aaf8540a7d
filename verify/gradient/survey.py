"""Examine lines through one point: measure them, ask the witness, and hear any excuses."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from ...core.support.cached import cached_property
from .calling import OutOfCalls
from .finding import Finding
from .jacobian import Jacobian
from .measure import measure
from .objective import Line
from .problem import Problem
from .roughness import displacement, roughness, try_at
from .rounding import shared_rounding
from .slope import Claim, Slope
from .tally import Tally

Measure = Callable[[Line, Claim], Slope]

HEARING = 20  # calls kept back for `_excuse`, which costs calls if f returns its own gradient
MOST_FAULTS = 100  # lines found wrong, after which we have seen enough


class Survey:
    def __init__(
        self, problem: Problem, x: np.ndarray, value: np.ndarray, jacobian: Jacobian
    ) -> None:
        self.problem, self.x, self.value, self.jacobian = problem, x, value, jacobian
        self.findings: list[Finding] = []
        self.out_of_calls = False
        self.witnessed = False

    def axes(self, entries: Iterable[int]) -> list[Line]:
        return [Line.axis(self.problem.f, self.x, self.value, int(entry)) for entry in entries]

    def examine(self, lines: list[Line], measure: Measure = measure) -> list[Finding]:
        """Measure the lines, as far as the budget goes, and return the findings that are wrong."""
        findings: list[Finding] = []
        try:
            self._measure(lines, findings, measure)
        except OutOfCalls:
            self.out_of_calls = True
        self.problem.budget.reserved = 0
        try:
            findings = self._excuse(self._ask_witness(findings))
        except OutOfCalls:  # nobody is accused without a hearing
            self.out_of_calls = True
            findings = [finding for finding in findings if not finding.wrong.any()]
        self.findings += findings
        return _wrong(findings)

    def _measure(self, lines: list[Line], findings: list[Finding], measure: Measure) -> None:
        faults = 0
        for line in lines:
            claim = self.jacobian.along(line)
            finite = Claim(np.where(np.isfinite(claim.value), claim.value, 0), claim.tolerance)
            findings.append(Finding(line, claim, measure(line, finite)))
            faults += findings[-1].wrong.any()
            self.problem.budget.reserved = HEARING if faults else 0
            if faults == MOST_FAULTS and _wrong(self._excuse(findings)):
                return

    @cached_property
    def exact(self) -> Jacobian | None:
        """The Jacobian by autodiff, if there is a witness and the budget can spare it a call."""
        budget, witness = self.problem.budget, self.problem.witness
        return try_at(witness, self.x) if witness and budget.spent < budget.limit else None

    def _ask_witness(self, findings: list[Finding]) -> list[Finding]:
        """Let autodiff add digits, unless f's values contradict it, as after a `detach`."""
        witness = self.problem.witness
        if witness is None or self.exact is None:
            return findings
        testimony = [replace(finding, claim=self.exact.along(finding.line)) for finding in findings]
        excuse = partial(roughness, witness, testimony, self.problem.rng)
        if _wrong(_widen(testimony, excuse)):
            self.exact = self.problem.witness = None
            return findings
        self.witnessed = True
        pairs = zip(findings, testimony, strict=True)
        return [finding.sharpened(exact.claim, self.exact.eps) for finding, exact in pairs]

    def _excuse(self, findings: list[Finding]) -> list[Finding]:
        """Widen the error bars of doubted lines by what the derivatives' own rounding explains."""
        problem = self.problem
        excuses = [partial(roughness, problem.claimed, findings, problem.rng)]
        if self.witnessed and problem.witness:
            excuses.append(partial(roughness, problem.witness, findings, problem.rng))
        if any(finding.slope.grainy.any() for finding in findings):
            excuses.append(partial(displacement, problem.claimed))
        excuses.append(partial(shared_rounding, findings, self.jacobian.eps))
        return reduce(_widen, excuses, findings)

    @property
    def faults(self) -> list[Finding]:
        return _wrong(self.findings)

    def kinks(self, larger_than: float) -> list[Finding]:
        sizes = (f.line.reach * f.slope.error[f.slope.kink].sum() for f in self.findings)
        return [f for f, size in zip(self.findings, sizes, strict=True) if size > larger_than]

    def tally(self) -> Tally:
        return Tally(self.findings)


def _wrong(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.wrong.any()]


def _widen(
    findings: list[Finding], excuse: Callable[[list[Finding]], list[np.ndarray]]
) -> list[Finding]:
    doubted = _wrong(findings)
    extra = dict(zip(doubted, excuse(doubted), strict=True)) if doubted else {}
    return [f.widened(extra[f]) if f in extra else f for f in findings]
