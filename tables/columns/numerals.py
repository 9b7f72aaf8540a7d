"""Read a column as numbers, however they are spelled, or say which cell is not one."""

import re
from collections import Counter
from decimal import Decimal
from numbers import Real
from typing import NamedTuple

import numpy as np

from ...core.support.errors import InputError
from ..arrays import is_text, surely_finite
from ..cells import NO_NUMBER, Numeral, as_text, fold, is_infinite, parse_numeral
from ..table import Column

TRUTH = {"false": 0.0, "true": 1.0}
_NINES = re.compile(r"-99(9+|9*\.9+)")  # the usual codes for a missing value
_MARKS = {".": "point", ",": "comma"}


class Spelling(NamedTuple):
    grouping: str | None = None  # the column's mark between thousands
    unit: str = ""  # or currency


class Numbers(NamedTuple):
    values: np.ndarray  # NaN where missing
    missing: np.ndarray | None  # one flag per row, unless all would be False
    spelling: Spelling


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


def read_numbers(column: Column, trained: Spelling | None = None) -> Numbers:
    """`trained` is how the training table spelled this column, when these are new rows."""
    values, spelling = column.cells, trained or Spelling()
    if values.dtype == object:
        values, spelling = _TextColumn(column, spelling).read()
    values = _without_codes(values, column).astype(float, copy=False)
    if surely_finite(values):
        return Numbers(values, None, spelling)
    if (infinite := np.isinf(values)).any():
        raise column.error(infinite, "the value is infinite. Correct it, or leave the cell empty.")
    return Numbers(values, np.isnan(values), spelling)


def _without_codes(values: np.ndarray, column: Column) -> np.ndarray:
    """Make the numbers named by --na missing, and refuse one that only looks like such a code."""
    na = column.table.reading.na
    if codes := [n.value(".") for n in map(parse_numeral, na) if n and not n.unit]:
        codes += [float(np.float32(code)) for code in codes if code % 1]  # as float32 holds -99.9
        values = np.where(np.isin(values, codes), np.nan, values)
    may_have_one = column.table.is_file and "none" not in na and np.fmin.reduce(values) < -99
    negative = values[values < 0] if may_have_one else ()
    texts = (np.format_float_positional(value, trim="-") for value in negative)
    if _NINES.fullmatch(code := next(texts, "")) and all(map(_NINES.fullmatch, texts)):
        raise column.error(
            values < 0,
            f"{code} may be a code for a missing value, as nothing else in the column is "
            f"negative. Pass --na {code} if it is, or --na none if it is a number.",
        )
    return values


