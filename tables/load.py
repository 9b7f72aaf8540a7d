"""Anything that holds a table in, a Dataset out."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from ..core.support.errors import InputError, unknown
from .arrays import as_floats, incomplete_rows
from .columns.labels import Labels, read_labels
from .columns.numerals import read_numbers
from .columns.selection import Features, Selection, select_listed, select_usable
from .columns.targets import Target, target_from_column, target_from_values
from .dataset import Dataset
from .encoder import Encoder
from .rows.non_data import blank_short_rows
from .sources.files import read_file
from .sources.frames import (
    as_matrix,
    has_names,
    series_name,
    table_from_array,
    table_from_memory,
    to_array,
)
from .table import Reading, Table, count, find_column

_IN_MEMORY = "the data"
_OPTIONS = ("target", "features", "header", "sep", "decimal", "skip", "encoding", "sheet")
_OPTIONS += ("na", "totals")


def check_reading(keywords: Mapping[str, Any], also: Iterable[str] = ()) -> None:
    """Refuse a keyword that is neither a reading option nor in `also`, the caller's own."""
    choices = list(dict.fromkeys([*also, *_OPTIONS]))
    for name in keywords:
        if name not in choices:
            raise unknown("keyword", name, choices)


def load_dataset(
    X: Any,
    y: Any = None,
    *,
    target: str | int | None = None,
    features: Features | None = None,
    supervised: bool = True,
    header: bool | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    skip: int = 0,
    encoding: str | None = None,
    sheet: str | int | None = None,
    na: Any = None,
    totals: bool | None = None,
) -> Dataset:
    """Return the usable rows of X as named numeric columns, with a note on each decision.

    X is a path ("-" for standard input), a frame, a dict of columns, a list or an array.
    The target is `y`, or the column `target`, or else the last column of a file or frame.
    `features` lists names, 1-based numbers or expressions; the default is every usable column.
    The other options settle what a file leaves in doubt.
    """
    if isinstance(X, Dataset):
        return X
    if y is not None and target is not None:
        raise InputError("Both y and target are given. Pass the values or name their column.")
    if isinstance(y, str):
        y, target = None, y
    if not supervised:
        y = None
    reading = Reading(header, sep, decimal, skip, encoding, sheet)

    is_file = isinstance(X, str | PathLike)
    if is_file:
        table = read_file(X, reading)
    elif has_names(X) or series_name(X):
        table = table_from_memory(X, _IN_MEMORY)
    else:
        array = as_matrix(to_array(X, "X"), "X")
        if array.dtype.kind in "biuf" and features is None and target is None:
            return _from_numbers(as_floats(array), y, reading)
        table = table_from_array(array, _IN_MEMORY)
    if not len(table):
        raise InputError(f"There are no rows in {table.source}. It needs one row per example.")

    position = None
    if target is not None:
        position = find_column(target, table)
    elif supervised and y is None and (is_file or has_names(X)):
        position = len(table.columns) - 1

    outcome = None
    if y is not None:
        outcome = target_from_values(y, len(table), reading)
    elif supervised and position is not None:
        column = table.all_columns()[position]
        outcome = target_from_column(column, reading, chosen=target is not None)

    if features is None:
        selection = select_usable(table, position)
    else:
        selection = select_listed(table, features, position)
    blank_short_rows(table, [*selection.columns, position if supervised else None])
    return _from_table(table, selection, position, outcome, reading)


def _from_numbers(X: np.ndarray, y: Any, reading: Reading) -> Dataset:
    """The fast path: unless rows must be dropped, the result holds the caller's own array."""
    table = Table(_IN_MEMORY, list(X.T))
    outcome = None if y is None else target_from_values(y, len(X), reading)
    incomplete = incomplete_rows(X, table.names, "X")
    missing = {}
    if len(incomplete):
        missing["X"] = np.zeros(len(X), bool)
        missing["X"][incomplete] = True
    rows = _complete_rows(table, missing, outcome)
    encoder = Encoder(table.names, False, None, Selection([*range(X.shape[1])]), {}, {}, reading)
    return _dataset(X if isinstance(rows, slice) else X[rows], table, rows, outcome, encoder)


