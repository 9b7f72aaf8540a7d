"""PCA, whose optimum is a whole subspace of encoders and decoders."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ...core.layout import Array, Layout
from ...core.model import Model
from ...core.models import PCA
from ...core.support.cached import cached_property
from ...core.support.constants import EPS
from ...core.support.errors import InputError
from ...core.support.table_objective import ModelLoss, TableObjective
from ..problem import SMALL, Condensed, ParameterTable
from ..scaling.design import Design
from ..scaling.factors import principal_axes, triangle
from ..scaling.moments import Moments
from ..scaling.scaling import Scaling, unscaled
from ..scaling.units import Units
from ..spaces import MOST_PRECONDITIONED, Measurements, Space
from .table import TableProblem

if TYPE_CHECKING:
    from ..result import Fit
    from ..table_result import TableFit

SPARE_AXES = 250  # that a descent on the principal axes has to choose from, besides the k it needs


class DiagonalPCA(PCA):
    """PCA's loss where XᵀX/m = diag(s²). X is then the single row s."""

    row_mean = False

    def __init__(self, k: int, variance: float) -> None:
        super().__init__(k)
        self.variance = variance  # Σ s², along any axes that X leaves out too

    @property
    def is_built_in(self) -> bool:
        return True

    def loss(self, theta: Array, X: Array, y: None, *, xp: Any) -> Array:
        E, D = theta.reshape(2, -1, self.k)
        M = X.T**2 * E
        return (xp.sum((E.T @ M) * (D.T @ D)) - 2 * xp.sum(D * M) + self.variance) / 2

    def gradient(self, theta: np.ndarray, X: np.ndarray, y: None) -> np.ndarray:
        E, D = both = theta.reshape(2, -1, self.k)
        M, N = X.T**2 * both
        return np.concatenate([M @ (D.T @ D) - N, D @ (E.T @ M) - M], axis=None)


