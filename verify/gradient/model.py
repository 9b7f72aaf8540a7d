"""Check a `trigrad.Model`: its hand gradient against its loss, on given or made-up data."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np

from ...core.model import Model
from ...core.models import find_model
from ...core.support.errors import InputError
from ...fitting.families.table import TableProblem
from ...fitting.options import Options
from ...fitting.prepare import prepare
from ...tables.load import load_dataset
from .calling.nests import as_numpy
from .request import Request
from .result import GradientCheck
from .versions import check_versions

ROWS, FEATURES = 37, 3  # a prime row count cannot be mistaken for any other factor


def check_model(
    request: Request, rng: np.random.Generator, check: Callable[[Request], GradientCheck]
) -> GradientCheck:
    """Check the hand gradient, or without one, what each framework derives from the loss."""
    if request.wrt != 0:
        raise InputError("A model is always checked with respect to θ. Leave wrt out.")
    model = find_model(cast(Model, request.f))
    problem = _problem(model, request.args or made_up(model, rng))
    model, data, (X, y) = problem.model, problem.data, problem.design.whole()
    names = problem.parameter_names()
    theta = _near(problem.start, X, rng) if request.x is None else as_numpy(request.x, "θ")
    if theta.shape != problem.start.shape:
        raise InputError(
            f"{model.name} has {len(names):,} parameters on this data, but θ has shape "
            f"{theta.shape}. Give one flat vector, or leave it out."
        )

    rows = f"{len(X):,} rows of {data.source}" if request.args else f"{ROWS} made-up rows"
    notes = [f"Checked on {rows}.", *data.notes]
    parts = model.parts(problem.design.columns, problem.design.outputs)
    if list(parts.values()) == [theta.shape]:  # a lone vector needs no second name
        parts = None
    request = replace(request, is_x_ours=request.x is None, names=names, parts=parts, symbol="θ")
    request = replace(request, f=model.loss, x=theta, args=(X, y))
    gradient = model.gradient if model.has_gradient else None
    result = check_versions(request, model.name, gradient, {}, check)
    return replace(result, notes=(*result.notes, *notes))


def model_inputs(model: Model, table: Any, rng: np.random.Generator) -> tuple[Any, ...]:
    """Return θ, X and y as the model's methods take them."""
    problem = _problem(model, table)
    X, y = problem.design.whole()
    return _near(problem.start, X, rng), X, y


def _problem(model: Model, args: Any) -> TableProblem:
    if len(args) > 2:
        raise InputError(f"A model's args are (X, y) or (table,), but there are {len(args)}.")
    data = load_dataset(*args, supervised=model.target is not None)
    return prepare(data, model, Options(scale="none"), scaled=False)


def made_up(
    model: Model,
    rng: np.random.Generator,
    rows: int = ROWS,
    features: int = FEATURES,
    classes: int = 3,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Numbers are positive, for losses that take log y, and spread, to reach every branch."""
    targets = {
        "number": np.exp(rng.permutation(np.linspace(-3, 2, rows))),
        "binary": rng.permutation(rows) % 2,
        "classes": rng.permutation(rows) % classes,
        None: None,
    }
    return rng.standard_normal((rows, features)), targets[model.target]


def _near(start: np.ndarray, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Leave the start, which is often zero, by an amount that moves Xθ by about one."""
    spread = np.sqrt(np.mean(X**2, axis=0))
    spread = np.where(spread > 0, spread, 1)
    per_entry = spread if start.shape == spread.shape else max(spread.max(), 1)
    return start + rng.standard_normal(len(start)) / (per_entry * np.sqrt(X.shape[1]))
