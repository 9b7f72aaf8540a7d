"""Refuse at once what cannot fit in memory, and keep no more of it than is needed."""

import ctypes
import platform
from decimal import Decimal
from math import prod

import numpy as np
import psutil
from numpy.typing import DTypeLike

from .cgroups import memory_limits
from .errors import TooLarge


def total_memory() -> int:
    """Return the bytes that the machine has, or that its container may use."""
    return min([psutil.virtual_memory().total, *(limit.total for limit in memory_limits())])


def available_memory() -> int:
    return min([psutil.virtual_memory().available, *(limit.available for limit in memory_limits())])


def require_memory(size: int, what: str, remedy: str) -> None:
    """Raise unless `size` bytes are available."""
    available = available_memory()
    if size > available:
        raise TooLarge(
            f"{what} would need {_gigabytes(size)} of memory, "
            f"and {_gigabytes(available)} is available. {remedy}"
        )


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Allocate on a 64-byte boundary: sums then repeat bit for bit, and JAX need not copy."""
    size = prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def keep_temporaries_in_memory() -> None:
    """Once glibc has freed one large array, it keeps smaller ones for reuse.

    Until then each temporary goes back to the system, and page faults can double a step's time.
    """
    np.empty(31 * 2**20, np.uint8)


def give_back_freed_memory() -> None:
    """glibc keeps the large temporaries that it has freed, and they would add to the next peak."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _gigabytes(size: int) -> str:
    amount = Decimal(size) / 10**9  # a count of polynomial terms can overflow a float
    return f"{amount:,.1f} GB" if amount < 10**12 else f"{amount:.2e} GB"
