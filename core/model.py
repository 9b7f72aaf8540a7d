"""What a model is: a loss written once, and optionally its gradient derived by hand."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import prod
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    from ..fitting.scaling.design import Design
    from ..fitting.scaling.units import Units

Array = Any  # a NumPy array, a torch tensor or a JAX array
Parts = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Traits:
    """What is known about a loss, so that `fit` can do better. The defaults assume nothing."""

    # How scale="auto" may speed up the descent without moving the optimum: see spaces.py.
    auto: Literal["parameters", "linear", "network", "distances", "density", "code"] = "parameters"
    splits: bool = False  # known to be a mean over rows; otherwise this is tested
    transposed: bool = False  # the loss is written on Xᵀ, with the long axis last
    curvature: float | None = None  # for a loss of z = Xθ: a bound on its second derivative in z
    quadratic: bool = False  # that bound is exact, everywhere
    cancels: bool = False  # the loss is a difference of sums as large as the data's variance
    settles: bool = True  # θ comes to rest; otherwise stop when the loss levels off
    starts: int = 1  # how many starts to try, where local minima matter


class Model(ABC):
    """Subclass this and write `loss`. Everything else has a default.

    X is (m, n), and its first column is ones unless intercept=False. θ is one flat vector.
    """

    # What y holds: numbers (two text labels become 0 and 1), 0s and 1s, one-hot rows, or nothing.
    target: Literal["number", "binary", "classes"] | None = "number"
    takes_intercept = True
    traits = Traits()

    def __init_subclass__(cls) -> None:
        # What is known of the parent's loss, its gradient included, is not known of a new one.
        for name in ("traits", "gradient"):
            owner = next(base for base in cls.__mro__ if name in vars(base))
            if getattr(owner, "loss", Model.loss) not in (cls.loss, Model.loss):
                setattr(cls, name, getattr(Model, name))

    @abstractmethod
    def loss(self, theta: Array, X: Array, y: Array, *, xp: Any) -> Array:
        """Return the cost J(θ), using only operators and the array namespace `xp`."""

    def gradient(self, theta: np.ndarray, X: np.ndarray, y: Any) -> np.ndarray:
        """Return ∇J(θ) in NumPy, derived by hand. Without it, only autodiff backends run."""
        raise NotImplementedError

    def parts(self, columns: int, outputs: int) -> Parts:
        """Name and shape the pieces of θ, given the number of columns in X and in y."""
        return {"weights": (columns,)}

    def start(self, size: int, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the first θ. X is a sample of the rows."""
        return np.zeros(size)

    def predict(self, theta: np.ndarray, X: np.ndarray) -> np.ndarray:
        """Return a prediction per row; for a classifier, a probability per row and class."""
        return X @ self.split(theta, X.shape[1])[0]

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

    def coefficients(self, params: dict[str, np.ndarray]) -> np.ndarray:
        """Return the parameters that belong to X's columns, one row per column."""
        return next(iter(params.values()))

    def canonical(self, theta: np.ndarray, units: Units) -> np.ndarray:
        """Where many θs have the same loss, return the one to report."""
        return theta

    def safe_rate(self, units: Units) -> float | None:
        """Return a rate that is stable everywhere, if one is known."""
        return None

    def curvatures(self, theta: np.ndarray, design: Design) -> np.ndarray | None:
        """Return each entry's curvature near θ, where they can differ widely and are known."""
        return None

    def error(self, theta: np.ndarray, units: Units) -> float | None:
        """Return θ's relative distance from the optimum, where the data's moments tell it."""
        return None

    def check(self, rows: int, columns: int) -> None:  # noqa: B027
        """Raise InputError if the model cannot be fitted to data of this shape."""

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def has_gradient(self) -> bool:
        return getattr(self.gradient, "__func__", None) is not Model.gradient

    def size(self, columns: int, outputs: int) -> int:
        return sum(prod(shape) for shape in self.parts(columns, outputs).values())

    def split(self, theta: Array, columns: int) -> list[Array]:
        """Cut θ into its parts, in order. Works on any backend's arrays."""
        known = vars(self).setdefault("_places", {})  # this runs at every step
        key = theta.shape[0], columns
        if key not in known:
            known[key] = self._find_places(*key)
        return [theta[place].reshape(shape) for place, shape in known[key]]

    def _find_places(self, size: int, columns: int) -> list[tuple[slice, tuple[int, ...]]]:
        # The number of outputs can be read off θ's size, since each adds as many entries.
        one = self.size(columns, 1)
        outputs = 1 if size == one else 1 + (size - one) // (self.size(columns, 2) - one)
        return places(self.parts(columns, outputs))


def places(parts: Mapping[str, tuple[int, ...]]) -> list[tuple[slice, tuple[int, ...]]]:
    """Return where each part lies in a flat vector that holds them in turn, and its shape."""
    edges = pairwise(accumulate(map(prod, parts.values()), initial=0))
    return [(slice(*edge), shape) for edge, shape in zip(edges, parts.values(), strict=True)]


def is_supervised(model: Model | None) -> bool:
    """Say whether a table's target is needed. With no model, it is what chooses one."""
    return model is None or model.target is not None
