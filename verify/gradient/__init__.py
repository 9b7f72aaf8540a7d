"""Verify a hand-written derivative. Read `check.py` first, then `ladder.py` for the numerics."""

from .check import assert_gradient, check_gradient
from .result import GradientCheck, Suspect

__all__ = ["GradientCheck", "Suspect", "assert_gradient", "check_gradient"]
