"""The design matrix: a table's rows as the model sees them, scaled only when they are asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from ...core.support.memory import aligned_empty
from .scaling import unscaled
from .units import Units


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
    def intercept(self) -> bool:
        return self.units.intercept

    @property
    def target_shape(self) -> tuple[int, ...] | None:
        """The shape of one row of y, if there is a y."""
        if self.targets is None:
            return None
        return (self.one_hot,) if self.one_hot else self.targets.shape[1:]

    @property
    def outputs(self) -> int:
        return self.target_shape[0] if self.target_shape else 1

    @property
    def row_bytes(self) -> int:
        return (self.columns + self.outputs) * self.dtype.itemsize

    def write(self, rows: slice, X: np.ndarray, y: np.ndarray | None) -> None:
        """Write these rows into X and y, whose leading axes may fold them into any shape."""
        folded = X.shape[:-1]
        self.units.design(self.features[rows].reshape(*folded, -1), X)
        if self.targets is not None and y is not None:
            targets = self.targets[rows].reshape(folded + self.targets.shape[1:])
            y[...] = np.equal.outer(targets, range(self.one_hot)) if self.one_hot else targets

    def whole(self) -> tuple[np.ndarray, Any]:
        """Return X and y as ordinary arrays of their own."""
        X, shape = aligned_empty((self.rows, self.columns), self.dtype), self.target_shape
        y = None if shape is None else aligned_empty((self.rows, *shape), self.dtype)
        for rows in self._slices():
            self.write(rows, X[rows], None if y is None else y[rows])
        return X, y

    def pieces(self, fewest_rows: int = 1) -> Iterator[np.ndarray]:
        """Yield X a few rows at a time."""
        features_only = replace(self, targets=None)
        return (features_only.take(rows).whole()[0] for rows in self._slices(fewest_rows))

    def take(self, rows: np.ndarray | slice) -> Self:
        targets = None if self.targets is None else self.targets[rows]
        return replace(self, features=self.features[rows], targets=targets)

    def sample(self, rows: int) -> Self:
        """Return at most `rows` rows, in order, and the same ones every time."""
        return self if self.rows <= rows else self.take(sample_of(self.rows, rows))

    def of_scaled(self, X: np.ndarray) -> Self:
        """Return a design whose rows are X, just as it is."""
        return replace(self, features=X, units=Units(unscaled(X.shape[1]), intercept=False))

    def astype(self, dtype: DTypeLike) -> Self:
        return replace(self, dtype=np.dtype(dtype))

    def without_intercept(self) -> Self:
        return replace(self, units=replace(self.units, intercept=False))

    def _slices(self, fewest_rows: int = 1) -> Iterator[slice]:
        """Cut the rows so finely that the temporaries of scaling stay small."""
        rows = max(2**19 // self.row_bytes, min(256, 2**22 // self.row_bytes), fewest_rows)
        return (slice(start, start + rows) for start in range(0, self.rows, rows))


def sample_of(total: int, rows: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(total, min(rows, total), replace=False))
