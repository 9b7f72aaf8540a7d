"""Read the values to be predicted: numbers, booleans or labels."""

from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ...core.support.errors import InputError
from ..sources.frames import matrix_or_table
from ..table import Column, Table, count
from .labels import read_labels
from .numerals import read_numbers
from .roles import NUMERIC, Role, role_of


class Target(NamedTuple):
    name: str
    values: np.ndarray
    missing: np.ndarray | None  # one flag per row


def target_from_column(column: Column, *, chosen: bool) -> Target:
    """`chosen` says that the user named this column, rather than it being the last."""
    name = column.name if column.table.header is not None else "y"
    role = Role.CATEGORY if column.position in column.table.as_category else role_of(column)
    if role in NUMERIC and (chosen or role is not Role.ROW_NUMBER):
        values, missing, _ = read_numbers(column)
        return Target(name, values == 1 if role is Role.BOOLEAN else values, missing)

    labels = read_labels(column)
    few = len(labels.levels) <= max(10, len(column.cells) / 2)
    if role is not Role.CATEGORY and not (role is Role.FREE_TEXT and few and chosen):
        what = repr(column.name) if chosen else f"the last column, {column.name!r}"
        raise InputError(
            f"Cannot predict {what}: {role.value}. Name the column to predict with --target "
            f"({', '.join(column.table.names[:20])})."
        )
    is_declared = column.position in column.table.categorical
    if is_declared and all(isinstance(c, Real | None) for c in column.distinct()[0]):
        return Target(name, column.cells, labels.codes < 0)  # as objects, numbers are classes
    return Target(name, np.array([*labels.levels, ""])[labels.codes], labels.codes < 0)


def target_from_values(y: Any, inputs: Table) -> Target:
    table = replace(matrix_or_table(y, "y", inputs.reading)[1], notes=inputs.notes)
    if len(table) != len(inputs):
        sizes = f"X has {count(len(inputs), 'row')} and y has {len(table):,}"
        raise InputError(f"{sizes}. Give one target for each row.")
    if len(table.columns) == 1:
        table.header = table.header or ["y"]
        return target_from_column(table.all_columns()[0], chosen=True)
    values = np.column_stack([read_numbers(column).values for column in table.all_columns()])
    return Target("y", values, np.isnan(values.sum(axis=1)))
