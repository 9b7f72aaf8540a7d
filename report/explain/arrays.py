"""Arrays as text, cut down to what a reader can take in, and never down to their zeros."""

from itertools import groupby

import numpy as np

from ...teach.explain.notation import number

SIDE = 6  # the most rows, and columns, of a matrix that are written out
LENGTH = 24  # the same for a vector
WIDTH = 64  # characters


def in_full(array: np.ndarray) -> str:
    """Write a number, a vector on one line, or a matrix with a line per row."""
    if array.ndim == 0 or array.size == 0:
        return in_brief(array)
    if array.ndim == 1:
        entries = _with_zeros_counted(array, 4, len(array) > 12)
        text = _bracketed(entries, LENGTH)
        return text if len(entries) <= LENGTH else f"{text}\n{shape(array)} in all"
    rows = array.reshape(-1, array.shape[-1])
    top, left = np.argwhere(rows)[0] if rows.any() else (0, 0)
    top, left = (start if start >= SIDE else 0 for start in (top, left))
    window = rows[top : top + SIDE, left:]
    columns = next(n for n in range(SIDE, 0, -1) if len(_lines(window, n)[0]) <= WIDTH)
    is_cut = len(rows) > SIDE or rows.shape[1] > columns or array.ndim > 2
    where = f", here from [{top}, {left}]" if top or left else ""
    return "\n".join(_lines(window, columns) + [f"{shape(array)} in all{where}"] * is_cut)


def in_brief(array: np.ndarray, width: int = 40, digits: int = 4) -> str:
    """Write one line of at most `width` characters: the first entries, after a matrix's shape."""
    if array.ndim == 0:
        return _entry(array, digits)
    size = "×".join(map(str, array.shape)) + " " if array.ndim > 1 else ""
    whole = _bracketed([_entry(value, digits) for value in array.ravel()[:width]], width)
    if len(size + whole) <= width:
        return size + whole
    entries = _with_zeros_counted(array.ravel(), digits, True)
    texts = (size + _bracketed(entries, shown) for shown in range(min(width, len(entries)), 0, -1))
    return next((text for text in texts if len(text) <= width), shape(array))


def in_part(matrix: np.ndarray, known: np.ndarray) -> str:
    """Write the corner of a matrix that is being filled, with a dot for what is not yet known."""
    cells = np.where(known, matrix.astype(object), "·")
    return "\n".join(_lines(cells[:SIDE], SIDE) + [f"{shape(matrix)} in all"] * (len(cells) > SIDE))


def shape(array: np.ndarray) -> str:
    return f"{' × '.join(map(str, array.shape))} numbers"


def _with_zeros_counted(vector: np.ndarray, digits: int, counts: bool) -> list[str]:
    entries = []
    for is_zero, group in groupby(vector, lambda value: value == 0 and vector.dtype != bool):
        run = [*group]
        if is_zero and counts and len(run) > 2:
            entries.append(f"{len(run)} zeros")
        else:
            entries += [_entry(value, digits) for value in run[: LENGTH + 1]]
        if len(entries) > LENGTH:
            break
    return entries


def _bracketed(entries: list[str], most: int) -> str:
    return f"[{'  '.join([*entries[:most], *'…' * (len(entries) > most)])}]"


def _lines(rows: np.ndarray, columns: int) -> list[str]:
    cells = [[*map(_entry, row[:columns]), *"…" * (len(row) > columns)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [f"[{'  '.join(map(str.rjust, row, widths))}]" for row in cells]


def _entry(value: np.generic | np.ndarray | str, digits: int = 4) -> str:
    if isinstance(value, str):
        return value
    item = np.asarray(value).item()
    return str(item).lower() if isinstance(item, bool) else number(item, digits)
