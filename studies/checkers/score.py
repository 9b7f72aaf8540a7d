"""Run a checker over a corpus, and count its mistakes."""

import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from trigrad.verify.gradient import check_gradient

from .cases import Case

OUTCOMES = ("right", "false alarm", "miss", "inconclusive", "crash")


@dataclass
class Score:
    outcomes: Counter[str] = field(default_factory=Counter)
    named: int = 0  # wrong gradients whose mistake was given the expected name
    calls_per_entry: list[float] = field(default_factory=list)  # on right gradients
    failures: list[str] = field(default_factory=list)


def score_peer(cases: list[Case], accepts: Callable[[Case], bool]) -> Score:
    return _run(cases, lambda case: "correct" if accepts(case) else "wrong", Score())


def score_trigrad(cases: list[Case]) -> Score:
    score = Score()

    def verdict(case: Case) -> str:
        check = check_gradient(case.f, case.grad, case.x, **case.options)
        if case.mistake:
            score.named += check.mistake == case.mistake
        elif isinstance(case.x, np.ndarray):
            score.calls_per_entry.append(check.calls / case.x.size)
        return check.verdict

    return _run(cases, verdict, score)


def _run(cases: list[Case], verdict: Callable[[Case], str], score: Score) -> Score:
    for case in cases:
        if case.mistake:
            meaning = {"wrong": "right", "correct": "miss"}
        else:
            meaning = {"correct": "right", "wrong": "false alarm"}
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                outcome = meaning.get(verdict(case), "inconclusive")
        except Exception:
            outcome = "crash"
        score.outcomes[outcome] += 1
        if outcome != "right":
            score.failures.append(f"{outcome}: {case.name}")
    return score
