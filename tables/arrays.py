"""Check and arrange large columns and matrices without copying them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..core.support.errors import InputError
from .cells import as_text

Rows = np.ndarray | slice  # those that are kept; a slice of them all saves a copy
_BLOCK = 2**16  # entries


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


def incomplete_rows(X: np.ndarray, names: Sequence[str], source: str) -> np.ndarray | None:
    """Flag the rows of a matrix that hold NaN, unless none does. Refuse inf."""
    if surely_finite(X):
        return None
    incomplete, step = np.empty(len(X), bool), max(1, _BLOCK // X.shape[1])
    for start in range(0, len(X), step):
        incomplete[start : start + step] = np.isnan(block := X[start : start + step]).any(axis=1)
        for row, column in np.argwhere(np.isinf(block)):
            place = f"{source}, row {start + row + 1}, column {names[column]!r}"
            raise InputError(f"{place}: the value is infinite. Correct it, or make it NaN.")
    return incomplete


def is_text(cells: np.ndarray) -> bool:
    return cells.dtype.kind in "OS"


def is_packed(cells: np.ndarray) -> bool:
    """Dates are usually left out, so they stay fixed-width bytes until their text is needed."""
    return cells.dtype.kind == "S"


def unpacked(cells: np.ndarray) -> np.ndarray:
    if not is_packed(cells):
        return cells
    return np.array([as_text(cell) or np.nan for cell in cells.tolist()], object)
