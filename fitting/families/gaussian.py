"""The Gaussian density, which scores how unusual a row is."""

from typing import TYPE_CHECKING, cast

import numpy as np

from ...core.models.gaussian import FLOOR
from ...core.support.cached import cached_property
from ..problem import ParameterTable
from ..scaling.scaling import standardised
from ..spaces import Measurements, Space
from .table import TableProblem

if TYPE_CHECKING:
    from ..result import Fit
    from ..table_result import TableFit


class GaussianProblem(TableProblem):
    has_fixed_lr = True
    output_name = "score"
    parameters_title = "Each feature's mean and variance, in the data's own units"

    @classmethod
    def auto_space(cls, data: Measurements) -> Space:
        scaling = standardised(data.moments, data.centre)
        jacobian = float(np.log(scaling.divisor).sum())
        return Space(data.units(scaling, output_shift=jacobian, loss_shift=jacobian), "zscore")

    @property
    def safe_lr(self) -> float:
        variance = self.units.variance
        return float((variance[variance > 0] + FLOOR).min(initial=1.0))  # μ's curvature is 1/σ²

    @cached_property
    def even_axes(self) -> np.ndarray:
        return np.append(np.sqrt(self.units.variance), np.ones(self.design.columns))

    @staticmethod
    def coefficients_of(params: dict[str, np.ndarray]) -> np.ndarray:
        return np.column_stack([params["mean"], params["variance"]])

    def column_names(self, coefficients: np.ndarray) -> list[str]:
        return ["mean", "variance"]

    def rows_to_show(self, fit: "TableFit") -> np.ndarray:
        return np.argsort(-fit.fitted, kind="stable")[:5]

    def summary(self, fit: "Fit") -> list[ParameterTable | tuple[str, str]]:
        rows = (f"{row:,} ({score:.4g})" for row, score in cast("TableFit", fit).unusual_rows())
        unusual = "Unusual", f"rows, with their scores −log p: {', '.join(rows)}"
        return [*super().summary(fit), unusual]

    def chart(self, fit: "Fit") -> str:
        return "anomalies"
