"""Compare two implementations of one model, and find the place where they part."""

from .check import assert_parity, parity
from .result import Difference, Parity

__all__ = ["Difference", "Parity", "assert_parity", "parity"]
