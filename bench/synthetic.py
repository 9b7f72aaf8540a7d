"""Seeded data for any model, at any size: the workloads that every benchmark here times."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core.model import Model
from ..core.models import MLP, ModelLike, find_model
from ..core.support.errors import InputError, whole_number

CLASSES = 7
HIDDEN_UNITS = 24


class Shape(NamedTuple):
    rows: int
    features: int

    @classmethod
    def parse(cls, text: str) -> "Shape":
        try:
            rows, features = map(int, text.lower().replace("×", "x").split("x"))
        except ValueError:
            raise InputError(f"A shape is ROWSxFEATURES, such as 1000x10, not {text!r}.") from None
        return cls(whole_number("rows", rows, 2), whole_number("features", features, 1))

    @property
    def stable_lr(self) -> float:
        """A learning rate well under 1/λmax. For normal X, λmax of XᵀX/m ≈ (1 + √(n/m))²."""
        return 0.02 / (1 + (self.features / self.rows) ** 0.5) ** 2

    def __str__(self) -> str:
        return f"{self.rows:,} × {self.features:,}"


def benchmark_model(model: ModelLike) -> Model:
    """Return the model at the size that the benchmarks use."""
    is_mlp = isinstance(model, str) and model.lower() == "mlp"
    return MLP(hidden=HIDDEN_UNITS) if is_mlp else find_model(model)


def synthetic(model: Model, shape: Shape, seed: int = 0) -> tuple[np.ndarray, np.ndarray | None]:
    """Return standard normal X, and a noisy target of the kind that the model predicts."""
    X, rng = _features(shape, seed), np.random.default_rng([seed, 1])
    if model.target is None:
        return X, None
    weights = rng.standard_normal(shape.features) / np.sqrt(shape.features)
    signal = X @ weights + rng.standard_normal(shape.rows)
    if model.target == "number":
        return X, signal
    classes = 2 if model.target == "binary" else CLASSES
    edges = np.quantile(signal, np.arange(1, classes) / classes)  # so that every class occurs
    return X, np.searchsorted(edges, signal)


@lru_cache(maxsize=1)  # drawing a large X takes longer than timing a step on it
def _features(shape: Shape, seed: int) -> np.ndarray:
    X = np.random.default_rng([seed, 0]).standard_normal(shape)
    X.flags.writeable = False
    return X
