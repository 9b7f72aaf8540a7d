"""The precision in which references are worked out."""

import sys

EPS = sys.float_info.epsilon  # float64's rounding unit
