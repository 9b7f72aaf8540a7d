"""Leave out the rows of a file that summarise other rows: totals, means and the like."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from ...core.support.errors import InputError
from ..arrays import is_packed, is_text
from ..cells import as_text, parse_numeral
from ..columns.numerals import read_numbers
from ..columns.roles import Role, role_of
from ..table import Column, Table

_TOTAL = r"(sub|grand)?total(s|e|es)?|sum(a|me)?|somme|gesamt\w*|totaal|итого|合[计計]"
_MEAN = r"mean|averages?|avg|mittelwert|moyenne|promedio"
_STATISTICS = {  # by label; a spread may be that of a population or of a sample
    r"s\.?d|st(d|andard)?\W*dev\w*|std": (np.std, lambda x: np.std(x, ddof=1)),
    r"sem?|st(d|andard)\W*err\w*": (lambda x: np.std(x, ddof=1) / len(x) ** 0.5,),
    r"var(iance)?": (np.var, lambda x: np.var(x, ddof=1)),
    r"median": (np.median,),
    r"min(imum)?": (np.min,),
    r"max(imum)?": (np.max,),
    r"count|n": (len,),
    rf"(.*\W)?({_TOTAL})|({_TOTAL})\W.*": (np.sum, np.mean),  # percentages are averaged
    r"(.*\W)?overall|(over)?all(\W.*)?": (np.mean, np.sum),
    rf"(.*\W)?({_MEAN})|({_MEAN})\W.*": (np.mean,),
}
_LABEL = re.compile("|".join(_STATISTICS))
_EDGE = 2500  # rows at each end of a long table in which to look for the first label
# A match is measured by the chance that a row of data would give it.
_CONVINCING, _PARTLY, _NO = 1e-4, 2.0, np.inf


def without_summaries(table: Table) -> Table:
    """Skip a row if its label and its numbers both say so, and refuse if it is in doubt."""
    if table.lines is None or table.reading.totals is False or len(table) < 3:
        return table
    labels = sorted(_labels(table), key=lambda label: label[2][0])
    chances = _match_rows(table, labels) if labels else {}
    found = [row for row in chances if chances[row] < _CONVINCING]
    doubts = {row: "is labelled like one" for row in chances if _CONVINCING <= chances[row] < _NO}
    if (last := max([*found, *doubts], default=0)) >= len(table) - min(4, last - 1):
        doubts |= dict.fromkeys(range(last + 1, len(table)), "stands below one")
    if not found and _last_row_adds_up(table):
        doubts[len(table) - 1] = "is the sum of the rows above"
    if doubts and not table.reading.totals:
        raise InputError(
            f"{table.source}, {table.place([row := min(doubts)])} may be data or a summary: it "
            f"{doubts[row]}. Pass --totals to leave it out, or --no-totals if every row is data."
        )
    if skipped := sorted({*found, *doubts}):
        table.notes.append(f"Skipped {table.place(skipped)}: a summary of other rows.")
    return table.without(skipped)


def _labels(table: Table) -> Iterator[tuple[Column, tuple, list[int]]]:
    """For each label that names a statistic, yield its column, that statistic and its rows."""
    ends = np.r_[: min(_EDGE, len(table)), max(len(table) - _EDGE, _EDGE) : len(table)]
    # A total in the middle of a long table is the largest number in its column.
    numeric = [cells for cells in table.columns if cells.dtype == float]
    largest = [np.argmax(np.fmax(cells, 0)) for cells in numeric[-2:]]
    for column, cells in zip(table.all_columns(), table.columns, strict=True):
        seen = cells[np.r_[ends, np.array(largest, int)]] if is_text(cells) else cells[:0]
        if any(map(_label, set(seen[seen >= b"A"] if is_packed(seen) else seen))):
            (values, codes), rows = column.distinct(), defaultdict(list)
            named = {i: label for i, value in enumerate(values) if (label := _label(value))}
            for row in np.flatnonzero(np.isin(codes, list(named))).tolist():
                rows[named[codes[row]]].append(row)
            for label in rows if len(rows) <= max(20, len(table) / 2) else ():
                pattern = next(pattern for pattern in _STATISTICS if re.fullmatch(pattern, label))
                yield column, _STATISTICS[pattern], rows[label]


def _label(cell: object) -> str | None:
    text = as_text(cell).casefold().strip(" \xa0:.*_()[]=")
    return text if len(text) <= 40 and _LABEL.fullmatch(text) else None


def _match_rows(table: Table, labels: list[tuple[Column, tuple, list[int]]]) -> dict[int, float]:
    labelled = np.unique(np.concatenate([rows for _, _, rows in labels]))
    ordinary = np.delete(np.arange(len(table)), labelled)
    numbers, chances, support = list(_numeric_columns(table, labelled)), {}, 1.0
    roles, breaks = {}, {}  # for each column of labels: where they cut `ordinary` into sections
    for column in {column for column, _, _ in labels}:
        cuts = np.searchsorted(ordinary, [r for c, _, rows in labels if c is column for r in rows])
        roles[column], breaks[column] = role_of(column), np.unique([0, *cuts, len(ordinary)])

    def match(row: int, cuts: np.ndarray, statistics: tuple, *, strict: bool = False) -> float:
        """Try the sections above and below the row and, near either end, the whole table."""
        i = np.searchsorted(cuts, np.searchsorted(ordinary, row))
        groups = [ordinary[cuts[k] : cuts[k + 1]] for k in (i - 1, i) if 0 <= k < len(cuts) - 1]
        if len(groups) < 2 and min(row, len(table) - row) < 20:
            # Another row may have such a label and yet be data, as a person called Max has.
            rest = np.delete(np.arange(len(table)), [r for r in chances if chances[r] < _NO])
            groups += [ordinary] if strict else [ordinary, rest[rest < row], rest[rest > row]]
        return min((_compare(numbers, row, group, statistics) for group in groups), default=_NO)

    for column, statistics, rows in labels:
        # Inside a table, a mean often matches by chance, as for the grade Average. A sum does not.
        first = np.array([match(row, breaks[column], statistics) for row in rows[:10]])
        is_inside = 0 < np.searchsorted(ordinary, rows[0]) < len(ordinary)
        if np.sum in statistics or (len(rows) == 1 and not is_inside):
            is_summary = np.mean(first < _NO) >= 0.5
        else:
            is_summary = np.mean(first < _PARTLY) > 0.7 and 1 not in np.diff(rows)
        is_suspect = len(rows) > 2 if is_summary else roles[column] is Role.DATE
        for row in rows if is_summary or is_suspect else ():
            chance = min(match(row, breaks[column], statistics), _PARTLY if is_suspect else _NO)
            if chance < _PARTLY and roles[column] in (
                Role.DATE,
                Role.NUMBER,
            ):  # where no label is data
                chance = 0
            chances[row] = min(chance, chances.get(row, _NO))
            # Summaries bear each other out, if none of them counts another as data.
            if support >= _CONVINCING:
                support *= min(match(row, breaks[column], statistics, strict=True), 1)
    return {row: min(p, support) if p < _PARTLY else p for row, p in chances.items()}


def _numeric_columns(table: Table, rows: list[int] | np.ndarray) -> Iterator[np.ndarray]:
    """Yield the quantities that have a number in one of these rows, cheapest first."""
    reading = replace(table.reading, na=(*table.reading.na, "none"))
    copy = replace(table, columns=list(table.columns), notes=[], reading=reading)
    for column in sorted(copy.all_columns(), key=lambda c: is_text(copy.columns[c.position])):
        cells = copy.columns[column.position]
        if any(parse_numeral(as_text(cell)) for cell in cells[rows]):
            if is_text(cells):  # "Total" may stand among numbers
                copy.columns[column.position] = cells = column.cells.copy()
                cells[[row for row in rows if _label(cells[row])]] = np.nan
            with suppress(InputError):  # raised again if the column is used
                yield from [read_numbers(column).values] if role_of(column) is Role.NUMBER else []


def _compare(numbers: list[np.ndarray], row: int, group: np.ndarray, statistics: tuple) -> float:
    agree, chance, is_sum, is_new = [], 1.0, False, False
    for values in (values for values in numbers if not np.isnan(values[row])):
        cell, others = values[row], values[group][~np.isnan(values[group])]
        if len(others) < 2:
            return _NO
        step = 10.0 ** -len(np.format_float_positional(cell).partition(".")[2])
        rounding = min(step / 2, abs(others).max() / 10) + 1e-9 * abs(cell)
        agree.append(any(abs(statistic(others) - cell) <= rounding for statistic in statistics))
        # A total of rounded parts is only near their sum.
        adds_up = np.sum in statistics and abs(others.sum() - cell) < abs(cell) / 100
        if cell in others:  # a value that recurs proves little
            chance *= np.mean(others == cell)
        else:
            is_new, is_sum = is_new or agree[-1], is_sum or adds_up
            chance *= _chance_of(cell, others, step, adds_up=adds_up)
    if agree and all(agree) and (is_new or np.sum not in statistics):
        return _PARTLY if statistics[0] is np.sum and not is_sum else chance
    is_half = is_new and np.sum not in statistics and 2 * sum(agree) >= len(agree)
    return _PARTLY if is_sum or is_half else _NO


def _chance_of(cell: float, others: np.ndarray, step: float, *, adds_up: bool) -> float:
    """Estimate how often one more value like the others would be `cell`, to within `step`."""
    if step == 1 and not adds_up:  # the values may all be round numbers
        step = math.gcd(*map(int, [cell, *others[:20]])) or 1
    span, reach = np.ptp(others) + step, np.ptp([cell, others.min(), others.max()]) + step
    chance = step / span * (span / reach) ** min(len(others), 10)  # even, then falling off
    if adds_up and abs(cell) > abs(others).max():
        return chance / math.factorial(np.count_nonzero(others[:10]))
    return chance / len(others) if cell % 1 and not np.any(others % 1) else chance


def _last_row_adds_up(table: Table) -> bool:
    def adds_up(values: np.ndarray) -> bool | np.bool:
        above, last = values[:-1], values[-1]
        is_sum = np.isclose(above.sum(where=~np.isnan(above)), last, rtol=1e-9, atol=0)
        return is_sum and last not in above and np.sum(abs(above) > 0) > 2  # unlike 0, 1, 2, 3

    verdicts = map(adds_up, _numeric_columns(table, [-1]))
    sums = [*first, *verdicts] if any(first := list(islice(verdicts, 2))) else [False]
    needed = 2 if all(as_text(cells[-1]).strip() for cells in table.columns) else 1
    return 2 * sum(sums) >= len(sums) and sum(sums) >= min(needed, len(sums))
