"""The MLP, whose weights rarely come to rest."""

from typing import TYPE_CHECKING

import numpy as np

from ...core.models import MLP
from ..problem import ParameterTable
from ..scaling.scaling import standardised
from ..spaces import Measurements, Space
from .table import TableProblem, shapes_line

if TYPE_CHECKING:
    from ..result import Fit


class NetworkProblem(TableProblem):
    may_have_saddles = True
    settles = False
    column_name = "unit"

    @classmethod
    def auto_space(cls, data: Measurements) -> Space:
        """Z-score the features, and a numeric target too."""
        shift, scale, y = 0.0, 1.0, data.y
        has_own_predict = type(data.model).predict is not MLP.predict  # which expects y's units
        if y is not None and data.model.target != "classes" and not has_own_predict:
            shift = float(y.mean()) * data.intercept
            scale = float(np.sqrt(np.mean((y - shift) ** 2))) or 1.0
        scaling = standardised(data.moments, data.centre, data.ridge / scale**2)
        units = data.units(scaling, output_shift=shift, output_scale=scale)
        return Space(units, "zscore", scaling.l2_weights() if data.ridge else None)

    @staticmethod
    def coefficients_of(params: dict[str, np.ndarray]) -> np.ndarray:
        return np.vstack([params["b1"], params["W1"]]) if "b1" in params else params["W1"]

    def summary(self, fit: "Fit") -> list[ParameterTable | tuple[str, str]]:
        return [shapes_line(fit)]
