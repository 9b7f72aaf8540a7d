"""Turn the many forms that a request can take into one: a flat f, a flat x and a Jacobian.

A backward pass is checked as the gradient of one number: the sum of f's outputs, each weighted by
a random upstream gradient.
"""

import copy
import inspect
from collections.abc import Callable, Iterator
from time import thread_time
from typing import Any

import numpy as np

from ....backends.adapters import Adapter, adapter_of, load_adapter
from ....core.layout import Array, Layout
from ....core.support.cached import cached_property
from ....core.support.constants import EPS
from ....core.support.errors import InputError
from ....core.support.usercode import blame, source_file
from ..differences.line import FlatFunction, away_from_zero, rounded
from ..request import Function, Request
from .arguments import Arguments
from .bounds import read_bounds
from .conventions import (
    Budget,
    CallFailed,
    Convention,
    Strides,
    Tracking,
    conventions,
    first_that_works,
    frameworks,
)
from .nests import Outputs, as_numpy, eps_of, is_framework_array
from .signatures import written_function


class FlatOperation:
    """Building one calls f, to learn how it takes its arguments and what it returns."""

    def __init__(self, request: Request, budget: Budget, rng: np.random.Generator) -> None:
        self.request, self.budget, self.rng = request, budget, rng
        self.arguments = Arguments(request)
        self.x = self.arguments.x
        _check_point(self.arguments)
        self.box = read_bounds(request.bounds, self.arguments)
        self.movable = np.full(self.x.shape, self.box.lower < self.box.upper)
        self.overwritten: list[str] = []  # the inputs that f changes in place
        try:
            self.reference, result = first_that_works(self._try_f, self.candidates(request.f))
        except CallFailed as failure:
            raise failed("f", request.f, failure) from failure.error
        self.kind = _kind(request, result, self.arguments)
        self.pulls_back = self.kind in ("vjp", "backward", "autodiff")
        self.outputs = Outputs(
            self._value_of(result),
            floating_only=self.pulls_back,
            tracked_only=self.kind == "autodiff" and not request.is_backward,
        )
        self.first_outputs = self.outputs.flatten(self._value_of(result))
        self._first_leaves = self.outputs.leaves(self._value_of(result))
        self.may_be_pair = self.kind == "autodiff" and _fits_pair(result, self.arguments)
        self.runs_as_given = True
        self.seconds = 0.0  # of processor time, that a call of f takes at x
        self.jump = 0.0  # that rounding is known to leave in f

        self.upstream = None
        if self.pulls_back:
            m = self.outputs.layout.size
            weights = away_from_zero(rng, m) if m > 1 else np.ones(m)
            self.upstream = rounded(weights, self.arguments.eps)
        if self.kind == "autodiff":
            self._adopt_framework(self.outputs.adapter)

    def _try_f(self, convention: Convention) -> Any:
        arguments = self.arguments
        self.budget.spend()
        with arguments.settings(convention):
            arrays = arguments.arrays(arguments.x, convention)
            result = arguments.call(self.request.f, arrays, convention)
        layout = arguments.layout
        after = zip(layout.names, map(as_numpy, arrays, layout.names), strict=True)
        self.overwritten = [
            name
            for (name, new), old in zip(after, layout.arrays(arguments.given), strict=True)
            if _has_changed(new.ravel(), old.ravel(), self.eps_in(convention))
        ]
        return result

    def candidates(self, function: Function, first: Adapter | None = None) -> Iterator[Convention]:
        """List the conventions in which f or its derivative might be called, best first."""
        request, arguments = self.request, self.arguments
        leaves = (leaf for each in (*arguments.inputs, arguments.module) for leaf in each.leaves)
        if request.framework:  # a gradient by hand is then in NumPy
            first = load_adapter(request.framework if function is request.f else "numpy")
        elif adapter_of(function).name != "numpy":
            first = adapter_of(function)
        first = first or adapter_of(next(filter(is_framework_array, leaves), None))
        is_settled = request.framework or arguments.takes_xp(function)
        adapters = [first] if is_settled else frameworks(first)

        dtypes: list[str | None] = ["float64", None] if arguments.eps > EPS else ["float64"]
        strides: list[Strides] = ["contiguous", "given"] if arguments.is_strided else ["contiguous"]
        trackings: list[Tracking] = ["leaf", "writable", "none"]
        if request.as_given:
            dtypes, strides = [None], ["given"]
        if request.derivatives:
            trackings = ["none", "leaf"]
        for adapter in adapters:
            may_narrow = adapter.name != "numpy" and not request.as_given
            yield from conventions(adapter, dtypes + ["float32"] * may_narrow, strides, trackings)

    def _adopt_framework(self, adapter: Adapter) -> None:
        """A function of JAX, say, takes NumPy's arrays too, but cannot differentiate them."""
        if adapter.name == "numpy":
            raise InputError(
                "There is no derivative to check. Pass one as grad (--grad on the command line), "
                "or grad=True if f returns (value, gradient), or give x as PyTorch or JAX arrays."
            )
        if adapter is not self.reference.adapter:
            self.reference = self.reference._replace(adapter=adapter, tracking="leaf")

    def _value_of(self, result: Any) -> Any:
        return result[0] if self.kind in ("pair", "backward") else result

    def call(self, function: Function, x: np.ndarray, convention: Convention) -> Any:
        if function is self.request.f:
            self.budget.spend()
        with self.arguments.settings(convention):
            return self.arguments.call(function, self.arguments.arrays(x, convention), convention)

    def on_arrays(self, convention: Convention) -> Callable[[list[Array]], list[Array]]:
        """Return f as a framework's autodiff wants it: from a list of arrays to another."""

        def function(arrays: list[Array]) -> list[Array]:
            result = self.arguments.call(self.request.f, arrays, convention)
            return self.outputs.leaves(self._value_of(result))

        return function

    def outputs_of(self, x: np.ndarray, convention: Convention) -> list[Array]:
        return self.outputs.leaves(self._value_of(self.call(self.request.f, x, convention)))

    def outputs_at(self, x: np.ndarray, convention: Convention | None = None) -> np.ndarray | None:
        """Return every output of f, or None if f fails there or changes its shape."""
        try:
            result = self.call(self.request.f, x, convention or self.reference)
            return self.outputs.flatten(self._value_of(result))
        except (CallFailed, InputError):  # raising is how many functions mark their domain's edge
            return None

    def timed_outputs_at(self, x: np.ndarray) -> tuple[np.ndarray | None, float]:
        """Return also the processor time that the call took."""
        began = thread_time()
        return self.outputs_at(x), thread_time() - began

    def weighted(self, outputs: np.ndarray) -> np.ndarray:
        return outputs if self.upstream is None else self.upstream[None].dot(outputs)

    def function_near(self, outputs: np.ndarray) -> FlatFunction:
        """Return the f that the numerics measure, near a point that has these outputs."""

        def evaluate(x: np.ndarray) -> np.ndarray | None:
            found = self.outputs_at(x)
            return None if found is None else self.weighted(found)

        eps, noise = self.outputs.eps, max(self.jump / 2, 1e-320)
        if self.upstream is not None:  # the weighted sum may cancel, but its rounding does not
            noise = max(noise, eps / 2 * float(np.hypot.reduce(self.upstream * outputs, initial=0)))
        size, input_eps = len(outputs) if self.upstream is None else 1, self.eps_in(self.reference)
        return FlatFunction(evaluate, size, self.box, eps, input_eps, noise, self.is_built_in)

    def with_upstream(self, upstream: np.ndarray) -> "FlatOperation":
        other = copy.copy(self)
        other.upstream = upstream
        return other

    def eps_in(self, convention: Convention) -> float:
        return eps_of(convention.dtype) if convention.dtype else self.arguments.eps

    def custom_rules(self, convention: Convention) -> set[str]:
        self.budget.spend()
        with self.arguments.settings(convention):
            arrays = self.arguments.arrays(self.x, convention)
            return convention.adapter.custom_rules(self.on_arrays(convention), arrays)

    @cached_property
    def own_rules(self) -> set[str]:
        """The modes for which f, or any operation in it, brings its own derivative."""
        adapter, recorded = self.reference.adapter, self._first_leaves
        if self.outputs.is_tracked:  # the first call has left its graph
            return adapter.custom_rules(lambda _: recorded, [])
        try:
            return self.custom_rules(self.reference)
        except CallFailed:  # JAX cannot trace it, so we cannot tell
            return {"reverse"}

    def is_built_in(self) -> bool:
        return self.kind == "autodiff" and not self.own_rules

    @property
    def rows(self) -> int | None:
        """The number of data rows: the length of the first extra array, or else of a batch in x."""
        batches = [
            a.leaves[0] for a in self.arguments.inputs if self.arguments.unpacked and a.leaves
        ]
        arrays = (*self.request.args, *batches)
        return next((array.shape[0] for array in arrays if getattr(array, "ndim", 0)), None)

    def entry_name(self, entry: int) -> str:
        names = self.request.names
        return names[entry] if names else self.arguments.layout.entry_name(entry)

    @property
    def parts(self) -> Layout:
        parts = self.request.parts
        return Layout.of_shapes(parts) if parts else self.arguments.layout


