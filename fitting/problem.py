"""A model, data and options, made ready for any backend."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.model import Model
from ..core.objective import Objective
from ..core.support.cached import cached_property
from ..core.support.errors import InputError
from ..core.support.memory import require_memory
from ..core.support.threads import available_cores, blas_threads
from ..tables.dataset import Dataset
from .options import Options
from .scaling.design import Design
from .scaling.moments import measure
from .scaling.polynomial import polynomial
from .scaling.scaling import unscaled, whitened
from .scaling.units import Units
from .spaces import MOST_MIXED, Space, choose_space, design_whitener
from .targets import match_target

SAMPLE_ROWS = 5000  # that a model sees when it picks its start


@dataclass(frozen=True, eq=False)
class Problem:
    data: Dataset
    options: Options
    objective: Objective
    design: Design
    units: Units
    scale: str  # the scaling that was really used
    terms: list[str]  # a name for each column of the design
    classes: np.ndarray | None
    start: np.ndarray

    @property
    def model(self) -> Model:
        return self.objective.model

    @property
    def threads(self) -> int | None:
        return self.options.threads

    def params(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        return self.model.params(self.model_theta(theta), self.units)

    def model_theta(self, theta: np.ndarray) -> np.ndarray:
        """Return θ as the model's own methods take it."""
        theta = self.objective.model_theta(theta.astype(np.float64), np)
        return self.model.canonical(theta, self.units)

    def parameter_names(self) -> list[str]:
        """Name each entry of θ. Whitened, a name means what its column adds to those before."""
        parts = self.model.parts(self.design.columns, self.design.outputs)

        def axis(size: int, by_column: bool) -> list[str]:
            if by_column:
                return self.terms
            by_class = self.classes is not None and size == len(self.classes) and len(parts) == 1
            return [str(label) for label in (self.classes if by_class else range(size))]  # pyright: ignore[reportOptionalIterable]

        if list(parts.values()) == [(len(self.terms),)]:
            return self.terms
        names = []
        for number, (part, shape) in enumerate(parts.items()):
            reads_X = len(self.terms) in shape and (number == 0 or self.model.target is None)
            at = shape.index(len(self.terms)) if reads_X else None
            axes = [axis(size, place == at) for place, size in enumerate(shape)]
            for index in np.ndindex(shape):
                labels = ", ".join(labels[i] for labels, i in zip(axes, index, strict=True))
                names.append(f"{part}[{labels}]" if shape else part)
        return names

    @cached_property
    def column_penalty(self) -> np.ndarray | None:
        """Return the penalty on each column's weight, for a model that is linear in X."""
        penalty = self.objective.penalty
        return None if penalty is None else penalty.reshape(self.design.columns, -1)[:, 0]

    @cached_property
    def cancelled_loss(self) -> float:
        """Return the size of any terms that cancel in the loss, whose rounding stays behind."""
        return float(self.units.variance.sum()) if self.model.traits.cancels else 0.0

    @cached_property
    def top_curvature(self) -> float | None:
        """Return λmax of the Hessian, or a bound on it, where the model gives one."""
        if self.model.traits.curvature is None:
            return None
        root = self.units.root * np.sqrt(self.model.traits.curvature)
        if self.column_penalty is not None and len(root) >= root.shape[1]:
            root = np.vstack([root, np.diag(np.sqrt(self.column_penalty))])
            extra = 0.0
        else:  # too wide to factor: add the two bounds
            extra = 0.0 if self.column_penalty is None else float(self.column_penalty.max())
        size = float(np.abs(root).max()) or 1.0
        root = root / size
        gram = root.T @ root if len(root) > root.shape[1] else root @ root.T
        with blas_threads(1):
            return float(np.linalg.eigvalsh(gram)[-1]) * size * size + extra or 1.0

    @cached_property
    def even_axes(self) -> np.ndarray:
        """Return axes along which a linear model's curvatures are alike, its penalty included."""
        ridge = self.column_penalty if self.design.columns <= MOST_MIXED else None
        return design_whitener(self.units, complete=False, ridge=ridge)

    @cached_property
    def is_unique(self) -> bool:
        """Say whether the columns, or a penalty, determine a linear model's coefficients."""
        if self.model.traits.auto != "linear" or self.options.l2:
            return True
        assert self.units.moments is not None
        rotation = self.units.scaling.rotation
        if rotation is None:
            rotation = whitened(self.units.moments, self.units.intercept).rotation
        return rotation is not None and rotation.shape[0] == rotation.shape[1]

    def with_fixed_design(self) -> "Problem":
        """Whiten once, here. A matrix product rounds differently in each backend's layout."""
        if self.design.units.scaling.rotation is None:
            return self
        with blas_threads(self.threads or 1):
            X, _ = replace(self.design, targets=None).whole()
        as_it_is = Units(unscaled(X.shape[1]), intercept=False)
        return replace(self, design=replace(self.design, features=X, units=as_it_is))


