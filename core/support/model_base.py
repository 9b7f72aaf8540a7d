"""The bookkeeping that every model inherits: θ's parts, and their way back to the data's units."""

from abc import abstractmethod
from bisect import bisect_left
from math import prod
from typing import Any

import numpy as np

from ..layout import Array, Layout

Parts = dict[str, tuple[int, ...]]
Units = Any  # `fitting.scaling.units.Units`
LAYOUT_CACHE = "_layouts"  # the one attribute of a model that trigrad itself changes


class ModelBase:
    @abstractmethod
    def parts(self, columns: int, outputs: int) -> Parts: ...

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def is_built_in(self) -> bool:
        is_patched = any(map(callable, vars(self).values()))
        return type(self).__module__.startswith("trigrad.core.models.") and not is_patched

    def size(self, columns: int, outputs: int) -> int:
        return sum(prod(shape) for shape in self.parts(columns, outputs).values())

    def split(self, theta: Array, columns: int) -> list[Array]:
        """Cut θ into its parts, in order. Works on any backend's arrays."""
        layouts, size = vars(self).setdefault(LAYOUT_CACHE, {}), theta.shape[0]
        if (size, columns) not in layouts:
            # θ grows with the number of outputs, so its size tells how many there are.
            outputs = bisect_left(range(size + 2), size, 1, key=lambda o: self.size(columns, o))
            layouts[size, columns] = Layout.of_shapes(self.parts(columns, outputs))
        return layouts[size, columns].split(theta)

    def penalty_weights(self, columns: np.ndarray, outputs: int, y_scale: float) -> np.ndarray:
        """Return how strongly `l2` acts on each entry of θ, given its strength per column of X."""
        weights = [np.ones(shape) for shape in self.parts(len(columns), outputs).values()]
        if weights[0].shape[:1] == columns.shape:
            weights[0] = (weights[0].T * columns).T
        return np.concatenate([part.ravel() for part in weights])

    def params(self, theta: np.ndarray, units: Units) -> dict[str, np.ndarray]:
        """Return θ's parts in the data's own units. The first is taken to multiply X."""
        parts = self.split(theta, units.columns)
        if parts[0].shape[:1] == (units.columns,):
            parts[0] = units.weights(parts[0])
            parts[0][0] += units.output_shift
        return dict(zip(self.parts(units.columns, 1), parts, strict=True))


def reset_if_loss_is_new(model: Any, base: Any, *names: str) -> None:
    """Put back the base's default for each attribute that was written for another loss."""
    for name in names:
        owner = next(ancestor for ancestor in model.__mro__ if name in vars(ancestor))
        if getattr(owner, "loss", base.loss) not in (model.loss, base.loss):
            setattr(model, name, getattr(base, name))
