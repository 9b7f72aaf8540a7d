"""Choose the features: those that the user listed, or every column that can be used."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...core.support.errors import InputError
from ..table import Column, Table, find_column, match_name
from .expressions import Expression, parse_expression
from .labels import read_labels
from .roles import NUMERIC, USABLE, Role, counts_rows, role_of, sample_of

Features = str | int | Iterable[str | int]


@dataclass
class Selection:
    """Columns are given by their positions in the table."""

    quantities: list[int | Expression] = field(default_factory=list)
    categories: list[int] = field(default_factory=list)

    @property
    def numeric_columns(self) -> list[int]:
        return sorted({j for quantity in self.quantities for j in columns_of(quantity)})

    @property
    def columns(self) -> list[int]:
        return sorted({*self.numeric_columns, *self.categories})


def columns_of(quantity: int | Expression) -> tuple[int, ...]:
    return quantity.columns if isinstance(quantity, Expression) else (quantity,)


def select_usable(table: Table, target: int | None) -> Selection:
    selection = Selection()
    roles = {c: _default_role(c) for c in table.all_columns() if c.position != target}
    alone = not any(role in USABLE for role in roles.values())
    for column, role in roles.items():
        if role is Role.CATEGORY:
            selection.categories.append(column.position)
        elif role in USABLE or (alone and role in NUMERIC):
            selection.quantities.append(column.position)
            if column.position == 0 and len(roles) > 1 and _may_be_row_numbers(column):
                table.notes.append(
                    f"Kept {column.name!r}, although it counts 1 by 1; "
                    "if it only numbers the rows, leave it out of --features."
                )
        else:
            table.notes.append(f"Left out {column.name!r}: {role.value}.")
    return selection


def _role(column: Column) -> Role:
    role = role_of(column)
    declared = column.position in column.table.categorical and role is not Role.EMPTY
    return Role.CATEGORY if declared else role


def _default_role(column: Column) -> Role:
    """A few remarks beside the data must not cost it all its other rows."""
    role = _role(column)
    if role is Role.CATEGORY and np.mean(read_labels(sample_of(column.cells)).codes < 0) > 0.5:
        return Role.SPARSE
    return role


def _may_be_row_numbers(column: Column) -> bool:
    return column.cells.dtype == float and len(column.cells) >= 10 and counts_rows(column.cells)


def select_listed(table: Table, features: Features, target: int | None) -> Selection:
    selection, names, columns = Selection(), table.names, table.all_columns()
    for item in dict.fromkeys(_items(features, names)):
        forced = re.fullmatch(r"category\((.+)\)", item)
        if match_name(item, names) is not None or item.isdecimal():
            column = columns[find_column(item, table)]
            numeric = _usable_role(column) in NUMERIC
            (selection.quantities if numeric else selection.categories).append(column.position)
        elif forced:
            selection.categories.append(find_column(forced[1], table))
        else:
            expression = parse_expression(item, names)
            for column in (columns[position] for position in expression.columns):
                if (role := _usable_role(column)) not in NUMERIC:
                    raise InputError(
                        f"Cannot work out {item!r} from {column.name!r}: {role.value}."
                    )
            selection.quantities.append(expression)
    if target is not None and target in selection.columns:
        raise InputError(
            f"{names[target]!r} is the target, so it cannot also be a feature. "
            "Name another target with --target, or take it out of --features."
        )
    return selection


def _usable_role(column: Column) -> Role:
    role = _role(column)
    if role in (Role.DATE, Role.EMPTY):
        raise InputError(
            f"Cannot use {column.name!r} as a feature: {role.value}. Take it out of --features."
        )
    return role


def _items(features: Features, names: Sequence[str]) -> list[str]:
    """Split at the commas that are neither inside brackets nor part of a column's name."""
    if not isinstance(features, str):
        listed = features if isinstance(features, Iterable) else [features]
        return [str(item).strip() for item in listed]
    pieces, items = features.split(","), []
    longest = 1 + max(name.count(",") for name in names)
    while pieces:
        spans = range(min(longest, len(pieces)), 0, -1)
        named = (n for n in spans if match_name(",".join(pieces[:n]), names) is not None)
        taken = next(named, None) or _until_balanced(pieces)
        items.append(",".join(pieces[:taken]).strip())
        del pieces[:taken]
    return [item for item in items if item]


def _until_balanced(pieces: list[str]) -> int:
    depth = 0
    for taken, piece in enumerate(pieces, 1):
        depth += piece.count("(") - piece.count(")")
        if depth <= 0:
            return taken
    return 1
