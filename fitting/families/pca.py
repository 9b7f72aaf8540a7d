"""PCA, whose optimum is a whole subspace of encoders and decoders."""

from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from ...core.layout import Layout
from ...core.model import Model
from ...core.models import PCA
from ...core.support.cached import cached_property
from ...core.support.errors import InputError
from ..problem import ParameterTable
from ..scaling.design import Design
from ..scaling.scaling import Scaling
from ..scaling.units import Units
from ..spaces import MOST_PRECONDITIONED, Measurements, Space, design_whitener
from .table import TableProblem

if TYPE_CHECKING:
    from ..result import Fit
    from ..table_result import TableFit


class PCAProblem(TableProblem):
    needs_covariance = True
    always_centred = True  # components are directions about the mean
    column_name = output_name = "component"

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
        units = data.units(scaling, output_scale=size)
        if columns > MOST_PRECONDITIONED:
            return Space(units, "centre")
        return Space(units, "centre", preconditioner=design_whitener(units, complete=False))

    @classmethod
    def curvatures(cls, model: Model, theta: np.ndarray, design: Design) -> np.ndarray:
        """A decoder column's is its code's variance; the encoder's is 1, once whitened."""
        E, _ = model.split(theta, design.columns)
        variance = ((design.units.root @ E) ** 2).sum(axis=0) + 10 * np.finfo(design.dtype).eps
        return np.concatenate([np.ones(E.shape), np.broadcast_to(variance, E.shape)], axis=None)

    @cached_property
    def cancelled_loss(self) -> float:  # pyright: ignore[reportIncompatibleMethodOverride]
        return float(self.units.variance.sum())

    def known_error(self, theta: np.ndarray) -> float:
        """Return the angle by which D misses the top components, or E fails to project on D."""
        E, D = self.layout.split(self.objective.model_loss.model_theta(theta, np))
        basis, root, (sizes, axes) = np.linalg.qr(D).Q, self.units.root, self.units.axes
        last = sizes[D.shape[1] - 1]
        margin = 1e-7 * last + 1e-13 * sizes[0]  # between equal variances, any choice will do
        needed, unwanted = axes[sizes > last + margin], axes[sizes < last - margin]
        rebuilt = root @ E @ D.T - root @ basis @ basis.T
        misses = needed - needed @ basis @ basis.T, unwanted @ basis, rebuilt / (sizes[0] or 1)
        return max(float(np.linalg.norm(miss)) for miss in misses)

    @staticmethod
    def canonical(theta: np.ndarray, layout: Layout, units: Units) -> np.ndarray:
        """Any basis of D's span rebuilds alike. Take the orthonormal one, ordered by variance."""
        basis = np.linalg.qr(layout.split(theta)[1]).Q
        spread = units.root @ basis
        axes = basis @ np.linalg.eigh(spread.T @ spread).eigenvectors[:, ::-1]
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
