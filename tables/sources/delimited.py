"""Read delimited text into a table whose every row has its cells in the right columns."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...core.support.errors import InputError
from ..arrays import is_packed, is_text
from ..cells import Kind, as_text, is_date, kind_of
from ..rows.layout import HEAD_ROWS, Row, TableShape
from ..rows.non_data import without_non_data
from ..table import Reading, Table, count
from .separators import GAPS, SPACES, choose_separator, split_rows
from .text import Text, detect_encoding, too_many_cells, unclosed_quote

_COMMON_MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", "#N/A")
_HEAD_CELLS = 20_000  # fewer rows of a wide table say as much
_PLAIN_NUMBER = {  # by decimal mark
    ".": re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII),
    ",": re.compile(r"[-+]?(\d+(,\d+)?|,\d+)([eE][-+]?\d+)?", re.ASCII),
    None: re.compile(r"[-+]?\d+", re.ASCII),
}


def read_delimited(content: Path | bytes, source: str, reading: Reading) -> Table:
    text = Text(content, source, detect_encoding(content, source, reading.encoding))
    sep = choose_separator(text.opening, reading)
    layout = TableShape(list(_head_rows(text, sep, reading.skip)), source, reading)
    decimal = layout.decimal or reading.known_decimal

    columns = _parse(text, sep, layout, decimal)
    lines = _first_lines(columns, layout, text, sep)
    header = layout.header and _header_cells(layout.header, layout.width, text, sep)
    table = Table(source, columns, header, lines, decimal, sep, layout.notes, reading, is_file=True)
    table.short_lines = partial(_short_lines, text, sep, layout.width)
    if text.encoding == "cp1252" and reading.encoding is None:
        table.notes.append("Read as Western Windows text; if names look wrong, pass --encoding.")

    return _fit_header(without_non_data(table), layout, sep)


def _head_rows(text: Text, sep: str, skip: int) -> Iterator[Row]:
    line = rows = cells_seen = 0
    with text.open() as lines:
        try:
            for line, cells in split_rows(lines, sep):
                yield Row(line, cells)
                if line > skip and any(cells):
                    rows, cells_seen = rows + 1, cells_seen + len(cells)
                if rows >= HEAD_ROWS or (rows >= 10 and cells_seen > _HEAD_CELLS):
                    return
        except csv.Error:  # a cell that never ends
            raise unclosed_quote(text.source, line + 1) from None


def _parse(text: Text, sep: str, layout: TableShape, decimal: str | None) -> list[np.ndarray]:
    """Return floats for the columns of plain numbers, and the text of all the others."""
    width = max(len(row.cells) for row in [*layout.body, layout.header] if row)
    # Among new rows "NA" may be a label that training saw, even beside labels that are numbers.
    missing = ("",) if layout.reading.predicting else _COMMON_MISSING
    # Between semicolons either mark may group thousands, so "1.200" needs a closer look.
    plain = _PLAIN_NUMBER[decimal or (None if sep == ";" else ".")]
    cells = [(j, cell) for row in layout.body for j, cell in enumerate(row.cells)]
    texts = {j for j, cell in cells if cell not in missing and not plain.fullmatch(cell.strip())}
    # A column that opens with nothing but "NA" may hold labels.
    texts |= {j for j, cell in cells if cell} - {j for j, cell in cells if cell not in missing}
    dtype: Any = {j: object if j in texts else float for j in range(width)}
    simple = sep != GAPS and sep.isascii()
    if not texts and not any(cell in missing for _, cell in cells):
        dtype = float  # pandas then fills one matrix, which can serve as X without a copy
    for j in texts if simple else ():
        filled = [cell for column, cell in cells if column == j and cell not in missing]
        if filled and all(map(is_date, filled)):  # a string for each would add half to the time
            dtype[j] = f"S{max(map(len, filled)) + 8}"

    read = partial(
        text.read_csv,
        first_line=layout.body[0].line,
        sep=sep,
        engine="c" if simple else "python",
        names=range(width),
        skip_blank_lines=False,  # so that rows keep step with line numbers
        skipinitialspace=any(f"{sep} " in line for line in text.opening),  # a third slower
        decimal=decimal or ".",
        na_values={j: ("",) if j in texts else missing for j in range(width)},
        keep_default_na=False,
    )
    with suppress(ValueError):
        columns = _arrays(read(dtype=dtype))
        # A packed cell that fills its whole width may have been cut short.
        if not any(is_packed(c) and c[:, None].view(np.uint8)[:, -1].any() for c in columns):
            return columns
    # Further down, a column of numbers or dates holds something else.
    return _arrays(read(dtype=dict.fromkeys(texts, object), low_memory=not simple))


def _arrays(frame: pd.DataFrame) -> list[np.ndarray]:
    kinds = {"i": float, "u": float, "f": float, "S": None}
    return [column.to_numpy(kinds.get(column.dtype.kind, object)) for _, column in frame.items()]


def _first_lines(columns: list[np.ndarray], layout: TableShape, text: Text, sep: str) -> np.ndarray:
    """Return the line on which each row starts. A quoted cell may span several."""
    first = layout.body[0].line
    lines = np.arange(first, first + len(columns[0]))
    if not any(line.count('"') % 2 for line in text.opening):
        return lines
    texts = [[as_text(cell) for cell in cells] for cells in columns if is_text(cells)]
    for cells in texts:
        lines[1:] += np.cumsum([cell.count("\n") for cell in cells[:-1]], dtype=int)
    for row, cell in (pair for cells in texts for pair in enumerate(cells)):
        if "\n" in cell and _holds_rows(cell, layout.width, sep):
            raise unclosed_quote(text.source, lines[row])
    return lines


def _holds_rows(cell: str, width: int, sep: str) -> bool:
    """Tell whether two stray quotation marks have swallowed the rows between them."""
    inner = [line.split(sep if len(sep) == 1 else None) for line in cell.splitlines()]
    # The first and last pieces make up one row between them.
    rows = [inner[0] + inner[-1][1:], *inner[1:-1]]
    return all(len(row) == width and Kind.VALUE in map(kind_of, row) for row in rows)


def _header_cells(header: Row, width: int, text: Text, sep: str) -> list[str]:
    cells = header.cells
    if sep == SPACES and len(cells) > width:
        line = text.opening[header.line - 1].lstrip("#% ")
        splits = (next(split_rows([line], gap))[1] for gap in (SPACES, GAPS))
        cells = next((split for split in splits if len(split) == width), None)
        if cells is None:
            raise InputError(
                f"{text.source}, line {header.line}: {len(header.cells)} names stand "
                f"above {count(width, 'column')}. Put quotes around names with spaces, "
                f"or pass --skip {header.line} to do without them."
            )
    first = re.sub(r"^# +(?!of )(?=\S)", "", cells[0])  # numpy.savetxt writes "# x,y"
    return [re.sub(r"^'(.+)'$", r"\1", cell) for cell in [first, *cells[1:]]]


def _short_lines(text: Text, sep: str, width: int, numbers: np.ndarray) -> list[int]:
    """Return those of the numbered lines that have too few cells, which pandas pads in silence."""
    wanted = np.zeros(numbers[-1], bool)
    wanted[numbers - 1] = True
    with text.open() as lines:
        chosen = zip(numbers, compress(lines, wanted.tobytes()), strict=False)
        whole = ((n, line) for n, line in chosen if line.count('"') % 2 == 0)
        return [n for n, line in whole if len(next(split_rows([line], sep))[1]) < width]


def _fit_header(table: Table, layout: TableShape, sep: str) -> Table:
    """Give the table as many names as columns, or refuse the row that has too many cells."""
    assert table.lines is not None
    header = None if table.header is None else list(table.header)
    if header and len(header) == layout.width - 1 and _has_row_names(table, layout.width, sep):
        header.insert(0, "")
    width = len(header) if header else layout.width
    # Where every row ends in a separator, one cell too many slides into that empty last column.
    ends = [row.cells[-1].strip() for row in layout.body if len(row.cells) == layout.width]
    for row in () if any(ends) or (header and header[-1].strip()) else layout.body:
        if any(cell.strip() for cell in row.cells[layout.width - 1 :]):
            raise too_many_cells(table.source, row.line, len(row.cells), layout.width)
    for position in reversed(range(width, len(table.columns))):
        cells = table.columns[position]
        for row in np.flatnonzero(~pd.isna(cells)):
            if as_text(cells[row]).strip():
                raise too_many_cells(table.source, table.lines[row], position + 1, width)
    return replace(table, header=header, columns=table.columns[:width])


def _has_row_names(table: Table, width: int, sep: str) -> bool:
    """Tell whether R wrote this table: it gives the column of row names no cell in the header."""
    first = table.columns[0]
    if pd.isna(table.columns[width - 1]).all():
        return False  # only a separator at the end of each row
    if is_text(first):
        return sep != "," and len(set(first)) == len(first)
    return bool(first[0] == 1 and (np.diff(first) > 0).all() and (first % 1 == 0).all())
