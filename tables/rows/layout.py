"""Find the header and the first data row among the opening rows of a text file or a sheet.

The evidence is the columns that hold values (numbers or dates): a header has words there.
"""

import re
from collections import Counter

import numpy as np

from ...core.support.errors import InputError
from ..cells import Kind, fold, kind_of, parse_numeral
from ..table import Reading, listing

HEAD_ROWS = 300  # the header must stand within these

_COMMENT_MARKS = ("#", "%", "//")
_UNIT = re.compile(r"[(\[].*[)\]]|[-%$€£]|°.?|[kcm]?[mg][23]?|\w{1,3}/\w{1,3}|units?|usd|eur|years")


class Row:
    def __init__(self, line: int, cells: list[str]) -> None:
        self.line, self.cells = line, cells
        self.kinds = [kind_of(cell) for cell in cells]
        self.words = {(j, fold(c)) for j, c in enumerate(cells) if self.kinds[j] is Kind.WORD}
        self.filled = len(cells) - self.kinds.count(Kind.EMPTY)
        self.is_comment = Kind.WORD in self.kinds[:1] and fold(cells[0]).startswith(_COMMENT_MARKS)

    def number(self, position: int) -> float:
        numeral = parse_numeral("".join(self.cells[position : position + 1]))
        return numeral.value(numeral.shows or ".") if numeral else np.nan

    def is_units(self) -> bool:
        return 2 * sum(bool(_UNIT.fullmatch(fold(cell))) for cell in self.cells) > self.filled


