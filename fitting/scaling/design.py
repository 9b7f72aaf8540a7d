"""The rows that a trainer reads, made on demand so that each backend holds the only copy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .units import Units

Rows = tuple[np.ndarray, Any]  # X, and y or None
Panels = tuple[list[np.ndarray], Any]  # the same, with X cut into groups of columns


@dataclass(frozen=True, eq=False)
class Design:
    features: np.ndarray  # (m, n), not yet scaled
    targets: np.ndarray | None  # numbers, or class numbers
    one_hot: int  # the number of classes where y is one-hot, and otherwise 0
    units: Units
    dtype: np.dtype

    @property
    def rows(self) -> int:
        return len(self.features)

    @property
    def columns(self) -> int:
        return self.units.columns

    @property
    def outputs(self) -> int:
        if self.targets is not None and self.targets.ndim == 2:
            return self.targets.shape[1]
        return self.one_hot or 1

    @property
    def row_bytes(self) -> int:
        return (self.columns + self.outputs) * self.dtype.itemsize

    def stack(
        self,
        count: int,
        by_column: bool = False,
        panel: int | None = None,
        *,
        compact: bool = False,
    ) -> Panels:
        """Return X and y as `count` equal blocks, with X cut into panels of `panel` columns.

        by_column puts the long axis last in memory. A compact one-hot y takes a byte per entry.
        """

        def room(*width: int, dtype: DTypeLike = self.dtype) -> np.ndarray:
            rows = self.rows // count
            shape = (count, *width, rows) if by_column else (count, rows, *width)
            array = _aligned(shape, np.dtype(dtype))
            return np.moveaxis(array, -1, 1) if by_column else array

        edges = [*range(0, self.columns, panel or self.columns), self.columns]
        X, y = [room(right - left) for left, right in pairwise(edges)], None
        if self.targets is not None and self.one_hot:
            y = room(self.one_hot, dtype=np.int8 if compact else self.dtype)
        elif self.targets is not None:
            y = room(*self.targets.shape[1:])
        self._fill(X, y)
        return X, y

    def whole(self) -> Rows:
        """Return X and y as ordinary arrays of their own."""
        (X,), y = self.stack(1)
        return X[0], None if y is None else y[0]

    def pieces(self) -> Iterator[np.ndarray]:
        """Yield X a few rows at a time."""
        rows = max(1, 2**21 // self.row_bytes)
        for start in range(0, self.rows, rows):
            yield self.take(slice(start, start + rows)).whole()[0]

    def take(self, rows: np.ndarray | slice) -> "Design":
        targets = None if self.targets is None else self.targets[rows]
        return replace(self, features=self.features[rows], targets=targets)

    def sample(self, rows: int) -> "Design":
        """Return at most `rows` rows, in order, and the same ones every time."""
        if self.rows <= rows:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(self.rows, rows, replace=False)))

    def as_float64(self) -> "Design":
        return replace(self, dtype=np.dtype(np.float64))

    def _fill(self, panels: list[np.ndarray], y: np.ndarray | None) -> None:
        """Write the rows into the blocks, a cache-sized piece at a time."""
        count, rows = panels[0].shape[:2]
        # Columns are written fastest 256 rows or more at a time, unless those take over 4 MB.
        piece = max(2**19 // self.row_bytes, min(256, 2**22 // self.row_bytes), 1)
        together = piece // max(rows, 1) or 1  # several short blocks, or part of a long one
        for block, row in product(range(0, count, together), range(0, rows, piece)):
            here = np.s_[block : block + together, row : row + piece]
            shape, first = panels[0][here].shape[:2], block * rows + row
            there = slice(first, first + prod(shape))
            self._write(self.features[there].reshape(*shape, -1), [X[here] for X in panels])
            if self.targets is not None and y is not None:
                targets = self.targets[there].reshape(shape + self.targets.shape[1:])
                y[here] = np.equal.outer(targets, range(self.one_hot)) if self.one_hot else targets

    def _write(self, features: np.ndarray, panels: list[np.ndarray]) -> None:
        if len(panels) == 1:
            self.units.design(features, panels[0])
            return
        X = self.units.design(features, np.empty((*features.shape[:2], self.columns), self.dtype))
        for panel, left in zip(panels, range(0, self.columns, panels[0].shape[-1]), strict=True):
            panel[...] = X[..., left : left + panel.shape[-1]]


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Allocate on a 64-byte boundary: sums then repeat bit for bit, and JAX need not copy."""
    size = prod(shape) * dtype.itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)
