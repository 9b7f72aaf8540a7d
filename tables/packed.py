"""Columns of dates, held as fixed-width bytes until someone needs their text.

Dates are usually left out. Making a Python string of each would add half to a file's reading time.
"""

import numpy as np

from .cells import as_text, is_date

_SPARE = 8  # bytes beyond the longest date seen


def packing_for(cells: list[str]) -> str | None:
    """Return the dtype for a column that starts with these cells, if they are all dates."""
    return f"S{max(map(len, cells)) + _SPARE}" if all(map(is_date, cells)) else None


def is_packed(cells: np.ndarray) -> bool:
    return cells.dtype.kind == "S"


def is_text(cells: np.ndarray) -> bool:
    return cells.dtype.kind in "OS"


def may_be_cut_short(cells: np.ndarray) -> bool:
    """Say whether any packed cell fills its whole width."""
    return is_packed(cells) and bool(cells[:, None].view(np.uint8)[:, -1].any())


def unpacked(cells: np.ndarray) -> np.ndarray:
    if not is_packed(cells):
        return cells
    return np.array([as_text(cell) or np.nan for cell in cells.tolist()], object)
