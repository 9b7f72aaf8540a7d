"""A derivative at one point, whichever form it came in: gradient, Jacobian, JVP or VJP."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.support.cached import cached_property
from ...core.support.constants import EPS
from .layout import Layout, WrongShape, fit_shape, is_branch, precision, real_array
from .objective import Line
from .slope import TOLERANCE, Claim

Product = Callable[[np.ndarray], np.ndarray]

MOST_ELEMENTS = 4_000_000  # of a Jacobian that is worth holding in full
FLOAT32_EPS = float(np.finfo(np.float32).eps)


@dataclass(frozen=True, eq=False)
class Jacobian:
    """J, with a row for each output of f and a column for each entry of x."""

    times: Product  # v -> J v
    matrix: np.ndarray | None = None
    declared_eps: float = EPS

    @classmethod
    def of_matrix(cls, matrix: np.ndarray, eps: float = EPS) -> "Jacobian":
        return cls(matrix.__matmul__, matrix, eps)

    @classmethod
    def of_pullback(cls, pull: Product, outputs: int) -> "Jacobian":
        """Build J from u -> uᵀJ, one row at a time."""
        return cls.of_matrix(np.array([pull(u) for u in np.eye(outputs)]))

    def along(self, line: Line) -> Claim:
        if self.matrix is None:
            slope = self.times(line.vector())
            return Claim(slope, _tolerance(max(self.declared_eps, _apparent_eps(slope))))
        return Claim(self.matrix[:, line.entries] @ line.direction, _tolerance(self.eps))

    @cached_property
    def eps(self) -> float:
        hidden = EPS if self.matrix is None else _apparent_eps(self.matrix)
        return max(self.declared_eps, hidden)


def _tolerance(eps: float) -> float:
    return max(TOLERANCE, min(16 * eps, 4e-3))  # a float32 sum is off by several roundings


def _apparent_eps(values: np.ndarray) -> float:
    """Spot float32 results held in float64: they fit 24 bits, yet are not round like 1.5."""
    fractions = np.frexp(values[np.isfinite(values)])[0]
    fits_24, fits_12 = (not np.any(np.ldexp(fractions, bits) % 1) for bits in (24, 12))
    return FLOAT32_EPS if fits_24 and not fits_12 else EPS


def read_jacobian(result: Any, inputs: Layout, outputs: Layout) -> Jacobian:
    """Read what the user's gradient or Jacobian function returned."""
    m, n = outputs.size, inputs.size
    if hasattr(result, "toarray") and m * n <= MOST_ELEMENTS:
        result = result.toarray()
    if hasattr(result, "toarray") or hasattr(result, "matvec"):  # sparse, or a LinearOperator
        fit_shape(np.broadcast_to(0.0, result.shape), (m,), (n,), inputs.name)
        eps = precision(real_array(np.zeros(0, result.dtype), "The Jacobian"))
        return Jacobian(lambda v: np.ravel(result @ v).astype(float), declared_eps=eps)

    arrays = read_arrays(result, inputs)
    eps = max(map(precision, arrays))
    if not is_branch(inputs.example) and m > 1 and arrays[0].shape == inputs.shape == outputs.shape:
        diagonal = arrays[0].astype(float).ravel()  # the derivative of an elementwise function
        if m * n <= MOST_ELEMENTS:
            return Jacobian.of_matrix(np.diag(diagonal), eps)
        return Jacobian(diagonal.__mul__, declared_eps=eps)
    return Jacobian.of_matrix(join(arrays, inputs, outputs.shape), eps)


def read_arrays(result: Any, layout: Layout) -> list[np.ndarray]:
    """Return the arrays of a derivative that should have a layout's structure."""
    if result is not None and is_branch(result) and not is_branch(layout.example):
        try:
            result = real_array(result, "The gradient")  # such as a list of a Jacobian's rows
        except ValueError as error:
            raise WrongShape(
                f"The gradient has the wrong shape: it has parts, but {layout.name} is one array."
            ) from error
    leaves = [None] if result is None else layout.leaves(result)
    return [real_array(leaf, "The gradient") for leaf in leaves]


def join(arrays: list[np.ndarray], layout: Layout, leading: tuple[int, ...] = ()) -> np.ndarray:
    """Lay each part's derivative side by side, in one new float64 matrix."""
    parts = zip(arrays, layout.parts, strict=True)
    return np.hstack([fit_shape(a, leading, p.shape, p.name) for a, p in parts], dtype=float)
