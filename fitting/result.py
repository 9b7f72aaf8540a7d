"""What a fit returns."""

from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any, Literal, NoReturn

import numpy as np

from ..core.layout import Nest
from ..core.support.cached import cached_property
from ..core.support.display import Displayable
from ..core.support.errors import InputError
from ..core.support.updates import describe_optimizer, is_plain
from .descent.run import Run
from .notes import run_notes
from .problem import Problem
from .timing import Timing

Status = Literal["converged", "completed", "not_converged", "diverged"]


@dataclass(frozen=True, eq=False)
class History:
    """The recorded steps, from step 0 to the last."""

    steps: np.ndarray
    loss: np.ndarray
    theta: np.ndarray  # a row per record
    lr: np.ndarray  # the learning rate that led to each record


class Fit(Displayable):
    """The end of a descent. After divergence, θ is the last finite one."""

    scale = "none"
    classes: np.ndarray | None = None
    rows_used: int | None = None

    def __init__(self, problem: Problem, run: Run, backend: str, mode: str) -> None:
        self.problem, self.run, self.backend, self.mode = problem, run, backend, mode
        columns = zip(*((p.step, p.theta, p.loss, p.lr) for p in run.records), strict=True)
        steps, theta, loss, lr = map(np.array, columns)
        self.history = History(steps, problem.reported_loss(loss), theta, lr)
        self.theta: np.ndarray = theta[-1].copy()
        self.loss, self.steps, self.lr = float(self.history.loss[-1]), int(steps[-1]), float(lr[-1])
        self.optimizer = getattr(rule := run.records[-1].optimizer, "rule", rule)  # the user's own
        # The step from which a default fit used momentum, if it came to need it.
        added = (a.step for a, b in pairwise(run.checkpoints) if not is_plain(b.optimizer))
        self.momentum_from = None if problem.options.optimizer else next(added, None)
        self.notes = [*problem.notes(), *run_notes(problem, run)]
        self.metrics: dict[str, float] = {}
        self.timing: Timing | None = None

    @property
    def status(self) -> Status:
        outcome = self.run.outcome
        return outcome if outcome in ("converged", "completed", "diverged") else "not_converged"

    @property
    def optimizer_name(self) -> str:
        if self.momentum_from is None:
            return describe_optimizer(self.run.records[-1].optimizer)
        return f"momentum added after step {self.momentum_from:,}"

    @cached_property
    def params(self) -> Nest:
        """θ in the user's terms: the structure of an objective's start, or a model's parts."""
        with np.errstate(all="ignore"):
            return self.problem.params(self.theta)

    @property
    def terms(self) -> list[str]:
        return self.problem.parameter_names()

    @property
    def coefficients(self) -> np.ndarray:
        """One row per name in `terms`."""
        return self.theta.astype(np.float64)

    @property
    def stable_rate(self) -> float | None:
        """2/λmax: least squares diverges above it, and no linear model diverges below it."""
        top = self.problem.top_curvature
        return 2 / top if top else None

    def predict(self, X: Any) -> np.ndarray:
        self._needs_table("predict")

    def predict_proba(self, X: Any) -> np.ndarray:
        self._needs_table("predict_proba")

    def to_dict(self) -> dict[str, Any]:
        usable = self.status != "diverged"
        names = ("backend", "mode", "status", "steps", "lr", "stable_rate", "scale", "terms")
        results = ("theta", "coefficients", "params", "loss")
        return {
            "model": self.problem.objective.name,
            "dtype": self.theta.dtype.name,
            "target": None,
            "optimizer": self.optimizer_name,
            **{name: getattr(self, name) for name in (*names, "classes", "rows_used", "metrics")},
            **{name: getattr(self, name) if usable else None for name in results},
            "notes": self.notes,
            "timing": asdict(self.timing) if self.timing else None,
        }

    def __repr__(self) -> str:
        name = self.problem.objective.name
        return f"<Fit {name} on {self.backend}: {self.status} at step {self.steps:,}>"

    def _needs_table(self, method: str) -> NoReturn:
        raise InputError(
            f"`{method}` needs a model on a table, and {self.problem.objective.name} is an "
            "Objective. Call your own function with `fit.params`."
        )
