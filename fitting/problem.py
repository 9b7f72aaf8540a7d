"""What a descent and its report know about an objective. By default, that is next to nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from ..core.layout import Layout, Nest
from ..core.objective import Objective
from ..core.support.cached import cached_property
from ..core.support.nests import map_leaves, named_leaves
from ..tables.table import count
from .curvature import BlockDiagonal
from .options import Options

if TYPE_CHECKING:
    from .result import Fit

SMALL = 200_000  # multiplications in a step, up to which its cost hardly depends on them


@dataclass(frozen=True)
class ParameterTable:
    """The result of a fit, as rows and columns."""

    header: list[str]  # what the rows are, then a name for each column
    names: list[str]  # of the rows
    values: np.ndarray
    footer: list[str] = field(default_factory=list)  # a last row of text, its name first


class Condensed(NamedTuple):
    problem: "Problem"
    expand: Callable[[np.ndarray], np.ndarray] | None = None  # its θ to the original's, if unlike


@dataclass(frozen=True, eq=False)
class Problem:
    """An objective and the options of its fit. The model families in families/ know more."""

    objective: Objective
    options: Options

    is_custom: ClassVar[bool] = True  # the loss is the user's: it may have kinks, or no optimum
    may_have_saddles: ClassVar[bool] = True
    settles: ClassVar[bool] = True  # θ comes to rest; otherwise stop when the loss levels off
    quadratic: ClassVar[bool] = False  # the Hessian is the same everywhere
    has_fixed_lr: ClassVar[bool] = False  # `safe_lr` is also the best learning rate
    suits_momentum: ClassVar[bool] = False  # a default fit may add it
    has_scaling: ClassVar[bool] = False

    @cached_property
    def start(self) -> np.ndarray:
        return self.objective.initial_theta()

    @cached_property
    def work(self) -> int:
        """About how many multiplications a step takes."""
        sizes = (getattr(leaf, "size", 0) for _, leaf in named_leaves(self.objective.args, ""))
        return len(self.start) + sum(size for size in sizes if isinstance(size, int))

    def for_comparison(self, backends: int) -> Self:
        """Return the problem as several backends can share it."""
        return self

    def condensed(self) -> "Condensed | None":
        """Return the same descent on less data, if there is one."""
        return None

    def with_best_start(self) -> Self:
        return self

    # The learning rate.

    @cached_property
    def top_curvature(self) -> float | None:
        """λmax of the Hessian, or a bound on it that holds everywhere."""
        return None

    @property
    def safe_lr(self) -> float | None:
        """A learning rate at which plain descent is stable everywhere."""
        return 1 / self.top_curvature if self.top_curvature else None

    @property
    def is_equilibrated(self) -> bool:
        """Whether every entry of θ has been scaled to a curvature of about 1."""
        return False

    def entry_curvatures(self, theta: np.ndarray, loss: float) -> np.ndarray | None:
        """Estimate each entry's curvature, up to a common factor, at θ and its loss."""
        return None

    @property
    def hessian_size(self) -> int:
        """For how many of θ's leading entries `hessian` can afford the cross terms."""
        return 0

    def hessian(self, theta: np.ndarray, loss: float) -> BlockDiagonal:
        """Return a positive definite matrix close to the Hessian."""
        raise NotImplementedError

    # When to stop.

    @cached_property
    def cancelled_loss(self) -> float:
        """The size of any terms that cancel in the loss, whose rounding stays behind."""
        return 0.0

    @cached_property
    def is_resolvable(self) -> bool:
        """Whether the run's dtype can hold what varies in the data."""
        return True

    @property
    def may_be_separable(self) -> bool:
        return False

    def gradient_noise(self, loss: float) -> float:
        """Return the factor by which cancellation magnifies the gradient's rounding."""
        return 1.0

    def known_error(self, theta: np.ndarray) -> float | None:
        """Return θ's relative distance from the optimum, where the data's moments tell it."""
        return None

    @cached_property
    def even_axes(self) -> np.ndarray:
        """Axes along which the curvatures are alike: a matrix, or a length for each entry."""
        return np.ones(len(self.start))

    def without_symmetries(self, gradient: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """Take out of a gradient any direction that cannot change the loss."""
        return gradient

    # The result, in the user's terms.

    @property
    def source(self) -> str | None:
        """The name of the data, if there is any."""
        return None

    def model_theta(self, theta: np.ndarray) -> np.ndarray:
        """Return θ as the user's own code takes it."""
        return theta.astype(np.float64)

    def params(self, theta: np.ndarray) -> Nest:
        parts = self.objective.layout.unflatten(self.model_theta(theta))
        return map_leaves(lambda part: part[()], parts)

    def reported_loss(self, loss: np.ndarray) -> np.ndarray:
        return loss

    @cached_property
    def layout(self) -> Layout:
        return self.objective.layout

    def parameter_name(self, entry: int) -> str:
        return self.layout.entry_name(entry)

    def parameter_names(self) -> list[str]:
        return [self.parameter_name(entry) for entry in range(len(self.start))]

    def notes(self) -> list[str]:
        """Return what a user should know about any fit of this problem."""
        return []

    def heading(self, settings: list[str]) -> list[tuple[str, str]]:
        """Return the labelled lines that open a report, given the settings of the descent."""
        size = count(len(self.start), "parameter")
        return [("Function", ", ".join([self.objective.name, size, *settings]))]

    def parameter_table(self, fit: "Fit") -> ParameterTable | None:
        """Return the parameters in full, or None where they form no table."""
        return ParameterTable(["parameter", "value"], fit.terms, fit.coefficients[:, None])

    def summary(self, fit: "Fit") -> list[ParameterTable | tuple[str, str]]:
        """Return the tables and labelled lines that show the result in a report."""
        table = self.parameter_table(fit)
        return [table] if table else []

    def chart(self, fit: "Fit") -> str:
        """Name the chart that best shows what was learnt."""
        return "parameters"

    def loss_to_plot(self) -> tuple[Callable[[np.ndarray], float], int | None]:
        """Return J(θ) in NumPy, cheap enough for a contour plot, and how many rows it takes."""
        objective = self.objective.astype(np.float64)
        args = objective.arguments()
        return lambda theta: float(objective.loss(theta, *args, xp=np)), None
