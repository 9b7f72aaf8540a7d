"""What the fit of a model on a table returns: also coefficients, predictions and metrics."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.models import Gaussian
from ..core.models.logistic import sigmoid
from ..core.support.errors import InputError, TrigradError
from ..core.support.threads import available_cores, blas_threads, in_parallel, partition
from .descent.run import Run
from .families.table import TableProblem
from .result import Fit
from .scaling.design import sample_of

KEPT_ENTRIES, KEPT_ROWS = 2**20, 1000  # of X, for the plots: whichever is more


class TableFit(Fit):
    """X and y may be the caller's own arrays, so all that needs them is worked out at once."""

    problem: TableProblem

    def __init__(self, problem: TableProblem, run: Run, backend: str, mode: str) -> None:
        super().__init__(problem, run, backend, mode)
        data = problem.data
        self.model, self.classes, self.scale = problem.model, problem.classes, problem.scale
        self.rows_used, self.notes = problem.design.rows, [*data.notes, *self.notes]
        self._fitted: np.ndarray | Exception
        try:
            with np.errstate(all="ignore"):
                self._fitted = self._predict_complete(data.X)
                self.metrics = problem.metrics(self)
        except Exception as error:
            if not (problem.is_custom or self.status == "diverged"):
                raise
            self._fitted = error.with_traceback(None)  # a loss need not come with a prediction

        # From here on, the problem holds a copy of a sample of the rows.
        self.kept_rows = sample_of(len(data.X), max(KEPT_ROWS, KEPT_ENTRIES // data.X.shape[1]))
        if self.can_predict:
            self.kept_rows = np.union1d(self.kept_rows, problem.rows_to_show(self))
        y = None if data.y is None else data.y[self.kept_rows]
        sampled = problem.on(problem.design.take(self.kept_rows))
        self.problem = replace(sampled, data=replace(data, X=data.X[self.kept_rows], y=y))

    @property
    def terms(self) -> list[str]:
        return self.problem.terms

    @property
    def coefficients(self) -> np.ndarray:
        """One row per name in `terms`, in the data's own units."""
        return self.problem.reported_as.coefficients_of(self.params)

    @property
    def can_predict(self) -> bool:
        return not isinstance(self._fitted, Exception)

    @property
    def fitted(self) -> np.ndarray:
        """`predict` for the rows that were used in training."""
        if isinstance(self._fitted, Exception):
            raise self._fitted
        return self._fitted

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
        values = self._predict_complete(rows if complete.all() else rows[complete], probabilities)
        if complete.all():
            return values
        blank = np.nan if values.dtype.kind == "f" else None
        spread = np.full((len(complete), *values.shape[1:]), blank)
        spread[complete] = values
        return spread

    def unusual_rows(self, count: int = 5) -> list[tuple[int, float]]:
        """Return the training rows with the highest anomaly scores, as (row from 1, score)."""
        if not isinstance(self.model, Gaussian):
            raise InputError(f"{self.model.name} gives no anomaly scores. Use the gaussian model.")
        worst = np.argsort(-self.fitted, kind="stable")[:count]
        return [(int(self.problem.data.rows[i]), float(self.fitted[i])) for i in worst]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"target": self.problem.data.target}

    def _predict_complete(self, rows: np.ndarray, probabilities: bool = False) -> np.ndarray:
        if self.status == "diverged":
            raise TrigradError(f"There is nothing to predict with. {self.notes[-1]}")
        predictor, units = self.problem.predictor(self.theta), self.problem.units

        def predict(part: np.ndarray) -> np.ndarray:
            features = units.polynomial.expand(part) if units.polynomial else part
            outputs = np.asarray(predictor(features))
            if (units.output_shift, units.output_scale) != (0, 1):
                outputs = units.output_shift + units.output_scale * outputs
            if self.classes is None:
                return outputs
            if outputs.ndim == 1:  # a user's two-class model, which predicts its logit
                outputs = np.column_stack([sigmoid(-outputs), sigmoid(outputs)])
            return outputs if probabilities else self.classes[outputs.argmax(axis=1)]

        if not self.model.row_mean:  # a row's prediction may depend on the other rows
            return predict(rows)
        parts = np.array_split(rows, 1 + len(rows) * units.columns // 2**16)
        workers = self.problem.options.threads or available_cores()
        shards = partition(parts, workers if self.model.is_built_in else 1)
        with blas_threads(1):
            predicted = in_parallel(lambda shard: [*map(predict, shard)], shards)
        return np.concatenate([part for shard in predicted for part in shard])
