"""Everything measured at one point, and how many digits it adds up to."""

from collections.abc import Iterable
from functools import cached_property, partial

import numpy as np

from .calling import OutOfCalls
from .finding import Finding
from .jacobian import Jacobian
from .measure import measure
from .objective import Line
from .problem import Problem
from .roughness import displacement, roughness, try_at
from .slope import Claim

RESOLVED = 1e-2  # an entry is verified once it is known to two digits
NEGLIGIBLE = 1e-3  # and one that is not must be this small beside the largest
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

    def examine(self, lines: list[Line]) -> list[Finding]:
        """Measure the lines, as far as the budget goes, and return the findings that are wrong."""
        findings: list[Finding] = []
        try:
            self._measure(lines, findings)
        except OutOfCalls:
            self.out_of_calls = True
        try:
            findings = self._excuse(self._ask_witness(findings))
        except OutOfCalls:  # nobody is accused without a hearing
            self.out_of_calls = True
            findings = [finding for finding in findings if not finding.wrong.any()]
        self.findings += findings
        return [finding for finding in findings if finding.wrong.any()]

    def _measure(self, lines: list[Line], findings: list[Finding]) -> None:
        faults = 0
        for line in lines:
            claim = self.jacobian.along(line)
            finite = Claim(np.where(np.isfinite(claim.value), claim.value, 0), claim.tolerance)
            findings.append(Finding(line, claim, measure(line, finite)))
            faults += findings[-1].wrong.any()
            if faults == MOST_FAULTS and self._any_is_inexcusable(findings):
                return

    def _any_is_inexcusable(self, findings: list[Finding]) -> bool:
        return any(finding.wrong.any() for finding in self._excuse(findings))

    @cached_property
    def exact(self) -> Jacobian | None:
        """The Jacobian by autodiff, if there is a witness and the budget can spare it a call."""
        budget, witness = self.problem.budget, self.problem.witness
        return try_at(witness, self.x) if witness and budget.spent < budget.limit else None

    def _ask_witness(self, findings: list[Finding]) -> list[Finding]:
        """Let autodiff add digits, unless f's values contradict it, as after a `detach`."""
        if self.exact is None:
            return findings
        pairs = [(finding, self.exact.along(finding.line)) for finding in findings]
        if any(finding.contradicts(exact) for finding, exact in pairs):
            self.exact = self.problem.witness = None
            return findings
        self.witnessed = True
        return [finding.sharpened(exact, self.exact.eps) for finding, exact in pairs]

    def _excuse(self, findings: list[Finding]) -> list[Finding]:
        """Widen the error bars of doubted lines by what the derivatives' own rounding explains."""
        problem = self.problem
        excuses = [partial(roughness, problem.claimed, findings, problem.rng)]
        if self.witnessed and problem.witness:
            excuses.append(partial(roughness, problem.witness, findings, problem.rng))
        if any(finding.slope.grainy.any() for finding in findings):
            excuses.append(partial(displacement, problem.claimed))
        for excuse in excuses:
            if doubted := [finding for finding in findings if finding.wrong.any()]:
                extra = dict(zip(doubted, excuse(doubted), strict=True))
                findings = [f.widened(extra[f]) if f in extra else f for f in findings]
        return findings

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.wrong.any()]

    def kinks(self, larger_than: float) -> list[Finding]:
        sizes = (f.line.reach * f.slope.error[f.slope.kink].sum() for f in self.findings)
        return [f for f, size in zip(self.findings, sizes, strict=True) if size > larger_than]

    def tally(self) -> "Tally":
        return Tally(self.findings)


class Tally:
    """How well a survey's claims agree with its measurements. Arrays are (lines, outputs)."""

    def __init__(self, findings: list[Finding]) -> None:
        reach = np.array([[finding.line.reach] for finding in findings])  # puts all in f's units
        self.size = reach * np.abs([finding.slope.value for finding in findings])
        self.uncertainty = reach * np.array([finding.uncertainty for finding in findings])
        self.zero = np.array([finding.zero for finding in findings])
        self.resolved = self.uncertainty < RESOLVED * self.size
        self.hidden = ~self.resolved & ~self.zero
        self.largest = float(np.max(self.size, where=self.resolved, initial=0))
        self.most_hidden = float(np.max(self.uncertainty, where=self.hidden, initial=0))

    @property
    def convincing(self) -> bool:
        return self.largest > 0 and self.most_hidden <= NEGLIGIBLE * self.largest

    @property
    def digits(self) -> int:
        """Of the worst entry. One that is too small to resolve is judged beside the largest."""
        if not self.largest:
            return 0
        own = np.max(self.uncertainty[self.resolved] / self.size[self.resolved])
        return int(-np.log10(np.clip(max(own, self.most_hidden / self.largest), 1e-15, 1)))
