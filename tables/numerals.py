"""Read a column as numbers, however they are spelled, or say which cell is not one."""

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real

import numpy as np

from ..core.errors import InputError
from .cells import NO_NUMBER, Numeral, as_text, fold, is_infinite, parse_numeral
from .labels import distinct
from .table import Column, Reading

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
    if (infinite := np.isinf(numbers.values)).any():
        raise column.error(
            int(infinite.argmax()), "the value is infinite. Correct it, or leave the cell empty."
        )
    return numbers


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
        grouped = [i for i, numeral in self.numerals.items() if other in numeral.digits]

        note = None
        if shown := grouped or (unit and list(self.numerals)):
            cell, value = self.cells[shown[0]].strip(), values[shown[0]]
            note = f"In {self.column.name!r}, read {cell!r} as {value:.15g}."
        elif self.column.table.decimal == other and not any(
            n.shows for n in self.numerals.values()
        ):
            for i in self._doubtful()[:1]:
                note = (
                    f"In {self.column.name!r}, read the dot of {self.cells[i]!r} as a decimal "
                    "point; if it groups thousands, pass --decimal ,"
                )
        return Numbers(
            np.array(values, float)[self.codes], Spelling(other if grouped else None, unit), note
        )

    def _error(self, i: int, problem: str) -> InputError:
        remedy = "Correct it, or leave the cell empty."
        if not self.reading.predicting:
            remedy += (
                f" If the column holds labels, use category({self.column.name}) in --features."
            )
        row = int(np.argmax(self.codes == i))
        return self.column.error(
            row, f"{as_text(self.cells[i]).strip()[:60]!r} {problem}. {remedy}"
        )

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

    def _doubtful(self) -> list[int]:
        """Return the cells such as "1,234", whose value depends on the decimal mark."""
        return [i for i, n in self.numerals.items() if not n.shows and set(n.digits) & set(".,")]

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
        doubtful = self._doubtful()
        return self._settle(doubtful) if doubtful else "."

    def _settle(self, doubtful: list[int]) -> str:
        """Choose the decimal mark when every mark in the column is followed by three digits."""
        if self.reading.decimal:
            return self.reading.decimal
        digits = [self.numerals[i].digits for i in doubtful]
        elsewhere = self.column.table.decimal
        # Whoever writes 950 beside 1.200 is not padding decimals, so that mark groups thousands.
        groups = any(d.endswith("0") for d in digits) and len(doubtful) < len(self.numerals)
        currencies = {self.numerals[i].currency for i in doubtful}
        if all("." in d for d in digits):
            return "," if elsewhere == "," and (groups or self.trained.grouping == ".") else "."
        if all("," in d for d in digits):
            if elsewhere:
                return elsewhere
            if groups or currencies & {"$", "£", "¥", "₹"}:
                return "."
        example = next(i for i in doubtful if "," in self.numerals[i].digits)
        numeral = self.numerals[example]
        raise self.column.error(
            int(np.argmax(self.codes == example)),
            f"{self.cells[example]!r} could be {numeral.value('.'):g} or {numeral.value(','):g}. "
            "Pass --decimal . for the first, or --decimal , for the second.",
        )