def _has_changed(new: np.ndarray, old: np.ndarray, eps: float) -> bool:
    return new.tobytes() != old.tobytes() and bool((abs(new - old) > eps * abs(old)).any())


def _kind(request: Request, result: Any, arguments: Arguments) -> str:
    """Say where the derivative comes from: grad, jvp, vjp, backward, a pair, or autodiff."""
    is_pair = isinstance(result, tuple | list) and len(result) == 2
    if not request.derivatives:
        in_numpy = is_pair and not is_framework_array(result[0])
        return "pair" if in_numpy and _fits_pair(result, arguments) else "autodiff"
    ((kind, function),) = request.derivatives.items()
    if kind == "grad" and (function is True or (function is request.f and is_pair)):
        kind = "pair"
    if kind == "pair" and not is_pair:
        raise InputError("With grad=True, f must return a pair: (value, gradient).")
    if kind == "backward" and not is_pair:
        raise InputError(
            "With backward, f must return a pair, (out, cache), as backward(upstream, cache) "
            "takes. For a function of (x, upstream), pass it as vjp."
        )
    return kind


def _fits_pair(result: Any, arguments: Arguments) -> bool:
    """Whether f returned a number and something shaped like x: (value, gradient), perhaps."""
    if not (isinstance(result, tuple | list) and len(result) == 2):
        return False
    try:
        sizes = [as_numpy(leaf, "f").size for leaf in (result[0], *arguments.pick(result[1]))]
    except InputError:
        return False
    return sizes == [1, *(int(np.prod(shape)) for shape in arguments.layout.shapes)]


def failed(role: str, function: Any, failure: CallFailed) -> InputError:
    return InputError(
        f"{role} failed at the point to be checked. {describe_failure(function, failure)}\n"
        "Fix that, or check the point and the extra arguments."
    )


def describe_failure(function: Any, failure: CallFailed) -> str:
    return blame(failure.error, source_file(inspect.unwrap(written_function(function))))


def _check_point(arguments: Arguments) -> None:
    x, leaves = arguments.x, [leaf for each in arguments.inputs for leaf in each.leaves]
    if not arguments.layout.names:
        for leaf in leaves:
            as_numpy(leaf, arguments.symbol)
        raise InputError(f"{arguments.symbol} holds no floating-point array to differentiate.")
    if not len(x) and not any(map(is_framework_array, leaves)):
        raise InputError(f"{arguments.symbol} is empty, so there is nothing to differentiate.")
    if not np.isfinite(x).all():
        entry = int(np.argmin(np.isfinite(x)))
        name = arguments.layout.entry_name(entry)
        raise InputError(f"{name} is {x[entry]}. Check at a finite point.")
