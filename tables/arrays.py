"""Check and arrange large arrays of numbers without copying them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..core.support.errors import InputError

_BLOCK = 2**16  # entries


def as_floats(array: np.ndarray) -> np.ndarray:
    return array if array.dtype in (np.float32, np.float64) else array.astype(float)


def view_side_by_side(columns: Sequence[np.ndarray]) -> np.ndarray | None:
    """Return the columns as a matrix without a copy, if they already lie so in one array."""
    first = columns[0]
    steps = {b.ctypes.data - a.ctypes.data for a, b in pairwise(columns)}
    one_array = all(c.base is first.base and c.flags.contiguous for c in columns)
    if first.base is None or not one_array or len(steps) != 1 or min(steps) < first.nbytes:
        return None
    return as_strided(first, (len(first), len(columns)), (first.itemsize, steps.pop()))


def surely_finite(array: np.ndarray) -> bool:
    """A sum is finite only if every term is, and BLAS adds at the speed of memory."""
    with np.errstate(all="ignore"):
        # For one column, waking BLAS's threads costs more than they save.
        if array.ndim > 1 and (array.flags.c_contiguous or array.flags.f_contiguous):
            flat = array.ravel("K")
            return bool(np.isfinite(flat @ flat))
        return bool(np.isfinite(array.sum()))


def incomplete_rows(X: np.ndarray, names: Sequence[str], source: str) -> np.ndarray:
    """Return the indices of the rows of a matrix that hold NaN. Refuse inf."""
    if surely_finite(X):
        return np.empty(0, int)

    found, step = [], max(1, _BLOCK // X.shape[1])
    for start in range(0, len(X), step):
        rows = start + np.flatnonzero(~np.isfinite(X[start : start + step]).all(axis=1))
        if len(infinite := np.argwhere(np.isinf(X[rows]))):
            row, column = infinite[0]
            raise InputError(
                f"{source}, row {rows[row] + 1}, column {names[column]!r}: the value is infinite. "
                "Correct it, or make it NaN to drop the row."
            )
        found.append(rows)
    return np.concatenate(found)
