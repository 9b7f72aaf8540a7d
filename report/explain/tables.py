"""The two tables of an explanation: the rows that it uses, and the gradients that it ends in."""

import numpy as np

from ...teach.explain import Explanation
from ...teach.explain.notation import number
from ..summary import Grid

WAYS = {"hand": "By hand", "torch": "PyTorch", "jax": "JAX"}
MOST_ENTRIES, MOST_COLUMNS = 24, 12


def rows_table(result: Explanation) -> Grid | None:
    """Return a line per column of the data, so that long names fit."""
    columns = [*result.subject.columns.items()]
    if not columns:
        return None
    shown = columns if len(columns) <= MOST_COLUMNS else [*columns[: MOST_COLUMNS - 1], columns[-1]]
    header = ["", *(f"row {place}" for place, _ in enumerate(columns[0][1], 1))]
    rows = [[name, *map(number, column)] for name, column in shown]
    return Grid(header, rows, _left_out(len(columns) - len(shown), "columns"))


def gradients_table(result: Explanation) -> Grid:
    subject, gradients = result.subject, np.column_stack([*result.gradients.values()])
    # Where some entries must go, keep those that differ.
    differs = ~np.isclose(gradients, gradients[:, :1], 0, result.tolerance).all(axis=1)
    shown = np.sort(np.argsort(~differs, kind="stable")[:MOST_ENTRIES])
    header = [f"∂{subject.output} by", "At", *(WAYS[way] for way in result.gradients)]
    rows = [
        [subject.entries[j], number(subject.point.item(j)), *(number(g, 7) for g in gradients[j])]
        for j in shown.tolist()
    ]
    return Grid(header, rows, _left_out(len(gradients) - len(shown), "entries"))


def _left_out(count: int, things: str) -> str:
    return f"{count:,} more {things} are in the output of --json." if count else ""
