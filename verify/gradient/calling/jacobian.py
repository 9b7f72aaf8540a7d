"""A derivative at one point, whichever form it came in: gradient, Jacobian, JVP or VJP."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....core.layout import StructureError, is_container
from ....core.support.cached import cached_property
from ....core.support.constants import EPS
from ....core.support.errors import InputError
from ..differences.derivative import Claim
from ..differences.line import LineFunction, rounded
from .arguments import Arguments
from .nests import Outputs, as_numpy, dtype_of, eps_of, is_array

MOST_ELEMENTS = 4_000_000  # of a Jacobian that is worth holding in full
FLOAT32_EPS = eps_of("float32")
# Relative differences below this are never faults: one float32 constant would cause them.
FINEST = 2e-7


class Malformed(Exception):
    """A derivative that cannot be right, whatever its values. That is a verdict, not bad input."""

    def __init__(self, sentence: str, mistake: str = "shape") -> None:
        super().__init__(sentence)
        self.mistake = mistake


@dataclass(frozen=True, eq=False)
class Jacobian:
    """J, with a row for each output of f and a column for each entry of x."""

    times: Callable[[np.ndarray], np.ndarray]  # v -> J v
    columns: int
    matrix: np.ndarray | None = None
    declared_eps: float = EPS

    @classmethod
    def of_matrix(cls, matrix: np.ndarray, eps: float = EPS) -> "Jacobian":
        return cls(matrix.__matmul__, matrix.shape[1], matrix, eps)

    def along(self, line: LineFunction) -> Claim:
        if self.matrix is None:
            value = self.times(line.vector())
            return Claim(value, np.abs(value), self._precision)
        columns = self.matrix[:, line.entries]
        value = columns @ line.direction
        size = np.fmax(np.abs(value), np.hypot.reduce(columns * line.direction, axis=1))
        return Claim(value, size, self._precision)

    @cached_property
    def sample(self) -> np.ndarray:
        """The matrix or, where there is none, its product with one irregular vector."""
        if self.matrix is not None:
            return self.matrix
        vector = rounded(np.cos(2.4 * np.arange(self.columns)), eps_of("bfloat16"))
        return self.times(vector)[:, None]

    @cached_property
    def eps(self) -> float:
        """Spot float32 results held in float64: they fit 24 bits, yet are not round like 1.5."""
        first_has_more_bits = math.frexp(self.sample.flat[0])[0] * 2**24 % 1 > 0
        if not first_has_more_bits:
            some = self.sample[np.isfinite(self.sample) & (self.sample != 0)][:1000]
            fractions = np.frexp(some)[0]
            if not (fractions * 2**24 % 1).any() and (fractions * 2**12 % 1).any():
                return max(self.declared_eps, FLOAT32_EPS)
        return self.declared_eps

    @property
    def _precision(self) -> float:
        """A float32 sum is off by several roundings. Half precision is summed in float32."""
        return max(FINEST, (16 if self.eps <= FLOAT32_EPS else 4) * self.eps)


def read_jacobian(result: Any, arguments: Arguments, outputs: Outputs) -> Jacobian:
    """Read what the user's gradient or Jacobian function returned."""
    layout, m, n = arguments.layout, outputs.layout.size, len(arguments.x)
    is_complex = any(outputs.layout.is_complex)
    if is_complex and (any(layout.is_complex) or len(outputs.layout.shapes) > 1):
        raise InputError(
            "f has complex outputs, for which a Jacobian has no one convention. Pass a product "
            "as jvp or vjp, or make f real."
        )
    if hasattr(result, "toarray") and m * n <= MOST_ELEMENTS:
        result = result.toarray()
    if hasattr(result, "toarray") or hasattr(result, "matvec"):  # sparse, or a LinearOperator
        _fit_shape(np.broadcast_to(0.0, result.shape), (m,), (n,), arguments.symbol)
        eps = eps_of(np.dtype(result.dtype).name)
        return Jacobian(lambda v: np.ravel(result @ v).astype(float), n, declared_eps=eps)

    arrays, eps = read_arrays(result, arguments)
    shape = outputs.layout.shapes[0] if is_complex else outputs.shape
    if math.prod(shape) > 1 and len(arrays) == 1 and arrays[0].shape == layout.shapes[0] == shape:
        diagonal = arrays[0].ravel()  # the derivative of an elementwise function
        if m * n > MOST_ELEMENTS:
            return Jacobian(lambda v: outputs.layout.join([diagonal * v]), n, declared_eps=eps)
        arrays = [np.diag(diagonal)]
    if is_complex:
        halves = [[np.real(array) for array in arrays], [np.imag(array) for array in arrays]]
        return Jacobian.of_matrix(np.vstack([join(h, arguments, shape) for h in halves]), eps)
    return Jacobian.of_matrix(join(arrays, arguments, shape), eps)


def read_arrays(result: Any, arguments: Arguments) -> tuple[list[np.ndarray], float]:
    """Return the arrays of a derivative that should have x's structure, and their precision."""
    if result is None:
        raise InputError("The gradient is None. Is a `return` missing?")
    try:
        leaves = arguments.pick(result)
    except StructureError as error:
        raise Malformed(f"The gradient has the wrong shape: {error}") from error
    arrays = []
    for name, leaf in zip(arguments.layout.names, leaves, strict=True):
        if leaf is None:
            raise Malformed(
                f"The gradient for {name} is None, so that derivative is never filled in. "
                "An input that needs no gradient goes in args."
            )
        try:
            arrays.append(as_numpy(leaf, "The gradient"))
        except InputError as error:
            if not is_container(leaf):
                raise
            raise Malformed(
                f"The gradient has the wrong shape: it has parts, but {name} is one array."
            ) from error
    pairs = zip(leaves, arrays, strict=True)
    return arrays, max(eps_of(dtype_of(leaf if is_array(leaf) else a)) for leaf, a in pairs)


def join(
    arrays: list[np.ndarray], arguments: Arguments, leading: tuple[int, ...] = ()
) -> np.ndarray:
    """Lay each array's derivative side by side, in one new float64 matrix."""
    layout = arguments.layout
    parts = zip(arrays, layout.shapes, layout.names, strict=True)
    try:
        return layout.join([_fit_shape(a, leading, shape, name) for a, shape, name in parts])
    except StructureError as error:
        sentence = "The gradient for a real input is complex: take its real part."
        raise Malformed(sentence, "other") from error


def _fit_shape(
    array: np.ndarray, leading: tuple[int, ...], shape: tuple[int, ...], name: str
) -> np.ndarray:
    """Return a derivative of `leading` outputs by `shape` inputs as a matrix, or say what's off."""
    m, n = math.prod(leading), math.prod(shape)
    accepted = [leading + shape, shape if m == 1 else (m, n)]
    if array.shape in accepted or (n == 1 and array.size == m):
        return array.reshape(m, n)
    transposed = array.shape[::-1] in accepted
    advice = (
        "it is transposed" if transposed else "look for a sum over the wrong axis, or broadcasting"
    )
    raise Malformed(
        f"The derivative for {name} has the wrong shape, {array.shape} where "
        f"{accepted[0]} is needed: {advice}.",
        "permuted" if transposed else "shape",
    )
