"""What the user asked to have checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from ...core.model import Model
from ...core.support.errors import InputError

Function = Callable[..., Any]


@dataclass(frozen=True)
class Request:
    """Mostly the arguments of `check_gradient`."""

    f: Any
    x: Any
    derivatives: Mapping[str, Any]  # those of grad, jvp, vjp and backward that were given
    args: Sequence[Any] = ()
    wrt: int = 0
    bounds: Any = None
    order: int = 1
    names: Sequence[str] | None = None  # for the entries of a flat x
    parts: Mapping[str, tuple[int, ...]] | None = None  # the shapes that a flat x is cut into
    symbol: str | None = None  # for x, in place of f's own word
    framework: str | None = None  # whose arrays to give f, where f would take any
    unpacked: bool = False  # x is a tuple of several arguments
    fixes_numbers: bool = False  # those of them that are plain numbers are constants
    is_backward: bool = False  # f is a backward pass, so every output must be differentiable
    as_given: bool = False  # f changes with dtype or strides, so float64 cannot stand in for x
    is_x_ours: bool = False  # we chose x, so it counts for no more than any other point

    def validate(self) -> None:
        if not callable(self.f):
            raise InputError(f"f must be a function, but it is {self.f!r:.60}.")
        if len(self.derivatives) > 1:
            raise InputError(f"Pass one derivative, not {' and '.join(self.derivatives)}.")
        for name, function in self.derivatives.items():
            if not callable(function) and not (name == "grad" and function is True):
                raise InputError(
                    f"{name} must be a function, since it is also tried at other points, but it "
                    f"is {function!r:.60}. The order is check_gradient(f, grad, x)."
                )
        if self.x is None:
            raise InputError("Pass x, the point at which to check: check_gradient(f, grad, x).")
        if not isinstance(self.wrt, Integral) or not 0 <= self.wrt <= len(self.args):
            raise InputError(
                f"wrt is x's position among f's arguments, so from 0 to {len(self.args)} here, "
                f"but it is {self.wrt!r}. Pass the other arguments in args."
            )
        if self.order not in (1, 2):
            raise InputError(f"order must be 1 or 2, but it is {self.order!r}.")


def is_model(f: Any) -> bool:
    return isinstance(f, Model) or (isinstance(f, type) and issubclass(f, Model))
