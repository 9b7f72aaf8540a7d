"""A model on a few rows of a table, as a subject to explain."""

import inspect
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from ....backends.adapters import Adapter
from ....core.model import Array, Model
from ....core.support.errors import InputError, whole_number
from ....core.support.table_objective import ModelLoss
from ....fitting.families.table import TableProblem
from ....fitting.options import Options
from ....fitting.prepare import prepare
from ....fitting.scaling.design import Design
from ....tables.dataset import Dataset
from ....tables.table import count
from .from_objective import require_few, tried_out
from .subject import Derivation, Scope, Subject, read_vector
from .worked import model_work, source_code

MOST_ROWS = 20
NUDGES = [-0.3, -0.2, -0.1, 0.1, 0.2, 0.3]


def model_subject(
    model: Model | None, data: Dataset, at: Any, rows: int, options: Options
) -> Subject:
    if whole_number("rows", rows, 1) > MOST_ROWS:
        raise InputError(f"{rows} rows are too many to follow. Ask for {MOST_ROWS} or fewer.")
    problem, notes = _few_rows(model, data, int(rows), options)
    model, loss, entries = problem.model, problem.objective.model_loss, problem.parameter_names()
    X, y = problem.design.whole()
    if at is None:  # most models start at 0, where every product is 0 too
        nudges = np.random.default_rng(options.seed).choice(NUDGES, len(entries))
        at = (problem.start + nudges).round(1)
        notes.append("θ is near the model's start. Choose another with --at.")
    theta = read_vector(at, entries, "--at")

    def function(variables: Scope, constants: Scope, framework: Adapter) -> list[Array]:
        X, y, penalty = constants.values()
        return [loss._replace(penalty=penalty).loss(variables["θ"], X, y, xp=framework.xp)]

    text = inspect.cleandoc(type(model).__doc__ or "")
    code = source_code([model.loss, *[model.gradient] * model.has_gradient], model)
    if loss.penalty is not None:
        text += (
            "\n\nThe penalty adds λ/(2m) Σθ² to J, and so (λ/m) θ to ∇J. It spares intercepts."
            f"\nHere λ = {options.l2:g} and m = {len(X)}. L is the loss without the penalty."
            "\nThe penalty reads θ itself, so its share is in ∇J and in no line before it."
        )
        code += _penalty_code(loss, options.l2, len(X))
    subject = Subject(
        title=f"{model.name} on {count(len(X), 'row')} of {PurePath(data.source).name}",
        outputs=["J"],
        function=function,
        variables={"θ": theta},
        constants={"X": X, "y": y, "λ/m": loss.penalty},
        entries=entries,
        hand=Derivation(
            text.strip(),
            work=lambda θ: model_work(loss, θ, X, y),
            code=code.strip(),
            is_built_in=model.is_built_in,
        ),
        columns=_columns(problem, X, y),
        notes=[*data.notes, *notes],
        source=data.source,
    )
    return tried_out(subject, problem.objective.replace(start=theta))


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
    require_few(len(problem.start), "Choose a few columns with --features, or a smaller model.")
    if options.scale == "none" and problem.units.scaling.shift.any():
        notes.append("X is centred on the whole table's mean, as this model needs.")
    design = problem.design.take(_varied_rows(problem.design, problem.classes, rows))
    return problem.on(design), notes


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


def _varied_rows(design: Design, classes: np.ndarray | None, rows: int) -> np.ndarray:
    """Return the first rows; with classes, the first of each class before any second one."""
    if classes is None or design.targets is None:
        return np.arange(rows)
    turn = np.empty(design.rows, int)
    for label in range(len(classes)):
        members = design.targets == label
        turn[members] = np.arange(members.sum())
    return np.sort(np.argsort(turn, kind="stable")[:rows])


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


def _penalty_code(loss: ModelLoss, l2: float, rows: int) -> str:
    """Return what trigrad adds to the model's own methods."""
    weights = ", ".join(f"{weight:.15g}" for weight in loss.penalty * rows / l2)
    lines = [
        f"penalty = {l2:.15g} / {rows} * np.array([{weights}])  # λ/m, or 0 for an intercept",
        "J = model.loss(theta, X, y, xp=xp) + xp.sum(penalty * theta**2) / 2",
        *["dJ = model.gradient(theta, X, y) + penalty * theta"] * loss.model.has_gradient,
    ]
    return "\n\n" + "\n".join(lines)
