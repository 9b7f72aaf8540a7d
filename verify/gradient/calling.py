"""Call the user's functions with the kind of array they want, and count the calls."""

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from ...core.support.constants import EPS
from ...core.support.errors import InputError
from ...core.support.usercode import blame
from .layout import Layout, is_branch, real_array


class OutOfCalls(Exception):
    """The budget of calls to f is spent."""


@dataclass
class Budget:
    limit: float = np.inf
    spent: int = 0
    reserved: int = 0

    def spend(self) -> None:
        if self.spent + self.reserved >= self.limit:
            raise OutOfCalls
        self.spent += 1


def library_of(value: Any) -> str:
    """Name the library that an array or a function belongs to, without importing any."""
    owner = getattr(value, "__self__", value)  # `Function.apply` belongs to its class
    lineage = (owner if isinstance(owner, type) else type(owner)).__mro__
    roots = {kind.__module__.partition(".")[0] for kind in lineage}
    return "torch" if "torch" in roots else "jax" if roots & {"jax", "jaxlib"} else "numpy"


def parameters_of(function: Any) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except (TypeError, ValueError):  # compiled code may have no signature
        return {}


@dataclass(frozen=True)
class Dialect:
    """A way to hand arrays to a function."""

    library: str
    dtype: str = "float64"
    converts_args: bool = True

    def array(self, values: np.ndarray) -> Any:
        """Return a copy, which the function is free to overwrite."""
        values = np.array(values, dtype=self.dtype if values.dtype.kind == "f" else None, order="C")
        if self.library == "torch":
            return import_module("torch").from_numpy(values)
        return import_module("jax").numpy.asarray(values) if self.library == "jax" else values[()]

    def argument(self, value: Any) -> Any:
        """Bring an extra argument into this library, if it is an array from another."""
        is_array = isinstance(value, np.ndarray) or library_of(value) != "numpy"
        at_home = library_of(value) == self.library != "torch"  # torch also wants one dtype
        if self.converts_args and is_array and hasattr(value, "shape") and not at_home:
            return self.array(real_array(value, "An argument"))
        return value

    def context(self) -> AbstractContextManager[Any]:
        """JAX cuts float64 to float32 unless told otherwise, even on being given NumPy arrays."""
        jax = import_module("jax") if self.library == "jax" else sys.modules.get("jax")
        return jax.enable_x64(True) if jax and self.dtype == "float64" else nullcontext()


def dialects(first: str, layout: Layout, strictly: bool) -> Iterator[Dialect]:
    """List the ways to try, best first: even a float32 x is better checked in float64."""
    for library in dict.fromkeys([first, "numpy", "torch", "jax"][: 1 if strictly else None]):
        if library == first or library in sys.modules:  # nobody wants one that is not imported
            yield Dialect(library)
            if library == "torch":
                yield Dialect(library, converts_args=False)
            if library != "numpy" or layout.eps > EPS:
                yield Dialect(library, "float32")


class UserFunction:
    """One of the user's functions, as a function of flat x."""

    def __init__(
        self,
        function: Callable[..., Any],
        role: str,
        layout: Layout,
        args: Sequence[Any],
        wrt: int,
        budget: Budget,
    ) -> None:
        self.function, self.role, self.layout = function, role, layout
        self.args, self.wrt, self.budget = args, wrt, budget
        self.dialect = Dialect("numpy")
        self.takes_xp = "xp" in parameters_of(function)
        self.spreads = _takes_parts_separately(function, layout, len(args))
        self.code = getattr(
            inspect.unwrap(getattr(function, "forward", function)), "__code__", None
        )
        if isinstance(function, type) and library_of(function) == "torch":
            self.function = function.apply  # pyright: ignore[reportAttributeAccessIssue]

    @property
    def is_portable(self) -> bool:
        """Whether the function is written against an array namespace, not against one library."""
        names = self.code.co_names if self.code else ()
        return self.takes_xp or any("array_namespace" in name for name in names)

    def __call__(self, x: np.ndarray, *vectors: Any) -> Any:
        with self.dialect.context():
            return self.apply(self.dialect, self.layout.build(x, self.dialect.array), *vectors)

    def apply(self, dialect: Dialect, x: Any, *vectors: Any) -> Any:
        """Call the function with x in its place. A product's vector comes straight after x."""
        self.budget.spend()
        args = [dialect.argument(arg) for arg in self.args]
        args[self.wrt : self.wrt] = [*(x if self.spreads else [x]), *vectors]
        try:
            return self.function(*args, **({"xp": _namespace(dialect)} if self.takes_xp else {}))
        except SystemExit as stop:  # its status would pass for our verdict
            raise ValueError("it called sys.exit").with_traceback(stop.__traceback__) from stop

    def settle(self, first_call: Callable[[], Any], library: str) -> Any:
        """Make the first call in each dialect until one works, and keep that one."""
        failures = []
        for dialect in dialects(library, self.layout, strictly=self.takes_xp):
            self.dialect = dialect
            try:
                return first_call()
            except OutOfCalls:
                raise
            except Exception as error:
                failures.append(error)
                if not _may_be_about_types(error):
                    break
        # A complaint about being given NumPy arrays would hide the function's real trouble.
        error = next((e for e in failures if "ndarray" not in str(e)), failures[0])
        raise self.failure(error, self.role) from error

    def failure(self, error: Exception, role: str) -> InputError:
        return InputError(
            f"{role} failed at the point to be checked. "
            f"{blame(error, self.code and self.code.co_filename)}\n"
            "Fix that, or check the point and the extra arguments."
        )


def _may_be_about_types(error: Exception) -> bool:
    return isinstance(error, TypeError | AttributeError | RuntimeError) or "type" in str(error)


def _namespace(dialect: Dialect) -> Any:
    from array_api_compat import array_namespace

    return array_namespace(dialect.array(np.zeros(1)))


def _takes_parts_separately(function: Any, layout: Layout, extras: int) -> bool:
    """A framework's operation of several inputs is given a tuple x as f(a, b), not f((a, b))."""
    if library_of(function) == "numpy" or not isinstance(layout.example, list | tuple):
        return False
    owner = getattr(function, "__self__", function)
    if isinstance(owner, type):  # a torch.autograd.Function tracks no tensor inside a tuple
        return is_branch(layout.example) or isinstance(layout.example, tuple)
    required = [p for p in parameters_of(function).values() if p.default is p.empty]
    return len(required) == len(layout.example) + extras and len(layout.example) > 1
