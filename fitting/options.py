"""The options of a fit, checked before any work starts."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ..core.layout import Layout, StructureError, is_container
from ..core.optimizers import PLAIN_DESCENT, Optimizer
from ..core.support.errors import InputError, unknown, whole_number
from ..core.support.updates import find_optimizer
from .scaling.scaling import SCALINGS


@dataclass
class Options:
    optimizer: Any = None  # None is plain descent, to which a slow default fit adds momentum
    lr: float | None = None
    steps: int | None = None
    theta0: Any = None
    scale: str = "auto"
    degree: int = 1
    intercept: bool = True
    l2: float = 0.0
    dtype: Any = "float64"
    threads: int | None = None
    record_every: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.lr is not None and not (_is_finite(self.lr) and self.lr > 0):
            raise InputError(
                f"The learning rate lr must be a number above 0, but is {self.lr!r}. "
                "Leave it out, and a stable one is picked from the data."
            )
        if not (_is_finite(self.l2) and self.l2 >= 0):
            raise InputError(f"l2 must be a number, 0 or more, but is {self.l2!r}.")
        if self.scale not in SCALINGS:
            raise unknown("scale", self.scale, SCALINGS)
        if self.dtype not in ("float64", "float32", np.float64, np.float32):
            raise unknown("dtype", self.dtype, ("float64", "float32"))
        self.dtype = np.dtype(self.dtype)
        self.optimizer = None if self.optimizer is None else find_optimizer(self.optimizer)
        self.lr, self.l2 = None if self.lr is None else float(self.lr), float(self.l2)
        self.degree = whole_number("degree", self.degree, 1)
        self.seed = whole_number("seed", self.seed, 0)
        for name, least in (("steps", 0), ("threads", 1), ("record_every", 1)):
            if getattr(self, name) is not None:
                setattr(self, name, whole_number(name, getattr(self, name), least))

    @property
    def first_optimizer(self) -> Optimizer:
        return self.optimizer or PLAIN_DESCENT

    def chosen_start(self, layout: Layout) -> np.ndarray | None:
        """Return the θ that the user asked to start from, if any."""
        if self.theta0 is None:
            return None
        size = layout.size
        if isinstance(self.theta0, str) and self.theta0 == "random":
            return np.random.default_rng(self.seed).standard_normal(size)
        try:
            is_nest = is_container(self.theta0) and is_container(layout.unflatten(np.zeros(size)))
            theta = np.array(layout.flatten(self.theta0) if is_nest else self.theta0, float).ravel()
        except StructureError as error:
            raise InputError(f"theta0 must have the structure of the start, but {error}") from error
        except (TypeError, ValueError):
            theta = np.array([np.nan])
        if not np.isfinite(theta).all():
            raise InputError(f"theta0 must be finite numbers or 'random', but is {self.theta0!r}.")
        if len(theta) != size:
            raise InputError(
                f"theta0 has {len(theta)} numbers, but θ has {size}. "
                "Give one for each parameter, any intercept first."
            )
        return theta


def _is_finite(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)
