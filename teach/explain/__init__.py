"""One derivative, three ways. Read `explanation.py` first, then `backward.py` for reverse mode."""

from .explanation import Explanation, explain

__all__ = ["Explanation", "explain"]
