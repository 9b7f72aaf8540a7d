"""How far two descents drift apart."""

import numpy as np


def relative_gap(thetas: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return the gap at each step, relative to θ's largest entry so far."""
    size = np.maximum.accumulate(np.abs(reference).max(axis=1))
    return np.abs(thetas - reference).max(axis=1) / np.where(size > 0, size, 1)
