"""Choose the space in which the descent runs.

A named scaling is a pipeline stage: the model, and its penalty, see the scaled data. `auto` must
not move the optimum, so what it may do depends on the model.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..core.model import Model
from .options import Options
from .scaling.moments import Moments
from .scaling.scaling import Scaling, named_scaling, standardised, unscaled, whitened, whitener
from .scaling.units import Units

LARGE = 200_000  # entries of X from which whitening costs less than the steps that it saves
MOST_MIXED = 4000  # columns up to which a change of parameters, a square matrix, is affordable


@dataclass(frozen=True)
class Space:
    units: Units
    name: str  # of the scaling that was really used
    stretch: np.ndarray | None = None  # l2's strength on each scaled feature, where it is not 1
    mixing: np.ndarray | None = None  # θ = Pφ


def choose_space(
    model: Model, X: np.ndarray, y: np.ndarray | None, moments: Moments, options: Options
) -> Space:
    kind = model.traits.auto
    intercept = options.intercept and model.takes_intercept
    centre = intercept or not model.takes_intercept
    ridge = options.l2 / len(X) / (model.traits.curvature or 1)
    if model.traits.curvature and not model.traits.quadratic and options.steps is None:
        # At the optimum a classifier's loss is far flatter than its bound. Allowing for that costs
        # steps where it is not so, which only small data can spare.
        ridge *= 128 if X.size <= LARGE else 8

    def units(scaling: Scaling, **outputs: float) -> Units:
        return Units(scaling, intercept, moments, None, **outputs)

    def should_whiten() -> bool:
        if options.steps is not None:
            return False
        if X.size > LARGE or options.degree > 1:
            return True
        # Steps grow with the condition number, and a loss that flattens multiplies them again.
        z_scored = units(standardised(moments, centre, ridge))
        return _condition(z_scored, ridge) > (30 if model.traits.quadratic else 2)

    if options.scale != "auto":
        scaling = named_scaling(options.scale, X, moments, centre)
        if kind == "code":  # components are directions about the mean
            scaling = replace(scaling, shift=moments.mean)
        return Space(units(scaling), options.scale)

    if kind == "linear":
        scaling = (whitened if should_whiten() else standardised)(moments, centre, ridge)
        # float32 would round away what varies in a target far from 0; the intercept gets it back.
        is_coarse = options.dtype == np.float32 and intercept and model.traits.quadratic
        shift = (
            float(y.mean()) if y is not None and is_coarse and abs(y.mean()) > 30 * y.std() else 0.0
        )
        stretch = scaling.stretch() if ridge else None
        return Space(units(scaling, output_shift=shift), scaling.name, stretch)

    if kind == "network":
        shift, scale = 0.0, 1.0
        if y is not None and model.target != "classes":
            shift = float(y.mean()) * intercept
            scale = float(np.sqrt(np.mean((y - shift) ** 2))) or 1.0
        scaling = standardised(moments, centre, ridge / scale**2)
        scaled = units(scaling, output_shift=shift, output_scale=scale)
        return Space(scaled, "zscore", scaling.stretch() if ridge else None)

    if kind == "density":
        scaling = standardised(moments, centre)
        jacobian = float(np.log(scaling.divisor).sum())
        return Space(units(scaling, output_shift=jacobian, loss_shift=jacobian), "zscore")

    if kind == "distances":
        return Space(units(Scaling("centre", moments.mean, np.ones(X.shape[1]))), "centre")

    if kind == "code":
        size = float(np.hypot.reduce(moments.sd)) or 1.0  # one divisor for all keeps the angles
        scaled = units(
            Scaling("centre", moments.mean, np.full(X.shape[1], size)), output_scale=size
        )
        if X.shape[1] > MOST_MIXED:
            return Space(scaled, "centre")
        return Space(scaled, "centre", mixing=design_whitener(scaled, complete=False))

    raw = units(unscaled(X.shape[1]))
    first_part = next(iter(model.parts(raw.columns, 1).values()))
    if first_part[:1] != (raw.columns,) or raw.columns > MOST_MIXED:
        return Space(raw, "none")
    if should_whiten():
        return Space(raw, "whiten", mixing=design_whitener(raw, complete=True))
    z_scored = units(standardised(moments, intercept, ridge))
    return Space(raw, "zscore", mixing=z_scored.weights(np.eye(raw.columns)))


def design_whitener(units: Units, *, complete: bool, ridge: np.ndarray | None = None) -> np.ndarray:
    """Return P that whitens the design, with a ridge on its columns if one is given.

    Directions that the data cannot see become zero columns, unless `complete` keeps them: a
    user's loss may still depend on them.
    """
    assert units.moments is not None
    root = units.root if ridge is None else np.vstack([units.root, np.diag(np.sqrt(ridge))])
    size = np.linalg.norm(root, axis=0)
    if units.scaling.rotation is None:  # centring hides a column's size, but not its rounding
        features = slice(int(units.intercept), None)
        size[features] = np.maximum(size[features], units.moments.rms / units.scaling.divisor)
    size[size == 0] = 1
    W = whitener(root / size)
    rank = W.shape[1]
    if complete and rank < len(W):
        W = np.hstack([W, np.linalg.qr(W, mode="complete").Q[:, rank:]])
    elif len(W) <= MOST_MIXED:
        W = np.pad(W, ((0, 0), (0, len(W) - rank)))
    return W / size[:, None]


def _condition(units: Units, ridge: float) -> float:
    """Return the ratio of the steepest curvature to the flattest, over the columns that vary."""
    root, penalty = units.root, np.zeros(units.columns)
    if ridge:
        penalty[int(units.intercept) :] = ridge * units.scaling.stretch()
    used = root.any(axis=0)
    if used.sum() > len(root) or not used.any():
        return np.inf
    curvature = np.linalg.eigvalsh(root[:, used].T @ root[:, used] + np.diag(penalty[used]))
    return float(curvature[-1] / curvature[0]) if curvature[0] > 0 else np.inf
