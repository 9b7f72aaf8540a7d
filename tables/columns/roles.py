"""Decide what a column means: a quantity, a category, or nothing to learn from."""

import re
from collections import Counter
from enum import Enum

import numpy as np

from ..cells import MISSING, NO_NUMBER, Numeral, as_text, fold, is_date
from ..packed import is_packed, unpacked
from ..table import Column
from .labels import distinct
from .numerals import TRUTH, interpret

MAX_LEVELS = 100  # a column with more different labels is free text
_SAMPLE = 2000
_FEW = 10

_ROW_NUMBER = re.compile(
    r"(?i:|#|no|nr|idx|index|obs|row ?(names?|num(ber)?)?|unnamed: \d+|(s|sr|sl|serial)\W* ?no)\.?"
)
_IDENTIFIER = re.compile(r"(?i:(.*[ _.])?id([ _]number)?)|.*[a-z](Id|ID)")
_DATE_WORD = "date|datum|fecha|datetime|timestamp"  # first or last: not "year to date sales"
_DATE_NAME = re.compile(rf"(.*[ _])?({_DATE_WORD}|data)|({_DATE_WORD})[ _].*")
# Spreadsheet days, yyyymmdd, Unix seconds and Unix milliseconds.
_DATE_RANGES = ((20_000, 60_000), (1900_01_01, 2100_12_31), (5e8, 4e9), (5e11, 4e12))


class Role(Enum):
    """The values finish the sentence "Left out 'name': …"."""

    NUMBER = "it holds numbers"
    BOOLEAN = "it holds true and false"
    CATEGORY = "it holds labels"
    ROW_NUMBER = "it only identifies the rows"
    DATE_NUMBER = "it holds dates as numbers"
    DATE = "it holds dates or times"
    FREE_TEXT = "it is free text, with too many different values to be a category"
    SPARSE = "most of its labels are missing"
    EMPTY = "it is empty"


USABLE = (Role.NUMBER, Role.BOOLEAN, Role.CATEGORY)
NUMERIC = (Role.NUMBER, Role.BOOLEAN, Role.ROW_NUMBER, Role.DATE_NUMBER)


def role_of(column: Column) -> Role:
    stored = column.table.columns[column.position]
    if is_packed(stored) and _role_of_text(column, unpacked(sample_of(stored))) is Role.DATE:
        return Role.DATE
    cells = column.cells
    if cells.dtype == bool:
        return Role.BOOLEAN
    if cells.dtype != object:
        return _role_of_numbers(column, cells)
    role = _role_of_text(column, sample_of(cells))
    return _role_of_text(column, cells) if role is Role.EMPTY else role


def sample_of(cells: np.ndarray) -> np.ndarray:
    """An even step would see only one label of a column that cycles through them."""
    if len(cells) <= _SAMPLE:
        return cells
    return cells[np.unique(np.random.default_rng(0).integers(len(cells), size=_SAMPLE))]


def counts_rows(values: np.ndarray) -> bool:
    return values[0] in (0, 1) and bool((np.diff(values[:_SAMPLE]) == 1).all())


def _role_of_numbers(column: Column, values: np.ndarray) -> Role:
    if np.isnan(values[0]) and np.isnan(values).all():
        return Role.EMPTY
    if column.table.header is None:
        return Role.NUMBER
    sample = values[:_SAMPLE][np.isfinite(values[:_SAMPLE])]
    if len(sample) < 2 or (sample % 1).any():
        return Role.NUMBER
    name = column.name if column.is_named else ""
    different = len(np.unique(sample)) / len(sample)
    if _IDENTIFIER.fullmatch(name) and different > 0.9:
        return Role.ROW_NUMBER
    dense = different == 1 and (column.position == 0 or counts_rows(sample))
    if _ROW_NUMBER.fullmatch(name) and dense:
        return Role.ROW_NUMBER
    in_range = any(low <= sample.min() and sample.max() <= high for low, high in _DATE_RANGES)
    return Role.DATE_NUMBER if in_range and _DATE_NAME.fullmatch(fold(name)) else Role.NUMBER


def _role_of_text(column: Column, cells: np.ndarray) -> Role:
    values, codes = distinct(cells)
    labels, words, units = Counter(), Counter(), {}  # units: the unit of each number, often ""
    for value, rows in zip(values, np.bincount(codes).tolist(), strict=False):
        key, parsed = fold(as_text(value)), interpret(value)
        if key not in MISSING:
            labels[key] += rows
        if parsed is None or key in TRUTH:
            words[key] += rows
        elif key not in NO_NUMBER:
            units[key] = parsed.unit if isinstance(parsed, Numeral) else ""

    rows = labels.total()
    if not units and words.keys() <= TRUTH.keys():
        return Role.BOOLEAN if words else Role.EMPTY
    if 2 * sum(n for word, n in words.items() if is_date(word)) > rows:
        return Role.DATE
    if not words and all(key.isdecimal() for key in units):
        # Row numbers arrive as text too, if the file repeats its header or ends in a total.
        keys = (fold(as_text(cell)) for cell in cells)
        return _role_of_numbers(column, np.array([float(key) for key in keys if key in units]))
    if _mostly_numbers(units, words, labels):
        return Role.NUMBER
    repeats = 2 * len(labels) <= rows or len(labels) <= min(_FEW, max(rows - 1, 2))
    return Role.CATEGORY if repeats and len(labels) <= MAX_LEVELS else Role.FREE_TEXT


def _mostly_numbers(units: dict[str, str], words: Counter[str], labels: Counter[str]) -> bool:
    """Tell numbers with a few typos from labels of which some are numbers, as in 1, 2, 3+."""
    unit = Counter(units.values()).most_common(1)[0][0] if units else ""
    odd = words + Counter({key: labels[key] for key in units if units[key] != unit})
    good = [key for key in units if units[key] == unit]
    if not odd:
        return True
    rows = labels.total()
    if len(labels) <= _FEW and min(odd.values()) >= 3 and 20 * odd.total() >= rows:
        return False  # a few labels, each of them used again and again
    if len(odd) > _FEW and 5 * len(odd) > len(labels):
        return False  # codes such as ticket numbers, too many to be typos
    return len(good) > max(len(odd), 2) or sum(labels[key] for key in good) >= odd.total()