class PCAProblem(TableProblem):
    needs_covariance = True
    suits_momentum = True
    always_centred = True  # components are directions about the mean
    column_name = output_name = "component"
    parameters_title = "Components: each column is a direction of length 1"

    @classmethod
    def check(cls, model: Model, rows: int, columns: int) -> None:
        if (k := cast(PCA, model).k) > min(rows, columns):
            raise InputError(
                f"k = {k} components cannot be found in {rows} rows of {columns} columns. "
                f"Choose k of at most {min(rows, columns)}."
            )

    @classmethod
    def auto_space(cls, data: Measurements) -> Space:
        """Divide all columns by one number, which keeps the angles, and whiten the encoder."""
        columns, size = data.X.shape[1], float(np.hypot.reduce(data.moments.sd)) or 1.0
        scaling = Scaling("centre", data.moments.mean, np.full(columns, size))
        units = data.units(scaling, output_scale=size, leading_axes=cast(PCA, data.model).k)
        if columns > MOST_PRECONDITIONED:
            return Space(units, "centre")
        (sizes, axes), whitener = units.axes, np.zeros((columns, columns))
        whitener[:, : len(axes)] = axes.T * _reciprocals(sizes)
        return Space(units, "centre", preconditioner=whitener)

    @classmethod
    def curvatures(cls, model: Model, theta: np.ndarray, design: Design) -> np.ndarray:
        """A decoder column's is its code's variance; the encoder's is 1, once whitened."""
        E, _ = model.split(theta, design.columns)
        variance = ((design.units.root @ E) ** 2).sum(axis=0) + 10 * np.finfo(design.dtype).eps
        return np.concatenate([np.ones(E.shape), np.broadcast_to(variance, E.shape)], axis=None)

    @cached_property
    def work(self) -> int:
        return max(self.design.rows, cast(PCA, self.model).k) * len(self.start)

    @cached_property
    def cancelled_loss(self) -> float:
        return float(self.units.variance.sum())

    def condensed(self) -> Condensed | None:
        """The loss depends on X only through XᵀX/m, which the rows of its square root share."""
        if self.work <= SMALL or not self.model.is_built_in:
            return None
        root, options = self.units.root, self.options
        if options.scale == "auto" and options.theta0 is None and not options.optimizer:
            return self._on_principal_axes()
        if self.design.rows <= 1.2 * len(root):
            return None
        return Condensed(self.on(self.design.of_scaled(root * np.sqrt(len(root)))))

    def _on_principal_axes(self) -> Condensed:
        """Turning the axes leaves the loss as it is, and on these ones XᵀX is diagonal.

        The optimum has no part along the lesser axes, so only the leading ones are kept.
        """
        outer, k = self.objective.model_loss, cast(PCA, self.model).k
        sizes, axes = (part[: k + SPARE_AXES] for part in self.units.axes)
        model = DiagonalPCA(k, self.cancelled_loss)
        moments = Moments(np.zeros(len(sizes)), sizes, np.diag(sizes))
        units = Units(unscaled(len(sizes)), intercept=False, moments=moments)
        design = replace(self.design, features=sizes[None], units=units)
        start = outer.model_theta(self.start, np).reshape(2, -1, model.k)
        # Once more through XᵀX, then sorted by variance: each column's scale suits it to the end.
        basis = np.tile((sizes[:, None] ** 2 * (axes @ start[1])).ravel(), 2)
        offset = self.canonical(basis, Layout.of_shapes(model.parts(len(sizes), 1)), units)
        scale = self.curvatures(model, offset, design) ** -0.5
        scale[: len(scale) // 2] = np.repeat(_reciprocals(sizes), model.k)  # whitens the encoder
        inner = ModelLoss(model, None, None, scale, offset, model.k)
        expand = self._expander(inner, axes, start)
        objective = TableObjective(inner, design, np.zeros_like(offset))
        return Condensed(replace(self, objective=objective, units=units), expand)

    def _expander(
        self, inner: ModelLoss, leading: np.ndarray, start: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Return the way from the parameters on the leading axes back to this problem's own."""
        (sizes, axes), outer = self.units.axes, self.objective.model_loss
        unwhiten = np.where(_reciprocals(sizes) > 0, sizes, 0)[:, None]
        first_encoder = axes @ start[0]

        def expand(phi: np.ndarray) -> np.ndarray:
            E, D = inner.model_theta(phi, np).reshape(2, len(leading), -1)
            if outer.preconditioner is None:
                return np.concatenate([leading.T @ E, leading.T @ D], axis=None).astype(phi.dtype)
            way = np.zeros_like(start)
            way[0, : len(E)] = E
            way[0, : len(axes)] = unwhiten * (way[0, : len(axes)] - first_encoder)
            way[1] = (leading.T @ D - start[1]) / outer.scale.reshape(way.shape)[1]
            return way.ravel().astype(phi.dtype)

        return expand

    def known_error(self, theta: np.ndarray) -> float:
        """Return the angle by which D misses the top components, or E fails to project on D."""
        E, D = self.layout.split(self.objective.model_loss.model_theta(theta, np))
        basis, root, (sizes, axes) = np.linalg.qr(D).Q, self.units.root, self.units.axes
        last = sizes[D.shape[1] - 1]
        margin = 1e-7 * last + 1e-13 * sizes[0]  # between equal variances, any choice will do
        needed, is_unwanted = axes[sizes > last + margin], sizes < last - margin
        # R(EDᵀ − QQᵀ) is a square matrix, but has the norm of this narrow one.
        rebuilt = root @ np.hstack([E, -basis]) @ triangle(np.hstack([D, basis])).T
        misses = (
            needed - needed @ basis @ basis.T,
            (axes @ basis)[is_unwanted],
            rebuilt / (sizes[0] or 1),
        )
        return max(float(np.linalg.norm(miss)) for miss in misses)

    @staticmethod
    def canonical(theta: np.ndarray, layout: Layout, units: Units) -> np.ndarray:
        """Any basis of D's span rebuilds alike. Take the orthonormal one, ordered by variance."""
        basis = np.linalg.qr(layout.split(theta)[1]).Q
        axes = basis @ principal_axes(units.root @ basis)[1].T
        axes *= np.sign(axes[np.abs(axes).argmax(axis=0), range(axes.shape[1])])
        return np.concatenate([axes, axes], axis=None)

    @staticmethod
    def coefficients_of(params: dict[str, np.ndarray]) -> np.ndarray:
        return params["components"].T

    def metrics(self, fit: "TableFit") -> dict[str, float]:
        return {"explained_variance": float(fit.params["explained_variance_ratio"].sum())}

    def summary(self, fit: "Fit") -> list[ParameterTable | tuple[str, str]]:
        table = cast(ParameterTable, self.parameter_table(fit))
        ratios = (f"{ratio:.1%}" for ratio in fit.params["explained_variance_ratio"])
        return [replace(table, footer=["(variance)", *ratios])]

    def chart(self, fit: "Fit") -> str:
        return "components"


def _reciprocals(sizes: np.ndarray) -> np.ndarray:
    """Return 1 / size, or 0 for a size that is mere rounding."""
    return 1 / np.where(sizes > 16 * EPS * np.sqrt(len(sizes)) * sizes[0], sizes, np.inf)
