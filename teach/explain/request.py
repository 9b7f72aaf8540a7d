"""`explain`: read what is asked for, and turn it into a subject to differentiate."""

import inspect
from typing import Any

import numpy as np

from ...backends.adapters import adapter
from ...core.models import MODELS, ModelLike, find_model
from ...core.objective import Objective
from ...core.support.errors import InputError
from ...core.support.usercode import load_object, names_python, parameter_names
from ...fitting.options import Options
from ...tables.examples import given_or_example
from ...tables.load import check_reading
from .explanation import Explanation

FIRST_EXAMPLE = "x*y + sin(x)", "x=2,y=3"
ROWS = 3


def explain(
    subject: ModelLike | Objective | None = None,
    X: Any = None,
    y: Any = None,
    *,
    at: Any = None,
    forward: bool = False,
    order: int = 1,
    vector: Any = None,
    rows: int = ROWS,
    scale: str = "auto",
    intercept: bool = True,
    l2: float = 0.0,
    seed: int = 0,
    **reading: Any,
) -> Explanation:
    """Follow one derivative through calculus, PyTorch's graph and JAX's program.

    subject: an expression such as "x*y + sin(x)", with commas between several outputs; an
             Objective; or a model in any form that `fit` takes.
    X, y:    a model's data, as for `fit`. The default is a built-in table that suits it.
    at:      an expression's point, such as {"x": 2, "y": 3}, or the parameters.
    forward: use forward mode, with a pass for each input, in place of reverse mode.
    order:   2 differentiates the gradient, for the Hessian and its product with `vector`.
    rows:    how many rows of the data to use.
    scale:   as for `fit`, but "auto" only divides large columns by a power of ten.
    """
    check_reading(reading, also=parameter_names(explain)[:-1])
    if isinstance(order, bool) or order not in (1, 2):
        raise InputError(f"--order must be 1, or 2 for the Hessian, but is {order!r}.")
    if vector is not None and order == 1:
        raise InputError("--vector is what the Hessian is multiplied by. Add --order 2.")
    in_torch, in_jax = adapter("torch"), adapter("jax")  # these say how to install a missing one
    from .differentiate import differentiate
    from .subjects.from_expression import expression_subject
    from .subjects.from_model import model_subject
    from .subjects.from_objective import objective_subject

    options = Options(scale=scale, intercept=intercept, l2=l2, seed=seed)
    if subject is None and X is None:
        subject, at = FIRST_EXAMPLE[0], FIRST_EXAMPLE[1] if at is None else at
    if isinstance(subject, str) and names_python(subject):
        subject = load_object(subject)
    is_changed = (rows, scale, intercept, l2) != (ROWS, "auto", True, 0)
    has_table = X is not None or y is not None or is_changed or any(reading.values())
    only_a_point = "takes only a point, and no data, rows, scale, intercept or l2."

    with (
        in_torch.settings(),
        in_torch.xp.device("cpu"),
        in_jax.settings(),
        np.errstate(all="ignore"),
    ):
        if isinstance(subject, Objective):
            if has_table:
                raise InputError(f"The Objective {subject.name} {only_a_point}")
            chosen = objective_subject(subject, at)
        elif isinstance(subject, str) and _is_expression(subject, at):
            if has_table:
                raise InputError(f"The expression {subject!r} {only_a_point}")
            chosen = expression_subject(subject, at, order)
        elif inspect.isroutine(subject):
            raise InputError("A function needs a start: pass trigrad.Objective(function, start).")
        else:
            model = None if subject is None else find_model(subject)
            chosen = model_subject(
                model, given_or_example(model, X, y, **reading), at, rows, options
            )
        return differentiate(chosen, bool(forward), int(order), vector)


def _is_expression(text: str, at: Any) -> bool:
    """Tell an expression from a model. A lone word is a model, unless `at` gives it a value."""
    if text.lower().replace("-", "") in MODELS or ".py" in text:
        return False
    return not text.isidentifier() or text in str(at or "")
