"""Arrays as text, cut down to what a reader can take in."""

import numpy as np

from ...teach.explain.notation import number

SIDE = 6  # the most rows, and columns, that are written out
WIDTH = 44  # characters, which fit on a phone


def in_full(array: np.ndarray) -> str:
    """Write a number, a vector on one line, or a matrix with a line per row."""
    if array.ndim == 0 or array.size == 0:
        return in_brief(array)
    rows = array.reshape(-1, array.shape[-1])
    columns = next(n for n in range(SIDE, 0, -1) if len(_lines(rows, n)[0]) <= WIDTH)
    is_cut = len(rows) > SIDE or rows.shape[1] > columns or array.ndim > 2
    return "\n".join(_lines(rows, columns) + [f"{shape(array)} in all"] * is_cut)


def in_brief(array: np.ndarray, width: int = 40, digits: int = 4) -> str:
    """Write one line of at most `width` characters: a vector's first entries, or a shape."""
    if array.ndim == 0:
        return _entry(array, digits)
    if array.size not in array.shape:
        return shape(array)
    entries = [_entry(value, digits) for value in array.ravel()[:width]]
    for shown in range(len(entries), 0, -1):
        text = f"[{'  '.join([*entries[:shown], *'…' * (shown < array.size)])}]"
        if len(text) <= width:
            return text
    return shape(array)


def shape(array: np.ndarray) -> str:
    if array.ndim == 1:
        return f"{array.size} numbers"
    return f"{' × '.join(map(str, array.shape))} numbers"


def _lines(rows: np.ndarray, columns: int) -> list[str]:
    cells = [[*map(_entry, row[:columns]), *"…" * (len(row) > columns)] for row in rows[:SIDE]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [f"[{'  '.join(map(str.rjust, row, widths))}]" for row in cells]


def _entry(value: np.generic | np.ndarray, digits: int = 4) -> str:
    return str(value).lower() if value.dtype == bool else number(value.item(), digits)
