"""A model with a loss of the user's own. Its data stays as it is; only θ may be re-expressed."""

from typing import TYPE_CHECKING, cast

import numpy as np

from ...core.model import Model
from ...core.models import MLP, PCA, Gaussian, KMeans
from ...core.support.cached import cached_property
from ..problem import ParameterTable
from ..scaling.scaling import standardised, unscaled
from ..spaces import MOST_PRECONDITIONED, Measurements, Space, design_whitener
from .gaussian import GaussianProblem
from .kmeans import KMeansProblem
from .network import NetworkProblem
from .pca import PCAProblem
from .table import TableProblem

if TYPE_CHECKING:
    from ..result import Fit
    from ..table_result import TableFit

# A subclass of one of these has its own loss, but still its parent's `params`.
PARENTS = {MLP: NetworkProblem, KMeans: KMeansProblem, Gaussian: GaussianProblem, PCA: PCAProblem}


class CustomProblem(TableProblem):
    is_custom = True
    may_have_saddles = True
    needs_covariance = True

    @classmethod
    def space(cls, data: Measurements) -> Space:
        """PCA's subclasses, too, are promised centred data."""
        if not isinstance(data.model, PCA):
            return super().space(data)
        if data.options.scale != "auto":
            return PCAProblem.space(data)
        return KMeansProblem.auto_space(data)  # which only centres

    @classmethod
    def auto_space(cls, data: Measurements) -> Space:
        """Train φ, where θ = start + Pφ, and P z-scores or whitens the part that multiplies X."""
        raw = data.units(unscaled(data.X.shape[1]))
        first_part = next(iter(data.model.parts(raw.columns, 1).values()))
        multiplies = first_part[:1] == (raw.columns,) and not isinstance(
            data.model, Gaussian | KMeans
        )
        if not multiplies or raw.columns > MOST_PRECONDITIONED:
            return Space(raw, "none")
        if data.should_whiten(data.ridge, condition=2):
            return Space(raw, "whiten", preconditioner=design_whitener(raw, complete=True))
        z_scored = data.units(standardised(data.moments, data.intercept, data.ridge))
        return Space(raw, "zscore", preconditioner=z_scored.weights(np.eye(raw.columns)))

    @cached_property
    def even_axes(self) -> np.ndarray:
        has_weight_per_column = len(self.start) == self.design.columns <= MOST_PRECONDITIONED
        if has_weight_per_column and self.objective.model_loss.preconditioner is None:
            return design_whitener(self.units, complete=True)
        return np.ones(len(self.start))

    @property
    def reported_as(self) -> type[TableProblem]:
        inherited = (
            PARENTS[parent] for parent in PARENTS if type(self.model).params is parent.params
        )
        return next(inherited, CustomProblem)

    def metrics(self, fit: "TableFit") -> dict[str, float]:
        """Xθ is a prediction of y only if the model says so."""
        predicts = self.classes is not None or type(self.model).predict is not Model.predict
        return super().metrics(fit) if predicts else {}

    def column_names(self, coefficients: np.ndarray) -> list[str]:
        if self.classes is not None and coefficients[0].size == len(self.classes):
            return [str(label) for label in self.classes]
        return super().column_names(coefficients)

    def summary(self, fit: "Fit") -> list[ParameterTable | tuple[str, str]]:
        if self.parameter_table(fit) is None:
            return super().summary(fit)
        others = list(fit.params.items())[1:]
        lines = [("", f"{name} = {np.array2string(part, threshold=12)}") for name, part in others]
        return [*super().summary(fit), *lines]

    def chart(self, fit: "Fit") -> str:
        fit, y = cast("TableFit", fit), self.data.y
        if not fit.can_predict:
            return "parameters"
        is_numeric = y is not None and y.dtype.kind in "fiu" and y.ndim == fit.fitted.ndim == 1
        return super().chart(fit) if is_numeric or self.classes is not None else "parameters"
