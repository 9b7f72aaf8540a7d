"""What a report of a fit or a comparison says, apart from how it is drawn."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..core.support.updates import is_plain
from ..fitting.problem import ParameterTable
from ..fitting.result import Fit
from ..tables.table import count
from ..verify.compare import Comparison

MOST_ROWS, MOST_COLUMNS = 30, 8  # of coefficients; --json and --out have them all


@dataclass(frozen=True)
class Line:
    label: str
    text: str
    tone: Literal["plain", "good", "warning", "bad"] = "plain"


@dataclass(frozen=True)
class Grid:
    """A table whose first column is text and whose others are numbers."""

    header: list[str]
    rows: list[list[str]]
    caption: str = ""


Summary = list[Line | Grid]


def summarise(result: Fit | Comparison) -> Summary:
    if isinstance(result, Fit):
        speed = [_speeds({result.backend: result})] if result.timing else []
        return [*_fit(result, f" on {result.backend}"), *speed]
    fit = result.fits[result.leader]
    notes = [Line("Note", note, "warning") for note in result.notes]
    speed = [] if result.verdict == "interrupted" else [_speeds(result.fits)]
    return [*_fit(fit, ""), *speed, _verdict(result), *notes]


def _fit(fit: Fit, on: str) -> Summary:
    rule = [] if is_plain(fit.optimizer) else [fit.optimizer_name]
    heading = fit.problem.heading([fit.theta.dtype.name, *rule, _learning_rates(fit.history.lr)])
    summary: Summary = [Line(label, text) for label, text in heading]
    notes = [note for note in fit.notes if ("", note) not in heading]
    if fit.status == "diverged":
        return [*summary, Line("Result", notes[-1], "bad")]
    measures = {"loss": fit.loss, **fit.metrics}
    figures = ", ".join(
        f"{_METRICS.get(name, name)} {value:.6g}" for name, value in measures.items()
    )
    status = f"{_status(fit)} after {count(fit.steps, 'step')}{on}"
    tone = "warning" if fit.status == "not_converged" else "plain"
    summary += [Line("Result", f"{status}: {figures}", tone)]
    summary += [Line("Note", note, "warning") for note in notes]
    shown = fit.problem.summary(fit)
    return [
        *summary,
        *(Line(*item) if isinstance(item, tuple) else _grid(item, fit) for item in shown),
    ]


_METRICS = {"rmse": "RMSE", "r_squared": "R²", "explained_variance": "variance explained"}


def _grid(table: ParameterTable, fit: Fit) -> Grid:
    (height, width), shown = table.values.shape, 1 + MOST_COLUMNS
    digits = 10 if width == 1 and fit.theta.itemsize == 8 else 6 if width < 5 else 4
    rows = [
        [name, *(f"{value + 0:.{digits}g}" for value in values[:MOST_COLUMNS])]
        for name, values in zip(table.names[:MOST_ROWS], table.values, strict=False)
    ]
    is_cut = height > MOST_ROWS or width > MOST_COLUMNS
    caption = f"Part of {height:,} × {width:,}; --json has all." if is_cut else ""
    return Grid(table.header[:shown], rows + [table.footer[:shown]] * bool(table.footer), caption)


def _speeds(fits: dict[str, Fit]) -> Grid:
    timings = {name: fit.timing for name, fit in fits.items() if fit.timing}
    fastest = max((timing.steps_per_second or 0 for timing in timings.values()), default=0)
    rows = []
    for name, timing in timings.items():
        speed, fit = timing.steps_per_second, fits[name]
        figures = ["–"] * 3
        if speed:
            figures = [
                amount(speed),
                amount(timing.rows_per_second or 0),
                f"{speed / fastest:.2g}×",
            ]
        seconds = [_duration(timing.import_seconds), _duration(timing.setup_seconds)]
        rows.append([f"{name} ({fit.mode})", _status(fit), *seconds, *figures])
    header = ["backend", "status", "import", "set-up", "steps/s", "rows/s", "speed"]
    caption = "Set-up includes compiling; steps/s is the steady rate after it." if fastest else ""
    has_rows = next(iter(fits.values())).rows_used is not None
    unwanted = ["rows/s"] * (not has_rows) + ["speed"] * (len(rows) == 1)
    header, *rows = (
        [cell for cell, name in zip(row, header, strict=True) if name not in unwanted]
        for row in (header, *rows)
    )
    return Grid(header, rows, caption)


def _verdict(result: Comparison) -> Line:
    if result.verdict == "mismatch":
        return Line("Verdict", f"The backends DISAGREE. {result.first_mismatch}", "bad")
    if result.verdict == "diverged":
        names = ", ".join(name for name, fit in result.fits.items() if fit.status == "diverged")
        return Line("Verdict", f"Diverged on {names}: there is no θ to compare.", "bad")
    if result.verdict == "interrupted":
        return Line("Verdict", "Interrupted before the backends were compared.", "warning")
    text = "The backends agree at every step checked"
    text += f", and θ is identical to {count(result.digits or 0, 'digit')}."
    if len(result.fits) == 1:
        text = "The one backend agrees with the reference gradient at every step checked."
    if result.sensitivity is not None and result.sensitivity >= 1:
        text += " Some gradient entries stayed too near 0 for an error in them to show."
    elif result.sensitivity is not None:
        text += f" An error of {result.sensitivity:.0e} in any gradient entry would have shown."
    return Line("Verdict", text, "good")


def _status(fit: Fit) -> str:
    return "levelled off" if fit.run.outcome == "level" else fit.status.replace("_", " ")


def _learning_rates(rates: np.ndarray) -> str:
    low, high = rates.min(), rates.max()
    return f"learning rate {low:.4g}" if low == high else f"learning rate {low:.3g} to {high:.3g}"


def amount(value: float) -> str:
    for size, prefix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= 0.9995 * size:
            return f"{value / size:.3g} {prefix}"
    return f"{value:.3g}"


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
