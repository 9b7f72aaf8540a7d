"""A benchmark's charts: speed against size, and the time to finish from a cold start."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter

from ...bench.analysis.conclusions import Axis, on_tables, pace, series
from ...bench.analysis.intervals import Estimate
from ...bench.results import Benchmark, Case, Workload
from ...core.support.errors import InputError
from ..figures import BACKENDS, backend_style, figure, panel, styled
from ..summary import amount
from .advice import duration, shared_settings

MOST_PANELS = 24
_DASHES = {"plain": "--", "compiled": ":"}
_FILLS = {"plain": "none", "compiled": "left"}

Panels = dict[str, Callable[[Axes], None]]  # by description


def panels(run: Benchmark) -> Panels:
    """For tables, speed against rows, and against features if they vary. Otherwise, times."""
    timed, found = on_tables(run), {}
    axes: list[Axis] = [a for a in ("rows", "features") if len({getattr(w, a) for w in timed}) > 1]
    for axis in axes or ["rows"]:
        for sizes in series(timed, axis):
            found[f"Speed against {axis}, from {sizes[0]}"] = partial(_scaling, run, axis, sizes)
    groups = defaultdict(list)
    for case, cells in run.measured().items():
        if cells and case.workload not in timed:
            groups[case.workload.model, case.workload.settings].append(case)
    for (name, settings), cases in groups.items():
        if run.subject == "workloads":
            cases = [case for case in cases if case.operation != "value"] or cases
        found[f"Times of {name}, {settings}"] = partial(_times, run, cases)
    return found


def headline(run: Benchmark) -> Figure:
    """Return the panels side by side, under one legend."""
    drawings = [*panels(run).values()][:MOST_PANELS]
    if not drawings:
        raise InputError("No cell has a speed, so there is nothing to draw. Save it as .html.")
    is_speed = run.subject == "tables"
    columns = min(len(drawings), 4 if is_speed else 3)
    rows = ceil(len(drawings) / columns)
    sheet = figure(max((2.7 if is_speed else 3.6) * columns, 6.5), 2.6 * rows + 1)
    for number, draw in enumerate(drawings):
        draw(axes := styled(sheet.add_subplot(rows, columns, number + 1)))
        axes.set_ylabel("" if number % columns else axes.get_ylabel())
    shared = [f"{run.machine.cpu}, {run.machine.cores} cores", shared_settings(run)]
    reading = "Steady speed: higher is faster" if is_speed else "Steady time: left is faster"
    sheet.suptitle(f"{reading}\n{'; '.join(filter(None, shared))}", fontsize=10)
    _add_legend(sheet, _styles(run), columns=8 if sheet.get_figwidth() > 10.5 else 4)
    return sheet


def one_panel(run: Benchmark, draw: Callable[[Axes], None]) -> Figure:
    sheet, axes = panel(height=3.9)
    draw(axes)
    _add_legend(sheet, _styles(run), columns=3)
    return sheet


def from_launch(run: Benchmark, case: Case) -> Figure:
    """Each line starts at its cold time and ends at its steady speed. Crossings are paybacks."""
    sheet, axes = panel(height=3.9)
    measured, styles = run.measured()[case], _styles(run)
    longest_start = max(m.startup_seconds for m in measured.values())
    repaid = longest_start / min(m.step_seconds.value for m in measured.values())
    steps = np.geomspace(1, max(30 * repaid, 1000), 40)
    for label, m in measured.items():
        axes.loglog(steps, [*map(pace(m).seconds, steps)], markevery=[0], **styles[label])
    axes.set(xlabel=f"{case.unit}s", ylabel="seconds, with import and compile")
    axes.set_title("From a cold start: lower is faster", fontsize=10)
    _add_legend(sheet, {label: styles[label] for label in measured}, columns=3)
    return sheet


def _scaling(run: Benchmark, axis: Axis, sizes: list[Workload], axes: Axes) -> None:
    measured, first = on_tables(run), sizes[0]
    for label, style in _styles(run).items():
        if timed := [size for size in sizes if label in measured[size]]:
            value, reach = _with_reach([measured[w][label].steps_per_second for w in timed])
            places, rows = [getattr(size, axis) for size in timed], [size.rows for size in timed]
            axes.errorbar(places, value * rows, reach * rows, elinewidth=0.8, **style)
    axes.set(xscale="log", yscale="log", ylabel="rows per second")
    fixed = f"{first.features:,} features" if axis == "rows" else f"{first.rows:,} rows"
    axes.set_xlabel(f"{axis} ({fixed})")
    ticks = [getattr(size, axis) for size in sizes]
    if len(ticks) <= 4:
        axes.set_xticks(ticks, [amount(size) for size in ticks])
    axes.xaxis.set_minor_formatter(NullFormatter())
    _set_title(axes, run, first.model, first)


def _times(run: Benchmark, cases: list[Case], axes: Axes) -> None:
    """A row for each operation of a function, or for each size of a standard workload."""
    measured, styles, first = run.measured(), _styles(run), cases[0]
    for number, (label, style) in enumerate(styles.items()):
        if rows := [row for row, case in enumerate(cases) if label in measured[case]]:
            value, reach = _with_reach([measured[cases[row]][label].step_seconds for row in rows])
            places = np.add(rows, 0.6 * ((number + 0.5) / len(styles) - 0.5))
            style["linestyle"] = ""
            axes.errorbar(value, places, xerr=reach, elinewidth=0.8, **style)
    by_size = run.subject == "workloads"
    names = [c.workload.size.replace(", ", "\n") if by_size else c.operation for c in cases]
    axes.set(xscale="log", xlabel="time", ylim=(len(cases) - 0.5, -0.5))
    axes.set_yticks(range(len(cases)), names)
    for row in range(1, len(cases)):
        axes.axhline(row - 0.5, color="0.88", linewidth=0.6)
    low, high = np.log10(axes.get_xlim())
    low, high = (low, high) if high - low > 2 else (np.floor(low), np.ceil(high))  # two ticks
    decades = np.arange(np.ceil(low), high + 0.01, ceil((high - low) / 4))
    axes.set_xticks(10**decades, [duration(10**power) for power in decades])
    axes.xaxis.set_minor_formatter(NullFormatter())
    what = first.operation if by_size else first.workload.size
    _set_title(axes, run, f"{first.workload.model}: {what}", first.workload)


def _with_reach(estimates: list[Estimate]) -> tuple[np.ndarray, np.ndarray]:
    """Return values and error bars. A bar ends at a factor of 3, or it would flatten the chart."""
    value, low, high = np.transpose(estimates)
    reach = np.array([value - np.maximum(low, value / 3), np.minimum(high, 3 * value) - value])
    return value, reach * np.isfinite(high)


def _set_title(axes: Axes, run: Benchmark, name: str, workload: Workload) -> None:
    axes.set_title(name + ("" if shared_settings(run) else f"\n{workload.settings}"), fontsize=10)


def _styles(run: Benchmark) -> dict[str, dict[str, Any]]:
    """A colour and a marker for each backend; dashes and a filling for each mode."""
    timed = {cell.label: cell for cell in run.cells if cell.measurement}
    others = sorted({cell.backend for cell in timed.values()} - set(BACKENDS))
    styles = {}
    for label, cell in timed.items():
        style = backend_style(
            cell.backend, others.index(cell.backend) if cell.backend in others else 0
        )
        style |= {"linestyle": _DASHES.get(cell.mode, "-"), "linewidth": 1.4, "markersize": 6}
        styles[label] = style | {"fillstyle": _FILLS.get(cell.mode, "full")}
    return styles


def _add_legend(sheet: Figure, styles: dict[str, dict[str, Any]], columns: int) -> None:
    handles = [Line2D([], [], **style) for style in styles.values()]
    look = {"frameon": False, "fontsize": 8.5, "handlelength": 2.8, "columnspacing": 1.0}
    sheet.legend(handles, list(styles), loc="outside lower center", ncols=columns, **look)
