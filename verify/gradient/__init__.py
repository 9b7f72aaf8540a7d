"""Verify a derivative. `check.py` is the way in, and each folder says where to start."""

from .check import assert_gradient, check_gradient
from .differences.interval import derivative_bounds
from .result import GradientCheck, Suspect

__all__ = ["GradientCheck", "Suspect", "assert_gradient", "check_gradient", "derivative_bounds"]
