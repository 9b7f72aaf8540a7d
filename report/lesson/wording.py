"""Numbers and names as a lesson writes them."""

from math import floor, isfinite, log10

from ...teach.lesson import Lesson
from ..figures import power_of_ten
from ..plots.chart import short

FRAMEWORKS = {"torch": "PyTorch", "jax": "JAX"}


def number(value: float, digits: int = 3) -> str:
    """Round to significant digits: 0.0123, 1,230 or 1.23×10⁹."""
    if not isfinite(value):
        return "NaN" if value != value else "∞"
    rounded = float(f"{value:.{digits}g}") + 0.0  # adding 0 turns −0 into 0
    if rounded and not 1e-3 <= abs(rounded) < 10.0 ** max(7, digits):
        return power_of_ten(rounded, digits)
    decimals = max(0, digits - 1 - floor(log10(abs(rounded)))) if rounded else 0
    text = f"{rounded:,.{decimals}f}".replace("-", "−")
    return text.rstrip("0").rstrip(".") if decimals else text


def parameter(lesson: Lesson, value: float) -> str:
    """Write θ₀ or θ₁ to about a thousandth of y's spread, however far from 0 y lies."""
    y = lesson.bowl.y
    spread = floor(log10(y.std()))
    return number(round(value, 2 - spread), 4 + floor(log10(abs(y).max())) - spread)


def x_meaning(lesson: Lesson) -> str:
    """Say what x is in chapters 2 and 3, such as "(area − 1,500) / 500"."""
    origin, unit, text = lesson.bowl.origin, lesson.bowl.unit, short(lesson.material.x_name, 22)
    text = "raw x" if text == "x" else text
    if origin:
        text = f"{text} {'−' if origin > 0 else '+'} {number(abs(origin), 14)}"
    if unit == 1:
        return text
    return f"({text}) / {number(unit)}" if origin else f"{text} / {number(unit)}"
