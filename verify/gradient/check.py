"""`check_gradient` and `assert_gradient`: validate the request, and hand it to an inquiry."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from ...core.errors import InputError
from .calling import Budget, OutOfCalls
from .inquiry import Inquiry
from .layout import WrongShape
from .problem import Function, NotLinear, Problem, Request
from .result import GradientCheck


def check_gradient(
    f: Any,
    grad: Function | bool | None = None,
    x: Any = None,
    *,
    args: Sequence[Any] = (),
    wrt: int = 0,
    bounds: Any = None,
    max_calls: int | None = None,
    seed: int = 0,
    jvp: Function | None = None,
    vjp: Function | None = None,
) -> GradientCheck:
    """Say whether `grad` is the derivative of `f` at `x`, and if not, what the mistake may be.

    f:         returns a number or an array. It may also be a `torch.autograd.Function`, a
               `jax.custom_vjp`, or a `trigrad.Model` with `args=(X, y)`.
    grad:      takes f's arguments and returns the gradient, or the Jacobian (dense or sparse).
               True means that f returns (value, gradient). None checks f's own backward pass.
    x:         a number, an array, or a dict, list or tuple of arrays.
    args, wrt: f's other arguments, and the position among them at which x goes.
    bounds:    (lower, upper), a (low, high) pair per entry, or SciPy's `Bounds`.
               Neither function is ever called outside them.
    max_calls: the most times that f may be called.
    seed:      chooses the random directions and nearby points.
    jvp, vjp:  in place of grad, a function (x, v) -> J v or (x, u) -> uᵀJ.
    """
    args = tuple(args) if isinstance(args, tuple | list) else (args,)
    request = Request(f, grad, x, jvp, vjp, args, wrt, bounds)
    _validate(request, max_calls, seed)
    budget = Budget(max_calls or np.inf)
    # Probing goes where f overflows or has no value, and the user has no use for those warnings.
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        try:
            return Inquiry(Problem(request, budget, np.random.default_rng(seed))).run()
        except WrongShape as error:
            mistake = "permuted" if error.transposed else "shape"
            return GradientCheck("wrong", str(error), budget.spent, mistake)
        except NotLinear as error:
            return GradientCheck("wrong", str(error), budget.spent, "other")
        except OutOfCalls:
            reason = f"The budget of {max_calls:,} calls ran out before a verdict. Raise max_calls."
            return GradientCheck("inconclusive", reason, budget.spent)


def assert_gradient(
    f: Any, grad: Function | bool | None = None, x: Any = None, **options: Any
) -> GradientCheck:
    """Raise AssertionError unless `check_gradient`, given the same arguments, says "correct"."""
    __tracebackhide__ = True  # pytest then points at the caller's line
    check = check_gradient(f, grad, x, **options)
    if not check:
        raise AssertionError(f"The gradient is {check}")
    return check


def _validate(request: Request, max_calls: int | None, seed: int) -> None:
    if not callable(request.f):
        raise InputError(f"f must be a function, but it is {request.f!r:.60}.")
    derivatives = {"grad": request.grad, "jvp": request.jvp, "vjp": request.vjp}
    given = {name: function for name, function in derivatives.items() if function is not None}
    if len(given) > 1:
        raise InputError(f"Pass one derivative at a time, not {' and '.join(given)}.")
    for name, function in given.items():
        if not callable(function) and not (name == "grad" and function is True):
            raise InputError(
                f"{name} must be a function, since it is also tried at other points, but it is "
                f"{function!r:.60}. The order is check_gradient(f, grad, x)."
            )
    if request.x is None:
        raise InputError("Pass x, the point at which to check: check_gradient(f, grad, x).")
    if not isinstance(request.wrt, Integral) or not 0 <= request.wrt <= len(request.args):
        raise InputError(
            f"wrt is x's position among f's arguments, so from 0 to {len(request.args)} here, "
            f"but it is {request.wrt!r}. Pass the other arguments in args."
        )
    for name, number, least in (("max_calls", max_calls, 1), ("seed", seed, 0)):
        if number is not None and not (isinstance(number, Integral) and number >= least):
            raise InputError(f"{name} must be a whole number, {least} or more, not {number!r}.")
