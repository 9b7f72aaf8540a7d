"""The space in which a descent runs, and what a model family has to choose it from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.model import Model
from .options import Options
from .scaling.moments import Moments
from .scaling.scaling import Scaling, standardised, whitener
from .scaling.units import Units

LARGE = 200_000  # entries of X from which whitening costs less than the steps that it saves
MOST_PRECONDITIONED = 4000  # columns up to which a square preconditioner is affordable


@dataclass(frozen=True)
class Space:
    units: Units
    name: str  # of the scaling that was really used
    l2_weights: np.ndarray | None = None  # l2's strength on each scaled feature, where it is not 1
    preconditioner: np.ndarray | None = None  # θ = Pφ


@dataclass(frozen=True)
class Measurements:
    model: Model
    X: np.ndarray
    y: np.ndarray | None
    moments: Moments
    options: Options

    @property
    def intercept(self) -> bool:
        return self.options.intercept and self.model.takes_intercept

    @property
    def centre(self) -> bool:
        """Without an intercept to absorb it, a shift would move the optimum."""
        return self.intercept or not self.model.takes_intercept

    @property
    def ridge(self) -> float:
        return self.options.l2 / len(self.X)

    def units(self, scaling: Scaling, **others: Any) -> Units:
        return Units(scaling, self.intercept, self.moments, None, **others)

    def should_whiten(self, ridge: float, condition: float) -> bool:
        """Whiten for a run to convergence, unless z-scores leave at most this condition number."""
        if self.options.steps is not None:
            return False
        if self.X.size > LARGE or self.options.degree > 1:
            return True
        z_scored = self.units(standardised(self.moments, self.centre, ridge))
        return _condition(z_scored, ridge) > condition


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
    elif len(W) <= MOST_PRECONDITIONED:
        W = np.pad(W, ((0, 0), (0, len(W) - rank)))
    return W / size[:, None]


def _condition(units: Units, ridge: float) -> float:
    """Return the ratio of the steepest curvature to the flattest, over the columns that vary."""
    root, penalty = units.root, np.zeros(units.columns)
    if ridge:
        penalty[int(units.intercept) :] = ridge * units.scaling.l2_weights()
    used = root.any(axis=0)
    if used.sum() > len(root) or not used.any():
        return np.inf
    curvature = np.linalg.eigvalsh(root[:, used].T @ root[:, used] + np.diag(penalty[used]))
    return float(curvature[-1] / curvature[0]) if curvature[0] > 0 else np.inf
