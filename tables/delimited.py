"""Read delimited text. chardet names the encoding, and pandas parses the rows."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import pandas as pd

from ..core.errors import InputError
from .cells import Kind, as_text, kind_of
from .layout import HEAD_CELLS, HEAD_ROWS, Layout, Row, find_layout
from .separators import GAPS, SPACES, choose_separator, split_rows
from .strays import without_stray_rows
from .table import Reading, Table, count

_HEAD_BYTES = 2**21
# Left to choose among all code pages, detectors take "300 €" for Hebrew.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_COMMON_MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", "#N/A")
_PLAIN_NUMBER = {mark: re.compile(rf"[-+]?\d*[{mark}]?\d*([eE][-+]?\d+)?") for mark in ".,"}


@dataclass(frozen=True)
class _Text:
    content: Path | bytes
    source: str
    encoding: str

    def open(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(open_binary(self.content), self.encoding, "backslashreplace")


def open_binary(content: Path | bytes) -> io.BufferedReader | io.BytesIO:
    return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)


def read_delimited(content: Path | bytes, source: str, reading: Reading) -> Table:
    text = _Text(content, source, _encoding(content, source, reading))
    with text.open() as lines:
        opening = "".join(lines.readlines(_HEAD_BYTES // 8) + lines.readlines(1))
    sep = choose_separator(opening, reading)
    with text.open() as lines:
        head = list(_head_rows(lines, sep, source, reading))
    layout = find_layout(head, source, reading)
    decimal = layout.decimal or reading.known_decimal

    columns = _parse(text, sep, head, layout, decimal or ".", reading)
    lines = _line_numbers(columns, layout, sep, source)
    header = _header_cells(layout, opening, sep, source)
    table = Table(source, columns, header, lines, decimal, layout.notes)
    if text.encoding == "cp1252" and reading.encoding is None:
        table.notes.append("Read as Western Windows text; if names look wrong, pass --encoding.")

    table = without_stray_rows(table, keep_doubtful=reading.predicting)
    _blank_short_rows(table, layout.width, text, sep)
    _fit_header(table, layout, sep)
    return table


def _encoding(content: Path | bytes, source: str, reading: Reading) -> str:
    with open_binary(content) as file:
        head = file.read(_HEAD_BYTES)
    name = (
        reading.encoding
        or chardet.detect(head, max_bytes=_HEAD_BYTES, include_encodings=_ENCODINGS)["encoding"]
    )
    if name is None:
        raise InputError(
            f"{source} is a binary file, not a table. Unpack it, or save it as CSV, .xlsx, .npy "
            "or .npz. If it is text after all, name its encoding with --encoding."
        )
    try:
        "".encode(name)
    except LookupError:
        raise InputError(f"There is no text encoding {name!r}. Try utf-8 or cp1252.") from None
    return "utf-8" if name == "ascii" else codecs.lookup(name).name


def _head_rows(lines: io.TextIOWrapper, sep: str, source: str, reading: Reading) -> Iterator[Row]:
    line = rows = cells_seen = 0
    try:
        for line, cells in split_rows(lines, sep):
            yield Row(line, cells)
            if line > reading.skip and any(cells):
                rows, cells_seen = rows + 1, cells_seen + len(cells)
            if rows >= HEAD_ROWS or (rows >= 10 and cells_seen > HEAD_CELLS):
                return
    except csv.Error:
        raise InputError(
            f"{source}, line {line + 1}: a cell never ends. Look for an unclosed quotation mark."
        ) from None


def _parse(
    text: _Text, sep: str, head: list[Row], layout: Layout, decimal: str, reading: Reading
) -> list[np.ndarray]:
    """Return floats for the columns of plain numbers, and the text of all the others."""
    rows = [*layout.body, *([layout.header] if layout.header else [])]
    width = max(len(row.cells) for row in rows)
    # A row of "NA" is owed a prediction and an empty row is not, so then they must differ.
    missing = ("",) if reading.predicting else _COMMON_MISSING
    texts = {
        j
        for row in layout.body
        for j, cell in enumerate(row.cells)
        if cell not in missing and not _PLAIN_NUMBER[decimal].fullmatch(cell.strip())
    }

    def read(**options: Any) -> pd.DataFrame:
        return pd.read_csv(
            text.content if isinstance(text.content, Path) else io.BytesIO(text.content),
            sep=sep,
            engine="python" if sep == GAPS or not sep.isascii() else "c",
            header=None,
            names=range(width),
            skiprows=head.index(layout.body[0]),
            skip_blank_lines=False,  # so that rows keep step with line numbers
            skipinitialspace=True,
            decimal=decimal,
            na_values=missing,
            keep_default_na=False,
            encoding=text.encoding,
            encoding_errors="backslashreplace",
            compression=None,
            **options,
        )

    try:
        try:
            frame = read(dtype={j: object if j in texts else float for j in range(width)})
        except pd.errors.ParserError:
            raise
        except ValueError:  # further down, a column of numbers holds something else
            whole = {} if sep == GAPS or not sep.isascii() else {"low_memory": False}
            frame = read(dtype=dict.fromkeys(texts, object), **whole)
    except pd.errors.ParserError as error:
        raise _explain(error, text.source, layout.width) from None
    return [
        column.to_numpy(float if column.dtype.kind in "iuf" else object)
        for _, column in frame.items()
    ]


def _explain(error: Exception, source: str, width: int) -> InputError:
    if found := re.search(r"in line (\d+), saw (\d+)", str(error)):
        return _too_long(source, int(found[1]), int(found[2]), width)
    if found := re.search(r"inside string starting at row (\d+)", str(error)):
        return _unclosed_quote(source, int(found[1]) + 1)
    return InputError(f"Cannot read {source} as a table: {str(error).strip()}")


def _too_long(source: str, line: int, cells: int, width: int) -> InputError:
    return InputError(
        f"{source}, line {line}: {count(cells, 'cell')}, where the table has {width}. Put quotes "
        "around a cell that holds the separator, or name the right separator with --sep."
    )


def _unclosed_quote(source: str, line: int) -> InputError:
    return InputError(
        f"{source}, line {line}: a quotation mark is never closed. Close or remove it."
    )


def _line_numbers(columns: list[np.ndarray], layout: Layout, sep: str, source: str) -> np.ndarray:
    first = layout.body[0].line
    lines = np.arange(first, first + len(columns[0]))
    broken = [(row, cell) for row in layout.body for cell in row.cells if "\n" in cell]
    for row, cell in broken:
        inner = split_rows(cell.split("\n")[1:], sep)
        if any(
            len(cells) == layout.width and Kind.VALUE in map(kind_of, cells) for _, cells in inner
        ):
            raise _unclosed_quote(source, row.line)  # it has swallowed whole rows
    for cells in columns if broken else ():
        if cells.dtype == object:
            lines[1:] += np.cumsum([as_text(cell).count("\n") for cell in cells[:-1]], dtype=int)
    return lines


def _header_cells(layout: Layout, opening: str, sep: str, source: str) -> list[str] | None:
    if layout.header is None:
        return None
    cells = layout.header.cells
    if sep == SPACES and len(cells) > layout.width:
        line = opening.split("\n")[layout.header.line - 1].lstrip("#% ")
        splits = (next(split_rows([line], gap))[1] for gap in (SPACES, GAPS))
        cells = next((split for split in splits if len(split) == layout.width), None)
        if cells is None:
            raise InputError(
                f"{source}, line {layout.header.line}: {len(layout.header.cells)} names stand "
                f"above {count(layout.width, 'column')}. Put quotes around names with spaces, "
                f"or pass --skip {layout.header.line} to do without them."
            )
    return [re.sub(r"^# +(?!of )(?=\S)", "", cells[0]), *cells[1:]]  # as numpy.savetxt writes


def _blank_short_rows(table: Table, width: int, text: _Text, sep: str) -> None:
    """Distrust a row that has lost a cell: its values may stand in the wrong columns.

    pandas pads such a row in silence, so count the cells of those that end in a missing value.
    """
    assert table.lines is not None
    last = table.columns[width - 1]
    if width == 1 or (last.dtype == object and table.columns[width - 2].dtype != object):
        return  # had a remark moved left, its neighbour would not be all numbers
    suspects = np.flatnonzero(pd.isna(last))
    if not len(suspects):
        return
    wanted = np.zeros(table.lines[suspects[-1]], bool)
    wanted[table.lines[suspects] - 1] = True
    with text.open() as lines:
        short = [
            row
            for row, line in zip(suspects, compress(lines, wanted.tobytes()), strict=False)
            if line.count('"') % 2 == 0 and len(next(split_rows([line], sep))[1]) < width
        ]
    if short:
        table.notes.append(f"Too few cells on {table.place(short)}, so all count as missing.")
        table.columns = [cells.copy() for cells in table.columns]
        for cells in table.columns:
            cells[short] = np.nan


def _fit_header(table: Table, layout: Layout, sep: str) -> None:
    """Give the table as many names as columns, or refuse the row that has too many cells."""
    assert table.lines is not None
    header = None if table.header is None else list(table.header)
    if header and len(header) == layout.width - 1 and _has_row_names(table, layout.width, sep):
        header.insert(0, "")
    width = len(header) if header else layout.width
    for position in reversed(range(width, len(table.columns))):
        cells = table.columns[position]
        for row in np.flatnonzero(~pd.isna(cells)):
            if as_text(cells[row]).strip():
                raise _too_long(table.source, table.lines[row], position + 1, width)
    table.header, table.columns = header, table.columns[:width]


def _has_row_names(table: Table, width: int, sep: str) -> bool:
    """Tell whether R wrote this table: it gives the column of row names no cell in the header."""
    first = table.columns[0]
    if pd.isna(table.columns[width - 1]).all():
        return False  # only a separator at the end of each row
    if first.dtype == object:
        return sep != "," and len(set(first)) == len(first)
    return bool(first[0] == 1 and (np.diff(first) > 0).all() and (first % 1 == 0).all())
