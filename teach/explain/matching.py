"""Find a derivation's quantities in the graph, and the graph's in JAX's program.

Each is known by its numbers at two points, the one on show and one drawn at random. At
θ = 0 many different quantities are equal, and at a random point they are not.
"""

from collections.abc import Hashable
from math import isclose
from typing import TypeVar

import numpy as np

Pair = tuple[np.ndarray, np.ndarray]  # here, and at the random point
Key = TypeVar("Key", bound=Hashable)


def match(named: dict[str, Pair], candidates: dict[Key, Pair]) -> dict[Key, str]:
    """Give each name, in order, to the first candidate left that is the same quantity."""
    sizes = {key: float(np.abs(pair[1]).sum()) for key, pair in candidates.items()}
    found: dict[Key, str] = {}
    for name, pair in named.items():
        size = float(np.abs(pair[1]).sum())
        alike = [key for key in sizes if 0 < size < np.inf and isclose(size, sizes[key])]
        for key in alike:  # none for zeros, which could be anything
            if key not in found and all(map(_is_same, pair, candidates[key])):
                found[key] = name
                break
    return found


def _is_same(a: np.ndarray, b: np.ndarray) -> bool:
    if np.shape(a) != np.shape(b) or b.dtype.kind != "f":
        return False
    size = np.abs(b[np.isfinite(b)]).max(initial=0)
    return np.allclose(a, b, rtol=0, atol=1e-9 * size + 1e-15 * (size == 0), equal_nan=True)
