"""A model on a few rows of a table, as a subject to explain."""

import inspect
import textwrap
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ...backends.registry import build, find_backend
from ...core.model import Array, Model
from ...core.support.errors import InputError, whole_number
from ...fitting.families.table import TableProblem
from ...fitting.options import Options
from ...fitting.prepare import prepare
from ...fitting.scaling.design import Design
from ...tables.dataset import Dataset
from .subject import Derivation, Scope, Subject

MOST_ROWS, MOST_PARAMETERS = 20, 2000


def model_subject(
    model: Model | None, data: Dataset, at: Any, rows: int, options: Options
) -> Subject:
    if whole_number("rows", rows, 1) > MOST_ROWS:
        raise InputError(f"{rows} rows are too many to follow. Ask for {MOST_ROWS} or fewer.")
    problem, notes = _few_rows(model, data, int(rows), options)
    if at is None:
        notes.append("θ is near the model's start. Choose another with --at.")
    model, theta = problem.model, _theta(problem, at)
    objective, model_loss = problem.objective.replace(start=theta), problem.objective.model_loss
    X, y = problem.design.whole()

    # Building a trainer tries out a user's model, and names the line that fails.
    names = ["numpy"] * model.has_gradient + ["torch", "jax"]
    trainers = {name: build(find_backend(name, "plain"), objective) for name in names}
    if not np.isfinite(trainers["torch"].loss(theta)):
        raise InputError(f"{model.name}'s loss is not finite at this θ. Choose another with --at.")

    def function(scope: Scope, xp: Any) -> Array:
        penalised = model_loss._replace(penalty=scope.get("λ/m"))
        return penalised.loss(scope["θ"], scope["X"], scope.get("y"), xp=xp)

    constants = {"X": X, "y": y, "λ/m": model_loss.penalty}
    gradient = trainers["numpy"].gradient(theta) if model.has_gradient else None
    return Subject(
        title=f"{model.name} on {len(X)} row{'s' * (len(X) > 1)} of {data.source}",
        output="J",
        function=function,
        variables={"θ": theta},
        constants={name: array for name, array in constants.items() if array is not None},
        entries=problem.parameter_names(),
        hand=Derivation(_derivation(problem), gradient, code=_code(model)),
        columns=_columns(problem, X, y),
        notes=[*data.notes, *notes],
        source=data.source,
    )


def _few_rows(
    model: Model | None, data: Dataset, rows: int, options: Options
) -> tuple[TableProblem, list[str]]:
    """Prepare the whole table, so that the problem knows every class, then keep a few rows."""
    notes = []
    if options.scale == "auto":
        data, options = _in_small_numbers(data, model), replace(options, scale="none")
    elif options.scale != "none":
        notes.append(f"X is shown, and θ is taken, after {options.scale} scaling.")
    rows = min(rows, len(data.X))
    l2 = options.l2 * len(data.X) / rows  # so that the m of λ/m counts the rows that are shown
    problem = prepare(data, model, replace(options, l2=l2), scaled=options.scale != "none")
    if len(problem.start) > MOST_PARAMETERS:
        raise InputError(
            f"{len(problem.start):,} parameters are too many to follow; the limit is "
            f"{MOST_PARAMETERS:,}. Choose a few columns with --features, or a smaller model."
        )
    if options.scale == "none" and problem.units.scaling.shift.any():
        notes.append("X is centred on the whole table's mean, as this model needs.")
    design = problem.design.take(_varied_rows(problem.design, problem.classes, rows))
    return problem.on(design), notes


def _theta(problem: TableProblem, at: Any) -> np.ndarray:
    size = len(problem.start)
    if at is None:  # most models start at 0, where every product is 0 too
        rng = np.random.default_rng(problem.options.seed)
        return (problem.start + rng.choice([-0.3, -0.2, -0.1, 0.1, 0.2, 0.3], size)).round(1)
    with suppress(TypeError, ValueError):
        theta = np.array(at.split(",") if isinstance(at, str) else at, float).ravel()
        if len(theta) == size and np.isfinite(theta).all():
            return theta
    names = ", ".join(problem.parameter_names()[:6]) + ", …" * (size > 6)
    raise InputError(
        f"--at must give θ as {size} numbers between commas ({names}), but is {at!r:.80}."
    )


def _in_small_numbers(data: Dataset, model: Model | None) -> Dataset:
    """Divide large columns by a power of ten: their digits stay, and a calculator can follow."""

    def unit(column: np.ndarray) -> float:
        size = float(np.abs(column).max())
        return 10.0 ** np.ceil(np.log10(size / 5)) if size > 10 else 1.0

    def renamed(name: str, unit: float) -> str:
        return name if unit == 1 else f"{name} / {unit:,.10g}"

    units = [unit(column) for column in data.X.T]
    data = replace(data, X=data.X / np.array(units), names=tuple(map(renamed, data.names, units)))
    y = data.y
    if y is None or y.ndim > 1 or y.dtype.kind not in "fiu" or (model and model.target != "number"):
        return data
    return replace(data, y=y / unit(y), target=renamed(data.target or "y", unit(y)))


def _varied_rows(design: Design, classes: np.ndarray | None, count: int) -> np.ndarray:
    """Return the first rows; with classes, the first of each class before any second one."""
    if classes is None or design.targets is None:
        return np.arange(count)
    turn = np.empty(design.rows, int)
    for label in range(len(classes)):
        members = design.targets == label
        turn[members] = np.arange(members.sum())
    return np.sort(np.argsort(turn, kind="stable")[:count])


def _columns(problem: TableProblem, X: np.ndarray, y: np.ndarray | None) -> dict[str, np.ndarray]:
    columns = {f"X: {term}": column for term, column in zip(problem.terms, X.T, strict=True)}
    if y is None:
        return columns
    y, target = y.reshape(len(y), -1), problem.data.target or "y"
    if problem.classes is None:
        names = [target] if y.shape[1] == 1 else [f"{target}[{j}]" for j in range(y.shape[1])]
    else:  # a column per class, or one for the second of two
        names = [f"{target} is {label}" for label in problem.classes[-y.shape[1] :]]
    return columns | {f"y: {name}": column for name, column in zip(names, y.T, strict=True)}


def _derivation(problem: TableProblem) -> str:
    text = inspect.cleandoc(type(problem.model).__doc__ or "")
    if problem.objective.model_loss.penalty is not None:
        text += "\n\nThe penalty adds λ/(2m) Σθ² to J, and so (λ/m) θ to ∇J. It spares intercepts."
    return text.strip()


def _code(model: Model) -> str:
    methods = [model.loss, model.gradient] if model.has_gradient else [model.loss]
    try:
        return "\n".join(textwrap.dedent(inspect.getsource(method)) for method in methods).strip()
    except (OSError, TypeError):  # typed at a prompt
        return ""
