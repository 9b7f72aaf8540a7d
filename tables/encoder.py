"""Build the matrix of features, the same way for the training rows and for new ones."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from ..core.support.errors import InputError, unknown
from ..core.support.memory import require_memory
from .arrays import as_floats, incomplete_rows, view_side_by_side
from .cells import fold
from .columns.expressions import Expression
from .columns.labels import Labels, read_labels
from .columns.numerals import Spelling, read_numbers
from .columns.selection import Selection, columns_of
from .rows.non_data import blank_short_rows
from .sources.files import read_file
from .sources.frames import has_names, series_name, table_from_array, table_from_memory, to_array
from .table import Column, Reading, Table, count, match_name

_NEW = "the new data"
_UNSEEN = -2


@dataclass(frozen=True)
class Encoder:
    """Every decision made about the training table, and none of its rows.

    Columns are given by their positions in that table.
    """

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
            *(q.text if isinstance(q, Expression) else self.names[q] for q in quantities),
            *(f"{self.names[j]}={level}" for j in self.levels for level in self.levels[j][1:]),
        )

    def __call__(self, new: Any) -> np.ndarray:
        """Return one row of features for each new row, with NaN where a value is missing."""
        reading = self._reading_for_new_rows()
        if isinstance(new, Table):
            table = new
        elif isinstance(new, str | PathLike):
            table = read_file(new, reading)
        elif has_names(new) or series_name(new) in self.names:
            table = table_from_memory(new, _NEW)
        elif hasattr(new, "iloc") and any(label in self.names for label in new.index[:1000]):
            table = table_from_memory(new.to_dict(), _NEW)  # one row of a pandas frame
        else:
            array = self._as_rows(to_array(new, _NEW))
            if array.dtype.kind in "biuf" and self._passes_through(array):
                array = as_floats(array)
                incomplete_rows(array, self.names, _NEW)  # refuses inf
                return array
            table = table_from_array(array, _NEW)

        columns = self._locate(table)
        blank_short_rows(table, [columns[j].position for j in self.selection.columns])
        numbers = {
            j: read_numbers(columns[j], reading, self.spellings.get(j)).values
            for j in self.selection.numeric_columns
        }
        codes = {j: self._known_codes(columns[j], j) for j in self.levels}
        return self.build(table, numbers, codes, slice(None))

    def build(
        self,
        table: Table,
        numbers: dict[int, np.ndarray],
        codes: Mapping[int, np.ndarray],
        rows: np.ndarray | slice,
    ) -> np.ndarray:
        """Return the features of the chosen rows. `codes` index into `levels`; -1 is missing.

        This empties `table` and `numbers` as it goes, so a large file is never held twice.
        """
        quantities = self.selection.quantities
        if isinstance(rows, slice) and not self.levels and all(q in numbers for q in quantities):
            view = view_side_by_side([numbers[j] for j in quantities if isinstance(j, int)])
            if view is not None:
                return view

        m, n = len(table) if isinstance(rows, slice) else len(rows), len(self.terms)
        require_memory(8 * m * n, f"{count(m, 'row')} of {n:,} features", "Use fewer of either.")
        X = np.empty((m, n), order="F")
        slots = iter(X.T)
        table.columns.clear()
        uses = Counter(j for quantity in quantities for j in columns_of(quantity))
        for quantity in quantities:
            if isinstance(quantity, Expression):
                next(slots)[:] = _evaluate(quantity, numbers, table, rows)
            elif isinstance(rows, slice):
                next(slots)[:] = numbers[quantity]
            else:  # "clip" spares NumPy a buffer
                np.take(numbers[quantity], rows, out=next(slots), mode="clip")
            for j in columns_of(quantity):
                uses[j] -= 1
                if not uses[j]:
                    del numbers[j]
        for j, levels in self.levels.items():
            code = codes[j][rows]
            missing = np.flatnonzero(code < 0)
            for level in range(1, len(levels)):
                slot = next(slots)
                np.equal(code, level, out=slot)
                slot[missing] = np.nan
        return X

    def recode(self, labels: Labels, position: int) -> np.ndarray:
        """Return each row's index into the training levels: -1 if missing, or _UNSEEN."""
        index = {fold(level): i for i, level in enumerate(self.levels[position])}
        codes = [index.get(fold(label), _UNSEEN) for label in labels.levels]
        return np.array([*codes, -1], np.min_scalar_type(_UNSEEN - len(index)))[labels.codes]

    def _known_codes(self, column: Column, position: int) -> np.ndarray:
        labels = read_labels(column.cells)
        codes = self.recode(labels, position)
        if len(rows := np.flatnonzero(codes == _UNSEEN)):
            row = rows[0]
            unseen = unknown("category", labels.levels[labels.codes[row]], self.levels[position])
            raise column.error(row, f"the training data never had this label. {unseen}")
        return codes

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
            predicting=True,
        )

    def _as_rows(self, array: np.ndarray) -> np.ndarray:
        if array.ndim > 1:
            return array
        return array.reshape((-1, 1) if len(self.selection.columns) == 1 else (1, -1))

    def _passes_through(self, array: np.ndarray) -> bool:
        everything = list(range(len(self.names)))
        unchanged = self.selection.quantities == everything and not self.levels
        return unchanged and array.shape[1:] == (len(everything),)

    def _locate(self, table: Table) -> dict[int, Column]:
        """Return the column of the new table that stands for each column that we need."""
        needed, columns, names = self.selection.columns, table.all_columns(), table.names
        if table.header is not None:
            found = {j: match_name(self.names[j], names) for j in needed}
            absent = [self.names[j] for j in needed if found[j] is None]
            if not absent:
                return {j: columns[at] for j, at in found.items() if at is not None}
            if self.named:
                raise InputError(
                    f"The fit needs a column {absent[0]!r}, but {table.source} has only: "
                    f"{', '.join(names[:20])}. Add it, or correct its name."
                )

        everything = range(len(self.names))
        inputs = [j for j in everything if j != self.target]
        for positions in (needed, inputs, everything):
            if len(positions) == len(columns):
                pairs = zip(positions, columns, strict=True)
                return {j: replace(column, name=self.names[j]) for j, column in pairs}
        raise InputError(
            f"Each row of {table.source} has {count(len(columns), 'value')}, but the fit needs "
            f"{len(needed)}, in this order: {', '.join(self.names[j] for j in needed[:20])}."
        )


def _evaluate(
    expression: Expression,
    numbers: Mapping[int, np.ndarray],
    table: Table,
    rows: np.ndarray | slice,
) -> np.ndarray:
    inputs = {j: numbers[j][rows] for j in expression.columns}
    missing = np.any([np.isnan(values) for values in inputs.values()], axis=0)
    result = np.where(missing, np.nan, expression.evaluate(inputs))
    if len(undefined := np.flatnonzero(~np.isfinite(result) & ~missing)):
        first = undefined[0]
        given = ", ".join(f"{values[first]:g}" for values in inputs.values())
        place = table.place(undefined if isinstance(rows, slice) else rows[undefined])
        raise InputError(
            f"{table.source}, {place}: {expression.text} has no finite value for {given}. "
            "Change the feature or the data."
        )
    return result
