"""Choose the features: those that the user listed, or every column that can be used."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ...core.support.errors import InputError, unknown
from ..table import Table, match_name
from .expressions import FeatureFormula, parse_expression
from .roles import NUMERIC, Role, is_named_like_id, role_of

Features = str | int | Iterable[str | int]


@dataclass
class Selection:
    """Columns are given by their positions in the table."""

    quantities: list[int | FeatureFormula] = field(default_factory=list)
    categories: list[int] = field(default_factory=list)

    @property
    def numeric_columns(self) -> list[int]:
        used = (q.columns if isinstance(q, FeatureFormula) else [q] for q in self.quantities)
        return sorted({j for columns in used for j in columns})

    @property
    def columns(self) -> list[int]:
        return sorted({*self.numeric_columns, *self.categories})


def find_column(reference: str | int, table: Table) -> int:
    """Return the position that a name or a 1-based number refers to, alone or in category()."""
    names, reference = table.names, str(reference).strip()
    if (position := match_name(reference, names)) is not None:
        return position
    if inner := re.fullmatch(r"category\((.+)\)", reference):
        table.as_category.add(position := find_column(inner[1], table))
        return position
    if reference == "y" and table.header is None:
        return len(names) - 1
    if not reference.isdecimal():
        raise unknown("column", reference, names)
    if 1 <= int(reference) <= len(names):
        return int(reference) - 1
    raise InputError(f"{table.source} has no column {reference}, only columns 1 to {len(names)}.")


def select_usable(table: Table, target: int | None) -> Selection:
    selection = Selection()
    roles = {column: role_of(column) for column in table.all_columns() if column.position != target}
    only_row_numbers = not {Role.NUMBER, Role.BOOLEAN, Role.CATEGORY} & {*roles.values()}
    for column, role in roles.items():
        if role is Role.CATEGORY:
            selection.categories.append(column.position)
        elif role in NUMERIC and (only_row_numbers or role is not Role.ROW_NUMBER):
            selection.quantities.append(column.position)
            if is_named_like_id(column):
                table.notes.append(f"Kept {column.name!r}; if it is only an id, use --features.")
        else:
            table.notes.append(f"Left out {column.name!r}: {role.value}.")
    return selection


def select_listed(table: Table, features: Features, target: int | None) -> Selection:
    selection, names, columns = Selection(), table.names, table.all_columns()
    for item in dict.fromkeys(_items(features, names)):
        is_plain = match_name(item, names) is not None or item.isdecimal()
        if is_plain or re.fullmatch(r"category\(.+\)", item):
            j = find_column(item, table)
            role = role_of(columns[j]) if is_plain else Role.CATEGORY
            if role in (Role.DATE, Role.EMPTY):
                raise InputError(f"Cannot use {item!r}: {role.value}. Take it out of --features.")
            (selection.quantities if role in NUMERIC else selection.categories).append(j)
        else:
            selection.quantities.append(expression := parse_expression(item, names))
            for j in expression.columns:
                if (role := role_of(columns[j])) not in NUMERIC:
                    raise InputError(f"Cannot work out {item!r} from {names[j]!r}: {role.value}.")
    if target is not None and target in selection.columns:
        raise InputError(
            f"{names[target]!r} is the target, so it cannot also be a feature. "
            "Name another target with --target, or take it out of --features."
        )
    return selection


def _items(features: Features, names: Sequence[str]) -> list[str]:
    """Split at the commas that are neither inside brackets nor part of a column's name."""
    if not isinstance(features, str):
        listed = features if isinstance(features, Iterable) else [features]
        return [str(item).strip() for item in listed]
    pieces, items = features.split(","), []
    longest = 1 + max(name.count(",") for name in names)
    while pieces:
        spans = {n: ",".join(pieces[:n]) for n in range(1, min(longest + 20, len(pieces)) + 1)}
        named = [n for n in spans if n <= longest and match_name(spans[n], names) is not None]
        balanced = (n for n, text in spans.items() if text.count("(") <= text.count(")"))
        taken = named[-1] if named else next(balanced, 1)
        items.append(spans[taken].strip())
        del pieces[:taken]
    return [item for item in items if item]
