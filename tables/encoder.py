"""Build the matrix of features, the same way for the training rows and for new ones."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from os import PathLike
from typing import Any

import numpy as np

from ..core.support.errors import InputError, unknown
from ..core.support.memory import require_memory
from .arrays import Rows, incomplete_rows, view_side_by_side
from .cells import as_text, fold, parse_numeral
from .columns.expressions import FeatureFormula
from .columns.labels import label_keys
from .columns.numerals import Spelling, read_numbers
from .columns.selection import Selection
from .rows.non_data import blank_short_rows
from .sources.files import read_file
from .sources.frames import has_names, matrix_or_table, series_name, to_array
from .table import Column, Reading, Table, count, match_name

_NEW = "the new data"
_UNSEEN = -2


@dataclass(frozen=True)
class Encoder:
    """Every decision about the training table, and none of its rows. Columns go by position."""

    names: list[str]
    named: bool  # whether the table had a header
    target: int | None
    selection: Selection
    spellings: Mapping[int, Spelling]
    levels: Mapping[int, list[str]]
    reading: Reading

    @property
    def terms(self) -> tuple[str, ...]:
        quantities = self.selection.quantities
        return (
            *(q.text if isinstance(q, FeatureFormula) else self.names[q] for q in quantities),
            *(f"{self.names[j]}={level}" for j in self.levels for level in self.levels[j][1:]),
        )

    def __call__(self, new: Any) -> np.ndarray:
        """Return one row of features for each new row, with NaN where a value is missing."""
        reading, selection = self._reading_for_new_rows(), self.selection
        if isinstance(new, Table):  # a typed row
            table = replace(new, reading=reading)
            self._refuse_split_number(table)
        elif isinstance(new, str | PathLike):
            table = read_file(new, reading)
        else:
            matrix, table = matrix_or_table(self._as_rows(new), _NEW, reading)
            unchanged = selection == Selection([*range(len(self.names))])
            if matrix is not None and unchanged and matrix.shape[1] == len(self.names):
                incomplete_rows(matrix, self.names, _NEW)  # refuses inf
                return matrix
        columns = self._locate(table)
        blank_short_rows(table, [columns[j].position for j in selection.columns])
        numeric = selection.numeric_columns
        numbers = {j: read_numbers(columns[j], self.spellings.get(j)).values for j in numeric}
        codes = {j: self._known_codes(columns[j], j) for j in self.levels}
        return self.build(table, numbers, codes, slice(None))

    def build(self, table: Table, numbers: dict, codes: dict, rows: Rows) -> np.ndarray:
        """Return the features of the chosen rows, from each column's numbers or level codes.

        This empties `table` and `numbers` as it goes, so a large file is never held twice.
        """
        quantities = self.selection.quantities
        as_read = isinstance(rows, slice) and not codes and all(q in numbers for q in quantities)
        if as_read and (view := view_side_by_side([numbers[q] for q in quantities])) is not None:
            return view
        m, n = len(table) if isinstance(rows, slice) else len(rows), len(self.terms)
        require_memory(8 * m * n, f"{count(m, 'row')} of {n:,} features", "Use fewer of either.")
        X = np.empty((m, n), order="F")
        table.columns.clear()
        for i, quantity in enumerate(quantities):
            if isinstance(quantity, FeatureFormula):
                X[:, i] = _evaluate(quantity, numbers, table, rows)
        for j in self.selection.numeric_columns:
            values = numbers.pop(j)[rows]
            for i in (i for i, quantity in enumerate(quantities) if quantity == j):
                X[:, i] = values
        slots = iter(X.T[len(quantities) :])
        for j, levels in self.levels.items():
            missing = np.flatnonzero((code := codes[j][rows]) < 0)
            for level in range(1, len(levels)):
                np.equal(code, level, out=next(slots))[missing] = np.nan
        return X

    def recode(self, labels: Sequence[str], codes: np.ndarray, position: int) -> np.ndarray:
        """Return each row's index into the training levels: -1 if missing, or _UNSEEN."""
        exact = {level: i for i, level in enumerate(self.levels[position])}
        keys = label_keys([*exact, *labels])
        known, new = keys[: len(exact)], zip(labels, keys[len(exact) :], strict=True)
        uses = Counter(known)  # a categorical may have north and North
        alike = {key: i for i, key in enumerate(known) if uses[key] == 1}
        found = [exact.get(label, alike.get(key, _UNSEEN)) for label, key in new]
        return np.array([*found, -1], np.min_scalar_type(_UNSEEN - len(exact)))[codes]

    def _known_codes(self, column: Column, position: int) -> np.ndarray:
        values, codes = column.distinct()
        labels, levels = [as_text(value) for value in values], self.levels[position]
        for i, cell in enumerate(values):
            if cell is None or (column.is_missing_label(cell) and labels[i].strip() not in levels):
                codes[codes == i] = -1
        recoded = self.recode(labels, codes, position)
        if (rows := recoded == _UNSEEN).any():
            unseen = unknown("category", labels[codes[rows][0]], levels)
            raise column.error(rows, f"the training data never had this label. {unseen}")
        return recoded

    def _refuse_split_number(self, typed: Table) -> None:
        """A row may bring unused columns, so 1,650 would otherwise pass for the number 1."""
        needed = [self.names[j] for j in self.selection.columns]
        pairs = (f"{a[0]},{b[0]}" for a, b in pairwise(typed.columns))
        if len(typed.columns) > len(needed) and not typed.header and any(map(parse_numeral, pairs)):
            raise InputError(
                f"{typed.source} has {len(typed.columns)} values, but the fit needs {len(needed)}: "
                f"{', '.join(needed[:20])}. Type only those, with no comma inside a number."
            )

    def _reading_for_new_rows(self) -> Reading:
        groupings = {spelling.grouping for spelling in self.spellings.values()}
        implied = "," if "." in groupings else "." if "," in groupings else None
        return replace(
            self.reading,
            header=False if self.reading.header is False else None,
            skip=0,
            sheet=None,
            known_names=frozenset(fold(self.names[j]) for j in self.selection.columns),
            known_decimal=implied or self.reading.known_decimal,
            had_header=self.named,
            predicting=True,
        )

    def _as_rows(self, new: Any) -> Any:
        if has_names(new) or series_name(new) in self.names:
            return new
        if hasattr(new, "iloc") and any(label in self.names for label in new.index[:1000]):
            return new.to_dict()  # one row of a pandas frame
        flat = (-1, 1) if len(self.selection.columns) == 1 else (1, -1)
        return array if (array := to_array(new, _NEW)).ndim > 1 else array.reshape(flat)

    def _locate(self, table: Table) -> dict[int, Column]:
        """Return the column of the new table that stands for each column that we need."""
        needed, columns = self.selection.columns, table.all_columns()
        # Where training had both "T" and "t", neither may stand in for the other.
        spare = [name if name not in self.names else "" for name in table.names]
        exact = {name: at for at, name in enumerate(table.names)}
        names = {j: self.names[j] for j in needed}
        found = {j: exact[n] if n in exact else match_name(n, spare) for j, n in names.items()}
        absent = [names[j] for j in needed if found[j] is None]
        if table.header is not None and not absent:
            return {j: columns[at] for j, at in found.items() if at is not None}
        if table.header is not None and self.named:
            raise InputError(
                f"The fit needs a column {absent[0]!r}, but {table.source} has only: "
                f"{', '.join(table.names[:20])}. Add it, or correct its name."
            )
        everything = range(len(self.names))
        for positions in (needed, [j for j in everything if j != self.target], everything):
            if len(positions) == len(columns):
                return {j: Column(table, at, self.names[j]) for at, j in enumerate(positions)}
        raise InputError(
            f"Each row of {table.source} has {count(len(columns), 'value')}, but the fit needs "
            f"{len(needed)}, in this order: {', '.join(list(names.values())[:20])}."
        )


def _evaluate(feature: FeatureFormula, numbers: dict, table: Table, rows: Rows) -> np.ndarray:
    inputs = {j: numbers[j][rows] for j in feature.columns}
    missing = np.any([np.isnan(values) for values in inputs.values()], axis=0)
    result = np.where(missing, np.nan, feature.evaluate(inputs))
    if len(undefined := np.flatnonzero(~np.isfinite(result) & ~missing)):
        given = ", ".join(f"{values[undefined[0]]:g}" for values in inputs.values())
        place = table.place(undefined if isinstance(rows, slice) else rows[undefined])
        problem = f"{feature.text} has no finite value for {given}"
        raise InputError(f"{table.source}, {place}: {problem}. Change the feature or the data.")
    return result
