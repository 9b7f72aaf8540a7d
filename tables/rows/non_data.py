"""Remove the rows among the data that are not data: blanks, headings and footnotes."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import compress

import numpy as np

from ..arrays import is_text, unpacked
from ..cells import Kind, as_text, fold, kind_of
from ..table import Table, count, listing


def without_non_data(table: Table) -> Table:
    empty, headings = [], []
    rows = _rows_without_numbers(table)
    trailing = {row for n, row in enumerate(reversed(rows), 1) if row == len(table) - n}
    for row in rows:
        keys = [fold(as_text(cells[row])) for cells in table.columns]
        if not any(keys):
            empty.append(row)
        elif _is_heading(keys, table, is_trailing=row in trailing):
            headings.append(row)
    inner = [row for n, row in enumerate(empty) if row != len(table) - len(empty) + n]
    if table.reading.predicting and table.lines is not None:
        # Every row is owed an answer. A blank line is a row only within a table of one column.
        empty = empty[len(inner) :] if len(table.columns) == 1 else empty
        blank = set(table.short_lines(table.lines[empty]) if table.short_lines and empty else ())
        empty = [row for row in empty if table.lines[row] in blank]
    if headings:
        table.notes.append(f"Skipped {table.place(headings)}: text among the data.")
    if inner:
        table.notes.append(f"Skipped {count(len(inner), 'empty row')} ({table.place(inner)}).")
    return table.without(empty + headings)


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
        table.notes.append(f"Too few cells on {listing('line', lines)}, so all count as missing.")


def _rows_without_numbers(table: Table) -> list[int]:
    rows = np.arange(len(table))
    for cells in sorted(table.columns, key=is_text):  # cheapest first
        if is_text(cells):
            texts = [as_text(cell) for cell in cells[rows]]
            is_value = {text: kind_of(text) is Kind.VALUE for text in set(texts)}
            rows = rows[np.flatnonzero([not is_value[text] for text in texts])]
        else:
            rows = rows[np.isnan(cells[rows])]
    return rows.tolist()


def _is_heading(keys: list[str], table: Table, *, is_trailing: bool) -> bool:
    """Tell a repeated header, a section title or a footnote from a row with missing values."""
    filled = [key for key in keys if key]
    if filled == [fold(name) for name in table.header or () if fold(name)]:
        return True
    above = [list(map(as_text, cells[:100])) for cells in compress(table.columns, keys)]
    kinds = [Counter(map(kind_of, texts)) for texts in above]
    labels = sum(n[Kind.VALUE] < n[Kind.WORD] + n[Kind.NUMBERLIKE] for n in kinds)
    # Two labels may be a feature and a target. One may stand among numbers, as "3+" does.
    is_example = labels > 1 or (labels and len(filled) > 1 and " " not in "".join(filled))
    if is_example or kind_of(filled[0]) is Kind.MISSING:
        return False
    if re.match(r"#+(\s|$)|```" if labels else "#|```", filled[0]):  # "#1 red" may be a label
        return len(filled) < len(keys) or len(keys) == 1
    if 2 * len(filled) > len(keys) or (labels and table.reading.may_use_one_column):
        return False
    if table.reading.predicting:  # only a footnote: any other row is owed an answer or an error
        return is_trailing and kinds[0][Kind.VALUE] > 0 and " " in filled[0]
    return not labels or list(map(fold, above[0])).count(filled[0]) <= 1
