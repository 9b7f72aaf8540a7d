"""Chapter 6: kinks and rounding, where right answers differ; and wrong ones that end alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...backends.adapters import Adapter, adapter
from ...core.layout import Array
from ...core.trainer import Trainer
from ...verify.compare import compare
from ...verify.drift import relative_gap
from ...verify.mismatch import Mismatch
from .bowl import Bowl
from .derivatives import one_sided
from .descents import each_theta, line_trainers
from .faults import Doubled, OneAtATime
from .material import Material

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


def find_differences(material: Material, bowl: Bowl) -> Differences:
    return Differences(
        kinks={text: _slopes(function) for text, function in KINKS.items()},
        softplus={text: _slopes(function) for text, function in SOFTPLUS.items()},
        rounding={dtype: _rounding(material, dtype) for dtype in ("float32", "float64")},
        faults={faulty.name: _fault(bowl, faulty) for faulty in (Doubled, OneAtATime)},
    )


def _slopes(function: Function) -> Slopes:
    zero = np.zeros(1)

    def reported(framework: Adapter) -> float:
        with framework.settings():
            z = framework.from_numpy(zero)
            return framework.gradient(lambda z: function(z, framework.xp), z).item()

    left, right = (one_sided(lambda z: function(z, np)[0], zero, h)[0] for h in (-1e-7, 1e-7))
    return Slopes(left, right, {name: reported(adapter(name)) for name in ("torch", "jax")})


def _rounding(material: Material, dtype: str) -> dict[str, np.ndarray]:
    trainers = line_trainers(*material.standardised(), dtype)
    paths = {name: each_theta(t, np.ones(2), 0.05, ROUNDING_STEPS) for name, t in trainers.items()}
    by_hand = paths.pop("numpy")
    return {name: relative_gap(thetas, by_hand) for name, thetas in paths.items()}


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
