"""Refuse to trace a loss that is not a pure function, or to cut up one that is no row mean."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from ...core.objective import Objective
from ...core.optimizers import PLAIN_DESCENT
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
def require_faithful(trainer: Trainer, end: np.ndarray | None = None) -> None:
    """Hold a trainer to the untransformed gradient, on all the data.

    That is at the start, or at the end of a descent if that is given.
    """
    objective = trainer.objective
    if not isinstance(trainer, FrameworkTrainer):
        return
    may_drop_jit = trainer.adapter.name == "jax" and end is None
    is_declared = trainer.mode == "tuned" and is_row_mean(objective)
    if is_built_in(objective):
        if is_declared or not may_drop_jit:  # only XLA's defaults are known to miscompile these
            return
        reference = Reference(objective)
    elif is_declared or trainer.is_traced:
        reference = Reference(objective, Evaluator(objective, trainer.adapter, jit=False))
    else:
        return
    points = expected_near(reference, trainer.initial_theta() if end is None else end)
    if is_declared:
        require_row_mean(points)
    has_gradient = all(_reproduces(trainer, point) for point in points)
    if may_drop_jit and not (has_gradient and _has_loss(trainer, points)):
        from .jax_uncompiled import UncompiledJax

        compiling, trainer.adapter = trainer.adapter, UncompiledJax()
        if all(_reproduces(trainer, point) for point in points) and _has_loss(trainer, points):
            what = "loss" if has_gradient else "gradient"
            message = f"XLA compiles {objective.name}'s {what} wrongly, so JAX runs it without jit."
            warnings.warn(message, stacklevel=3)
            return
        trainer.adapter = compiling
    if has_gradient:
        return
    if is_declared:
        raise _false_declaration(reference)
    raise InputError(
        f"The {trainer.name} backend's trace of {objective.name}'s loss does not give the gradient "
        "that the loss itself does. Use --backend torch --mode plain, which traces nothing."
    )


@np.errstate(all="ignore")
def expected_near(reference: Reference, theta: np.ndarray) -> list[Expected]:
    """Return the gradient at θ and at a generic point nearby: zeros or an optimum hide faults."""
    zeros = np.zeros(len(theta))
    unmeasured = Rounding(zeros, zeros, 1, reference.dtype)
    nearby = (Expected(reference, t, unmeasured) for t in displacements(reference.objective, theta))
    points = [
        Expected(reference, theta, unmeasured),
        *islice((p for p in nearby if p.is_finite), 1),
    ]
    for point in points:  # a first estimate, which is cheap
        point.rounding = replace(unmeasured, size=np.abs([p.gradient for p in points]).max(axis=0))
    return points


@np.errstate(all="ignore")
def require_row_mean(points: list[Expected]) -> None:
    """Hold a declaration of `row_mean` to the whole gradient, in float64 in any run."""
    for point in points:
        reference = point.reference
        try:
            mean = reference.by_chunks(point.theta).sum(axis=0)
        except Exception as error:
            raise _false_declaration(reference) from error
        tolerance = reference.tolerance(replace(point.rounding, dtype=np.dtype(np.float64)))
        if not np.all(np.abs(mean - point.gradient) <= tolerance):
            exact = Reference(reference.objective.astype(np.float64), reference.evaluator)
            if not Expected(exact, point.theta.astype(np.float64)).agrees_with(mean):
                raise _false_declaration(reference)


def _reproduces(trainer: Trainer, point: Expected) -> bool:
    """A step is compiled apart from the gradient. A very long one shows the gradient it took."""
    lr = 2.0**40 * max(np.abs(point.theta).max(), 1) / (np.abs(point.gradient).max() or 1)
    lr = float(2 ** np.floor(np.log2(lr)))
    moved, _ = trainer.run_with(PLAIN_DESCENT, point.theta, (), lr, 1)
    taken = (point.theta - moved.astype(np.float64)) / lr
    gradients = [trainer.gradient(point.theta), *([taken] if np.isfinite(taken).all() else [])]
    return all(point.agrees_with(gradient, trainer) for gradient in gradients)


def _has_loss(trainer: Trainer, points: list[Expected]) -> bool:
    for point in points:
        right = point.reference.loss(point.theta)
        if abs(trainer.loss(point.theta) - right) > point.loss_tolerance(right, trainer):
            return False
    return True


def _false_declaration(reference: Reference) -> InputError:
    message = (
        f"{reference.objective.name} has row_mean = True, but its gradient on all the rows is not "
        "the mean of its gradients on parts of them. Set row_mean = False, unless the loss is a "
        "mean over rows plus a penalty that ignores the rows and their number."
    )
    if reference.evaluator.name == "numpy":
        message += " If it is, the hand gradient is wrong: run `trigrad check`."
    return InputError(message)