def _from_table(
    table: Table, selection: Selection, target: int | None, outcome: Target | None, reading: Reading
) -> Dataset:
    columns = table.all_columns()
    numbers = {j: read_numbers(columns[j], reading) for j in selection.numeric_columns}
    labels = {j: read_labels(columns[j].cells) for j in selection.categories}
    table.notes += [read.note for read in numbers.values() if read.note]

    missing = {columns[j].name: read.missing for j, read in numbers.items()}
    missing |= {columns[j].name: read.codes < 0 for j, read in labels.items() if read.levels[1:]}
    rows = _complete_rows(table, missing, outcome)

    levels = {j: _levels(read, rows, columns[j].name, table) for j, read in labels.items()}
    levels = {j: found for j, found in levels.items() if len(found) > 1}
    encoder = Encoder(
        names=table.names,
        named=table.header is not None,
        target=target,
        selection=replace(selection, categories=list(levels)),
        spellings={j: read.spelling for j, read in numbers.items()},
        levels=levels,
        reading=replace(reading, known_decimal=table.decimal),
    )
    if not encoder.terms:
        raise InputError(
            f"There is no feature to learn from in {table.source}, which has "
            f"{count(len(columns), 'column')}. {' '.join(table.notes)} Choose features with "
            "--features, or name the separator with --sep if the columns were not split."
        )
    values = {j: numbers.pop(j).values for j in list(numbers)}
    X = encoder.build(table, values, {j: encoder.recode(labels[j], j) for j in levels}, rows)
    return _dataset(X, table, rows, outcome, encoder)


def _complete_rows(
    table: Table, missing: Mapping[str, np.ndarray | None], outcome: Target | None
) -> np.ndarray | slice:
    """Return the rows that have every value that is used, as a slice if that is all of them."""
    used = list(missing.items())
    if outcome is not None:
        table.notes += outcome.notes
        used.append((outcome.name, outcome.missing))
    gaps = [(name, flags) for name, flags in used if flags is not None and flags.any()]
    if not gaps:
        return slice(None)
    dropped = np.logical_or.reduce([flags for _, flags in gaps])
    counts = sorted(((int(flags.sum()), name) for name, flags in gaps), reverse=True)
    where = ", ".join(f"{name!r} {number:,}" for number, name in counts[:5])
    if dropped.all():
        raise InputError(
            f"Every row of {table.source} has a missing value ({where}). "
            "Fill them in, or choose fuller columns with --features."
        )
    rows = np.flatnonzero(dropped)
    table.notes.append(
        f"Dropped {len(rows):,} of {count(len(table), 'row')} with a missing value "
        f"({where}): {table.place(rows)}."
    )
    return np.flatnonzero(~dropped)


def _levels(labels: Labels, rows: np.ndarray | slice, name: str, table: Table) -> list[str]:
    """Return the labels that occur in the rows that are kept."""
    levels = labels.levels_in(rows)
    table.notes += labels.notes(name)
    if len(levels) < 2:
        table.notes.append(f"Left out {name!r}: it is always the same.")
    else:
        table.notes.append(
            f"One-hot coded {name!r}: {len(levels):,} categories, relative to {levels[0]!r}."
        )
    return levels


def _dataset(
    X: np.ndarray, table: Table, rows: np.ndarray | slice, outcome: Target | None, encoder: Encoder
) -> Dataset:
    return Dataset(
        X=X,
        names=encoder.terms,
        y=None if outcome is None else outcome.values[rows],
        target=None if outcome is None else outcome.name,
        source=table.source,
        rows=range(1, len(X) + 1) if isinstance(rows, slice) else rows + 1,
        notes=tuple(table.notes),
        encode=encoder,
    )