class _TextColumn:
    """Each different cell is looked at once; `codes` spreads the results over the rows."""

    def __init__(self, column: Column, trained: Spelling) -> None:
        self.column, self.table, self.trained = column, column.table, trained
        self.cells, self.codes = column.distinct()
        self.parsed = [interpret(cell) for cell in self.cells]
        self.numerals = {i: n for i, n in enumerate(self.parsed) if isinstance(n, Numeral)}
        self.showing = {".": [], ",": [], None: []}  # the cells by the decimal mark that they show
        for i, numeral in self.numerals.items():
            if not numeral.digits.isdecimal():
                self.showing[numeral.shows].append(i)

    def read(self) -> tuple[np.ndarray, Spelling]:
        if None in self.parsed:
            raise self._error(self.parsed.index(None), "is not a number")
        unit, decimal = self._common_unit(), self._decimal_mark()
        values = [n.value(decimal) if isinstance(n, Numeral) else n for n in self.parsed]
        other = "," if decimal == "." else "."
        grouped = [i for i, numeral in self.numerals.items() if other in numeral.digits]
        assumed = [] if self.showing[decimal] else self.showing[None]  # such as 1.234
        marked = [i for i, n in self.numerals.items() if n.unit or n.currency]
        marked += [i for i in self.numerals if self.cells[i].strip().endswith(("-", ")"))]
        for i in [*grouped, *(assumed if self.table.decimal == other else []), *marked][:1]:
            advice = f"; if that is wrong, pass --decimal '{other}'" * (i in assumed)
            note = f"read {self.cells[i].strip()!r} as {values[i]:.15g}{advice}"
            self.table.notes.append(f"In {self.column.name!r}, {note}.")
        return np.array(values, float)[self.codes], Spelling(other if grouped else None, unit)

    def _error(self, i: int, problem: str) -> InputError:
        rows, remedy = self.codes == i, "Correct it, or pass it to --na if it means no value."
        if rows[0] and self.table.lines is not None and not self.table.reading.predicting:
            remedy += " If the data starts further down, see --header and --skip."
        elif rows.sum() > 1 and not self.table.reading.predicting:
            remedy += f" For a feature of labels, use --features 'category({self.column.name})'."
        cell = as_text(self.cells[i]).strip()[:60]
        return self.column.error(rows, f"{cell!r} {problem}. {remedy}")

    def _common_unit(self) -> str:
        """Return the column's unit or currency. Only a currency may be left off some cells."""
        counts, units = np.bincount(self.codes), Counter()
        for i, numeral in self.numerals.items():
            units[numeral.unit] += counts[i]
        unit = units.most_common(1)[0][0] if units else ""
        currency = next((n.currency for n in self.numerals.values() if n.currency), "")
        for i, numeral in self.numerals.items():
            if numeral.unit != unit or numeral.currency not in ("", currency):
                usual = f"in {unit or currency}" if unit or currency else "a plain number"
                raise self._error(i, f"is not {usual}, as the rest of the column is")
            expected = ("", self.trained.unit or numeral.currency)
            if self.table.reading.predicting and (unit or numeral.currency) not in expected:
                raise self._error(i, "is not in the units of the training data")
        return unit or currency

    def _decimal_mark(self) -> str:
        rare, usual = sorted(_MARKS, key=lambda mark: len(self.showing[mark]))
        if self.showing[rare]:
            example = self.cells[self.showing[usual][0]]
            problem = f"does not fit the decimal {_MARKS[usual]} of {example!r} in the same column"
            raise self._error(self.showing[rare][0], problem)
        doubtful = [i for i in self.showing[None] if set(self.numerals[i].digits) & set(_MARKS)]
        if self.showing[usual] or not doubtful:
            return usual if self.showing[usual] else "."
        if mark := self.table.reading.decimal or self._implied_mark(doubtful):
            return mark
        cell, numeral = self.cells[doubtful[0]], self.numerals[doubtful[0]]
        raise self.column.error(
            self.codes == doubtful[0],
            f"{cell!r} could be {numeral.value('.'):g} or {numeral.value(','):g}. "
            "Pass --decimal . for the first, or --decimal , for the second.",
        )

    def _implied_mark(self, doubtful: list[int]) -> str | None:
        """Every mark in the column has three digits after it, so look at the rest of the file."""
        digits = [self.numerals[i].digits for i in doubtful]
        currencies = {self.numerals[i].currency for i in doubtful}
        elsewhere, sep = self.table.decimal, self.table.sep
        # Whoever writes 950 beside 1.200 is not padding decimals, so that mark groups thousands.
        groups = any(d.endswith("0") for d in digits)
        groups &= any(n.digits.isdecimal() and n.digits[1:] for n in self.numerals.values())
        if all("," in d for d in digits):
            is_english = groups or currencies & {"$", "£", "¥", "₹"}
            return "." if is_english else elsewhere or ("." if sep == "," else None)
        if any("," in d for d in digits):
            return None
        if elsewhere == "." or not (elsewhere or sep == ";" or "€" in currencies):
            return "."
        texts = (cell for cells in filter(is_text, self.table.columns) for cell in cells[:300])
        numerals = filter(None, map(parse_numeral, map(as_text, texts)))
        groups = groups or any(n.shows == "," and "." in n.digits for n in numerals)
        return "," if groups or self.trained.grouping == "." else "." if sep == "," else None
