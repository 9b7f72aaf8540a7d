"""Coefficients and predictions as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence

import numpy as np

from ..fitting.result import Fit
from ..fitting.table_result import TableFit
from .terminal import plain


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerows([_cell(value) for value in row] for row in (header, *rows))
    return out.getvalue()


def coefficients_csv(fit: Fit) -> str:
    if fit.status == "diverged":
        return to_csv(["part", "value"], [])
    if table := fit.problem.parameter_table(fit):
        rows = zip(table.names, table.values.tolist(), strict=True)
        return to_csv(table.header, ([name, *values] for name, values in rows))
    rows = ((name, value) for name, part in fit.params.items() for value in part.ravel().tolist())
    return to_csv(["part", "value"], rows)


def predictions(fit: TableFit, encoded: np.ndarray) -> tuple[list[str], list[list[object]]]:
    """Return a header and a row of predictions for each new row."""
    values = fit.predict_encoded(encoded)
    name = fit.problem.output_name or fit.problem.data.target or "prediction"
    header = [name] if values.ndim == 1 else [f"{name} {j + 1}" for j in range(values.shape[1])]
    rows = values.reshape(len(values), -1).tolist()
    if fit.classes is not None:
        chances = fit.predict_encoded(encoded, probabilities=True)
        header += [f"p({label})" for label in fit.classes]
        rows = [row + more for row, more in zip(rows, chances.tolist(), strict=True)]
    return header, rows


def _cell(value: object) -> object:
    if isinstance(value, str):
        # A spreadsheet would run text that starts like a formula.
        return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + plain(value)
    return "NA" if value is None or (isinstance(value, float) and np.isnan(value)) else value
