"""Find the header and the first data row among the opening rows of a file.

The evidence is the columns that hold values (numbers or dates): a header has words there,
and a data row does not. Text files and spreadsheets share this code.
"""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ...core.support.errors import InputError
from ..cells import Kind, fold, kind_of, parse_numeral
from ..table import Reading, listing

HEAD_ROWS = 300  # the header must stand within these
HEAD_CELLS = 20_000  # fewer rows of a wide table say as much

_UNIT = re.compile(r"[(\[].*[)\]]|[-%$€£]|°.?|[kcm]?[mg][23]?|\w{1,3}/\w{1,3}|units?|usd|eur|years")
_FILLED = {Kind.VALUE, Kind.NUMBERLIKE, Kind.WORD}


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]

    @cached_property
    def kinds(self) -> list[Kind]:
        return [kind_of(cell) for cell in self.cells]

    @cached_property
    def keys(self) -> list[str]:
        return [fold(cell) for cell in self.cells]

    @property
    def filled(self) -> int:
        return sum(kind is not Kind.EMPTY for kind in self.kinds)


@dataclass(frozen=True)
class Layout:
    header: Row | None
    body: list[Row]  # the data rows among those examined
    width: int  # how many cells a data row usually has
    decimal: str | None  # the decimal mark that their numbers show
    notes: list[str]


def find_layout(rows: list[Row], source: str, reading: Reading) -> Layout:
    rows = [row for row in rows if row.filled and row.line > reading.skip]
    if not rows:
        raise InputError(f"{source} is empty. It needs a table with one row per example.")
    profile = _Profile(rows)
    header, start = _split(rows, profile, source, reading)
    if start == len(rows):
        raise InputError(f"{source} has no data rows below line {rows[-1].line}.")

    notes = []
    if skipped := [row.line for row in rows[:start] if row is not header]:
        notes.append(f"Skipped {listing('line', skipped)}: text above the data.")
    if header is None:
        notes.append("There is no header, so the columns are called x1, x2, … by position.")
    body = rows[start:]
    return Layout(header, body, profile.width, reading.decimal or _decimal_mark(body), notes)


