"""`compare`: the same descent on several backends, cross-checked and timed."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from ..backends.registry import Backend
from ..core.models import ModelLike
from ..core.support.display import Displayable
from ..core.support.errors import InputError, MissingFramework
from ..core.support.memory import require_memory
from ..fitting.descent.driver import Progress
from ..fitting.fit import pose
from ..fitting.options import Options
from ..fitting.problem import Problem
from ..fitting.result import Fit
from ..fitting.runner import Runner
from ..fitting.starts import with_best_start
from .crosscheck import CrossCheck
from .mismatch import Mismatch

Verdict = Literal["agree", "mismatch", "diverged", "interrupted"]


@dataclass(eq=False, repr=False)
class Comparison(Displayable):
    verdict: Verdict
    fits: dict[str, Fit]
    leader: str  # the backend that decided the rate and when to stop
    notes: list[str]
    first_mismatch: Mismatch | None = None
    amplifies_rounding: bool = False
    sensitivity: float | None = None  # a relative fault this size, in any one entry, would show
    allowance_used: dict[str, dict[int, float]] = field(default_factory=dict)  # backend, step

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

    def to_dict(self) -> dict[str, Any]:
        names = ("agree", "verdict", "digits", "amplifies_rounding", "sensitivity", "notes")
        return {
            **{name: getattr(self, name) for name in names},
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
    """Train the same model on each backend, check that they agree, and time them.

    The options are those of `fit`. A backend is a name or a `Trainer` subclass.
    """
    options = Options(
        lr, steps, theta0, scale, degree, intercept, l2, dtype, threads, record_every, seed
    )
    problem = pose(X, y, model, options, reading)
    runners, notes = _runners(backends, mode, problem)
    _require_memory(problem, len(runners))
    problem = with_best_start(problem.with_fixed_design(), next(iter(runners.values())).backend)
    for runner in runners.values():
        runner.set_up(problem, warm_up=True)
    check = CrossCheck(problem, {name: runner.trainer for name, runner in runners.items()})
    check.before()

    leader = next((name for name in runners if name not in check.faulty), next(iter(runners)))
    fits = {leader: runners[leader].fit(progress)}
    try:
        for name, runner in runners.items():
            if any(fit.run.outcome == "interrupted" for fit in fits.values()):
                raise KeyboardInterrupt
            fits[name] = fits.get(name) or runner.fit(progress, fits[leader].run)
        if any(fit.run.outcome == "interrupted" for fit in fits.values()):
            raise KeyboardInterrupt
        fits = {name: fits[name] for name in runners}
        runs = {name: fit.run.checkpoints for name, fit in fits.items()}
        check.after(runs, leader, float(fits[leader].history.lr[min(1, fits[leader].steps)]))
        for name, fit in fits.items():
            is_sound = fit.status != "diverged" and name not in check.faulty
            fit.timing = runners[name].timing(fit, with_speed=timed and is_sound)
    except KeyboardInterrupt:
        return Comparison("interrupted", fits, leader, notes)
    return _conclude(check, fits, leader, notes)


def _runners(
    backends: Sequence[Backend], mode: str, problem: Problem
) -> tuple[dict[str, Runner], list[str]]:
    """Return the backends that can run, and why any other cannot."""
    runners: dict[str, Runner] = {}
    notes, missing = [], []
    for backend in backends.split(",") if isinstance(backends, str) else backends:
        name = backend.strip().lower() if isinstance(backend, str) else None
        if name == "numpy" and not problem.model.has_gradient:
            notes.append(
                f"NumPy is left out: it has no autodiff, and {problem.model.name} has no "
                "hand-derived `gradient`."
            )
            continue
        try:  # only PyTorch has a compiled mode; beside it, the others run tuned
            its_mode = "tuned" if mode == "compiled" and name != "torch" else mode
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
    if problem.model.has_gradient and not {"torch", "jax"} & set(runners):
        notes.append("Without torch or jax, nothing held the hand gradient to the loss.")
    return runners, notes + missing


def _require_memory(problem: Problem, backends: int) -> None:
    """Each backend holds the data, as do the reference and the whitened original."""
    design = problem.design
    in_float64 = 0 if design.dtype == np.float64 else 6  # three more copies, each twice the size
    require_memory(
        (backends + 2 + in_float64) * design.rows * design.row_bytes,
        f"Comparing {backends} backends on {design.rows:,} rows of {design.columns:,} columns",
        "Use fewer rows or backends, or `fit`, which needs one copy of the data.",
    )


def _conclude(check: CrossCheck, fits: dict[str, Fit], leader: str, notes: list[str]) -> Comparison:
    diverged = any(fit.status == "diverged" for fit in fits.values())
    verdict = "mismatch" if check.mismatches else "diverged" if diverged else "agree"
    result = Comparison(
        verdict, fits, leader, notes, check.first_mismatch, allowance_used=check.used
    )
    visible = check.sensitivity[np.isfinite(check.sensitivity)]
    result.sensitivity = float(visible.max()) if len(visible) else None
    kinks = [inspector.kink for inspector in check.inspectors.values() if inspector.kink]
    half = np.finfo(fits[leader].theta.dtype).precision / 2
    if result.agree and kinks:
        notes.append(
            f"At step {kinks[0].step:,}, θ lies on a kink of the loss. The backends take different "
            "slopes there, each of them fair, so their paths part."
        )
    elif result.agree and (check.amplifies or (result.digits or 0) < half):
        result.amplifies_rounding = True
        notes.append(
            "Every step agrees, yet the runs drift apart: this descent amplifies rounding. "
            "A lower rate or scaled features would calm it."
        )
    return result
