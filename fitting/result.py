"""What a fit returns."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from ..core.model import Model
from ..core.models.logistic import sigmoid
from ..core.support.cached import cached_property
from ..core.support.display import Displayable
from ..core.support.errors import InputError, TrigradError
from ..core.support.timing import Timing
from .descent.run import Run
from .notes import fit_notes
from .problem import Problem
from .scaling.design import Design

Status = Literal["converged", "completed", "not_converged", "diverged"]


@dataclass(frozen=True, eq=False)
class History:
    """The recorded steps, from step 0 to the last."""

    steps: np.ndarray
    loss: np.ndarray
    theta: np.ndarray  # a row per record
    lr: np.ndarray  # the rate that led to each record


class Fit(Displayable):
    """A trained model. After divergence, θ is the last finite one and `predict` refuses."""

    def __init__(self, problem: Problem, run: Run, backend: str, mode: str) -> None:
        self.problem, self.run, self.backend, self.mode = problem, run, backend, mode
        steps, theta, loss, lr = (np.array(column) for column in zip(*run.records, strict=True))
        self.history = History(steps, problem.units.loss(loss), theta, lr)
        self.theta: np.ndarray = theta[-1].copy()
        self.loss, self.steps, self.lr = float(self.history.loss[-1]), int(steps[-1]), float(lr[-1])
        self.model: Model = problem.model
        self.terms, self.classes, self.scale = problem.terms, problem.classes, problem.scale
        self.rows_used = problem.design.rows
        self.timing: Timing | None = None

    @property
    def status(self) -> Status:
        outcome = self.run.outcome
        return outcome if outcome in ("converged", "completed", "diverged") else "not_converged"

    @cached_property
    def params(self) -> dict[str, np.ndarray]:
        """The named parts of θ, in the data's own units."""
        with np.errstate(all="ignore"):
            return self.problem.params(self.theta)

    @property
    def coefficients(self) -> np.ndarray:
        """One row per name in `terms`, in the data's own units."""
        return self.model.coefficients(self.params)

    @property
    def stable_rate(self) -> float | None:
        """2/λmax: least squares diverges above it, and no linear model diverges below it."""
        top = self.problem.top_curvature
        return 2 / top if top else None

    @cached_property
    def notes(self) -> list[str]:
        """What was decided in reading the data, and what to know about the result."""
        return [*self.problem.data.notes, *fit_notes(self.problem, self.run)]

    def predict(self, X: Any) -> np.ndarray:
        """Return a value, label, cluster, score or projection for each new row.

        A row with a missing value gets NaN, or None among labels and clusters.
        """
        return self.predict_encoded(self.problem.data.encode(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's probability of each of `classes`."""
        if self.classes is None:
            raise InputError(f"{self.model.name} has no classes here. Use predict.")
        return self.predict_encoded(self.problem.data.encode(X), probabilities=True)

    def predict_encoded(self, rows: np.ndarray, *, probabilities: bool = False) -> np.ndarray:
        """Predict for rows that already have the columns of `problem.data.X`."""
        complete = np.asarray(~np.isnan(rows).any(axis=1))
        outputs = self._outputs(rows if complete.all() else rows[complete])
        if self.classes is not None:
            if outputs.ndim == 1:  # a user's two-class model, which predicts its logit
                outputs = np.column_stack([sigmoid(-outputs), sigmoid(outputs)])
            outputs = outputs if probabilities else self.classes[outputs.argmax(axis=1)]
        return _spread(outputs, complete)

    @cached_property
    def fitted(self) -> np.ndarray:
        """`predict` for the rows that were used in training."""
        return self.predict_encoded(self.problem.data.X)

    @cached_property
    def metrics(self) -> dict[str, float]:
        """How good the fit is on the training rows, in the model's usual terms."""
        y, kind = self.problem.data.y, self.model.traits.auto
        if self.status == "diverged":
            return {}
        if self.classes is not None:
            return {"accuracy": float(np.mean(self.fitted == y))}
        if kind == "distances":
            return {"inertia": 2 * self.rows_used * self.loss}
        if kind == "code":
            return {"explained_variance": float(self.params["explained_variance_ratio"].sum())}
        # Of a user's model, Xθ is a prediction only if it says so.
        predicts = kind != "parameters" or type(self.model).predict is not Model.predict
        if y is None or y.dtype.kind != "f" or not predicts or self.fitted.shape != y.shape:
            return {}
        error, variance = float(np.mean((self.fitted - y) ** 2)), float(y.var())
        return {"rmse": error**0.5} | ({"r_squared": 1 - error / variance} if variance else {})

    def unusual_rows(self, count: int = 5) -> list[tuple[int, float]]:
        """Return the training rows with the highest anomaly scores, as (row from 1, score)."""
        if self.model.traits.auto != "density":
            raise InputError(f"{self.model.name} gives no anomaly scores. Use the gaussian model.")
        worst = np.argsort(-self.fitted, kind="stable")[:count]
        return [(int(self.problem.data.rows[i]), float(self.fitted[i])) for i in worst]

    def to_dict(self) -> dict[str, Any]:
        usable = self.status != "diverged"
        names = ("backend", "mode", "status", "steps", "lr", "stable_rate", "scale", "terms")
        results = ("theta", "coefficients", "params", "loss")
        return {
            "model": self.model.name,
            "dtype": self.theta.dtype.name,
            "target": self.problem.data.target,
            **{name: getattr(self, name) for name in (*names, "classes", "rows_used", "metrics")},
            **{name: getattr(self, name) if usable else None for name in results},
            "notes": self.notes,
            "timing": asdict(self.timing) if self.timing else None,
        }

    def __repr__(self) -> str:
        return f"<Fit {self.model.name} on {self.backend}: {self.status} at step {self.steps:,}>"

    def _outputs(self, rows: np.ndarray) -> np.ndarray:
        if self.status == "diverged":
            raise TrigradError(f"There is nothing to predict with. {self.notes[-1]}")
        units, theta = self.problem.units, self.problem.model_theta(self.theta)

        def predict(part: np.ndarray) -> np.ndarray:
            features = units.polynomial.expand(part) if units.polynomial else part
            X, _ = Design(features, None, 0, units, np.dtype(np.float64)).whole()
            return self.model.predict(theta, X)

        outputs = np.concatenate([predict(p) for p in np.array_split(rows, 1 + rows.size // 2**18)])
        if (units.output_shift, units.output_scale) == (0, 1):
            return outputs
        return units.output_shift + units.output_scale * outputs


def _spread(values: np.ndarray, complete: np.ndarray) -> np.ndarray:
    """Put the complete rows' values back among the rows that had a value missing."""
    if complete.all():
        return values
    blank = np.nan if values.dtype.kind == "f" else None
    spread = np.full((len(complete), *values.shape[1:]), blank)
    spread[complete] = values
    return spread
