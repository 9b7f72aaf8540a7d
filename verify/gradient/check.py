"""`check_gradient` and `assert_gradient`: validate the request, and hand it to an inquiry."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.model import Model
from ...core.support.errors import whole_number
from .calling import Budget, OutOfCalls
from .inquiry import Inquiry
from .layout import WrongShape
from .problem import NotLinear, Problem
from .request import Function, Request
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
    budget = Budget(np.inf if max_calls is None else whole_number("max_calls", max_calls, 1))
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    if not is_model(f):
        return _check(request, budget, rng)

    from .model import check_model  # reads tables, which a plain function has no need of

    return check_model(request, rng, lambda each: _check(each, budget, rng))


def is_model(f: Any) -> bool:
    return isinstance(f, Model) or (isinstance(f, type) and issubclass(f, Model))


def _check(request: Request, budget: Budget, rng: np.random.Generator) -> GradientCheck:
    request.validate()
    # Probing goes where f overflows or has no value, and the user has no use for those warnings.
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        try:
            return Inquiry(Problem(request, budget, rng)).run()
        except WrongShape as error:
            mistake = "permuted" if error.transposed else "shape"
            return GradientCheck("wrong", str(error), budget.spent, mistake)
        except NotLinear as error:
            return GradientCheck("wrong", str(error), budget.spent, "other")
        except OutOfCalls:
            reason = f"The budget of {budget.limit:,} calls ran out too soon. Raise max_calls."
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
