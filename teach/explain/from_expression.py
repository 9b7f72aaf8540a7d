"""An expression at a point, as a subject to explain."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ...core.model import Array
from ...core.support.errors import InputError, unknown
from .calculus import derive
from .expression import ARITY, Expression, parse
from .subject import Scope, Subject


def expression_subject(text: str, at: Any) -> Subject:
    expression = parse(text)
    point = _point(expression, at)
    output = "F" if "f" in (*point, *expression.steps) else "f"

    def function(scope: Scope, xp: Any) -> Array:
        return expression.evaluate(scope, {name: partial(_apply, name, xp) for name in ARITY})

    where = ", ".join(f"{name} = {value:.15g}" for name, value in point.items())
    variables = {name: np.array(value) for name, value in point.items()}
    if not _has_value(function, variables):
        raise InputError(
            f"{expression.text} has no finite value at {where}. Look for a division by 0, the log "
            "or root of a negative number, or an overflow, and choose another point with --at."
        )
    hand = derive(expression, point, output)
    return Subject(f"{expression.text} at {where}", output, function, variables, {}, [*point], hand)


def _has_value(function: Callable[[Scope, Any], Array], variables: Scope) -> bool:
    try:
        with np.errstate(all="raise", under="ignore"):
            return math.isfinite(function(dict(variables), np))
    except (ArithmeticError, ValueError):
        return False


def _apply(name: str, xp: Any, *arguments: Any) -> Array:
    """Call a function in any framework. Plain numbers become float64, or torch would round them."""
    arrays = [xp.asarray(a, dtype=xp.float64) if type(a) is float else a for a in arguments]
    return _SPELLINGS[name](xp, *arrays) if name in _SPELLINGS else getattr(xp, name)(*arrays)


_SPELLINGS: dict[str, Callable[..., Array]] = {
    "min": lambda xp, a, b: xp.minimum(a, b),
    "max": lambda xp, a, b: xp.maximum(a, b),
    "relu": lambda xp, a: xp.where(a > 0, a, 0.0),
    "sigmoid": lambda xp, a: 1 / (1 + xp.exp(-a)),
}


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
    at = at or {}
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
