"""NumPy, which has no autodiff and no compiler."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from .base import Adapter, Storage, strided


class NumpyAdapter(Adapter):
    name, xp = "numpy", np

    @contextmanager
    def settings(self, threads: int | None = None) -> Iterator[None]:
        from ...core.support.threads import blas_threads  # the checker needs NumPy alone

        # Overflow is divergence, which the descent reports by name.
        with blas_threads(threads), np.errstate(all="ignore"):
            yield

    def from_numpy(self, array: np.ndarray) -> np.ndarray:
        return array

    def storage_of(self, array: np.ndarray) -> Storage:
        strides = tuple(stride // array.itemsize for stride in array.strides)
        return Storage(array.dtype.name, None if array.flags.c_contiguous else strides)

    def store(self, values: np.ndarray, storage: Storage) -> np.ndarray:
        return strided(values.astype(storage.dtype, copy=False), storage)[1][()]


ADAPTER = NumpyAdapter()
