"""`compare`: the same descent on several backends, cross-checked and timed."""

import gc
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import numpy as np

from ..backends.checks.fidelity import expected_near, require_row_mean
from ..backends.registry import MODES, Backend, why_unable
from ..core.models import ModelLike
from ..core.support.display import Displayable
from ..core.support.errors import InputError, MissingFramework
from ..core.support.table_objective import is_built_in, is_row_mean
from ..core.support.timing import wait_until_idle
from ..core.support.updates import OptimizerLike
from ..fitting.descent.driver import Progress
from ..fitting.descent.run import Run
from ..fitting.descent.stopping import StoppingRules
from ..fitting.options import Options
from ..fitting.prepare import make_problem
from ..fitting.problem import Problem
from ..fitting.result import Fit
from ..fitting.runner import Runner
from ..fitting.timing import MODE_MEANINGS
from .crosscheck import CrossCheck
from .mismatch import Mismatch
from .ranking import Ranking

Verdict = Literal["agree", "mismatch", "diverged", "interrupted"]


@dataclass(eq=False, repr=False)
class Comparison(Displayable):
    verdict: Verdict
    fits: dict[str, Fit]
    leader: str  # the backend that decided the learning rate and when to stop
    notes: list[str]
    first_mismatch: Mismatch | None = None
    amplifies_rounding: bool = False
    sensitivity: float | None = None  # a relative fault this size, in any entry, shows in float64
    short_of_optimum: bool = False  # the steps ran out before θ got there
    tolerance_used: dict[str, dict[int, float]] = field(default_factory=dict)  # backend, step

    @property
    def agree(self) -> bool:
        return self.verdict == "agree"

    @property
    def digits(self) -> int | None:
        """How many digits of the final θs are identical, relative to θ's largest entry."""
        if self.verdict in ("diverged", "interrupted"):
            return None
        thetas = np.array([fit.theta for fit in self.fits.values()])
        most = np.finfo(thetas.dtype).precision + 1
        spread = np.ptp(thetas.astype(np.float64), axis=0).max()
        # The whole run counts towards θ's size, because the optimum may be all zeros.
        size = max(np.abs(thetas).max(), np.abs(self.fits[self.leader].history.theta).max())
        return int(np.clip(-np.log10(spread / size), 0, most)) if spread else most

    @property
    def ranking(self) -> Ranking | None:
        """Which backend was quickest, if at least two passed the checks and were timed."""
        timings = {
            name: fit.timing
            for name, fit in self.fits.items()
            if fit.timing and fit.timing.steps_per_second
        }
        return Ranking(timings, self.fits[self.leader].steps) if len(timings) > 1 else None

    def to_dict(self) -> dict[str, Any]:
        names = ("agree", "verdict", "digits", "amplifies_rounding", "sensitivity", "notes")
        modes = {fit.mode for fit in self.fits.values()}
        return {
            **{name: getattr(self, name) for name in names},
            "short_of_optimum": self.short_of_optimum,
            "ranking": self.ranking.to_dict() if self.ranking else None,
            "modes": {mode: meaning for mode, meaning in MODE_MEANINGS.items() if mode in modes},
            "first_mismatch": asdict(self.first_mismatch) if self.first_mismatch else None,
            "fits": {name: fit.to_dict() for name, fit in self.fits.items()},
        }

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(self.fits)}: {self.verdict}>"


