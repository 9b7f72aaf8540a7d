"""Matplotlib figures that leave pyplot and the global settings alone."""

import io
import re
import warnings
from functools import cache
from itertools import count
from math import floor, log10
from typing import Any

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import LogFormatter, LogFormatterMathtext

from .terminal import plain

# Okabe and Ito's palette. Markers and dashes differ too, so nothing rests on colour alone.
BLUE, VERMILION, GREEN, PURPLE = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
ORANGE, SKY, INK, GREY = "#e69f00", "#56b4e9", "#1c2430", "#7b8491"
COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK, GREY)
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
DASHES = ("-", "--", ":", "-.")
BACKENDS = ("numpy", "torch", "jax")

PANEL = (4.4, 3.4)  # inches: the text of one panel is still legible at a phone's width

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_OTHER_SCRIPTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")
_svg_numbers = count(1)


class _PowersOfTen(LogFormatter):
    """Labels the usual ticks of a log axis, but in plain text."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return power_of_ten(x) if super().__call__(x, pos) else ""


class _Layout(ConstrainedLayoutEngine):
    """Makes room for labels as if no axes had a fixed shape, which misleads the measuring."""

    def execute(self, fig: Figure) -> Any:
        aspects: dict[Axes, Any] = {axes: axes.get_aspect() for axes in fig.axes}
        for axes in aspects:
            axes.set_aspect("auto")
        grids = super().execute(fig)
        for axes, aspect in aspects.items():
            axes.set_aspect(aspect)
        return grids


class LiteralFigure(Figure):
    """Shows all text as written: a column named "$ in, $ out" is not a formula."""

    def draw(self, renderer: RendererBase) -> None:
        for axis in (axis for axes in self.axes for axis in (axes.xaxis, axes.yaxis)):
            if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
                axis.set_major_formatter(_PowersOfTen())
            if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
                axis.set_minor_formatter(_PowersOfTen())
        for text in self.findobj(Text):
            text.set_parse_math(False)
            text.set_usetex(False)
            if not text.get_text().isascii():
                text.set_fontfamily(_fonts())
            text.set_text(plain(text.get_text()))
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return image(self, "png", dpi=96)


def figure(width: float = PANEL[0], height: float = PANEL[1]) -> Figure:
    """Return an empty figure, of a size in inches."""
    return LiteralFigure(figsize=(width, height), layout=_Layout())


def panel(width: float = PANEL[0], height: float = PANEL[1]) -> tuple[Figure, Axes]:
    """Return a figure with one set of axes in the house style."""
    sheet = figure(width, height)
    return sheet, styled(sheet.add_subplot())


def styled(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(which="both", color=GREY, labelsize=9)
    axes.set_prop_cycle(color=COLOURS)
    return axes


def series_style(number: int) -> dict[str, Any]:
    """Return the colour, marker and dashes of the nth series, as keywords for `plot`."""
    choices = {"color": COLOURS, "marker": MARKERS, "linestyle": DASHES}
    return {key: values[number % len(values)] for key, values in choices.items()}


def backend_style(name: str, spare: int = 0) -> dict[str, Any]:
    """Return a backend's fixed style. `spare` tells apart those that are not built in."""
    return series_style(BACKENDS.index(name) if name in BACKENDS else len(BACKENDS) + spare)


def power_of_ten(value: float, digits: int = 3) -> str:
    """Write 0.002 as it is, and 2e-9 as 2×10⁻⁹."""
    if value == 0 or 1e-3 <= abs(value) < 1e4:
        return f"{value:g}".replace("-", "−")
    exponent = floor(log10(abs(value)) + 1e-9)
    factor = f"{abs(value) / 10.0**exponent:.{digits}g}×".removeprefix("1×")
    return f"{'−' * int(value < 0)}{factor}10{str(exponent).translate(_SUPERSCRIPTS)}"


def image(sheet: Figure, kind: str, dpi: int = 150) -> bytes:
    """Return the figure as the bytes of a "png" or "svg" file."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the box drawn instead says so
        sheet.savefig(buffer, format=kind, dpi=dpi, metadata={"Date": None})
    return buffer.getvalue()


def svg(sheet: Figure, description: str = "") -> Markup:
    """Return the figure as an <svg> element. A screen reader speaks the description."""
    text = image(sheet, "svg").decode()
    text = text[text.index("<svg") :]
    # Comments repeat users' text, and the style rule would apply to the whole page.
    text = re.sub(r"(?s)<!--.*?-->|<metadata>.*?</metadata>|<style.*?</style>", "", text)
    text = re.sub(r'(\bid="|href="#|url\(#)', rf"\g<1>f{next(_svg_numbers)}-", text)
    text = re.sub(r"(\.\d{3})\d+(?=[ \n\"])(?![^(<]*\))", r"\1", text)  # but not in transforms
    opening = Markup('<svg role="img" aria-label="{}" stroke-linejoin="round"').format(description)
    return opening + Markup(re.sub(r"\s+", " ", text).removeprefix("<svg"))


@cache
def _fonts() -> list[str]:
    return ["DejaVu Sans", *sorted(set(_OTHER_SCRIPTS) & set(get_font_names()))]