class TableShape:
    """The header, the data rows among those examined (`body`), and their usual `width`."""

    def __init__(self, head: list[Row], source: str, reading: Reading) -> None:
        self.source, self.reading, self.notes = source, reading, []
        self.rows = rows = [row for row in head if row.filled and row.line > reading.skip]
        if not rows:
            raise InputError(f"{source} is empty. It needs a table with one row per example.")
        data = [row for row in rows if {Kind.VALUE, Kind.NUMBERLIKE} & set(row.kinds)] or rows
        lengths = Counter(len(row.cells) for row in data)
        self.width = max(lengths, key=lambda length: (lengths[length], length))
        self.usually_filled = sorted(row.filled for row in data)[len(data) // 2]
        tally = Counter((j, kind) for row in data for j, kind in enumerate(row.kinds))
        values = [tally[j, Kind.VALUE] + tally[j, Kind.NUMBERLIKE] for j in range(self.width)]
        self.value_columns = {j for j, n in enumerate(values) if n >= max(tally[j, Kind.WORD], 1)}

        self.header, start = self._find_header()
        self.body = rows[start:]
        if reading.predicting:  # a first row of empty cells is owed an answer too
            above = rows[start - 1].line if start else reading.skip
            self.body = [row for row in head if row.line > above and (row.cells or self.width == 1)]
        if not any(row.cells for row in self.body):
            raise InputError(f"{source} has no data rows below line {rows[-1].line}.")
        dashes = {cell.strip() for cell in self.body[0].cells} - {""} == {"-"}
        if reading.predicting and self.header and dashes:
            problem = "may be a row of units or of missing values. Delete it, or write NA in it"
            raise InputError(f"Line {self.body[0].line} of {source} {problem}.")
        if skipped := [row.line for row in rows[:start] if row is not self.header]:
            self.notes.append(f"Skipped {listing('line', skipped)}: text above the data.")
        if self.header is None:
            self.notes.append("There is no header, so the columns are x1, x2, … by position.")
        # A comma comes first, since a decimal point is understood either way.
        self.decimal = reading.decimal or next(filter(self._shows_decimal_mark, ",."), None)

    def _find_header(self) -> tuple[Row | None, int]:
        """Return the header, if there is one, and the index of the first data row."""
        rows, reading, needed = self.rows, self.reading, self.reading.known_names
        full = [i for i, row in enumerate(rows) if self._is_full(row)]
        first_data = next((i for i in full if self._is_plain_data(rows[i])), len(rows))
        candidates = [i for i in full if i < first_data and self._is_names(rows[i])]
        known = [i for i in full[:20] if needed and needed <= set(map(fold, rows[i].cells))]
        top = next((i for i, row in enumerate(rows) if not self._is_title(row)), 0)
        # The line above may be a header that has too few names.
        partial = top > 0 and len(rows[top - 1].words) > 1 and not rows[top - 1].is_comment

        def rank(i: int) -> tuple:
            # Of two like rows, the upper is a title, unless the lower could be data with one typo.
            row, place = rows[i], i if len(self.value_columns) > 1 else -i
            names = {*map(fold, row.cells)} - {""}
            return not row.is_comment, not row.is_units(), len(names), place

        if known:
            at = known[0]
        elif reading.header is False or (reading.predicting and not self.value_columns):
            return None, top
        elif candidates or reading.header:
            at = max(candidates, key=rank, default=top - partial)
        else:
            if not reading.had_header:  # or its names would have been recognised
                self._refuse_doubtful_start(top, partial)
            return None, top
        below = range(at + 1, max(first_data, at + 1))
        return rows[at], next((i for i in below if not self._extends_header(rows[i])), below.stop)

    def _value_kinds(self, row: Row) -> Counter[Kind]:
        return Counter(kind for j, kind in enumerate(row.kinds) if j in self.value_columns)

    def _recurring(self, row: Row) -> set[int]:
        """Return the columns in which this row's word occurs again, outside a repeated header."""
        below = [other.words for other in self.rows if other.line > row.line]
        below = [words for words in below if words != row.words or len(words) < max(2, row.filled)]
        return {j for words in below for j, _ in words & row.words}

    def _is_full(self, row: Row) -> bool:
        return 2 * row.filled > self.usually_filled

    def _is_names(self, row: Row) -> bool:
        if not self.value_columns:
            return 2 * len(self._recurring(row)) < len(row.words)
        kinds = self._value_kinds(row)
        is_code = 0 < kinds[Kind.WORD] <= 2 and self.value_columns & self._recurring(row)
        return kinds[Kind.WORD] > kinds[Kind.VALUE] and not is_code

    def _is_data(self, row: Row) -> bool:
        filled = self._value_kinds(row).keys() - {Kind.EMPTY, Kind.MISSING}
        return bool(filled or not self.value_columns) and not self._is_names(row)

    def _is_plain_data(self, row: Row) -> bool:
        """Tell data from export details such as "Rows:, 365", which mix a word with a value."""
        return self._is_data(row) and not self._value_kinds(row)[Kind.WORD] and not row.is_comment

    def _is_title(self, row: Row) -> bool:
        if row.is_comment and 0 in self.value_columns:
            return True
        may_lack_values = self.reading.predicting or self.reading.header is False
        if may_lack_values and len(row.cells) == self.width:
            return row.kinds[0] is Kind.WORD and 0 in self.value_columns and not self._is_full(row)
        return not self._is_full(row) and not self._is_data(row)

    def _extends_header(self, row: Row) -> bool:
        """Tell whether a row between the header and the data holds units, a rule or more names."""
        kinds = self._value_kinds(row)
        is_rule = all(re.fullmatch(r"[-=:]{3,}|", cell.strip()) for cell in row.cells)
        is_units = kinds[Kind.WORD] > 0 and row.is_units()
        is_names = kinds[Kind.WORD] > 1 and not self.reading.predicting
        return not kinds[Kind.VALUE] and (is_rule or is_units or is_names)

    def _refuse_doubtful_start(self, top: int, partial: bool) -> None:
        """Before saying that there is no header, make sure that nothing could be one."""
        above, row, below = self.rows[top - 1], self.rows[top], self.rows[top + 1 :]
        columns = zip(*(map(fold, other.cells) for other in [row, *below]), strict=False)
        is_new = (key not in rest and 2 * len(set(rest)) <= len(rest) for key, *rest in columns)
        if partial and above.line == row.line - 1:
            row, reason = above, f"it names only {above.filled} of {self.width} columns"
        elif self._value_kinds(row)[Kind.WORD] or (not self.value_columns and any(is_new)):
            reason = "it has words unlike the cells below, but looks like data too"
        elif _numbers_may_be_names(row, below[:50]):
            reason = "its numbers are like column names, and unlike those below"
        else:
            return
        raise InputError(
            f"Line {row.line} of {self.source} may or may not be a header: {reason} "
            f"({', '.join(row.cells[:5])}). Say which with --header or --no-header, "
            f"or pass --skip {row.line} if it is a title."
        )

    def _shows_decimal_mark(self, mark: str) -> bool:
        numerals = (parse_numeral(cell) for row in self.body for cell in row.cells if mark in cell)
        return any(numeral and numeral.shows == mark for numeral in numerals)


def _numbers_may_be_names(first: Row, below: list[Row]) -> bool:
    """Tell whether the first row could be years, wavelengths, or pandas' 0, 1, 2, …"""
    columns = [j for j in range(len(first.cells)) if not np.isnan(first.number(j))]
    names, has_label = np.array([first.number(j) for j in columns]), len(columns) < len(first.cells)
    if not columns or not below:
        return False
    data = np.array([[row.number(j) for j in columns] for row in below])
    has_fractions = len(data) > 1 and np.mean(data > np.floor(data)) > 0.6
    is_pandas = len(names) > 1 and not first.words and [*names] == [*range(len(names))]
    if is_pandas and len(first.cells) == 2:  # 0,1 also opens many a series or table of flags
        is_series = all(np.diff([0, *data[:, 0]]) > 0) and not has_fractions
        is_pandas = not is_series and [0, 1] not in data.tolist()

    def is_sequence(row: np.ndarray) -> bool:
        years = len(row) > 1 and all((row >= 1800) & (row <= 2100) & (row == row.round()))
        is_long = len(row) + has_label > 3 and row[1] != row[0]
        return years or (is_long and np.allclose(np.diff(row), row[1] - row[0]))

    if is_pandas or (is_sequence(names) and 2 * sum(map(is_sequence, data)) < len(data)):
        return True
    low, high = np.fmin.reduce(data), np.fmax.reduce(data)
    is_far = len(data) > 3 and np.mean((names < 2 * low - high) | (names > 2 * high - low)) > 0.5
    is_whole = not any("." in first.cells[j] for j in columns) and all(names == names.round())
    is_whole &= len(names) + has_label > 2 and has_fractions
    return bool((is_far or is_whole) and (all(np.diff(names) > 0) or all(np.diff(names) < 0)))
