"""Turn what the user gave, an objective or a model and a table, into a problem."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from ..core.layout import Layout
from ..core.model import Model, is_supervised
from ..core.models import ModelLike, find_model
from ..core.objective import Objective
from ..core.support.errors import InputError
from ..core.support.memory import require_memory
from ..core.support.table_objective import ModelLoss, TableObjective
from ..core.support.threads import available_cores, blas_threads
from ..core.support.user_rule import UserRule
from ..tables.dataset import Dataset
from ..tables.load import check_reading, load_dataset
from .families import family_of
from .families.table import TableProblem, model_starts
from .options import Options
from .problem import Problem
from .scaling.design import Design
from .scaling.factors import MANY_COLUMNS
from .scaling.moments import measure
from .scaling.polynomial import polynomial
from .scaling.scaling import unscaled
from .scaling.units import Units
from .spaces import Measurements, Space
from .targets import match_target

KEYWORDS = [
    *("model", "backend", "backends", "mode", "timed", "progress"),
    *(field.name for field in fields(Options)),
]


def make_problem(
    X: Any,
    y: Any,
    model: ModelLike | None,
    options: Options,
    reading: dict[str, Any],
    *,
    scaled: bool = True,
) -> Problem:
    check_reading(reading, also=KEYWORDS)
    if isinstance(X, Objective):
        problem = _for_objective(X, options, {"y": y, "model": model, **reading})
    elif callable(X):
        raise InputError("A function needs a start: pass trigrad.Objective(function, start).")
    else:
        model = None if model is None else find_model(model)
        data = load_dataset(X, y, supervised=is_supervised(model), **reading)
        problem = prepare(data, model, options, scaled=scaled)
    if isinstance(options.optimizer, UserRule):
        options.optimizer.require_pure(problem.start)
    return problem


def _for_objective(objective: Objective, options: Options, others: dict[str, Any]) -> Problem:
    given = [name for name, value in others.items() if value is not None]
    given += [
        n for n in ("degree", "intercept", "l2") if getattr(options, n) != getattr(Options, n)
    ]
    given += ["scale"] * (options.scale not in ("auto", "none"))
    if given:
        raise InputError(
            f"`{given[0]}` belongs to a model on a table, and {objective.name} is an Objective. "
            "Leave it out, and give the function its data as `args`."
        )
    start = options.chosen_start(objective.layout)
    start = objective.initial_theta() if start is None else start
    # A copy of the arguments, so that the result does not follow the caller's later edits.
    args = objective.astype(np.float64).arguments()
    objective = objective.replace(start=objective.layout.unflatten(start), args=args)
    return Problem(objective.astype(options.dtype), options)


def prepare(
    data: Dataset, model: Model | None, options: Options, *, scaled: bool = True
) -> TableProblem:
    """Expand, measure and scale the data. With scaled=False it is taken just as it is."""
    model, targets, classes = match_target(model, data)
    family, intercept = family_of(model), options.intercept and model.takes_intercept
    X, names, powers = data.X, list(data.names), None
    if options.degree > 1:
        whitens = options.scale == "auto" and options.steps is None and not options.l2
        powers = polynomial(X, options.degree, whitens and intercept and family.centres_powers)
        X, names = powers.expand(X), powers.names(names)

    one_hot = len(classes) if classes is not None and model.target == "classes" else 0
    raw = Design(X, targets, one_hot, Units(unscaled(X.shape[1]), intercept), options.dtype)
    family.check(model, raw.rows, raw.columns)
    is_measured = scaled or family.always_centred
    _require_memory(model, raw, is_measured)
    space = Space(raw.units, "none")
    if is_measured:
        covariance = family.needs_covariance or options.scale == "whiten"
        # Large factorisations are for BLAS's own threads. Otherwise ours share out the rows.
        is_large = covariance and min(X.shape) > 2 * MANY_COLUMNS
        workers = 1 if is_large else options.threads or available_cores()
        with blas_threads(options.threads if is_large else 1):
            moments = measure(X, workers, covariance=covariance)
            space = family.space(Measurements(model, X, targets, moments, options))
    units = replace(space.units, polynomial=powers) if powers else space.units
    if targets is not None and (units.output_shift, units.output_scale) != (0, 1):
        targets = (targets - units.output_shift) / units.output_scale
    design = replace(raw, targets=targets, units=units)
    _check_range(design)

    objective = _objective(model, design, space, options)
    terms = ["intercept"] * intercept + names
    problem = family(objective, options, data, units, space.name, terms, classes)
    if X.size < 2**20:
        return problem.with_fixed_design()
    if scaled:
        problem.factorise()
    return problem


def _objective(model: Model, design: Design, space: Space, options: Options) -> TableObjective:
    start = next(model_starts(model, design, np.random.default_rng(options.seed)))
    loss = ModelLoss(model, _penalty(model, design, space, options.l2))
    if space.preconditioner is not None:
        # The model's start is in its own parameters, so φ measures the way from it.
        width = model.split(start, design.columns)[0].size // design.columns
        curvatures = family_of(model).curvatures(model, start, design)
        scale = None if curvatures is None else curvatures**-0.5
        loss = ModelLoss(model, loss.penalty, space.preconditioner, scale, start, width)
        start = np.zeros_like(start)
    chosen = options.chosen_start(Layout(start))
    return TableObjective(loss, design, start if chosen is None else chosen)


def _penalty(model: Model, design: Design, space: Space, l2: float) -> np.ndarray | None:
    if not l2:
        return None
    if model.target is None and not family_of(model).is_custom:
        raise InputError(f"{model.name} has no weights for l2 to shrink. Leave l2 out.")
    units = design.units
    weights = np.ones(units.columns - units.intercept)
    columns = np.append(
        [0.0] * units.intercept, weights if space.l2_weights is None else space.l2_weights
    )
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
