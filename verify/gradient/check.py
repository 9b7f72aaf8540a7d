"""`check_gradient` and `assert_gradient`."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.objective import Objective
from ...core.support.errors import InputError, whole_number
from ..diagnosis import Diagnosis
from .calling.conventions import Budget, CallFailed, Convention, OutOfCalls, most_telling
from .calling.derivatives import first_derivative
from .calling.jacobian import Malformed
from .calling.operation import FlatOperation, failed
from .calling.signatures import forms_of_x
from .request import Function, Request, is_model
from .result import GradientCheck, inconclusive, wrong
from .search.deviation import same_values
from .search.search import Search
from .second_order import backward_as_function
from .versions import check_objective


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
    backward: Function | None = None,
    order: int = 1,
) -> GradientCheck:
    """Say whether `grad` is the derivative of `f` at `x`, and if not, what the mistake may be.

    f:         returns a number, an array or several. It may also be a `torch.autograd.Function`,
               a `jax.custom_vjp`, a module, a `trigrad.Objective` or a `trigrad.Model`.
    grad:      takes f's arguments and returns the gradient, or the Jacobian (dense or sparse).
               True means that f returns (value, gradient). None checks f's own backward pass.
    x:         a number, an array, or any nest of arrays. A tuple is unpacked into several inputs
               if f cannot take it whole.
    args, wrt: f's other arguments, and the position among them at which x goes.
    bounds:    (lower, upper), a (low, high) pair per entry, or SciPy's `Bounds`.
               Neither function is ever called outside them.
    max_calls: the most times that f may be called.
    seed:      chooses the random directions and the other points.
    jvp, vjp:  in place of grad, a function (x, v) -> J v or (x, u) -> uᵀJ.
    backward:  in place of grad, a function (upstream, cache) -> a gradient per input, where f
               returns (out, cache).
    order:     2 also checks a framework's double backward.
    """
    offered = {"grad": grad, "jvp": jvp, "vjp": vjp, "backward": backward}
    derivatives = {name: function for name, function in offered.items() if function is not None}
    args = tuple(args) if isinstance(args, tuple | list) else (args,)
    request = Request(f, x, derivatives, args, wrt, bounds, order)
    budget = Budget(np.inf if max_calls is None else whole_number("max_calls", max_calls, 1))
    rng = np.random.default_rng(whole_number("seed", seed, 0))

    def check(request: Request) -> GradientCheck:
        request.validate()
        # We go where f overflows or has no value, and the user has no use for those warnings.
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            try:
                result = _in_first_form(request, budget, rng)
            except OutOfCalls:
                reason = f"The budget of {budget.limit:,} calls ran out too soon. Raise max_calls."
                result = inconclusive(reason)
        return replace(result, calls=budget.spent)

    if is_model(f):
        from .model import check_model  # reads tables, which a plain function has no need of

        return check_model(request, rng, check)
    return check_objective(request, check) if isinstance(f, Objective) else check(request)


def _in_first_form(request: Request, budget: Budget, rng: np.random.Generator) -> GradientCheck:
    """Take a tuple x in the first form that f runs with, and that fits its derivative's shape."""
    errors, misshapen = [], []
    for form in forms_of_x(request):
        try:
            result = _check_each_order(form, budget, rng)
        except InputError as error:
            errors.insert(0, error)
            continue
        if result.mistake != "shape":
            return result
        misshapen.append(result)
    if misshapen:
        return misshapen[0]
    raise most_telling(errors)


def _check_each_order(request: Request, budget: Budget, rng: np.random.Generator) -> GradientCheck:
    operation = _flattened(request, budget, rng)
    second = backward_as_function(operation) if request.order == 2 else None
    first = _check(operation)
    if not first or second is None or not (len(operation.x) and operation.outputs.layout.size):
        return first
    lead = "The first derivative is right."
    try:
        result = _check(_flattened(second, budget, rng))
    except InputError as error:
        reason = str(error.__cause__ or error).partition("\n")[0]
        return wrong(Diagnosis("other", f"{lead} But the double backward fails: {reason}"))
    if result:
        least = result if 0 < result.digits < first.digits else first
        return replace(
            least, notes=(*least.notes, "The double backward was checked in the same way.")
        )
    hint = (
        " A backward must itself be differentiable: look for detach, once_differentiable, or an "
        "intermediate result that forward saved."
    )
    hint *= any(suspect.claimed == 0 for suspect in result.suspects)
    return replace(result, message=f"{lead} In the double backward: {result.message}{hint}")


def _flattened(request: Request, budget: Budget, rng: np.random.Generator) -> FlatOperation:
    """Take contiguous float64 arrays for the reference, unless they make f another function."""
    operation = FlatOperation(request, budget, rng)
    reference, arguments = operation.reference, operation.arguments
    is_widened = arguments.eps > operation.eps_in(reference)
    if is_widened or arguments.is_strided:
        given = Convention(reference.adapter, None if is_widened else reference.dtype, "given")
        same = same_values(operation, operation.x, operation.first_outputs, given)
        if same is False:
            return FlatOperation(replace(request, as_given=True), budget, rng)
        operation.runs_as_given = bool(same)
    return operation


def _check(operation: FlatOperation) -> GradientCheck:
    if not len(operation.x) or not operation.outputs.layout.size:
        if operation.kind != "autodiff":
            raise InputError("x or f's result is empty, so there is nothing to differentiate.")
        return GradientCheck(
            "correct",
            "x or f's result holds no floating-point number, so no gradient can be wrong.",
        )
    try:
        return Search(*first_derivative(operation)).run()
    except Malformed as error:
        return wrong(Diagnosis(error.mistake, str(error)))
    except CallFailed as failure:
        function = next(iter(operation.request.derivatives.values()), operation.request.f)
        raise failed("The derivative", function, failure) from failure.error


def assert_gradient(
    f: Any, grad: Function | bool | None = None, x: Any = None, **options: Any
) -> GradientCheck:
    """Raise AssertionError unless `check_gradient`, given the same arguments, says "correct"."""
    __tracebackhide__ = True  # pytest then points at the caller's line
    check = check_gradient(f, grad, x, **options)
    if not check:
        raise AssertionError(f"The gradient is {check}")
    return check
