"""Read a column as numbers, however they are spelled, or say which cell is not one."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real

import numpy as np

from ...core.support.errors import InputError
from ..arrays import surely_finite
from ..cells import NO_NUMBER, Numeral, as_text, fold, is_infinite, parse_numeral
from ..table import Column, Reading, Table
from .labels import distinct

TRUTH = {"false": 0.0, "true": 1.0}
_MARKS = {".": "point", ",": "comma"}


@dataclass(frozen=True)
class Spelling:
    """How a column wrote its numbers."""

    grouping: str | None = None  # the mark between thousands
    unit: str = ""  # or currency


@dataclass(frozen=True)
class Numbers:
    values: np.ndarray  # NaN where missing
    spelling: Spelling = Spelling()
    note: str | None = None
    missing: np.ndarray | None = None  # one flag per row, unless all would be False


def interpret(cell: object) -> Numeral | float | None:
    """Return a number as written, a plain float (NaN if missing), or None for other text."""
    if isinstance(cell, Real | Decimal | np.bool_):
        return float(cell)  # pyright: ignore[reportArgumentType]
    text = as_text(cell)
    if numeral := parse_numeral(text):
        return numeral
    if is_infinite(text):
        return np.inf
    return np.nan if fold(text) in NO_NUMBER else TRUTH.get(fold(text))


def read_numbers(column: Column, reading: Reading, trained: Spelling | None = None) -> Numbers:
    """`trained` is how the training table spelled this column, when these are new rows."""
    if column.cells.dtype == object:
        numbers = _TextColumn(column, reading, trained or Spelling()).read()
    else:
        numbers = Numbers(column.cells.astype(float, copy=False))
    if surely_finite(numbers.values):
        return numbers
    if (infinite := np.isinf(numbers.values)).any():
        raise column.error(
            int(infinite.argmax()), "the value is infinite. Correct it, or leave the cell empty."
        )
    return replace(numbers, missing=np.isnan(numbers.values))


class _TextColumn:
    """Each different cell is looked at once; `codes` spreads the results over the rows."""

    def __init__(self, column: Column, reading: Reading, trained: Spelling) -> None:
        self.column, self.reading, self.trained = column, reading, trained
        self.cells, self.codes = distinct(column.cells)
        self.parsed = [interpret(cell) for cell in self.cells]
        self.numerals = {i: n for i, n in enumerate(self.parsed) if isinstance(n, Numeral)}

    def read(self) -> Numbers:
        if None in self.parsed:
            raise self._error(self.parsed.index(None), "is not a number")
        unit = self._common_unit()
        decimal = self._decimal_mark()
        values = [n.value(decimal) if isinstance(n, Numeral) else n for n in self.parsed]
        other = "," if decimal == "." else "."
        grouped = any(other in numeral.digits for numeral in self.numerals.values())
        spelling = Spelling(other if grouped else None, unit)
        return Numbers(np.array(values, float)[self.codes], spelling, self._note(decimal))

    def _note(self, decimal: str) -> str | None:
        """Show how one cell was read, if any took more than a glance."""
        other = "," if decimal == "." else "."
        guessed = not self.reading.decimal and bool(self._undecided())
        for i, numeral in self.numerals.items():
            cell = self.cells[i].strip()
            unusual = other in numeral.digits or numeral.unit or numeral.currency
            against_file = guessed and decimal in cell and self.column.table.decimal != decimal
            if unusual or against_file or cell.endswith(("-", ")")):
                note = f"In {self.column.name!r}, read {cell!r} as {numeral.value(decimal):.15g}"
                return note + (f"; if that is wrong, pass --decimal '{other}'." if guessed else ".")
        return None

    def _error(self, i: int, problem: str) -> InputError:
        rows, lines = np.flatnonzero(self.codes == i), self.column.table.lines
        remedy = "Correct it, or leave the cell empty."
        if not self.reading.predicting:
            if rows[0] == 0 and lines is not None:
                remedy += " If the data starts further down, see --header and --skip."
            elif len(rows) > 1:
                remedy += (
                    f" For a feature of labels, use --features 'category({self.column.name})'."
                )
        cell = as_text(self.cells[i]).strip()[:60]
        return self.column.error(rows[0], f"{cell!r} {problem}. {remedy}")

    def _common_unit(self) -> str:
        """Return the column's unit or currency. Only a currency may be left off some cells."""
        counts, units = np.bincount(self.codes), Counter()
        for i, numeral in self.numerals.items():
            units[numeral.unit] += counts[i]
        unit = units.most_common(1)[0][0] if units else ""
        currency = next((n.currency for n in self.numerals.values() if n.currency), "")
        for i, numeral in self.numerals.items():
            if numeral.unit and not unit:
                raise self._error(i, "is not a number")
            if numeral.unit != unit or numeral.currency not in ("", currency):
                raise self._error(i, f"is not in {unit or currency}, as the rest of the column is")
            found = numeral.unit or numeral.currency
            if self.reading.predicting and found not in ("", self.trained.unit or numeral.currency):
                raise self._error(i, "is not in the units of the training data")
        return unit or currency

    def _undecided(self) -> list[int]:
        """Return the cells such as "1,234", unless another cell shows what their mark is."""
        if any(numeral.shows for numeral in self.numerals.values()):
            return []
        return [i for i, numeral in self.numerals.items() if set(numeral.digits) & set(".,")]

    def _decimal_mark(self) -> str:
        showing = {".": [], ",": [], None: []}
        for i, numeral in self.numerals.items():
            showing[numeral.shows].append(i)
        if showing["."] and showing[","]:
            rare, usual = sorted(_MARKS, key=lambda mark: len(showing[mark]))
            example = self.cells[showing[usual][0]]
            problem = f"does not fit the decimal {_MARKS[usual]} of {example!r} in the same column"
            raise self._error(showing[rare][0], problem)
        if showing["."] or showing[","]:
            return "." if showing["."] else ","
        doubtful = self._undecided()
        return self._settle(doubtful) if doubtful else "."

    def _settle(self, doubtful: list[int]) -> str:
        """Choose the decimal mark when every mark in the column is followed by three digits."""
        if self.reading.decimal:
            return self.reading.decimal
        digits = [self.numerals[i].digits for i in doubtful]
        elsewhere, sep = self.column.table.decimal, self.column.table.sep
        currencies = {self.numerals[i].currency for i in doubtful}
        groups = _mark_groups(self.numerals.values())
        if all("." in d for d in digits):
            continental = elsewhere == "," or (not elsewhere and (sep == ";" or "€" in currencies))
            grouped = groups or self.trained.grouping == "." or _dots_group(self.column.table)
            return "," if continental and grouped else "."
        if all("," in d for d in digits):
            if groups or currencies & {"$", "£", "¥", "₹"}:
                return "."
            if elsewhere or sep == ",":
                return elsewhere or "."
        example = next(i for i in doubtful if "," in self.numerals[i].digits)
        numeral = self.numerals[example]
        raise self.column.error(
            int(np.argmax(self.codes == example)),
            f"{self.cells[example]!r} could be {numeral.value('.'):g} or {numeral.value(','):g}. "
            "Pass --decimal . for the first, or --decimal , for the second.",
        )


def _mark_groups(numerals: Collection[Numeral]) -> bool:
    """Whoever writes 950 beside 1.200 is not padding decimals, so that mark groups thousands."""
    bare = any(n.digits.isdecimal() and int(n.digits) > 9 for n in numerals)
    return bare and any(not n.digits.isdecimal() and n.digits.endswith("0") for n in numerals)


def _dots_group(table: Table) -> bool:
    """Tell whether some column uses dots between thousands, and none as decimal points."""
    meanings = set()
    for cells in (cells for cells in table.columns if cells.dtype == object):
        numerals = [n for cell in cells[:300] if isinstance(n := interpret(cell), Numeral)]
        shown = {numeral.shows for numeral in numerals} - {None}
        if any("." in numeral.digits for numeral in numerals):
            meanings |= shown or ({","} if _mark_groups(numerals) else set())
    return meanings == {","}
