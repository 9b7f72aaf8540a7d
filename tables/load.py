"""Anything that holds a table in, a Dataset out."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from ..core.support.errors import InputError, unknown
from .arrays import Rows, incomplete_rows
from .columns.labels import read_labels
from .columns.numerals import read_numbers
from .columns.selection import Features, Selection, find_column, select_listed, select_usable
from .columns.targets import Target, target_from_column, target_from_values
from .dataset import Dataset
from .encoder import Encoder
from .rows.non_data import blank_short_rows
from .rows.summaries import without_summaries
from .sources.files import read_file
from .sources.frames import has_names, matrix_or_table
from .table import Reading, Table, count, missing_codes

_IN_MEMORY = "the data"
_OPTIONS = ("header", "sep", "decimal", "skip", "encoding", "sheet", "na", "totals")


def check_reading(keywords: Mapping[str, Any], also: Iterable[str] = ()) -> None:
    """Refuse a keyword that is neither a reading option nor in `also`, the caller's own."""
    choices = list(dict.fromkeys([*also, "target", "features", *_OPTIONS]))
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
    **options: Any,
) -> Dataset:
    """Return the usable rows of X as named numeric columns, with a note on each decision.

    X is a path ("-" for standard input), a frame, a dict of columns, a list or an array.
    The target is `y`, or the column `target`, or else the last column of a file or frame.
    `features` lists names, 1-based numbers or expressions; the default is every usable column.
    `header`, `sep`, `decimal`, `skip`, `encoding`, `sheet`, `na` and `totals` settle doubts.
    """
    check_reading(options)
    if isinstance(X, Dataset):
        return X
    if y is not None and target is not None:
        raise InputError("Both y and target are given. Pass the values or name their column.")
    if isinstance(y, str):
        y, target = None, y
    y = y if supervised else None
    listed = features is not None
    options["may_use_one_column"] = listed and (y is not None or not supervised)
    reading = Reading(na=missing_codes(options.pop("na", None)), **options)

    if isinstance(X, str | PathLike):
        table = without_summaries(read_file(X, reading))
    else:
        matrix, table = matrix_or_table(X, _IN_MEMORY, reading)
        if matrix is not None and features is None and target is None:
            return _from_matrix(matrix, table, y)
    if not len(table):
        raise InputError(f"There are no rows in {table.source}. It needs one row per example.")

    at = None if target is None else find_column(target, table)
    if at is None and supervised and y is None and (table.is_file or has_names(X)):
        at = len(table.columns) - 1
    outcome = None if y is None else target_from_values(y, table)
    if supervised and at is not None:
        outcome = target_from_column(table.all_columns()[at], chosen=target is not None)
    selection = select_usable(table, at) if features is None else select_listed(table, features, at)
    blank_short_rows(table, [*selection.columns, at if supervised else None])
    return _from_table(table, selection, at, outcome, listed=listed)


def _from_matrix(X: np.ndarray, table: Table, y: Any) -> Dataset:
    """The fast path: unless rows must be dropped, the result holds the caller's own array."""
    outcome = None if y is None else target_from_values(y, table)
    rows = _complete_rows(table, {"X": incomplete_rows(X, table.names, "X")}, outcome)
    everything = Selection([*range(X.shape[1])])
    encoder = Encoder(table.names, False, None, everything, {}, {}, table.reading)
    return _dataset(X if isinstance(rows, slice) else X[rows], table, rows, outcome, encoder)


def _from_table(
    table: Table, selection: Selection, target: int | None, outcome: Target | None, *, listed: bool
) -> Dataset:
    columns, names = table.all_columns(), table.names
    numbers = {j: read_numbers(columns[j]) for j in selection.numeric_columns}
    labels = {j: read_labels(columns[j]) for j in selection.categories}
    # A few remarks beside the data must not cost it all its other rows.
    for j in [j for j in labels if not listed and np.mean(labels[j].codes < 0) > 0.5]:
        table.notes.append(f"Left out {names[j]!r}: most of its labels are missing.")
        del labels[j]
    missing = {names[j]: read.missing for j, read in numbers.items()}
    missing |= {names[j]: read.codes < 0 for j, read in labels.items() if read.levels[1:]}
    rows = _complete_rows(table, missing, outcome)

    levels = {}
    for j, read in labels.items():
        uses = np.bincount(read.codes[rows] + 1)[1:]  # dropped rows may take a level with them
        if len(found := [read.levels[i] for i in np.flatnonzero(uses)]) > 1:
            levels[j], coding = found, f"{len(found):,} categories, relative to {found[0]!r}"
            table.notes.append(f"One-hot coded {names[j]!r}: {coding}.")
        else:
            table.notes.append(f"Left out {names[j]!r}: it is always the same.")
    if not levels and not selection.quantities:
        raise InputError(
            f"There is no feature to learn from in {table.source}, which has "
            f"{count(len(columns), 'column')}. {' '.join(table.notes)} Choose features with "
            "--features, or name the separator with --sep if the columns were not split."
        )
    selection = replace(selection, categories=list(levels))
    spellings = {j: read.spelling for j, read in numbers.items()}
    reading = replace(table.reading, known_decimal=table.decimal)
    named = table.header is not None
    encoder = Encoder(names, named, target, selection, spellings, levels, reading)
    values = {j: numbers.pop(j).values for j in list(numbers)}
    codes = {j: encoder.recode(labels[j].levels, labels[j].codes, j) for j in levels}
    return _dataset(encoder.build(table, values, codes, rows), table, rows, outcome, encoder)


def _complete_rows(table: Table, missing: dict[str, np.ndarray | None], y: Target | None) -> Rows:
    """Return the rows that have every value that is used, as a slice if that is all of them."""
    used = [*missing.items(), *([(y.name, y.missing)] if y else [])]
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
    share = f"{len(rows):,} of {count(len(table), 'row')}"
    table.notes.append(f"Dropped {share} with a missing value ({where}): {table.place(rows)}.")
    return np.flatnonzero(~dropped)


def _dataset(X: np.ndarray, table: Table, rows: Rows, y: Target | None, encode: Encoder) -> Dataset:
    values, name = (y.values[rows], y.name) if y else (None, None)
    places = range(1, len(X) + 1) if isinstance(rows, slice) else rows + 1
    return Dataset(X, encode.terms, values, name, table.source, places, tuple(table.notes), encode)
