"""An explanation's tables: the rows that it uses, and the derivatives that it ends in."""

import numpy as np

from ...teach.explain import Explanation
from ...teach.explain.notation import number
from ...teach.explain.verdict import WAYS, Derivative
from ..summary import TextTable

MOST_ENTRIES, MOST_COLUMNS = 24, 12


def rows_table(result: Explanation) -> TextTable | None:
    """Return a line per column of the data, so that long names fit."""
    columns = [*result.subject.columns.items()]
    if not columns:
        return None
    shown = columns if len(columns) <= MOST_COLUMNS else [*columns[: MOST_COLUMNS - 1], columns[-1]]
    header = ["", *(f"row {place}" for place, _ in enumerate(columns[0][1], 1))]
    rows = [[name, *map(number, column)] for name, column in shown]
    return TextTable(header, rows, _left_out(len(columns) - len(shown), "columns"))


def derivative_tables(result: Explanation) -> dict[str, TextTable]:
    """Return a table for each derivative, by its name, with the ways side by side."""
    subject, tables = result.subject, {}
    beside = {
        "gradient": (f"∂{subject.outputs[0]} by", "At", subject.point),
        "Hessian-vector product": ("Hv for", "v", result.vector),
    }
    for derivative in result.derivatives:
        if derivative.name in beside:
            first, second, numbers = beside[derivative.name]
            labels = [[name, number(x)] for name, x in zip(subject.entries, numbers, strict=True)]
            tables[derivative.name] = _table(derivative, [first, second], labels)
        else:
            labels = [[name] for row in derivative.entries for name in row]
            tables[derivative.name] = _table(derivative, [derivative.name], labels)
    return tables


def _table(derivative: Derivative, header: list[str], labels: list[list[str]]) -> TextTable:
    numbers = np.column_stack([matrix.ravel() for matrix in derivative.ways.values()])
    # Where some entries must go, keep those that differ, and then those that are not 0.
    shown = np.lexsort((~numbers.any(axis=1), derivative.agree().ravel()))[:MOST_ENTRIES]
    rows = [[*labels[j], *(number(x, 7) for x in numbers[j])] for j in sorted(shown.tolist())]
    header = [*header, *(WAYS[way] for way in derivative.ways)]
    return TextTable(header, rows, _left_out(len(numbers) - len(shown), "entries"))


def _left_out(count: int, things: str) -> str:
    return f"{count:,} more {things} are in the output of --json." if count else ""
