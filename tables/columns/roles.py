"""Decide what a column means: a quantity, a category, or nothing to learn from."""

import re
from collections import Counter
from collections.abc import Iterable
from enum import Enum

import numpy as np

from ..arrays import is_packed
from ..cells import NO_NUMBER, Numeral, as_text, fold, is_date
from ..table import Column
from .numerals import TRUTH, interpret

MAX_LEVELS = 100  # a column with more different labels is free text
_SAMPLE = 2000
_FEW = 10

_ID = re.compile(r"(?i:|unnamed: \d+|(.*[ _.])?id([ _]number)?)|.*[a-z](Id|ID)")
_COUNTER = re.compile(r"#|nr|idx|index|obs|row ?(names?|num(ber)?)?|((s[rl]?|serial)\W*)?no")


class Role(Enum):
    """The values finish the sentence "Left out 'name': …"."""

    NUMBER = "it holds numbers"
    BOOLEAN = "it holds true and false"
    CATEGORY = "it holds labels"
    ROW_NUMBER = "it only identifies the rows"
    DATE = "it holds dates or times"
    FREE_TEXT = "it is free text, with too many different values to be a category"
    EMPTY = "it is empty"


NUMERIC = (Role.NUMBER, Role.BOOLEAN, Role.ROW_NUMBER)


def role_of(column: Column) -> Role:
    if column.position in column.table.categorical:
        return Role.CATEGORY
    stored = column.table.columns[column.position]
    if is_packed(stored) and np.mean([is_date(as_text(cell)) for cell in _sample(stored)]) > 0.5:
        return Role.DATE
    cells = column.cells
    if cells.dtype == bool:
        return Role.BOOLEAN
    if cells.dtype != object:
        if np.isnan(cells[0]) and np.isnan(cells).all():
            return Role.EMPTY
        return Role.ROW_NUMBER if _holds_row_numbers(column, cells) else Role.NUMBER
    role = _role_of_text(column, _sample(cells))
    return _role_of_text(column, cells) if role is Role.EMPTY else role


def _sample(cells: np.ndarray) -> np.ndarray:
    """An even step would see only one label of a column that cycles through them."""
    if len(cells) <= _SAMPLE:
        return cells
    return cells[np.unique(np.random.default_rng(0).integers(len(cells), size=_SAMPLE))]


def is_named_like_id(column: Column) -> bool:
    return bool(column.table.header and _ID.fullmatch(column.name if column.is_named else ""))


def _holds_row_numbers(column: Column, numbers: Iterable[float]) -> bool:
    """Both the name and the values must say so. Rows may have been filtered or shuffled."""
    is_id = is_named_like_id(column)
    if not is_id and not _COUNTER.fullmatch(fold(column.name)):
        return False
    values = numbers if isinstance(numbers, np.ndarray) else np.fromiter(numbers, float)
    values = values[np.isfinite(values)]
    if len(values) < 2 or (values != np.floor(values)).any() or values.min() < 0:
        return False
    if np.mean(np.diff(values) == 1) > 0.5:  # 1, 2, 3, 1, 2, 3 counts something else
        return bool((is_id or values[0] <= 1) and np.mean(np.diff(values) > 0) > 0.9)
    steps = np.diff(np.sort(values))
    # pandas and R save the numbers of a sample of rows under no name.
    is_sample = column.name.startswith("Unnamed") or not column.is_named
    is_sample &= values.min() <= values.max() / 10
    return bool(is_id and steps.all() and (is_sample or np.mean(steps == 1) > 0.5))


def _role_of_text(column: Column, cells: np.ndarray) -> Role:
    values, codes = column.distinct(cells)
    labels, words, units = Counter(), Counter(), {}  # units: the unit of each number, often ""
    for value, rows in zip(values, np.bincount(codes).tolist(), strict=False):
        key, parsed = fold(as_text(value)), interpret(value)
        if not column.is_missing_label(value):
            labels[key] += rows
        if parsed is None or key in TRUTH:
            words[key] += rows
        elif key not in NO_NUMBER:
            units[key] = parsed.unit if isinstance(parsed, Numeral) else ""

    rows = labels.total()
    if not units and not words:  # "None" and "-" are labels where there are no numbers
        return Role.CATEGORY if labels else Role.EMPTY
    if not units and (words if column.table.is_file else labels).keys() <= TRUTH.keys():
        return Role.BOOLEAN
    if 2 * sum(n for word, n in words.items() if is_date(word)) > rows:
        return Role.DATE
    if not words and all(key.isdecimal() for key in units):
        # Row numbers arrive as text too, if the file repeats its header or ends in a total.
        keys = (fold(as_text(cell)) for cell in column.cells)
        numbers = (float(key) for key in keys if key.isdecimal())
        return Role.ROW_NUMBER if _holds_row_numbers(column, numbers) else Role.NUMBER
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
