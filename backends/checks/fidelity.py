"""Refuse to trace a loss that is not a pure function, or to cut up one that is no row mean."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.objective import Objective
from ...core.support.errors import InputError
from ...core.support.purity import changed_state
from ...core.support.table_objective import TableObjective, is_built_in, is_row_mean
from ...core.trainer import Trainer
from ..adapters import Adapter
from ..base import FrameworkTrainer
from .evaluation import Evaluator
from .reference import Expected, Reference, displacements
from .tolerance import Rounding


def user_functions(objective: Objective, framework: str) -> list[Callable[..., Any]]:
    """Return the functions of the user's that a framework runs."""
    if isinstance(objective, TableObjective):
        return [] if is_built_in(objective) else [objective.model.loss, objective.model.gradient]
    function = objective.for_framework(framework).function
    return [f for f in (function, objective.gradient) if f is not None]


@np.errstate(all="ignore")
def require_pure(objective: Objective, framework: Adapter) -> None:
    """A trace would freeze any Python state or random draw, and so train on another loss."""
    evaluator, args = Evaluator(objective, framework, jit=False), objective.arguments()
    with changed_state(user_functions(objective, framework.name)) as changes:
        for theta in displacements(objective, objective.initial_theta().astype(objective.dtype)):
            losses = [evaluator.loss(theta, args) for _ in range(3)]
            if np.isfinite(losses).any():
                break
    if changes or len({repr(loss) for loss in losses}) > 1:  # pyright: ignore[reportPossiblyUnboundVariable]
        what = f"changes {changes[0]}" if changes else "gives different values at one θ"
        raise InputError(
            f"{objective.name}'s loss {what}, so it cannot be traced: its Python code would run "
            "only once. Make it depend on its arguments alone, and draw random numbers beforehand; "
            "or use --backend torch --mode plain, which calls it at every step."
        )


@np.errstate(all="ignore")
def require_faithful(trainer: Trainer, theta: np.ndarray | None = None) -> None:
    """Hold a trainer on a user's loss to its own framework's plain gradient, on all the data.

    With no θ, that is at the start and nearby.
    """
    objective = trainer.objective
    if is_built_in(objective) or not isinstance(trainer, FrameworkTrainer):
        return
    is_declared = trainer.mode == "tuned" and is_row_mean(objective)
    if not (is_declared or (trainer.is_traced and trainer.name == "torch")):
        return  # nothing but the framework's own `jit` has touched it
    reference = Reference(objective, Evaluator(objective, trainer.adapter))
    for point in start_and_nearby(trainer) if theta is None else [theta]:
        if require_row_mean(reference, point).agrees_with(trainer.gradient(point), trainer):
            continue
        if is_declared:
            raise _false_declaration(reference)
        raise InputError(
            f"PyTorch's recording of {objective.name}'s loss does not give the gradient that the "
            "loss itself does. It may depend on something besides its arguments. Use --mode plain."
        )


@np.errstate(all="ignore")
def require_row_mean(reference: Reference, theta: np.ndarray) -> Expected:
    """Hold a declaration of `row_mean`, if there is one, to the whole gradient at θ."""
    zeros = np.zeros(len(theta))
    expected = Expected(reference, theta, Rounding(zeros, zeros, 1, reference.dtype))
    size = np.abs(expected.gradient)
    if is_row_mean(reference.objective):
        try:
            chunks = reference.by_chunks(theta)
        except Exception as error:
            raise _false_declaration(reference) from error
        size = np.abs(chunks).sum(axis=0)
        # Both sides are in float64, whatever the run's dtype.
        tolerance = reference.tolerance(Rounding(zeros, size, 1, np.dtype(np.float64)))
        if not np.all(np.abs(chunks.sum(axis=0) - expected.gradient) <= tolerance):
            exact = Reference(reference.objective.astype(np.float64), reference.evaluator)
            if not Expected(exact, theta.astype(np.float64)).agrees_with(chunks.sum(axis=0)):
                raise _false_declaration(reference)
    expected.rounding = Rounding(zeros, size, 1, reference.dtype)
    return expected


def start_and_nearby(trainer: Trainer) -> list[np.ndarray]:
    """A start of zeros hides any penalty, so check a generic θ near it too."""
    start = trainer.initial_theta()
    with np.errstate(all="ignore"):
        nearby = (
            t for t in displacements(trainer.objective, start) if np.isfinite(trainer.loss(t))
        )
        return [start, next(nearby, start)]


def _false_declaration(reference: Reference) -> InputError:
    message = (
        f"{reference.objective.name} has row_mean = True, but its gradient on all the rows is not "
        "the mean of its gradients on parts of them. Set row_mean = False, unless the loss is a "
        "mean over rows plus a penalty that ignores the rows and their number."
    )
    if reference.evaluator.name == "numpy":
        message += " If it is, the hand gradient is wrong: run `trigrad check`."
    return InputError(message)