def compare(
    X: Any,
    y: Any = None,
    *,
    model: ModelLike | None = None,
    backends: Sequence[Backend] = ("numpy", "torch", "jax"),
    mode: str = "tuned",
    optimizer: OptimizerLike | None = None,
    lr: float | None = None,
    steps: int | None = None,
    theta0: Any = None,
    scale: str = "auto",
    degree: int = 1,
    intercept: bool = True,
    l2: float = 0.0,
    dtype: Any = "float64",
    threads: int | None = None,
    record_every: int | None = None,
    seed: int = 0,
    timed: bool = True,
    progress: Progress | None = None,
    **reading: Any,
) -> Comparison:
    """Run the same descent on each backend, check that they agree, and time them.

    The options are those of `fit`. A backend is a name or a `Trainer` subclass.
    """
    options = Options(
        optimizer,
        lr,
        steps,
        theta0,
        scale,
        degree,
        intercept,
        l2,
        dtype,
        threads,
        record_every,
        seed,
    )
    problem = make_problem(X, y, model, options, reading)
    runners, notes = _runners(backends, mode, problem)
    problem = problem.for_comparison(len(runners)).with_best_start()
    for runner in runners.values():
        runner.set_up(problem, warm_up=True)
    check = CrossCheck(problem, {name: runner.trainer for name, runner in runners.items()})
    _require_row_mean(check, problem.start.astype(options.dtype))
    check.before()

    leader = next((name for name in runners if name not in check.faulty), next(iter(runners)))
    runs: dict[str, Run] = {}
    timings, is_short = {}, False
    if timed:
        gc.collect()  # now, or its long pause after the imports would fall in one backend's steps
    try:
        for name in dict.fromkeys([leader, *runners]):
            if timed:
                wait_until_idle()
            runs[name] = runners[name].descend(progress, runs.get(leader))
            if runs[name].outcome == "interrupted":
                raise KeyboardInterrupt
        records = runs[leader].records
        _require_row_mean(check, records[-1].theta)
        checkpoints = {name: run.checkpoints for name, run in runs.items()}
        check.after(checkpoints, leader, checkpoints[leader][:2][-1].lr)
        is_short = not check.mismatches and _is_short(runners[leader], runs[leader])
        for name, run in runs.items():
            is_sound = run.outcome != "diverged" and name not in check.faulty
            timings[name] = runners[name].timing(run, with_speed=timed and is_sound)
    except KeyboardInterrupt:
        if not runs:
            raise
    fits = {name: runner.result(runs[name]) for name, runner in runners.items() if name in runs}
    if len(timings) < len(runners):
        return Comparison("interrupted", fits, leader, notes)
    for name, fit in fits.items():
        fit.timing = timings[name]
    return replace(_conclude(check, fits, leader, notes), short_of_optimum=is_short)


def _is_short(runner: Runner, run: Run) -> bool:
    if run.outcome != "completed":
        return run.outcome in ("capped", "stuck")
    return StoppingRules(runner.problem, runner.trainer, run.checkpoints).is_short_of_optimum()


def _require_row_mean(check: CrossCheck, theta: np.ndarray) -> None:
    """Test a user's declaration by autodiff, so that a wrong hand gradient is still a mismatch."""
    objective = check.objective
    if is_row_mean(objective) and not is_built_in(objective):
        reference = check.reference.by(next(iter(check.reference.autodiff), None))
        require_row_mean(expected_near(reference, theta))


def _runners(
    backends: Sequence[Backend], mode: str, problem: Problem
) -> tuple[dict[str, Runner], list[str]]:
    """Return the backends that can run, and why any other cannot."""
    runners: dict[str, Runner] = {}
    notes, missing = [], []
    for backend in backends.split(",") if isinstance(backends, str) else backends:
        name = backend.strip().lower() if isinstance(backend, str) else None
        if name and (reason := why_unable(name, problem.objective)):
            notes.append(f"Left out {name}: {reason}")
            continue
        try:  # NumPy has no compiled mode; beside the others, it runs plain
            its_mode = (
                "plain" if mode == "compiled" and mode not in MODES.get(name or "", ()) else mode
            )
            runner = Runner(backend.strip() if isinstance(backend, str) else backend, its_mode)
        except MissingFramework as error:
            missing.append(str(error))
            continue
        label = runner.backend.name
        runners[f"{label} {len(runners) + 1}" if label in runners else label] = runner
    if missing and len(runners) < 2:
        raise MissingFramework("\n".join(["A comparison needs two backends.", *missing]))
    if not runners:
        raise InputError(" ".join([*notes, "Name the backends to compare, such as torch,jax."]))
    if problem.objective.gradient and not {"torch", "jax"} & set(runners):
        notes.append("Without torch or jax, nothing held the hand gradient to the loss.")
    return runners, notes + missing


def _conclude(check: CrossCheck, fits: dict[str, Fit], leader: str, notes: list[str]) -> Comparison:
    diverged = any(fit.status == "diverged" for fit in fits.values())
    verdict = "mismatch" if check.mismatches else "diverged" if diverged else "agree"
    result = Comparison(
        verdict, fits, leader, notes, check.first_mismatch, tolerance_used=check.used
    )
    result.sensitivity = check.sensitivity
    if set(fits) == {check.reference.evaluator.name}:
        result.sensitivity = None
        notes.append("Only one way to the gradient ran, so it was compared with no other.")
    kinks = [checker.kink for checker in check.checkers.values() if checker.kink]
    lost = 1 - (result.digits or 0) / np.finfo(fits[leader].theta.dtype).precision  # of the digits
    if result.agree and kinks:
        notes.append(
            f"At step {kinks[0].step:,}, θ lies on a kink of the loss. The backends take different "
            "derivatives there. Both are valid subgradients, so their paths part."
        )
    elif result.agree and lost > (0.2 if check.amplifies else 0.5):
        result.amplifies_rounding = True
        notes.append(
            "Every step agrees, yet the runs drift apart: this descent amplifies rounding. "
            "A lower learning rate, or better scaling, would calm it."
        )
    return result
