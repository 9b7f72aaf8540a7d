"""How far rounding alone can move a side's results.

Both sides run in float64 from the same numbers, so float32's rounding enters only by the numbers
that they do not share: constants, tables and folded biases. A probe moves those by a rounding of
their dtype, and all else by float64's. The cross-check's rule turns its effect into a tolerance.
"""

from typing import Any

import numpy as np

from ...backends.checks.tolerance import UNKNOWN_SUM, Rounding
from ...core.support.constants import EPS
from .program import Program
from .sides.base import Leaf, Side, Watch

Point = dict[Leaf, np.ndarray]  # the leaves that do not have their given values

EPS32 = float(np.finfo(np.float32).eps)
LARGE = 1e3  # above this, numbers are compared by their logarithms


class Runner:
    """Runs one side, exactly or under a probe. `dtype` is the coarser of the two sides'."""

    def __init__(self, side: Side, dtype: np.dtype) -> None:
        self.side, self.eps = side, float(np.finfo(dtype).eps)
        self.others_constants = np.zeros(0)
        self.others_tables: list[np.ndarray] = []  # each is used in place of a table close to it

    def exact(self, program: Program, point: Point, watch: Watch | None = None) -> list[np.ndarray]:
        move = self._shared if self.others_tables else None
        return self.side.run(program, lambda leaf: point.get(leaf, leaf.values), move, watch)

    def probed(
        self, program: Program, point: Point, seed: int, roundings: float = 1, **options: Any
    ) -> list[np.ndarray]:
        """A negative count of roundings gives the same probe in the opposite direction."""
        # A NumPy side's constants are out of reach, so its leaves move in their place.
        moves_all = options.pop("moves_all", False) or not self.side.has_autodiff

        def leaf_moved(leaf: Leaf) -> np.ndarray:
            values = np.asarray(point.get(leaf, leaf.values), np.float64)
            is_rounded = moves_all or leaf.folded is not None
            step = max(UNKNOWN_SUM * EPS, is_rounded * self.eps / 2)
            return values * (1 + roundings * step * _signs(values, seed))

        def constant_moved(constant: Any) -> Any:
            values = np.asarray(constant := self._shared(constant), np.float64)
            if not (signs := _signs(values, seed)).any():
                return constant
            return values + np.where(signs, roundings * signs * self._uncertainty(values), 0)

        return self.side.run(program, leaf_moved, constant_moved, **options)

    def tables(self) -> list[np.ndarray]:
        """Return the constant arrays that meet the data, such as sinusoidal positions."""
        found = []

        def collect(constant: Any) -> Any:
            constant = self._shared(constant)
            if np.size(constant) > 1:
                found.append(constant)
            return constant

        self.side.run(self.side.forward, lambda leaf: leaf.values, collect)
        return found

    def constants(self, tables: list[np.ndarray]) -> np.ndarray:
        """Return the sorted magnitudes of all in this side's tables and buffers."""
        held = (leaf.values for leaf in self.side.with_role("buffer", "frozen", "constant"))
        return np.unique(np.abs(np.concatenate([[0.0], *held, *map(np.unique, tables)], axis=None)))

    def _shared(self, constant: Any) -> Any:
        """Return the other side's table if only rounding tells it from this one."""
        for table in self.others_tables:
            if table.size == np.size(constant):
                table = table.reshape(constant.shape)
                if gap_between(table, constant) <= table_error(table, self._eps_of(table)):
                    return table.copy()
        return constant

    def _eps_of(self, values: np.ndarray) -> float:
        return EPS32 if np.all(values == values.astype(np.float32)) else self.eps

    def _uncertainty(self, values: np.ndarray) -> np.ndarray:
        eps = self._eps_of(values)
        one_rounding = eps / 2 * np.abs(values)
        if values.min() == values.max():
            return one_rounding
        distance = distance_to(self.others_constants, values)
        return np.where(distance, np.clip(distance, one_rounding, table_error(values, eps)), 0)


def share_constants(a: Runner, b: Runner) -> None:
    """Give b those of a's tables that it also works out, so that their rounding adds no noise."""
    tables = a.tables()
    distinct = {x.tobytes(): x for x in tables if largest(x) < LARGE and np.any(x % 1)}  # no masks
    b.others_tables = list(distinct.values())
    a.others_constants, b.others_constants = b.constants(b.tables()), a.constants(tables)


def table_error(table: np.ndarray, eps: float) -> float:
    """Bound the error of a table such as sin(position · frequency), which grows with its length."""
    return eps * max([4, *table.shape]) * float(np.abs(table[np.isfinite(table)]).max(initial=0))


def distance_to(magnitudes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return how far each value's magnitude is from the nearest of some sorted ones."""
    padded, values = np.concatenate([[-np.inf], magnitudes, [np.inf]]), np.abs(values)
    above = np.searchsorted(padded, values).clip(1, len(padded) - 1)
    return np.fmin(padded[above] - values, values - padded[above - 1])


def tolerance(noise: float, size: float, dtype: Any = np.float64, longest_sum: int = 0) -> float:
    rounding = Rounding(np.array([noise]), np.array([min(size, LARGE)]), 1, np.dtype(dtype))
    return float(rounding.tolerance(longest_sum, UNKNOWN_SUM)[0])


def compressed(values: np.ndarray) -> np.ndarray:
    """Keep a mask's −10⁹ or −∞ from swamping the other entries, and make NaN equal to itself."""
    values = np.asarray(values)
    if values.dtype.kind == "c":
        values = np.stack([np.real(values), np.imag(values)])
    values = values.astype(np.float64, copy=False)
    if not values.size or -LARGE <= values.min() <= values.max() <= LARGE:
        return values
    size = np.maximum(np.abs(values), LARGE)
    shrunk = np.where(size > LARGE, np.sign(values) * LARGE * (1 + np.log(size / LARGE)), values)
    return np.nan_to_num(shrunk, nan=2e6, posinf=1e6, neginf=-1e6)


def largest(values: np.ndarray) -> float:
    return float(np.abs(compressed(values)).max(initial=0))


def gap_between(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.abs(compressed(first) - compressed(second)).max(initial=0))


def _signs(values: np.ndarray, seed: int) -> np.ndarray:
    """Return ±1 by a hash of each value, so that ties stay ties, and 0 for one such as 3 or 0.5."""
    multiplier = np.random.default_rng(seed).integers(2**63, dtype=np.uint64) | np.uint64(1)
    bits = np.atleast_1d(values).view(np.uint64)
    hashed = ((bits ^ bits >> np.uint64(32)) * multiplier >> np.uint64(63)).astype(np.int8)
    is_exact = (bits << np.uint64(24) == 0) | (values == np.round(values)) | np.isnan(values)
    return ((2 * hashed - 1) * ~is_exact).reshape(values.shape)