class _Profile:
    """What the data rows look like, and so what any one row is."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        data = [row for row in rows if {Kind.VALUE, Kind.NUMBERLIKE} & set(row.kinds)] or rows
        lengths = Counter(len(row.cells) for row in data)
        self.width = max(lengths, key=lambda length: (lengths[length], length))
        tally = Counter((j, kind) for row in data for j, kind in enumerate(row.kinds))
        self.value_columns = {
            j
            for j in range(self.width)
            if tally[j, Kind.VALUE] + tally[j, Kind.NUMBERLIKE] >= max(tally[j, Kind.WORD], 1)
        }
        self.usually_filled = sorted(row.filled for row in data)[len(data) // 2]

    def votes(self, row: Row) -> Counter[Kind]:
        return Counter(kind for j, kind in enumerate(row.kinds) if j in self.value_columns)

    def is_full(self, row: Row) -> bool:
        return 2 * row.filled > self.usually_filled

    def is_names(self, row: Row) -> bool:
        votes = self.votes(row)
        if self.value_columns and votes[Kind.WORD] <= votes[Kind.VALUE]:
            return False
        return votes[Kind.WORD] > 2 or not self.recurs(row)

    def is_data(self, row: Row) -> bool:
        if not self.value_columns:
            return self.recurs(row)
        return bool(_FILLED & set(self.votes(row))) and not self.is_names(row)

    def recurs(self, row: Row) -> bool:
        """Tell whether a word of this row is also a label further down its column."""
        words = {(j, row.keys[j]) for j, kind in enumerate(row.kinds) if kind is Kind.WORD}
        below = (other for other in self.rows if other.line > row.line and other.keys != row.keys)
        return any(words.intersection(enumerate(other.keys)) for other in below)


def _split(
    rows: list[Row], profile: _Profile, source: str, reading: Reading
) -> tuple[Row | None, int]:
    """Return the header, if there is one, and the index of the first data row."""
    full = [i for i, row in enumerate(rows) if profile.is_full(row)]
    first_data = next((i for i in full if _is_plain_data(rows[i], profile)), len(rows))
    candidates = [i for i in full if i < first_data and profile.is_names(rows[i])]
    known = [i for i in full[:20] if _has_known_names(rows[i], reading)]
    untitled = next((i for i, row in enumerate(rows) if not _is_title(row, profile)), 0)

    if known:
        at = known[0]
    elif reading.header is False or (reading.predicting and not profile.value_columns):
        return None, untitled
    elif candidates:
        # Of two like rows, the upper is a title, unless the lower could be data with one typo.
        order = 1 if len(profile.value_columns) > 1 else -1
        at = max(candidates, key=lambda i: (*_merit_as_header(rows[i]), order * i))
    elif reading.header:
        at = untitled - (untitled > 0 and _has_several_words(rows[untitled - 1]))
    else:
        _refuse_doubtful_start(rows, untitled, profile, source)
        return None, untitled

    start = at + 1
    while start < min(first_data, len(rows)) and _continues_header(rows[start], profile):
        start += 1
    return rows[at], start


def _is_plain_data(row: Row, profile: _Profile) -> bool:
    """Tell data from export details such as "Rows:, 365", which mix a word with a value."""
    return profile.is_data(row) and not profile.votes(row)[Kind.WORD] and not _is_comment(row)


def _is_comment(row: Row) -> bool:
    return row.keys[0].startswith(("#", "%", "@", "//")) and row.kinds[0] is Kind.WORD


def _is_title(row: Row, profile: _Profile) -> bool:
    if _is_comment(row) and 0 in profile.value_columns:
        return True
    return not profile.is_full(row) and not profile.is_data(row)


def _has_known_names(row: Row, reading: Reading) -> bool:
    return bool(reading.known_names) and reading.known_names <= set(row.keys)


def _is_units(row: Row) -> bool:
    keys = [key for key in row.keys if key]
    return 2 * sum(_UNIT.fullmatch(key) is not None for key in keys) > len(keys)


def _merit_as_header(row: Row) -> tuple[bool, bool, int]:
    return not _is_comment(row), not _is_units(row), len(set(row.keys) - {""})


def _continues_header(row: Row, profile: _Profile) -> bool:
    """Tell whether a row between the header and the data holds units or a rule."""
    votes = profile.votes(row)
    if votes[Kind.VALUE]:
        return False
    is_rule = all(re.fullmatch(r"[-=:]{3,}|", key) for key in row.keys)
    return is_rule or votes[Kind.WORD] > 1 or (_is_units(row) and not profile.recurs(row))


def _refuse_doubtful_start(rows: list[Row], start: int, profile: _Profile, source: str) -> None:
    """Before saying that there is no header, make sure that nothing could be one."""
    first, above = rows[start], rows[start - 1]
    words = [j for j, kind in enumerate(first.kinds) if kind is Kind.WORD]
    if start and above.line == first.line - 1 and _has_several_words(above):
        row, reason = above, f"it names only {above.filled} of {profile.width} columns"
    elif profile.value_columns.intersection(words):
        row, reason = first, "it has words above columns of numbers, but looks like data too"
    elif _counts_columns(first, rows[start + 1 :]):
        row, reason = first, "its numbers count up like column names"
    else:
        return
    raise InputError(
        f"Line {row.line} of {source} may or may not be a header: {reason} "
        f"({', '.join(row.cells[:5])}). Say which with --header or --no-header, "
        f"or pass --skip {row.line} if it is a title."
    )


def _has_several_words(row: Row) -> bool:
    return row.kinds.count(Kind.WORD) > 1 and not _is_comment(row)


def _counts_columns(first: Row, below: list[Row]) -> bool:
    """Tell whether the first row alone reads 0, 1, 2, … (as pandas writes) or 2019, 2020, …"""

    def run(row: Row) -> list[int]:
        keys = [key for key, kind in zip(row.keys, row.kinds, strict=True) if kind is Kind.VALUE]
        numbers = [int(key) for key in keys if key.isdecimal()]
        counts = len(numbers) == len(keys) and all(b == a + 1 for a, b in pairwise(numbers))
        return numbers if counts else []

    numbers = run(first)
    if len(numbers) < 2 or not below or any(run(row) for row in below[:2]):
        return False
    fractions = all("." in cell for row in below[:20] for cell in row.cells[-2:])
    from_zero = numbers[0] == 0 and (len(numbers) > 3 or (fractions and len(below) > 1))
    return from_zero or 1900 <= numbers[0] <= 2100


def _decimal_mark(body: list[Row]) -> str | None:
    """Return a comma if any number shows one: a point is understood either way."""
    for mark in ",.":
        numerals = (parse_numeral(cell) for row in body for cell in row.cells if mark in cell)
        if any(numeral and numeral.shows == mark for numeral in numerals):
            return mark
    return None
