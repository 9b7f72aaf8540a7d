"""Turn the many forms that a request can take into one: f, x, a claimed Jacobian and a witness."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ...core.support.errors import InputError
from ..diagnosis import blocks_of
from .autodiff import pullback
from .bounds import read_bounds
from .calling import Budget, Dialect, OutOfCalls, UserFunction, library_of, parameters_of
from .jacobian import Jacobian, Product, join, read_arrays, read_jacobian
from .layout import Layout, WrongShape
from .objective import Objective
from .request import Function, Request

Derivative = Callable[[np.ndarray], Jacobian]

MOST_PULLBACKS = 256  # beyond this many outputs, a VJP is checked on a random mix of them


class NotLinear(Exception):
    """A JVP or VJP that is not proportional to its vector."""


class Problem:
    """Building one calls f once, to learn what it returns."""

    def __init__(self, request: Request, budget: Budget, rng: np.random.Generator) -> None:
        self.request, self.budget, self.rng = request, budget, rng
        self.inputs = Layout(request.x, request.symbol or _name_of_x(request), request.names)
        self.x = self.inputs.flatten(request.x)
        _check_point(self.x, self.inputs)
        lower, upper = read_bounds(request.bounds, self.inputs, self.x)

        self._f = self._wrap(request.f, "f", budget)
        library = request.library or _first_framework(request.f, *self.inputs.leaves(request.x))
        result = self._f.settle(lambda: self._f(self.x), library)
        no_derivative = not request.derivatives
        self._returns_both = request.grad in (True, request.f) or (
            no_derivative and _is_pair(result) and library_of(request.f) == "numpy"
        )
        if self._returns_both and not _is_pair(result):
            raise InputError("With grad=True, f must return a pair: (value, gradient).")
        value = self._value_of(result)
        self.outputs = Layout(value, "f")
        if not self.outputs.size:
            raise InputError("f returned an empty array, so there is nothing to differentiate.")
        self._framework = _first_framework(*self.outputs.leaves(value))

        pulls_back = request.vjp or (no_derivative and not self._returns_both)
        self.mixed = bool(pulls_back) and self.outputs.size > MOST_PULLBACKS
        self._mix = rng.standard_normal(self.outputs.size) if self.mixed else None
        self.value = self._read(result)
        self.f = Objective(self._f, self._read, len(self.value), self.outputs.eps, lower, upper)
        self.x = self.f.snap(self.x)
        self.witness: Derivative | None = None

    @property
    def rows(self) -> int | None:
        """A guess at the number of data rows: the length of the first array among the extras."""
        return next((arg.shape[0] for arg in self.request.args if getattr(arg, "ndim", 0)), None)

    @property
    def blocks(self) -> dict[str, np.ndarray]:
        """The flat indices of each named part of x, in the part's own shape."""
        return blocks_of(self.request.parts or {p.name: p.shape for p in self.inputs.parts})

    def first_jacobian(self) -> Jacobian:
        """Work out how the derivative is to be had, and return it at x."""
        request = self.request
        if self._returns_both:
            self.claimed: Derivative = lambda x: self._read_jacobian(self._f(x)[1])
        elif callable(request.grad):
            grad = self._settled(request.grad, "The gradient")
            self.claimed = lambda x: self._read_jacobian(grad(x))
        elif request.jvp:
            push = self._product(request.jvp, "The JVP", self.inputs, self.outputs)
            self.claimed = lambda x: Jacobian(push(x))
        elif request.vjp:
            pull = self._product(request.vjp, "The VJP", self.outputs, self.inputs)
            self.claimed = lambda x: self._from_pullback(pull(x))
        else:
            return self._first_by_autodiff()
        self.witness = self._find_witness()
        return self.claimed(self.x)

    def _wrap(self, function: Function, role: str, budget: Budget) -> UserFunction:
        return UserFunction(
            function, role, self.inputs, self.request.args, self.request.wrt, budget
        )

    def _value_of(self, result: Any) -> Any:
        return result[0] if self._returns_both else result

    def _read(self, result: Any) -> np.ndarray:
        value = self.outputs.flatten(self._value_of(result))
        return value if self._mix is None else np.array([self._mix @ value])

    def _read_jacobian(self, result: Any) -> Jacobian:
        return read_jacobian(result, self.inputs, self.outputs)

    def _settled(self, function: Function, role: str, vector: Layout | None = None) -> Function:
        """Wrap a derivative, which need not be written for the same library as f."""
        wrapped = self._wrap(function, role, Budget())

        def call(x: np.ndarray, v: np.ndarray | None = None) -> Any:
            with wrapped.dialect.context():
                return wrapped(x, *([vector.build(v, wrapped.dialect.array)] if vector else []))

        wrapped.settle(
            lambda: call(self.x, vector and np.ones(vector.size)), self._f.dialect.library
        )
        return call

    def _product(
        self, function: Function, role: str, takes: Layout, gives: Layout
    ) -> Callable[[np.ndarray], Product]:
        call = self._settled(function, role, takes)

        def product(x: np.ndarray, v: np.ndarray) -> np.ndarray:
            return join(read_arrays(call(x, v), gives), gives)[0]

        self._check_linear(partial(product, self.x), takes.size, f"{role} is")
        return lambda x: partial(product, x)

    def _check_linear(self, product: Product, size: int, subject: str) -> None:
        """Unit vectors alone would pass a backward that ignores the gradient coming into it."""
        v = self.rng.uniform(0.6, 1, size)
        once, doubled = product(v), product(-2 * v)
        if np.abs(doubled + 2 * once).max() > 1e-3 * np.abs(once).max() and np.array_equal(
            once, product(v)
        ):
            raise NotLinear(
                f"{subject} not proportional to the vector coming in: by the chain rule, every "
                "term must be multiplied by that vector (grad_output), exactly once."
            )

    def _from_pullback(self, pull: Product) -> Jacobian:
        if self._mix is None:
            return Jacobian.of_pullback(pull, self.outputs.size)
        return Jacobian.of_matrix(pull(self._mix)[None])

    def _autodiff(self, dialect: Dialect, x: np.ndarray, *, as_witness: bool) -> Product:
        return pullback(self._f, dialect, x, self.outputs, self._value_of, as_witness=as_witness)

    def _dialect_for(self, library: str) -> Dialect:
        own = self._f.dialect
        return own if own.library == library else Dialect(library, own.dtype)

    def _first_by_autodiff(self) -> Jacobian:
        """With no derivative given, check f's own backward pass."""
        if self._framework == "numpy":
            raise InputError(
                "There is no derivative to check. Pass one as grad (--grad on the command line), "
                "or have f return (value, gradient), or write f in PyTorch or JAX."
            )
        pull_at = partial(self._autodiff, self._dialect_for(self._framework), as_witness=False)
        self.claimed = lambda x: self._from_pullback(pull_at(x))
        try:
            pull = pull_at(self.x)
            self._check_linear(pull, self.outputs.size, "The backward pass is")
        except (OutOfCalls, NotLinear):
            raise
        except Exception as error:
            if "shape" in str(error):
                raise WrongShape(f"The backward pass returns the wrong shape. {error}") from error
            raise self._f.failure(error, "The backward pass") from error
        return self._from_pullback(pull)

    def _find_witness(self) -> Derivative | None:
        """Autodiff can testify if f is written for a framework, or for any array namespace."""
        library = "jax" if self._f.is_portable else self._framework
        if library == "numpy" or self.f.size > MOST_PULLBACKS:
            return None
        dialect = self._dialect_for(library)
        return lambda x: self._from_pullback(self._autodiff(dialect, x, as_witness=True))


def _first_framework(*things: Any) -> str:
    return next((name for name in map(library_of, things) if name != "numpy"), "numpy")


def _is_pair(result: Any) -> bool:
    return isinstance(result, tuple | list) and len(result) == 2


def _name_of_x(request: Request) -> str:
    """Use f's own word for it, such as theta."""
    with suppress(IndexError):
        parameter = list(parameters_of(request.f).values())[request.wrt]
        if parameter.kind is not parameter.VAR_POSITIONAL:
            return parameter.name
    return "x"


def _check_point(x: np.ndarray, layout: Layout) -> None:
    if not len(x):
        raise InputError(f"{layout.name} is empty, so there is nothing to differentiate.")
    if not np.isfinite(x).all():
        entry = int(np.argmin(np.isfinite(x)))
        raise InputError(f"{layout.locate(entry)[0]} is {x[entry]}. Check at a finite point.")
