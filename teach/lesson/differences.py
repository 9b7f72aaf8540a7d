"""Chapter 6: kinks and rounding, where right answers differ; and wrong ones that end alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.model import Array, Model
from ...core.trainer import Trainer
from ...fitting.fit import make_trainer
from ...verify.compare import compare
from ...verify.drift import relative_gap
from ...verify.mismatch import Mismatch
from .bowl import Bowl
from .derivatives import one_sided
from .faults import Doubled, OneAtATime
from .material import Material
from .walks import line_trainers, walk

Function = Callable[[Array, Any], Array]  # of z and the array namespace

KINKS: dict[str, Function] = {
    "abs(z)": lambda z, xp: xp.abs(z),
    "maximum(z, 0)": lambda z, xp: xp.maximum(z, xp.zeros_like(z)),
    "where(z > 0, z, 0)": lambda z, xp: xp.where(z > 0, z, xp.zeros_like(z)),
    "clip(z, 0, 1)": lambda z, xp: xp.clip(z, 0.0, 1.0),
    "sqrt(z * z)": lambda z, xp: xp.sqrt(z * z),
}
# Two ways to write one smooth function, log(1 + e^z).
SOFTPLUS: dict[str, Function] = {
    "maximum(z, 0) + log1p(exp(-abs(z)))": lambda z, xp: (
        xp.maximum(z, xp.zeros_like(z)) + xp.log1p(xp.exp(-xp.abs(z)))
    ),
    "logaddexp(0, z)": lambda z, xp: xp.logaddexp(xp.zeros_like(z), z),
}
ROUNDING_STEPS = 100
FAULTY_STEPS = 3000  # enough for the slowest of the three runs to come to rest


@dataclass(frozen=True)
class Slopes:
    """A function's slope at 0: measured on either side, and as each framework reports it."""

    left: float
    right: float
    reported: dict[str, float]


@dataclass(frozen=True, eq=False)
class Fault:
    steps: np.ndarray
    gap: np.ndarray  # from the right run, at each of `steps`
    ends_alike: bool  # says np.allclose
    mismatch: Mismatch | None  # says the cross-check


@dataclass(frozen=True, eq=False)
class Differences:
    kinks: dict[str, Slopes]
    softplus: dict[str, Slopes]
    rounding: dict[str, dict[str, np.ndarray]]  # by dtype and backend: each step's gap from NumPy
    faults: dict[str, Fault]


class _OfOneNumber(Model):
    """Lets a backend differentiate a function of z, by calling it a loss of θ = (z,)."""

    def __init__(self, function: Function) -> None:
        self.function = function

    def loss(self, theta: Array, X: Array, y: Array, *, xp: Any) -> Array:
        return xp.sum(self.function(theta, xp))


def find_differences(material: Material, bowl: Bowl) -> Differences:
    return Differences(
        kinks={text: _slopes(function) for text, function in KINKS.items()},
        softplus={text: _slopes(function) for text, function in SOFTPLUS.items()},
        rounding={dtype: _rounding(material, dtype) for dtype in ("float32", "float64")},
        faults={faulty.name: _fault(bowl, faulty) for faulty in (Doubled, OneAtATime)},
    )


def _slopes(function: Function) -> Slopes:
    model, zero, unused = _OfOneNumber(function), np.zeros(1), np.zeros((1, 1))
    left, right = (one_sided(lambda z: function(z, np)[0], zero, h)[0] for h in (-1e-7, 1e-7))
    trainers = {
        name: make_trainer(name, model, unused, zero, mode="plain", intercept=False)
        for name in ("torch", "jax")
    }
    return Slopes(left, right, {name: t.gradient(zero).item() for name, t in trainers.items()})


def _rounding(material: Material, dtype: str) -> dict[str, np.ndarray]:
    trainers = line_trainers(*material.standardised(), dtype)
    walks = {name: walk(t, np.ones(2), 0.05, ROUNDING_STEPS) for name, t in trainers.items()}
    by_hand = walks.pop("numpy")
    return {name: relative_gap(thetas, by_hand) for name, thetas in walks.items()}


def _fault(bowl: Bowl, faulty: type[Trainer]) -> Fault:
    result = compare(
        bowl.x[:, None],
        bowl.y,
        backends=("numpy", faulty),
        scale="none",
        theta0=bowl.start,
        lr=bowl.limit / 3,
        steps=FAULTY_STEPS,
        timed=False,
    )
    right, wrong = (fit.history for fit in result.fits.values())
    ends_alike = bool(np.allclose(wrong.theta[-1], right.theta[-1]))
    return Fault(
        right.steps, relative_gap(wrong.theta, right.theta), ends_alike, result.first_mismatch
    )
