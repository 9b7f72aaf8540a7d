"""Quicker sums for the hand gradients: A.dot(ones) is several times faster than A.sum(axis=1)."""

from functools import lru_cache

import numpy as np


@lru_cache(maxsize=8)
def constant(value: float, shape: int | tuple[int, int], dtype: np.dtype) -> np.ndarray:
    """Return floats of one value, made once and not at every step."""
    return np.full(shape, value, np.result_type(dtype, 1.0))
