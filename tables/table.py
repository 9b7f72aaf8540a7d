"""A table as it was found: columns of cells, before anyone asks what they mean."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.support.errors import InputError
from .arrays import unpacked
from .cells import MISSING, as_text, fold, tidy

CONVERT = "Unpack it if it is compressed, and save the table as CSV, .xlsx, .npy or .npz."


@dataclass(frozen=True)
class Reading:
    """What the user said about a file. None leaves the choice to the reader."""

    header: bool | None = None
    sep: str | None = None
    decimal: str | None = None
    skip: int = 0
    encoding: str | None = None
    sheet: str | int | None = None
    na: tuple[str, ...] = ()  # codes for a missing value; "none" turns off the doubtful defaults
    totals: bool | None = None
    may_use_one_column: bool = False  # then a row of one label may be complete
    # When the file holds new rows to predict, the training table settles some doubts.
    known_names: frozenset[str] = frozenset()  # folded
    known_decimal: str | None = None
    had_header: bool = False
    predicting: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if not isinstance(self.skip, int) or self.skip < 0:
            raise InputError(f"--skip must be a number of lines, not {self.skip!r}.")


def missing_codes(na: object) -> tuple[str, ...]:
    """Return `na` as texts. It is a code, a list of codes, or codes between commas."""
    given = list(na) if isinstance(na, list | tuple | set | np.ndarray) else [na]
    if any(type(code) in (bool, dict) or re.search(r"\d,\d", as_text(code)) for code in given):
        raise InputError(f"--na takes one code at a time, such as -999 or -99.9, not {na!r}.")
    codes = tuple(filter(None, map(tidy, ",".join(map(as_text, given)).split(","))))
    return codes if codes or na is None else ("none",)


@dataclass
class Table:
    """Each column is an array of floats, booleans, objects or packed dates. NaN is missing."""

    source: str
    columns: list[np.ndarray]
    header: Sequence[str] | None = None
    lines: np.ndarray | None = None  # where each row stands in its file
    decimal: str | None = None  # the mark to assume where a column alone cannot tell
    sep: str | None = None
    notes: list[str] = field(default_factory=list)
    reading: Reading = field(default_factory=Reading)
    is_file: bool = False  # or typed text: then nothing declares what a cell means
    categorical: Collection[int] = ()  # the columns that a frame declares to be categories
    as_category: set[int] = field(default_factory=set)  # the columns named in category()
    short_lines: Callable[[np.ndarray], list[int]] | None = None  # rereads these lines of the file

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def names(self) -> list[str]:
        """Return a distinct name for each column: x3 if it has none, size.2 for a second size."""
        header = [tidy(name) for name in self.header or [""] * len(self.columns)]
        taken, seen, names = set(header), Counter(), []
        for position, given in enumerate(header, 1):
            name = stem = given or f"x{position}"
            while name in taken and (seen[name] or name != given):
                seen[stem] = max(seen[stem], 1) + 1
                name = f"{stem}.{seen[stem]}"
            seen[name] += 1
            taken.add(name)
            names.append(name)
        return names

    def all_columns(self) -> list["Column"]:
        return [Column(self, position, name) for position, name in enumerate(self.names)]

    def without(self, rows: Sequence[int]) -> "Table":
        remaining = len(self) - len(rows)
        keep = slice(remaining)  # a view, when only the last rows go
        if rows and min(rows) < remaining:
            keep = np.delete(np.arange(len(self)), rows)
        lines = None if self.lines is None else self.lines[keep]
        return replace(self, columns=[cells[keep] for cells in self.columns], lines=lines)

    def place(self, rows: Sequence[int] | np.ndarray) -> str:
        """Return where the user will find these rows: "line 7", "rows 2, 3"."""
        if self.lines is None:
            return listing("row", np.asarray(rows) + 1)
        return listing("line", self.lines[rows])


@dataclass(frozen=True, eq=False)
class Column:
    table: Table
    position: int
    name: str

    @property
    def cells(self) -> np.ndarray:
        columns = self.table.columns
        columns[self.position] = unpacked(columns[self.position])
        return columns[self.position]

    @property
    def is_named(self) -> bool:
        return bool(self.table.header and tidy(self.table.header[self.position]))

    def distinct(self, cells: np.ndarray | None = None) -> tuple[list, np.ndarray]:
        """Return the different cells, with None for missing, and each row's index into them."""
        import pandas as pd  # only for text, so that numeric arrays never wait for it

        cells = self.cells if cells is None else cells
        try:
            codes, values = pd.factorize(cells)
        except TypeError:  # cells that are lists or dicts
            codes, values = pd.factorize(np.array([as_text(cell) for cell in cells], object))
        codes[codes < 0] = len(values)
        na = set(self.table.reading.na) - {"none"}
        found = [None if na and tidy(as_text(v)) in na else v for v in values.tolist()]
        return [*found, None], codes

    def is_missing_label(self, cell: object) -> bool:
        markers = {""} if "none" in self.table.reading.na else MISSING
        return cell is None or (self.table.is_file and tidy(as_text(cell)) in markers)

    def error(self, rows: np.ndarray, problem: str) -> InputError:
        """Report the first of the rows that are flagged."""
        place = self.table.place([int(rows.argmax())])
        return InputError(f"{self.table.source}, {place}, column {self.name!r}: {problem}")


def match_name(name: str, names: Sequence[str]) -> int | None:
    """Return the position of a name, forgiving spaces and letter case if that leaves one match."""
    if name in names:
        return names.index(name)
    matches = [position for position, other in enumerate(names) if fold(other) == fold(name)]
    return matches[0] if len(matches) == 1 else None


def listing(noun: str, numbers: Sequence[int] | np.ndarray) -> str:
    shown = ", ".join(str(number) for number in numbers[:5])
    return f"{noun}{'s' * (len(numbers) > 1)} {shown}{', …' * (len(numbers) > 5)}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
