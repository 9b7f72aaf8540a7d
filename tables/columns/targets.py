"""Read the values to be predicted: numbers, booleans or labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.support.errors import InputError
from ..sources.frames import has_names, series_name, table_from_memory, to_array
from ..table import Column, Reading, Table, count
from .labels import read_labels
from .numerals import read_numbers
from .roles import NUMERIC, Role, role_of


@dataclass(frozen=True)
class Target:
    name: str
    values: np.ndarray
    missing: np.ndarray | None  # one flag per row
    notes: list[str]


def target_from_column(column: Column, reading: Reading, *, chosen: bool) -> Target:
    """`chosen` says that the user named this column, rather than it being the last."""
    name = column.name if column.table.header is not None else "y"
    role = role_of(column)
    if role in NUMERIC:
        numbers = read_numbers(column, reading)
        values = numbers.values == 1 if role is Role.BOOLEAN else numbers.values
        notes = [numbers.note] if numbers.note else []
        if role not in (Role.NUMBER, Role.BOOLEAN) and not chosen:
            notes.append(f"The target is the last column, {name!r}, although {role.value}.")
        return Target(name, values, numbers.missing, notes)

    labels = read_labels(column.cells)
    many = len(labels.levels) > max(10, len(column.cells) / 2)
    if role in (Role.DATE, Role.EMPTY) or (role is Role.FREE_TEXT and (many or not chosen)):
        what = repr(column.name) if chosen else f"the last column, {column.name!r}"
        raise InputError(
            f"Cannot predict {what}: {role.value}. Name the column to predict with --target "
            f"({', '.join(column.table.names[:20])})."
        )
    values = np.array([*labels.levels, ""])[labels.codes]
    return Target(name, values, labels.codes < 0, labels.notes(name))


def target_from_values(y: Any, rows: int, reading: Reading) -> Target:
    table = table_from_memory(y if has_names(y) or series_name(y) else to_array(y, "y"), "y")
    if len(table) != rows:
        raise InputError(
            f"X has {count(rows, 'row')} and y has {len(table):,}. Give one target for each row."
        )
    if len(table.columns) == 1:
        table = Table("y", table.columns, table.header or ["y"])
        return target_from_column(table.all_columns()[0], reading, chosen=True)
    values = np.column_stack([read_numbers(c, reading).values for c in table.all_columns()])
    return Target("y", values, np.isnan(values.sum(axis=1)), [])
