"""Verify a hand-written derivative. Read `check.py` first, then `ladder.py` for the numerics."""

from .check import assert_gradient, check_gradient
from .interval import derivative_bounds
from .result import GradientCheck, Suspect

__all__ = ["GradientCheck", "Suspect", "assert_gradient", "check_gradient", "derivative_bounds"]
