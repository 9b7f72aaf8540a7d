"""A benchmark's charts: speed against size, and the time to finish from a cold start."""

from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter

from ...bench.analysis.conclusions import Axis, series
from ...bench.results import Benchmark, Workload
from ...core.support.errors import InputError
from ..figures import BACKENDS, backend_style, figure, panel, styled
from ..summary import amount
from .summary import shared_settings

MOST_PANELS = 24
_DASHES = {"plain": "--", "compiled": ":"}


def scaling_series(run: Benchmark) -> list[tuple[Axis, list[Workload]]]:
    """Return the workloads of each scaling chart: along the rows, and the features if they vary."""
    timed = [workload for workload, measured in run.measured().items() if measured]
    axes: list[Axis] = [a for a in ("rows", "features") if len({getattr(w, a) for w in timed}) > 1]
    return [(axis, sizes) for axis in axes or ["rows"] for sizes in series(timed, axis)]


def headline(run: Benchmark) -> Figure:
    """Return the scaling charts side by side, under one legend."""
    charts = scaling_series(run)[:MOST_PANELS]
    if not charts:
        raise InputError("No cell has a speed, so there is nothing to draw. Save it as .html.")
    columns = min(len(charts), 4)
    rows = ceil(len(charts) / columns)
    sheet = figure(max(2.7 * columns, 6.5), 2.6 * rows + 1)
    for number, (axis, sizes) in enumerate(charts):
        axes = styled(sheet.add_subplot(rows, columns, number + 1))
        _draw_scaling(axes, run, axis, sizes)
        axes.set_ylabel("" if number % columns else axes.get_ylabel())
    shared = [f"{run.machine.cpu}, {run.machine.cores} cores", shared_settings(run)]
    conditions = "; ".join(filter(None, shared))
    sheet.suptitle(f"Steady speed: higher is faster\n{conditions}", fontsize=10)
    _add_legend(sheet, run, columns=8 if columns > 3 else 4)
    return sheet


def scaling(run: Benchmark, axis: Axis, sizes: list[Workload]) -> Figure:
    sheet, axes = panel(height=3.9)
    _draw_scaling(axes, run, axis, sizes)
    _add_legend(sheet, run, columns=3)
    return sheet


def cold_against_steady(run: Benchmark, workload: Workload) -> Figure:
    """Each line starts at its cold time and ends at its steady speed. Crossings are paybacks."""
    sheet, axes = panel(height=3.9)
    measured, styles = run.measured()[workload], _styles(run)
    longest_start = max(m.startup_seconds for m in measured.values())
    repaid = longest_start / min(m.step_seconds.value for m in measured.values())
    steps = np.geomspace(1, max(30 * repaid, 1000), 40)
    for label, m in measured.items():
        seconds = m.startup_seconds + steps * m.step_seconds.value
        axes.loglog(steps, seconds, markevery=[0], **styles[label])
    axes.set(xlabel="steps", ylabel="seconds, with set-up and compile")
    axes.set_title("From a cold start: lower is faster", fontsize=10)
    _add_legend(sheet, run, columns=3)
    return sheet


def _draw_scaling(axes: Axes, run: Benchmark, axis: Axis, sizes: list[Workload]) -> None:
    measured, first = run.measured(), sizes[0]
    for label, style in _styles(run).items():
        if timed := [size for size in sizes if label in measured[size]]:
            value, low, high = np.transpose(
                [np.multiply(measured[size][label].steps_per_second, size.rows) for size in timed]
            )
            places = [getattr(size, axis) for size in timed]
            axes.errorbar(places, value, (value - low, high - value), elinewidth=0.8, **style)
    axes.set(xscale="log", yscale="log", ylabel="rows per second")
    fixed = f"{first.features:,} features" if axis == "rows" else f"{first.rows:,} rows"
    axes.set_xlabel(f"{axis} ({fixed})")
    measured = [getattr(size, axis) for size in sizes]
    if len(measured) <= 4:
        axes.set_xticks(measured, [amount(size) for size in measured])
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_title(
        first.model + ("" if shared_settings(run) else f"\n{first.settings}"), fontsize=10
    )


def _styles(run: Benchmark) -> dict[str, dict[str, Any]]:
    """A colour and a marker for each backend; dashes and a hollow marker for the plain mode."""
    timed = {cell.label: cell for cell in run.cells if cell.measurement}
    others = sorted({cell.backend for cell in timed.values()} - set(BACKENDS))
    styles = {}
    for label, cell in timed.items():
        style = backend_style(
            cell.backend, others.index(cell.backend) if cell.backend in others else 0
        )
        style |= {"linestyle": _DASHES.get(cell.mode, "-"), "linewidth": 1.4, "markersize": 5}
        styles[label] = style | ({"markerfacecolor": "white"} if cell.mode == "plain" else {})
    return styles


def _add_legend(sheet: Figure, run: Benchmark, columns: int) -> None:
    styles = _styles(run)
    handles = [Line2D([], [], **style) for style in styles.values()]
    look = {"frameon": False, "fontsize": 8.5, "handlelength": 2.8, "columnspacing": 1.0}
    sheet.legend(handles, list(styles), loc="outside lower center", ncols=columns, **look)