def prepare(
    data: Dataset, model: Model | None, options: Options, *, scaled: bool = True
) -> Problem:
    """Expand, measure and scale the data. With scaled=False it is taken just as it is."""
    model, targets, classes = match_target(model, data)
    intercept = options.intercept and model.takes_intercept
    X, names, powers = data.X, list(data.names), None
    if options.degree > 1:
        whitens = options.scale == "auto" and options.steps is None and not options.l2
        centred = whitens and intercept and model.traits.auto == "linear"
        powers = polynomial(X, options.degree, centred)
        X, names = powers.expand(X), powers.names(names)

    one_hot = len(classes) if classes is not None and model.target == "classes" else 0
    raw = Design(X, targets, one_hot, Units(unscaled(X.shape[1]), intercept), options.dtype)
    model.check(raw.rows, raw.columns)
    needs_root = scaled or model.traits.auto == "code"
    _require_memory(model, raw, needs_root)
    space = _measured_space(model, raw, options) if needs_root else Space(raw.units, "none")
    units = replace(space.units, polynomial=powers)
    if targets is not None and (units.output_shift, units.output_scale) != (0, 1):
        targets = (targets - units.output_shift) / units.output_scale
    design = replace(raw, targets=targets, units=units)
    _check_range(design)

    start = model_start(model, design, np.random.default_rng(options.seed))
    objective = Objective(model, _penalty(model, design, space, options.l2))
    if space.mixing is not None:
        # The model's start is in its own parameters, so φ measures the way from it.
        width = model.split(start, design.columns)[0].size // design.columns
        curvatures = model.curvatures(start, design)
        scale = None if curvatures is None else curvatures**-0.5
        objective = replace(objective, mixing=space.mixing, scale=scale, offset=start, width=width)
        start = np.zeros_like(start)
    chosen = options.chosen_start(len(start))
    start = start if chosen is None else chosen
    terms = ["intercept"] * intercept + names
    problem = Problem(data, options, objective, design, units, space.name, terms, classes, start)
    if X.size < 2**20:
        return problem.with_fixed_design()
    if scaled and model.traits.auto == "linear":
        # Factoring needs room, and there is more of it before a trainer has copied X.
        _ = problem.top_curvature, options.steps is None and problem.even_axes
    return problem


def _measured_space(model: Model, raw: Design, options: Options) -> Space:
    covariance = options.scale == "whiten" or model.traits.auto in ("linear", "code", "parameters")
    with blas_threads(1):
        moments = measure(raw.features, options.threads or available_cores(), covariance=covariance)
        return choose_space(model, raw.features, raw.targets, moments, options)


def model_start(model: Model, design: Design, rng: np.random.Generator) -> np.ndarray:
    size = model.size(design.columns, design.outputs)
    sample = replace(design.sample(max(SAMPLE_ROWS, size // design.columns)), targets=None)
    with blas_threads(1):
        start = np.asarray(model.start(size, sample.as_float64().whole()[0], rng), np.float64)
    if start.shape != (size,):
        raise InputError(f"{model.name}.start must return {size} numbers, not shape {start.shape}.")
    return start


def _penalty(model: Model, design: Design, space: Space, l2: float) -> np.ndarray | None:
    if not l2:
        return None
    if model.target is None and model.traits.splits:
        raise InputError(f"{model.name} has no weights for l2 to shrink. Leave l2 out.")
    units = design.units
    stretch = np.ones(units.columns - units.intercept) if space.stretch is None else space.stretch
    columns = np.append([0.0] * units.intercept, stretch)
    return l2 / design.rows * model.penalty_weights(columns, design.outputs, units.output_scale)


def _require_memory(model: Model, design: Design, factored: bool) -> None:
    m, n = design.rows, design.columns
    factors = 8 * 6 * n * min(m, n) if factored else 0
    size = model.size(n, design.outputs)
    require_memory(
        m * design.row_bytes + factors + 8 * 100 * size,  # θ's history and temporaries
        f"Fitting {size:,} parameters to {m:,} rows of {n:,} columns",
        "Use fewer rows or features, a smaller model, or dtype float32.",
    )


def _check_range(design: Design) -> None:
    """Refuse numbers whose squares overflow or vanish: that would pass for an end of the run."""
    moments, scaling, y = design.units.moments, design.units.scaling, design.targets
    sizes = [0.0 if y is None else max(-float(y.min()), float(y.max()))]
    if moments is not None and scaling.rotation is None:
        sizes += list(np.hypot(moments.mean - scaling.shift, moments.sd) / scaling.divisor)
    if 0 < sizes[0] < np.sqrt(np.finfo(design.dtype).tiny) / np.finfo(design.dtype).eps ** 0.5:
        raise InputError(
            f"The target is at most {sizes[0]:.1e}, too small to square in {design.dtype}. "
            "Use float64, or express it in smaller units."
        )
    if not max(sizes) < np.sqrt(np.finfo(design.dtype).max / design.rows) / 10:
        raise InputError(
            f"The data reaches {max(sizes):.1e}, too large to square and sum in {design.dtype}. "
            "Use float64, or express it in larger units."
        )
