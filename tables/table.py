"""A table as it was found: columns of cells, before anyone asks what they mean."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..core.support.errors import InputError, unknown
from .cells import fold, tidy
from .packed import unpacked


@dataclass(frozen=True)
class Reading:
    """What the user said about a file. None leaves the choice to the reader."""

    header: bool | None = None
    sep: str | None = None
    decimal: str | None = None
    skip: int = 0
    encoding: str | None = None
    sheet: str | int | None = None
    # When the file holds new rows to predict, the training table settles some doubts.
    known_names: frozenset[str] = frozenset()  # folded
    known_decimal: str | None = None
    predicting: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if not isinstance(self.skip, int) or self.skip < 0:
            raise InputError(f"--skip must be a number of lines, not {self.skip!r}.")


@dataclass
class Table:
    """Each column is an array of floats, booleans, objects or packed dates.

    None and NaN are missing.
    """

    source: str
    columns: list[np.ndarray]
    header: Sequence[str] | None = None
    lines: np.ndarray | None = None  # where each row stands in its file
    decimal: str | None = None  # the mark to assume where a column alone cannot tell
    sep: str | None = None
    notes: list[str] = field(default_factory=list)
    categorical: Collection[int] = ()  # the columns that a frame declares to be categories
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

    def error(self, row: int, problem: str) -> InputError:
        place = self.table.place([row])
        return InputError(f"{self.table.source}, {place}, column {self.name!r}: {problem}")


def match_name(name: str, names: Sequence[str]) -> int | None:
    """Return the position of a name, forgiving spaces and letter case if that leaves one match."""
    if name in names:
        return names.index(name)
    matches = [position for position, other in enumerate(names) if fold(other) == fold(name)]
    return matches[0] if len(matches) == 1 else None


def find_column(reference: str | int, table: Table) -> int:
    """Return the position of the column that a name or a 1-based number refers to."""
    names, reference = table.names, str(reference).strip()
    if (position := match_name(reference, names)) is not None:
        return position
    if reference.isdecimal():
        if 1 <= int(reference) <= len(names):
            return int(reference) - 1
        raise InputError(
            f"There is no column {reference}: {table.source} has columns 1 to {len(names)}."
        )
    if reference == "y" and table.header is None:
        return len(names) - 1
    raise unknown("column", reference, names)


def listing(noun: str, numbers: Sequence[int] | np.ndarray) -> str:
    shown = ", ".join(str(number) for number in numbers[:5])
    return f"{noun}{'s' * (len(numbers) > 1)} {shown}{', …' * (len(numbers) > 5)}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
