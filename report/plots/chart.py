"""What a chart is, and how charts are laid out."""

from collections.abc import Callable, Iterable, Sequence
from math import ceil
from os.path import commonprefix
from typing import Any, NamedTuple, cast

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure, SubFigure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import EngFormatter, MaxNLocator, ScalarFormatter

from ..figures import PANEL, figure, power_of_ten, styled, svg

Chart = Callable[[Axes], str]  # draws on the axes, and returns a caption


class Picture(NamedTuple):
    svg: Markup
    caption: str


def alone(chart: Chart) -> tuple[Figure, str]:
    sheet = figure()
    return sheet, _draw(chart, sheet)


def picture(chart: Chart) -> Picture:
    sheet, caption = alone(chart)
    return Picture(svg(sheet, caption), caption)


def together(charts: Sequence[Chart]) -> Figure:
    rows = ceil(len(charts) / 3)
    columns = ceil(len(charts) / rows)
    sheet = figure(columns * PANEL[0], rows * PANEL[1])
    cast(ConstrainedLayoutEngine, sheet.get_layout_engine()).set(w_pad=0.12, h_pad=0.08)
    cells = sheet.add_gridspec(rows, columns)
    for number, chart in enumerate(charts):
        _draw(chart, sheet.add_subfigure(cells[divmod(number, columns)]))
    return sheet


def title(axes: Axes, text: str) -> None:
    # Given its height, Matplotlib need not measure every tick to place it.
    axes.set_title(text, loc="left", y=1, fontsize=10.5, fontweight="bold")


def label(axes: Axes, heading: str, x: str, y: str) -> None:
    title(axes, heading)
    axes.set(xlabel=short(x, 46), ylabel=short(y, 32))


def short(text: object, most: int = 18) -> str:
    """Fit a user's name for something on one short line."""
    line = " ".join(str(text).split())
    if len(line) > most:  # names tend to differ at their ends
        line = f"{line[: most // 2]}…{line[len(line) - (most - 1) // 2 :]}"
    return f" {line}" if line.startswith("_") else line  # a legend would leave out "_name"


def distinct(names: Iterable[object], most: int = 18) -> list[str]:
    """Shorten several names so that they still differ: by what they do not share, or a number."""
    lines = [" ".join(str(name).split()) for name in names]
    if len(lines) > 1 and max(map(len, lines)) > most:
        shared = commonprefix(lines)  # noqa: RUF071 (these are not paths)
        words = len(shared.rpartition(" ")[0]) + 1
        start = words if len(shared) - words < most // 2 else len(shared) - 2
        if start > 3:
            lines = [f"…{line[start:]}" for line in lines]
    labels = [short(line, most) for line in lines]
    if len(set(labels)) == len(labels):
        return labels
    return [f"{number}: {short(line, most - 3)}" for number, line in enumerate(lines, 1)]


def step_axis(axes: Axes, last: int, *, spread: bool = False) -> None:
    """Count steps along x. A long run does most of its moving early, so give that part room."""
    if last > 100 or (spread and last > 10):
        axes.set_xscale("symlog", linthresh=1, linscale=0.4)
        axes.set_xlim(-0.15, last * 1.3)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def log_with_zero(axes: Axes, floor: float, top: float) -> None:
    """Make y logarithmic, but with a place for exactly 0 just below `floor`."""
    low, high = int(np.floor(np.log10(floor))), int(np.ceil(np.log10(top)))
    stride = ceil((high - low + 1) / 6)
    axes.set_yscale("symlog", linthresh=10.0**low, linscale=0.8 * stride)
    ticks = [0, *(10.0**power for power in range(low, high + 1) if power % stride == 0)]
    axes.set_yticks(ticks)
    axes.set_yticks([], minor=True)
    axes.yaxis.set_major_formatter(lambda value, _: power_of_ten(value))
    axes.set_ylim(-0.4 * 10.0**low, 10.0**high)


def sparse_markers(style: dict[str, Any], points: int, turn: int) -> dict[str, Any]:
    """Style a curve that others may lie exactly on: markers are hollow, and take turns."""
    every = (0.05 * turn, 0.17) if points > 12 else None
    size = 5 if every else 4 + 2.5 * (turn % 4)
    return style | {"markevery": every, "markersize": size, "markerfacecolor": "none"}


def _draw(chart: Chart, sheet: Figure | SubFigure) -> str:
    axes = styled(sheet.add_subplot())
    with np.errstate(all="ignore"):  # a diverged run is drawn as far as it is finite
        caption = chart(axes)
    if axes.get_xscale() == "linear" and axes.xaxis.isDefault_majloc:
        low, high = axes.get_xlim()
        needs_digits = high - low < abs(high) / 1e4  # and long numbers would touch
        axes.locator_params("x", nbins=2 if needs_digits else 5, steps=[1, 2, 5, 10])
    _shorten_numbers(axes.xaxis, *axes.get_xlim())
    _shorten_numbers(axes.yaxis, *axes.get_ylim())
    if widths := [len(name) + 6 for name in axes.get_legend_handles_labels()[1]]:
        columns = len(widths) if sum(widths) < 60 else max(1, 60 // max(widths))
        spacing = {
            "columnspacing": 1.1,
            "handletextpad": 0.4,
            "borderpad": 0.3,
            "labelspacing": 0.2,
        }
        sheet.legend(
            loc="outside lower center", ncols=columns, fontsize=9, frameon=False, **spacing
        )
    return caption


def _shorten_numbers(axis: Axis, low: float, high: float) -> None:
    """Write 300000 as 300k and 3e10 as 3×10¹⁰. A factor in the corner would run into the title."""
    formatter, size = axis.get_major_formatter(), max(abs(low), abs(high))
    if not isinstance(formatter, ScalarFormatter):
        return
    formatter.set_useOffset(False)
    formatter.set_scientific(False)
    if not 1e-3 <= size < 1e9:
        axis.set_major_formatter(
            lambda value, _: power_of_ten(value * (abs(value) > size / 1e9), 9)
        )
    elif size >= 1e5 and high - low > size / 100:
        axis.set_major_formatter(EngFormatter(sep=""))
