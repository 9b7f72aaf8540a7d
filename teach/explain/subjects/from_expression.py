"""An expression at a point, as a subject to explain."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any
from unicodedata import normalize

import jax
import numpy as np
import torch

from ....backends.adapters import Adapter, adapter
from ....core.layout import Array
from ....core.support.errors import InputError, unknown
from ..notation import numbered
from .calculus import derive
from .expression import ARITY, Expression, parse
from .subject import Scope, Subject

MOST_FOR_A_HESSIAN = 8  # variables: every entry's formula is written out
_OWN = {  # what the array API lacks, as each framework has it
    "numpy": {"sigmoid": lambda a: np.exp(-np.logaddexp(0, -a)), "relu": partial(np.maximum, 0)},
    "torch": {"sigmoid": torch.sigmoid, "relu": torch.relu},
    "jax": {"sigmoid": jax.nn.sigmoid, "relu": jax.nn.relu},
}


def expression_subject(text: str, at: Any, order: int) -> Subject:
    expression = parse(text)
    point, count = _point(expression, at), len(expression.results)
    if order == 2 and count > 1:
        raise InputError(f"A Hessian belongs to one output, and {text!r} has {count}. Keep one.")
    if order == 2 and len(point) > MOST_FOR_A_HESSIAN:
        raise InputError(
            f"--order 2 takes up to {MOST_FOR_A_HESSIAN} variables, and {text!r} has {len(point)}. "
            "Write numbers in place of some."
        )
    letter = next(name for name in ("f", "F", "f̂") if name not in (*point, *expression.steps))
    outputs = [numbered(letter, n + 1) for n in range(count)] if count > 1 else [letter]

    def function(scope: Scope, _: Scope, framework: Adapter) -> list[Array]:
        functions = {name: partial(_apply, name, framework) for name in ARITY}
        return [_as_array(y, framework) for y in expression.evaluate(scope, functions)]

    where = ", ".join(f"{name} = {value:.15g}" for name, value in point.items())
    variables = {name: np.array(value) for name, value in point.items()}
    try:
        with np.errstate(all="raise", under="ignore"):
            has_value = np.isfinite(function(dict(variables), {}, adapter("numpy"))).all()
    except (ArithmeticError, ValueError):
        has_value = False
    if not has_value:
        raise InputError(
            f"{expression.text} has no finite value at {where}. Look for a division by 0, the log "
            "or root of a negative number, or an overflow, and choose another point with --at."
        )
    hand = derive(expression, point, outputs, order)
    title = f"{expression.text} at {where}"
    return Subject(title, outputs, function, variables, {}, [*point], hand)


def _apply(name: str, framework: Adapter, *arguments: Any) -> Array:
    standard = {"min": "minimum", "max": "maximum"}.get(name, name)
    function = _OWN[framework.name].get(name) or getattr(framework.xp, standard)
    return function(*(_as_array(argument, framework) for argument in arguments))


def _as_array(value: Any, framework: Adapter) -> Array:
    """Make a plain number float64, or torch would round it."""
    xp = framework.xp
    return xp.asarray(value, dtype=xp.float64) if type(value) is float else value


def _point(expression: Expression, at: Any) -> dict[str, float]:
    """Return a number for each variable, from a mapping or from text such as x=2,y=3."""
    example = ",".join(f"{name}={n}" for n, name in enumerate(expression.variables, 2))
    advice = f"Give each variable one number, such as --at {example}."
    if isinstance(at, str):
        pairs = [item.partition("=") for item in at.split(",")]
        given = {name.strip(): value for name, equals, value in pairs if equals}
        at = given if len(given) == len(pairs) else at
    if at is not None and not isinstance(at, Mapping):
        raise InputError(f"Cannot read the point {at!r}. {advice}")
    # Python has done this to the expression's names: a keyboard's micro sign becomes μ.
    at = {normalize("NFKC", str(name)): value for name, value in (at or {}).items()}
    if extra := [name for name in at if name not in expression.variables]:
        raise unknown("variable", extra[0], expression.variables)

    point = {}
    for name in expression.variables:
        if name not in at:
            hint = {"e": " For eˣ, write exp(x).", "pi": " For π, write 3.14159."}.get(name, "")
            raise InputError(f"{name} has no value. {advice}{hint}")
        try:
            point[name] = float(at[name])
        except (TypeError, ValueError, OverflowError):
            point[name] = math.nan
        if not math.isfinite(point[name]):
            raise InputError(f"{name} must be a finite number, but is {at[name]!r}. {advice}")
    return point
