"""The function to minimise."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from .layout import Array, Layout, Nest
from .support.nests import numpy_copy, read_start
from .support.usercode import function_name, parameter_names, require_functions

Function = Callable[..., Any]


class Objective:
    """A function of a nest of arrays, and the point from which to start.

    function(params, *args, xp)  returns one number, using operators and the array namespace `xp`
    gradient(params, *args)      is derived by hand, in NumPy, and returns the structure of params
    torch, jax (params, *args)   are native versions, used there in place of `function`

    A trainer sees all of this as J(θ), where θ is the parameters joined into one vector.
    """

    def __init__(
        self,
        function: Function | None,
        start: Nest,
        gradient: Function | None = None,
        args: tuple[Any, ...] = (),
        torch: Function | None = None,
        jax: Function | None = None,
    ) -> None:
        first = require_functions(function=function, torch=torch, jax=jax, gradient=gradient)
        self.function, self.gradient, self.torch, self.jax = function, gradient, torch, jax
        self.name = function_name(first)
        self.layout = Layout(start := read_start(start), *parameter_names(first)[:1])
        self.start = start
        self.args = tuple(args) if isinstance(args, tuple | list) else (args,)
        self.dtype = np.dtype(np.float64)
        self._takes_xp = "xp" in parameter_names(first)

    def loss(self, theta: Array, *args: Any, xp: Any) -> Array:
        """Return J(θ), in the framework of `xp`."""
        assert self.function is not None
        namespace = {"xp": xp} if self._takes_xp else {}
        return self.function(self.layout.unflatten(theta), *args, **namespace)

    def hand_gradient(self, theta: np.ndarray, *args: Any) -> np.ndarray:
        """Return ∇J(θ), as one vector."""
        assert self.gradient is not None
        return self.layout.flatten(self.gradient(self.layout.unflatten(theta.copy()), *args))

    def initial_theta(self) -> np.ndarray:
        return self.layout.flatten(self.start)

    def arguments(self) -> tuple[Any, ...]:
        """Return a copy of `args`, with its arrays in NumPy and in this objective's dtype."""
        return numpy_copy(self.args, self.dtype)

    def for_framework(self, name: str) -> Self:
        """Return this objective with the framework's native version, if any, as its function."""
        native = {"torch": self.torch, "jax": self.jax}.get(name)
        return self if native is None else self.with_function(native)

    def with_function(self, function: Function) -> Self:
        return self.replace(function=function, _takes_xp="xp" in parameter_names(function))

    def astype(self, dtype: DTypeLike) -> Self:
        return self.replace(dtype=np.dtype(dtype))

    def replace(self, **attributes: Any) -> Self:
        changed = copy(self)
        vars(changed).update(attributes)
        return changed

    def __repr__(self) -> str:
        return f"<Objective {self.name} of {self.layout.size:,} parameters>"
