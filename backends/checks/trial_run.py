"""Try a user's code once, so that a fault in it gets a clear error before any descent begins."""

from copy import deepcopy

import numpy as np

from ...core.layout import StructureError
from ...core.objective import Objective
from ...core.optimizers import Optimizer
from ...core.support.errors import InputError
from ...core.support.nests import named_leaves
from ...core.support.table_objective import TableObjective
from ...core.support.updates import advance, initial_state
from ...core.trainer import Trainer


def check_shapes(objective: Objective) -> None:
    """A trainer could hide a wrong shape by broadcasting, so look at the functions' own answers."""
    theta, name = objective.initial_theta(), objective.name
    try:
        with np.errstate(all="ignore"):
            if isinstance(objective, TableObjective):
                model, args = objective.model, objective.design.sample(256).whole()
                theta, kept = objective.model_loss.model_theta(theta, np), deepcopy(args)
                loss = model.loss(theta, *args, xp=np)
                gradient = model.gradient(theta, *args) if model.has_gradient else theta
            else:
                args, kept = objective.arguments(), objective.arguments()
                gradient = objective.hand_gradient(theta, *args) if objective.gradient else theta
                loss = objective.loss(theta, *args, xp=np)
    except StructureError as error:
        raise InputError(
            f"{name}'s gradient must have the structure and shapes of its start, but {error}"
        ) from error
    except Exception:  # it may need every row, or a framework; if not, the trainer fails too
        return
    for (_, now), (_, before) in zip(named_leaves(args, ""), named_leaves(kept, ""), strict=False):
        is_numbers = isinstance(now, np.ndarray) and now.dtype.kind in "biufc"
        if is_numbers and not np.array_equal(now, before, equal_nan=True):
            raise InputError(
                f"{name}'s loss or gradient writes into its data, so each step would see other "
                "data. Write `a = a - b` in place of `a -= b`, or copy the array first."
            )
    if loss is None or isinstance(loss, tuple | dict) or np.shape(loss):
        is_array = isinstance(loss, np.ndarray)
        got = f"shape {np.shape(loss)}" if is_array else f"{loss!r:.40}"
        raise InputError(
            f"{name}'s loss returns {got}, and must return one number."
            + " Take xp.mean or xp.sum of it." * is_array
        )
    if np.shape(gradient) != theta.shape:
        raise InputError(
            f"{name}.gradient returns shape {np.shape(gradient)}, but θ has shape {theta.shape}. "
            "Return one flat vector, with an entry for each entry of θ."
        )


def try_out(trainer: Trainer, optimizer: Optimizer) -> None:
    theta = trainer.initial_theta()
    trainer.loss(theta)
    answers = {"gradient": trainer.gradient(theta.copy()), "run": trainer.run(theta.copy(), 0.0, 1)}
    for method, answer in answers.items():
        if np.shape(answer) != theta.shape:
            got = "nothing" if answer is None else f"shape {np.shape(answer)}"
            raise InputError(
                f"{trainer.name}.{method} returns {got}, but θ has shape {theta.shape}."
            )
    advance(trainer, optimizer, theta, initial_state(optimizer, theta), 0.0, 1)


@np.errstate(all="ignore")
def require_stateless_run(trainer: Trainer, lr: float) -> None:
    """A descent calls `run` in chunks, so anything that `run` remembers is lost between them."""
    if type(trainer).run is Trainer.run:
        return
    start = trainer.initial_theta()
    first = trainer.as_theta(trainer.run(start.copy(), lr, 1))
    singly, whole = trainer.run(first.copy(), lr, 1), trainer.run(start.copy(), lr, 2)
    rounding = np.sqrt(np.finfo(trainer.dtype).eps) * np.abs([start, first]).max()
    if np.abs(np.subtract(whole, singly)).max() > rounding:
        raise InputError(
            f"{trainer.name}.run of two steps does not end where two runs of one step do. `run` "
            "must be plain descent. For a rule with a state, such as momentum, pass optimizer=."
        )
