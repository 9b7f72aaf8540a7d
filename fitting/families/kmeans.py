"""k-means. Its local minima matter, so several starts are tried briefly and the best is kept."""

from dataclasses import replace
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from ...backends.registry import build, find_backend
from ...core.model import Model
from ...core.models import KMeans
from ...core.support.errors import InputError
from ...core.trainer import Trainer
from ..problem import ParameterTable
from ..scaling.design import Design
from ..scaling.scaling import Scaling
from ..spaces import Measurements, Space
from .table import SAMPLE_ROWS, TableProblem, model_starts

if TYPE_CHECKING:
    from ..result import Fit
    from ..table_result import TableFit

STARTS = 20  # or half as many, where even the sample is large
FEWEST_TRIAL_STEPS, MOST_TRIAL_STEPS = 6, 100
TRIAL_WORK = 3e7  # multiplications for each start, within those limits
FEW_COLUMNS = 30  # up to which a step's cost hardly depends on them
TRIAL_ENTRIES = 1_000_000  # of X, beyond which the starts are tried on fewer rows


class KMeansProblem(TableProblem):
    suits_momentum = True
    output_name = "cluster"
    parameters_title = "Centres, in the data's own units"

    @classmethod
    def check(cls, model: Model, rows: int, columns: int) -> None:
        if (k := cast(KMeans, model).k) > rows:
            raise InputError(f"k = {k} is more than the {rows} rows. Choose a smaller k.")

    @classmethod
    def auto_space(cls, data: Measurements) -> Space:
        """Only centring leaves the distances as they are."""
        centring = Scaling("centre", data.moments.mean, np.ones(data.X.shape[1]))
        return Space(data.units(centring), "centre")

    @classmethod
    def curvatures(cls, model: Model, theta: np.ndarray, design: Design) -> np.ndarray:
        """A centre's curvature is its fraction of the rows."""
        kmeans = cast(KMeans, model)
        clusters = (KMeans.predict(kmeans, theta, X) for X in design.pieces())
        counts = sum(np.bincount(nearest, minlength=kmeans.k) for nearest in clusters)
        return np.repeat(np.maximum(counts, 1) / design.rows, design.columns)

    @property
    def _k(self) -> int:
        return cast(KMeans, self.model).k

    @property
    def safe_lr(self) -> float:
        return 1.0

    def with_best_start(self) -> Self:
        if self.options.theta0 is not None:
            return self
        design, rng = self.design.astype(np.float64), np.random.default_rng(self.options.seed)
        sample = design.sample(min(max(TRIAL_ENTRIES // design.columns, 50 * self._k), SAMPLE_ROWS))
        pools = [design] if sample is design else [sample, _with_far_rows(design, sample.rows)]
        sources = [model_starts(self.model, pool, rng) for pool in pools]
        count = STARTS if sample.rows * sample.columns <= TRIAL_ENTRIES else STARTS // 2
        starts = [next(sources[i % len(pools)]) for i in range(count)]
        del sources, pools

        numpy, threads = find_backend("numpy"), self.options.threads  # one start for all backends
        trainer = build(numpy, self.objective.on(sample), threads)
        ends = [self._trial(trainer, sample, start) for start in starts]
        if sample is not design:
            del trainer, sample  # before all the rows are copied
            trainer = build(numpy, self.objective, threads)
        losses = [trainer.loss(end) for end in ends]
        # Starts that reach the same minimum differ only by rounding: take the first.
        best = next(i for i, loss in enumerate(losses) if loss <= min(losses) + 1e-9 * abs(loss))
        return self._equilibrated(starts[best], ends[best])

    def _trial(self, trainer: Trainer, sample: Design, start: np.ndarray) -> np.ndarray:
        """Descend briefly. Where steps are costly, take fewer and longer ones."""
        steps = int(TRIAL_WORK / (sample.rows * self._k * max(sample.columns, FEW_COLUMNS)))
        if steps >= MOST_TRIAL_STEPS:
            return trainer.run(start, self.safe_lr, MOST_TRIAL_STEPS)
        lr = 1 / self.curvatures(self.model, start, sample).max()
        return trainer.run(start, lr, max(steps, FEWEST_TRIAL_STEPS))

    def _equilibrated(self, start: np.ndarray, end: np.ndarray) -> Self:
        """Under `auto`, speed up the centres that few rows pull on."""
        objective, options = self.objective.replace(start=start), self.options
        if options.scale == "auto" and options.steps is None and options.lr is None:
            before, after = (self.curvatures(self.model, at, self.design) for at in (start, end))
            if after.min() <= 0.02:
                scale = np.maximum(before, after) ** -0.5
                model_loss = objective.model_loss._replace(scale=scale)
                objective = objective.replace(model_loss=model_loss, start=start / scale)
        return replace(self, objective=objective)

    @staticmethod
    def coefficients_of(params: dict[str, np.ndarray]) -> np.ndarray:
        return params["centers"].T

    def column_names(self, coefficients: np.ndarray) -> list[str]:
        return [f"centre {cluster}" for cluster in range(coefficients.shape[1])]

    def metrics(self, fit: "TableFit") -> dict[str, float]:
        return {"inertia": 2 * self.design.rows * fit.loss}

    def summary(self, fit: "Fit") -> list[ParameterTable | tuple[str, str]]:
        table = cast(ParameterTable, self.parameter_table(fit))
        if self.chart(fit) != "clusters":
            return [table]
        sizes = np.bincount(cast("TableFit", fit).fitted, minlength=table.values.shape[1])
        return [replace(table, footer=["(rows)", *(f"{size:,}" for size in sizes)])]

    def chart(self, fit: "Fit") -> str:
        return "clusters" if type(self.model).predict is KMeans.predict else "parameters"


def _with_far_rows(design: Design, rows: int) -> Design:
    """Return a sample that includes the most remote rows, which a random one would miss."""
    distances = np.concatenate([np.vecdot(X, X) for X in design.pieces()])
    far = np.argpartition(-distances, rows // 50)[: rows // 50]
    return design.take(np.union1d(far, np.arange(0, design.rows, 5 * design.rows // (2 * rows))))
