"""What every model on a table has in common."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import TYPE_CHECKING, ClassVar, Self, cast

import numpy as np

from ...core.layout import Layout
from ...core.model import Model
from ...core.support.cached import cached_property
from ...core.support.errors import InputError
from ...core.support.memory import require_memory
from ...core.support.table_objective import TableObjective
from ...core.support.threads import blas_threads
from ...tables.dataset import Dataset
from ...tables.table import count
from ..problem import ParameterTable, Problem
from ..scaling.design import Design
from ..scaling.scaling import SCALED, Scaling, named_scaling
from ..scaling.units import Units
from ..spaces import Measurements, Space

if TYPE_CHECKING:
    from ..result import Fit
    from ..table_result import TableFit

SAMPLE_ROWS = 5000  # that a model sees when it picks its start
PLOT_WORK = 300_000  # rows × parameters in one loss, beyond which a contour plot samples rows


@dataclass(frozen=True, eq=False)
class TableProblem(Problem):
    objective: TableObjective
    data: Dataset
    units: Units
    scale: str  # the scaling that was really used
    terms: list[str]  # a name for each column of the design
    classes: np.ndarray | None
    is_compared: bool = False

    is_custom = False
    may_have_saddles = False
    has_scaling = True
    needs_covariance: ClassVar[bool] = False  # to choose its scaling
    always_centred: ClassVar[bool] = False  # whatever the scaling
    centres_powers: ClassVar[bool] = False  # polynomial terms may be taken about the mean
    curvature: ClassVar[float | None] = None  # for a loss of z = Xθ: a bound on ∂²/∂z²
    parameters_title: ClassVar[str] = "Coefficients, in the data's own units"
    column_name: ClassVar[str] = "column"  # of the coefficients, where there are several
    output_name: ClassVar[str | None] = None  # of a prediction, where it is not the target's

    @classmethod
    def check(cls, model: Model, rows: int, columns: int) -> None:
        """Raise InputError if the model cannot be fitted to data of this shape."""

    @classmethod
    def auto_space(cls, data: Measurements) -> Space:
        """Return the space that speeds up the descent most, without moving its optimum."""
        raise NotImplementedError

    @classmethod
    def space(cls, data: Measurements) -> Space:
        """A named scaling is a pipeline stage: the model, and its penalty, see the scaled data."""
        name = data.options.scale
        if name == "auto":
            return cls.auto_space(data)
        scaling: Scaling = named_scaling(name, data.X, data.moments, data.centre)
        if cls.always_centred:
            scaling = replace(scaling, shift=data.moments.mean)
        return Space(data.units(scaling), name)

    @classmethod
    def curvatures(cls, model: Model, theta: np.ndarray, design: Design) -> np.ndarray | None:
        """Return each entry's curvature near θ, where they can differ widely and are known."""
        return None

    @property
    def model(self) -> Model:
        return self.objective.model

    @property
    def design(self) -> Design:
        return cast(Design, self.objective.design)

    @cached_property
    def work(self) -> int:
        return self.design.rows * len(self.start)

    def on(self, design: Design) -> Self:
        """Return the same problem on other rows."""
        return replace(self, objective=self.objective.on(design))

    def factorise(self) -> None:
        """Do now any work that needs memory, since more is free before a trainer has copied X."""

    def with_fixed_design(self) -> Self:
        """Whiten once, here. A matrix product rounds differently in each backend's layout."""
        if self.design.units.scaling.rotation is None:
            return self
        with blas_threads(self.options.threads or 1):
            X, _ = replace(self.design, targets=None).whole()
        return self.on(self.design.of_scaled(X))

    def for_comparison(self, backends: int) -> Self:
        """Each backend holds the data, as do the reference and the whitened original."""
        design = self.design
        in_float64 = 0 if design.dtype == np.float64 else 6  # three copies, each twice the size
        require_memory(
            (backends + 2 + in_float64) * design.rows * design.row_bytes,
            f"Comparing {backends} backends on {design.rows:,} rows of {design.columns:,} columns",
            "Use fewer rows or backends, or `fit`, which needs one copy of the data.",
        )
        return replace(self.with_fixed_design(), is_compared=True)

    @property
    def is_equilibrated(self) -> bool:
        return self.objective.model_loss.scale is not None

    @cached_property
    def is_resolvable(self) -> bool:
        y = self.design.targets
        if y is None or y.dtype.kind != "f" or np.ptp(y) == 0:
            return True
        return bool(np.finfo(self.design.dtype).eps * abs(y.mean()) <= 1e-3 * y.std())

    @property
    def source(self) -> str:
        return self.data.source

    def model_theta(self, theta: np.ndarray) -> np.ndarray:
        """Return θ as the model's own methods take it."""
        theta = self.objective.model_loss.model_theta(theta.astype(np.float64), np)
        return self.reported_as.canonical(theta, self.layout, self.units)

    def predictor(self, theta: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Return the model's `predict` at θ, as a function of features that are not yet scaled."""
        theta = self.model_theta(theta)

        def predict(features: np.ndarray) -> np.ndarray:
            X, _ = Design(features, None, 0, self.units, np.dtype(np.float64)).whole()
            return self.model.predict(theta, X)

        return predict

    @property
    def reported_as(self) -> type["TableProblem"]:
        """The family that knows what the model's `params` are."""
        return type(self)

    @staticmethod
    def canonical(theta: np.ndarray, layout: Layout, units: Units) -> np.ndarray:
        """Where many θs have the same loss, return the one to report."""
        return theta

    def params(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        return self.model.params(self.model_theta(theta), self.units)

    @staticmethod
    def coefficients_of(params: dict[str, np.ndarray]) -> np.ndarray:
        """Return the parameters that belong to X's columns, one row per column."""
        return next(iter(params.values()))

    def reported_loss(self, loss: np.ndarray) -> np.ndarray:
        return self.units.loss(loss)

    @cached_property
    def layout(self) -> Layout:
        return Layout.of_shapes(self.model.parts(self.design.columns, self.design.outputs))

    def parameter_name(self, entry: int) -> str:
        """Name an entry by its column and class. Whitened, a column is what it adds to others."""
        (part, index), parts = self.layout.locate(entry), self.layout.parts
        labels: list[object] = list(index)
        if self.classes is not None and len(parts) == 1:
            sizes = zip(index, part.shape, strict=True)
            labels = [self.classes[i] if size == len(self.classes) else i for i, size in sizes]
        if len(self.terms) in part.shape and (part is parts[0] or self.model.target is None):
            axis = part.shape.index(len(self.terms))
            labels[axis] = self.terms[index[axis]]
            if len(parts) == len(index) == 1:
                return self.terms[entry]
        return f"{part.name}[{', '.join(map(str, labels))}]" if index else part.name

    def metrics(self, fit: "TableFit") -> dict[str, float]:
        """Say how good the fit is on the training rows, in the model's usual terms."""
        y = self.data.y
        if self.classes is not None:
            return {"accuracy": float(np.mean(fit.fitted == y))}
        if y is None or y.dtype.kind != "f" or fit.fitted.shape != y.shape:
            return {}
        error, variance = float(np.mean((fit.fitted - y) ** 2)), float(y.var())
        return {"rmse": error**0.5} | ({"r_squared": 1 - error / variance} if variance else {})

    def rows_to_show(self, fit: "TableFit") -> np.ndarray:
        """Return the places of any rows that the chart must have, besides a random sample."""
        return np.zeros(0, int)

    def heading(self, settings: list[str]) -> list[tuple[str, str]]:
        data, options = self.data, self.options
        size = f"{count(len(data.rows), 'row')}, {count(len(data.names), 'feature')}"
        target = f", target {data.target}" * bool(data.target and self.design.targets is not None)
        model = [
            self.model.name,
            *([f"degree {options.degree}"] if options.degree > 1 else []),
            *([f"l2 {options.l2:g}"] if options.l2 else []),
            f"trained on {SCALED[self.scale]} features" + " (auto)" * (options.scale == "auto"),
        ]
        return [
            # A report gets passed on, so it leaves out the file's folders.
            ("Data", f"{PurePath(data.source).name}: {size}{target}".removeprefix("the data: ")),
            *(("", note) for note in data.notes),
            ("Model", ", ".join([*model, *settings])),
        ]

    def column_names(self, coefficients: np.ndarray) -> list[str]:
        if coefficients.ndim == 1:
            return ["coefficient" if self.classes is None else f"log odds of {self.classes[-1]}"]
        return [f"{self.column_name} {number + 1}" for number in range(coefficients[0].size)]

    def parameter_table(self, fit: "Fit") -> ParameterTable | None:
        if fit.coefficients.shape[:1] != (len(self.terms),):
            return None
        header = ["term", *self.column_names(fit.coefficients)]
        return ParameterTable(header, self.terms, fit.coefficients.reshape(len(self.terms), -1))

    def summary(self, fit: "Fit") -> list[ParameterTable | tuple[str, str]]:
        return [self.parameter_table(fit) or shapes_line(fit)]

    def chart(self, fit: "Fit") -> str:
        if self.classes is not None:
            return "classes"
        return "regression" if "rmse" in fit.metrics else "linear predictor"

    def loss_to_plot(self) -> tuple[Callable[[np.ndarray], float], int]:
        objective = self.objective.on(self.design.sample(max(64, PLOT_WORK // len(self.start))))
        loss, _ = Problem(objective, self.options).loss_to_plot()
        return lambda theta: float(self.reported_loss(np.array(loss(theta)))), objective.design.rows


def shapes_line(fit: "Fit") -> tuple[str, str]:
    shapes = (f"{name} {'×'.join(map(str, part.shape))}" for name, part in fit.params.items())
    return "Weights", f"{', '.join(shapes)} (--json lists them)"


def model_starts(model: Model, design: Design, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield as many of the model's starts as are wanted, all from one sample of the rows."""
    size = model.size(design.columns, design.outputs)
    while getattr(model.start, "__func__", None) is Model.start:  # which needs no rows
        yield np.zeros(size)
    sample = replace(design.sample(max(SAMPLE_ROWS, size // design.columns)), targets=None)
    X, _ = sample.astype(np.float64).whole()
    while True:
        with blas_threads(1):
            start = model.start(size, X, rng)
        if np.shape(start) != (size,):
            raise InputError(
                f"{model.name}.start must return {size} numbers, not shape {np.shape(start)}."
            )
        yield np.array(start, np.float64)
