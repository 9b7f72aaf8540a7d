"""What a report of a fit or a comparison says, apart from how it is drawn."""

from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Literal

import numpy as np

from ..backends.registry import MODES
from ..bench.machine import describe_machine
from ..core.support.updates import is_plain
from ..fitting.notes import advice_to_converge
from ..fitting.problem import ParameterTable
from ..fitting.result import Fit
from ..fitting.table_result import TableFit
from ..fitting.timing import MODE_MEANINGS, Timing
from ..tables.table import count
from ..verify.compare import Comparison
from ..verify.ranking import rounded_time

MOST_ROWS, MOST_COLUMNS = 30, 30  # of coefficients; --json and --out have them all


@dataclass(frozen=True)
class Line:
    label: str
    text: str
    tone: Literal["plain", "good", "warning", "bad"] = "plain"


@dataclass(frozen=True)
class TextTable:
    """Its first column names the rows, and the others hold numbers."""

    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    title: str = ""


Summary = list[Line | TextTable]


def summarise(result: Fit | Comparison) -> Summary:
    if isinstance(result, Fit):
        return [*_fit(result, f" on {result.backend}"), *_times({result.backend: result})]
    ranking = [Line("Time", result.ranking.message)] if result.ranking else []
    notes = [Line("Note", note, "warning") for note in result.notes]
    fit = result.fits[result.leader]
    return [*_fit(fit, ""), *_times(result.fits, *ranking), _verdict(result), *notes]


def leading_fit(result: Fit | Comparison) -> Fit:
    return result if isinstance(result, Fit) else result.fits[result.leader]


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
    figures += ", on the training rows" * bool(fit.metrics)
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


def _grid(table: ParameterTable, fit: Fit) -> TextTable:
    (height, width), shown = table.values.shape, 1 + MOST_COLUMNS
    digits = 10 if width == 1 and fit.theta.itemsize == 8 else 6 if width < 5 else 4
    rows = [
        [name, *(f"{value + 0:.{digits}g}" for value in values[:MOST_COLUMNS])]
        for name, values in zip(table.names[:MOST_ROWS], table.values, strict=False)
    ]
    caption = ""
    if height > MOST_ROWS or width > MOST_COLUMNS:
        rows_shown, columns_shown = min(height, MOST_ROWS), min(width, MOST_COLUMNS)
        caption = (
            f"Shown: {rows_shown} of {count(height, 'row')} and {columns_shown} of "
            f"{count(width, 'column')}. --json has them all."
        )
    title = fit.problem.parameters_title if isinstance(fit, TableFit) else "Parameters"
    rows += [table.footer[:shown]] * bool(table.footer)
    return TextTable(table.header[:shown], rows, caption, title)


def _times(fits: dict[str, Fit], *ranking: Line) -> Summary:
    timings = {name: fit.timing for name, fit in fits.items() if fit.timing}
    if not timings:
        return []
    caption = "Total = import + set-up (with any compiling) + steps (with the losses recorded)."
    if any(timing.steps_per_second for timing in timings.values()):
        caption += " Steps/s is the steady rate of a long run."
    if not ranking and any(timing.already_imported for timing in timings.values()):
        caption += " An import that came before the run is not counted."
    cells = {_label(name, fits[name]): _time_cells(timing) for name, timing in timings.items()}
    if len({fit.status for fit in fits.values()}) > 1:
        for row, fit in zip(cells.values(), fits.values(), strict=True):
            row["status"] = _status(fit)
    header = list(dict.fromkeys(name for row in cells.values() for name in row))
    rows = [[label, *(row.get(name, "–") for name in header)] for label, row in cells.items()]
    grid = TextTable(["backend", *header], rows, caption, "Time for this run")
    return [grid, *ranking, *_modes(fits), _machine(next(iter(fits.values())))]


def _time_cells(timing: Timing) -> dict[str, str]:
    times = {
        "total": timing.total_seconds,
        "import": timing.import_seconds,
        "set-up": timing.setup_seconds,
        "steps": timing.descent_seconds,
    }
    rates = {"steps/s": timing.steps_per_second, "rows/s": timing.rows_per_second}
    cells = {name: rounded_time(seconds) for name, seconds in times.items()}
    return cells | {name: amount(rate) for name, rate in rates.items() if rate}


def _label(name: str, fit: Fit) -> str:
    return f"{name} ({fit.mode})" if fit.backend in MODES else name


def _modes(fits: dict[str, Fit]) -> list[Line]:
    modes = dict.fromkeys(fit.mode for fit in fits.values() if fit.backend in MODES)
    sentences = [f"“{mode}” is {MODE_MEANINGS[mode]}." for mode in modes if mode in MODE_MEANINGS]
    if "tuned" in modes and len(fits) > 1:
        sentences.append(
            "So these times do not rank the frameworks: for that, use --mode plain or "
            "--mode compiled, or `trigrad bench`."
        )
    return [Line("Mode", " ".join(sentences))] if sentences else []


def _machine(fit: Fit) -> Line:
    machine, threads = describe_machine(), fit.problem.options.threads
    cores = count(machine["cores"], "core") + f" (threads={threads})" * bool(threads)
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return Line("Machine", f"{machine['cpu']}, {cores}, {machine['system']}; {versions}")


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
    fit = result.fits[result.leader]
    if result.sensitivity is not None:
        text += f" {_sensitivity(result.sensitivity, fit.theta.dtype)}"
    if result.short_of_optimum:
        advice = f" {advice_to_converge(fit.problem, fit.run)}" * (fit.status == "completed")
        return Line("Verdict", f"{text} But θ has not reached the optimum.{advice}", "warning")
    return Line("Verdict", text, "good")


def _sensitivity(least: float, dtype: np.dtype) -> str:
    if least >= 1:
        return "Some gradient entries stayed too near 0 for an error in them to show."
    unit = 10.0 ** floor(log10(least))
    error = f"relative error of {ceil(least / unit) * unit:.0e} in any gradient entry"
    if dtype == np.float64:
        return f"A {error} would have shown."
    return (
        f"In the checks repeated in float64, a {error} would have shown; "
        f"one that arises only in {dtype} must be far larger."
    )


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
