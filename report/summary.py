"""What a report of a fit or a comparison says, apart from how it is drawn."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..fitting.result import Fit
from ..tables.table import count
from ..verify.compare import Comparison

MOST_ROWS, MOST_COLUMNS = 30, 8  # of coefficients; --json and --out have them all
SCALES = {
    "none": "unscaled",
    "max": "scaled by maximum",
    "mean": "mean-normalised",
    "zscore": "z-scored",
    "whiten": "whitened",
    "centre": "centred",
}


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
    data, options = fit.problem.data, fit.problem.options
    size = f"{count(fit.rows_used, 'row')}, {count(len(data.names), 'feature')}"
    target = (
        f", target {data.target}" if data.target and fit.problem.design.targets is not None else ""
    )
    settings = [
        fit.model.name,
        *([f"degree {options.degree}"] if options.degree > 1 else []),
        *([f"l2 {options.l2:g}"] if options.l2 else []),
        SCALES[fit.scale] + (" (auto)" if options.scale == "auto" else ""),
        fit.theta.dtype.name,
        _rates(fit.history.lr),
    ]
    summary: Summary = [
        Line("Data", f"{data.source}: {size}{target}".removeprefix("the data: ")),
        *(Line("", note) for note in data.notes),
        Line("Model", ", ".join(settings)),
    ]
    notes = fit.notes[len(data.notes) :]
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
    return [*summary, *_parameters(fit)]


_METRICS = {"rmse": "RMSE", "r_squared": "R²", "explained_variance": "variance explained"}


def coefficient_header(fit: Fit) -> list[str]:
    """Name the columns of `fit.coefficients`."""
    coefficients, kind = fit.coefficients, fit.model.traits.auto
    if coefficients.ndim == 1:
        return ["coefficient" if fit.classes is None else f"log odds of {fit.classes[-1]}"]
    width = coefficients[0].size
    if kind == "density":
        return ["mean", "variance"]
    if kind != "network" and fit.classes is not None and len(fit.classes) == width:
        return [str(label) for label in fit.classes]
    noun = {"distances": "centre", "code": "component", "network": "unit"}.get(kind, "column")
    return [f"{noun} {number + (kind != 'distances')}" for number in range(width)]


def _parameters(fit: Fit) -> Summary:
    kind, coefficients = fit.model.traits.auto, fit.coefficients
    if kind == "network" or coefficients.shape[:1] != (len(fit.terms),):
        shapes = (f"{name} {'×'.join(map(str, part.shape))}" for name, part in fit.params.items())
        return [Line("Weights", f"{', '.join(shapes)} (--json lists them)")]
    table = coefficients.reshape(len(fit.terms), -1)
    header = coefficient_header(fit)[:MOST_COLUMNS]
    digits = 10 if len(header) == 1 and fit.theta.itemsize == 8 else 6 if len(header) < 5 else 4
    rows = [
        [term, *(f"{value + 0:.{digits}g}" for value in values[:MOST_COLUMNS])]
        for term, values in zip(fit.terms[:MOST_ROWS], table, strict=False)
    ]
    if kind == "distances":
        sizes = np.bincount(fit.fitted, minlength=table.shape[1])[:MOST_COLUMNS]
        rows.append(["(rows)", *(f"{size:,}" for size in sizes)])
    if kind == "code":
        shares = fit.params["explained_variance_ratio"][:MOST_COLUMNS]
        rows.append(["(variance)", *(f"{share:.1%}" for share in shares)])
    is_cut = len(table) > MOST_ROWS or table.shape[1] > MOST_COLUMNS
    caption = f"Part of {len(table):,} × {table.shape[1]:,}; --json has all." if is_cut else ""
    summary: Summary = [Grid(["term", *header], rows, caption)]
    if kind == "density":
        unusual = ", ".join(f"{row:,} ({score:.4g})" for row, score in fit.unusual_rows())
        summary.append(Line("Unusual", f"rows, with their scores −log p: {unusual}"))
    if kind == "parameters":
        others = list(fit.params.items())[1:]
        summary += [Line("", f"{name} = {np.array2string(v, threshold=12)}") for name, v in others]
    return summary


def _speeds(fits: dict[str, Fit]) -> Grid:
    timings = {name: fit.timing for name, fit in fits.items() if fit.timing}
    fastest = max((timing.steps_per_second or 0 for timing in timings.values()), default=0)
    rows = []
    for name, timing in timings.items():
        speed, fit = timing.steps_per_second, fits[name]
        figures = ["–"] * 3
        if speed and timing.rows_per_second:
            figures = [amount(speed), amount(timing.rows_per_second), f"{speed / fastest:.2g}×"]
        seconds = [_duration(timing.import_seconds), _duration(timing.setup_seconds)]
        rows.append([f"{name} ({fit.mode})", _status(fit), *seconds, *figures])
    header = ["backend", "status", "import", "set-up", "steps/s", "rows/s", "speed"]
    caption = "Set-up includes compiling; steps/s is the steady rate after it." if fastest else ""
    if len(rows) == 1:
        return Grid(header[:-1], [rows[0][:-1]], caption)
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
    if result.sensitivity is not None:
        text += f" An error of {result.sensitivity:.0e} in any gradient entry would have shown."
    return Line("Verdict", text, "good")


def _status(fit: Fit) -> str:
    return "levelled off" if fit.run.outcome == "level" else fit.status.replace("_", " ")


def _rates(rates: np.ndarray) -> str:
    low, high = rates.min(), rates.max()
    return f"rate {low:.4g}" if low == high else f"rate {low:.3g} to {high:.3g}"


def amount(value: float) -> str:
    for size, prefix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= 0.9995 * size:
            return f"{value / size:.3g} {prefix}"
    return f"{value:.3g}"


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
