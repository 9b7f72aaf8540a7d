"""k-means. Its local minima matter, so several starts are tried briefly and the best is kept."""

from dataclasses import replace
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from ...backends.registry import build, find_backend
from ...core.model import Model
from ...core.models import KMeans
from ...core.support.errors import InputError
from ...core.trainer import Trainer
from ..problem import SMALL, ParameterTable
from ..scaling.design import Design, sample_of
from ..scaling.scaling import Scaling
from ..spaces import Measurements, Space
from .table import SAMPLE_ROWS, TableProblem, model_starts

if TYPE_CHECKING:
    from ..result import Fit
    from ..table_result import TableFit

STARTS = 20  # or half as many, where even the sample is large
TRIAL_STEPS = 100
TRIAL_WORK = 3e7  # multiplications for each start, beyond which it takes fewer steps
FEW_COLUMNS = 30  # up to which a step's cost hardly depends on them
FEW_ROWS = 0.02  # the fraction up to which a cluster needs a learning rate of its own
TRIAL_ENTRIES = 1_000_000  # of X, beyond which the starts are tried on fewer rows
FAR_ROWS = 100  # that half of the starts may draw on, besides a sample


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

    def entry_curvatures(self, theta: np.ndarray, loss: float) -> np.ndarray | None:
        """Clusters grow and shrink on the way, so the scale that θ began with goes stale."""
        model_loss = self.objective.model_loss
        fractions = self.curvatures(self.model, model_loss.model_theta(theta, np), self.design)
        if model_loss.scale is None:
            return fractions if fractions.min() <= FEW_ROWS else None
        return fractions * model_loss.scale**2

    def with_best_start(self) -> Self:
        if self.options.theta0 is not None:
            return self
        design, rng = self.design.astype(np.float64), np.random.default_rng(self.options.seed)
        sample = design.sample(min(max(TRIAL_ENTRIES // design.columns, 50 * self._k), SAMPLE_ROWS))
        pools = [sample]
        if sample is not design:  # the fewer the other rows, the likelier a far one is drawn
            pools += [_with_far_rows(cast(KMeans, self.model), design, sample.rows * 2 // 5, rng)]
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
        return self._equilibrated(trainer, starts[best], ends[best])

    def _trial(self, trainer: Trainer, sample: Design, start: np.ndarray) -> np.ndarray:
        """Descend briefly. Where steps are costly, take fewer and longer ones."""
        steps = int(TRIAL_WORK / (sample.rows * self._k * max(sample.columns, FEW_COLUMNS)))
        if steps >= TRIAL_STEPS:
            return trainer.run(start, self.safe_lr, TRIAL_STEPS)
        for _ in range(max(steps // 8, 3)):
            start = _long_step(trainer, start, self.curvatures(self.model, start, sample))
        return start

    def _equilibrated(self, trainer: Trainer, start: np.ndarray, end: np.ndarray) -> Self:
        """Under `auto`, speed up the centres that few rows pull on."""
        objective, options = self.objective.replace(start=start), self.options
        if options.scale != "auto" or options.steps is not None or options.lr is not None:
            return replace(self, objective=objective)
        before, after = (self.curvatures(self.model, at, self.design) for at in (start, end))
        # Among many columns, a centre that is still a lone row loses its rows to any that moves
        # inwards sooner. So where clusters are going to change size, all move in at once.
        if self.work > SMALL and not np.allclose(before, after, rtol=0.1):
            start = _long_step(trainer, start, before)
            before = after = self.curvatures(self.model, start, self.design)
        scale = np.maximum(before, after) ** -0.5 if after.min() <= FEW_ROWS else None
        model_loss = objective.model_loss._replace(scale=scale)
        start = start if scale is None else start / scale
        return replace(self, objective=objective.replace(model_loss=model_loss, start=start))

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


def _long_step(trainer: Trainer, theta: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
    """With its own learning rate, 1 / curvature, each centre moves to the mean of its rows."""
    return theta - trainer.gradient(theta) / curvatures


def _with_far_rows(model: KMeans, design: Design, rows: int, rng: np.random.Generator) -> Design:
    """Return a sample of the rows, and those that centres drawn from it serve worst.

    A small cluster that the sample has missed is among them, even if another lies further out.
    """
    theta = next(model_starts(model, design.sample(rows), rng))
    centres = theta.reshape(model.k, -1)
    offsets = (X - centres[KMeans.predict(model, theta, X)] for X in design.pieces())
    distances = np.concatenate([np.vecdot(offset, offset) for offset in offsets])
    far = np.argsort(distances)[-FAR_ROWS:]
    return design.take(np.union1d(far, sample_of(design.rows, rows)))
