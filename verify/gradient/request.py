"""What the user asked to have checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from ...core.support.errors import InputError

Function = Callable[..., Any]


@dataclass(frozen=True)
class Request:
    """Mostly the arguments of `check_gradient`."""

    f: Function
    grad: Function | bool | None
    x: Any
    jvp: Function | None = None
    vjp: Function | None = None
    args: Sequence[Any] = ()
    wrt: int = 0
    bounds: Any = None
    names: Sequence[str] | None = None  # for the entries of a flat x
    parts: Mapping[str, tuple[int, ...]] | None = None  # the shapes that a flat x is cut into
    symbol: str | None = None  # for x, in place of f's own word
    library: str | None = None  # whose arrays to give f, where f would take any

    @property
    def derivatives(self) -> dict[str, Any]:
        offered = {"grad": self.grad, "jvp": self.jvp, "vjp": self.vjp}
        return {name: function for name, function in offered.items() if function is not None}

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
