"""One derivative, three ways. Read `autograd/sweeps.py` first, then `differentiate.py`."""

from .explanation import Explanation
from .request import explain

__all__ = ["Explanation", "explain"]
