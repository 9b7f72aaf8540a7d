"""Remove the rows among the data that are not data: blanks, headings, footnotes and totals."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from ...core.support.errors import InputError
from ..cells import Kind, as_text, fold, kind_of, parse_numeral
from ..columns.numerals import read_numbers
from ..packed import is_text, unpacked
from ..table import Reading, Table, count, listing

_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|totale|totaal|suma|итого|合计|合計):?")
_MEAN = re.compile(r"(mean|average|avg|median):?")


def without_stray_rows(table: Table, reading: Reading) -> Table:
    """Among new rows, a lone label stays a row: it is owed a prediction."""
    empty, headings = [], []
    for row in _rows_without_numbers(table):
        keys = _keys(table, row)
        if not any(keys):
            empty.append(row)
        elif _is_heading(keys, table, keep_doubtful=reading.predicting):
            headings.append(row)
    if headings:
        table.notes.append(f"Skipped {table.place(headings)}: text among the data.")
    if inner := [row for n, row in enumerate(reversed(empty), 1) if row != len(table) - n]:
        table.notes.append(
            f"Skipped {count(len(inner), 'empty row')} ({table.place(inner[::-1])})."
        )
    table = _without(table, empty + headings)

    while len(table) > 2 and (_is_labelled_summary(table) or _adds_up(table, reading)):
        table.notes.append(f"Skipped {table.place([-1])}: it sums up the rows above.")
        table = _without(table, [len(table) - 1])
    return table


def blank_short_rows(table: Table, used: Collection[int | None]) -> None:
    """Make every value missing in a row that lost a cell: the rest may be in the wrong columns.

    Such a row ends in a missing value, so it needs a look only if the last column is not used.
    """
    if table.short_lines is None or table.lines is None or len(table.columns) - 1 in used:
        return
    others, last = table.columns[:-1], table.all_columns()[-1].cells
    if others and is_text(last) and not is_text(others[-1]):
        last = others[-1]  # a closing remark may be left off: had it moved left, we would see it
    suspects = np.flatnonzero(last != last)
    if len(suspects) and (lines := table.short_lines(table.lines[suspects])):
        short = np.isin(table.lines, lines)
        table.columns[:] = [np.where(short, np.nan, unpacked(cells)) for cells in table.columns]
        table.notes.append(
            f"Too few cells on {listing('line', lines)}, so all of them count as missing."
        )


def _without(table: Table, rows: list[int]) -> Table:
    remaining = len(table) - len(rows)
    keep = slice(remaining)  # a view, when only the last rows go
    if rows and min(rows) < remaining:
        keep = np.delete(np.arange(len(table)), rows)
    lines = None if table.lines is None else table.lines[keep]
    return replace(table, columns=[cells[keep] for cells in table.columns], lines=lines)


def _keys(table: Table, row: int) -> list[str]:
    return [fold(as_text(cells[row])) for cells in table.columns]


def _rows_without_numbers(table: Table) -> list[int]:
    rows = None
    for cells in sorted(table.columns, key=is_text):  # cheapest first
        candidates = cells if rows is None else cells[rows]
        if is_text(cells):
            texts = [as_text(cell) for cell in candidates]
            is_value = {text: kind_of(text) is Kind.VALUE for text in set(texts)}
            found = np.flatnonzero([not is_value[text] for text in texts])
        else:
            found = np.flatnonzero(np.isnan(candidates))
        rows = found if rows is None else rows[found]
    return [] if rows is None else rows.tolist()


def _is_heading(keys: list[str], table: Table, keep_doubtful: bool) -> bool:
    """Tell a repeated header, a section title or a footnote from a row with missing values."""
    filled = [key for key in keys if key]
    if filled == [fold(name) for name in table.header or () if fold(name)]:
        return True
    if filled[0].startswith(("#", "```")) and kind_of(filled[0]) is Kind.WORD:
        return len(filled) < len(keys) or len(keys) == 1
    if kind_of(filled[0]) is Kind.MISSING or 2 * len(filled) > len(keys):
        return False
    cells = table.columns[keys.index(filled[0])]
    above = [as_text(cell) for cell in cells[:100]]
    if 2 * sum(kind_of(text) is Kind.VALUE for text in above) >= len(above):
        return True
    return not keep_doubtful and [fold(text) for text in above].count(filled[0]) <= 1


def _is_labelled_summary(table: Table) -> bool:
    keys = _keys(table, len(table) - 1)
    label = next((key for key in keys if key and kind_of(key) is not Kind.VALUE), "")
    if not (_TOTAL.fullmatch(label) or _MEAN.fullmatch(label)):
        return False
    position = keys.index(label)
    labels = [fold(as_text(cell)) for cell in table.columns[position][-1000:-1]]
    # "Average" is also a grade, but not among dates, nor in a column where nothing else repeats.
    no_grade = _TOTAL.fullmatch(label) is not None or len(set(labels)) == len(labels)
    leads = not any(keys[:position])
    return label not in labels and (kind_of(labels[0]) is Kind.VALUE or (leads and no_grade))


def _adds_up(table: Table, reading: Reading) -> bool:
    """Tell whether the last row is the sum of the others, whatever its label."""
    if len(table) < 5:
        return False
    needed = 2 if all(_keys(table, len(table) - 1)) else 1
    plain = [c for c in table.columns if c.dtype.kind == "f" and np.isfinite(c[-1])]
    # Numbers held as text are slow to read, and may be percentages, which do not add up.
    spelled = _spelled_numbers(table, reading) if len(plain) < needed else ()
    stands_out = []
    for values in chain(plain, spelled):
        above, last = values[:-1], values[-1]
        if not np.isclose(above.sum(where=~np.isnan(above)), last, rtol=1e-9, atol=0):
            return False
        stands_out.append(np.nanmax(abs(above), initial=0) < abs(last))
    return len(stands_out) >= needed and any(stands_out)


def _spelled_numbers(table: Table, reading: Reading) -> Iterator[np.ndarray]:
    for column, cells in zip(table.all_columns(), table.columns, strict=True):
        if cells.dtype == object and parse_numeral(as_text(cells[-1])):
            with suppress(InputError):  # raised again if the column is used
                yield read_numbers(column, reading).values
