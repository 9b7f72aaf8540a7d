"""NumPy, which has no autodiff and no compiler."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ...core.support.threads import blas_threads
from .base import Adapter


class NumpyAdapter(Adapter):
    name, xp = "numpy", np

    @contextmanager
    def settings(self, threads: int | None = None) -> Iterator[None]:
        # Overflow is divergence, which the descent reports by name.
        with blas_threads(threads), np.errstate(all="ignore"):
            yield

    def from_numpy(self, array: np.ndarray) -> np.ndarray:
        return array


ADAPTER = NumpyAdapter()
