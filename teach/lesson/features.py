"""Chapter 4: what scaling does for descent, and what new features do for a model."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.models import MLP
from ...fitting.scaling.scaling import SCALINGS
from ...fitting.table_result import TableFit
from ...tables.examples import example
from .descents import fit_table
from .material import Material

STEPS = 10_000
GOAL = 1e-6  # of the loss that can be shed
TRAINING_ROWS = 12  # so few that a high degree has room to overfit
MOST_DEGREE = 9


@dataclass(frozen=True, eq=False)
class Scaled:
    fit: TableFit
    left: np.ndarray  # at each recorded step, the share of the avoidable loss that remains
    condition: float  # the steepest curvature over the flattest

    @property
    def arrival(self) -> int | None:
        """The first recorded step at which the goal was met."""
        steps = self.fit.history.steps[self.left <= GOAL]
        return int(steps[0]) if len(steps) else None


@dataclass(frozen=True, eq=False)
class Trajectory:
    """A descent from θ = 0 on x alone, so that θ can be drawn."""

    scale: str
    lr: float
    theta: np.ndarray  # a row for the start and one for every step
    best: np.ndarray
    hessian: np.ndarray

    @property
    def covered(self) -> float:
        """The share of the distance from the start to the minimum."""
        before, after = np.linalg.norm(self.theta[[0, -1]] - self.best, axis=1)
        return float(1 - after / before) if before else 1.0


@dataclass(frozen=True)
class Degree:
    fit: TableFit
    training_error: float  # RMSE
    held_out_error: float


@dataclass(frozen=True, eq=False)
class Features:
    scalings: dict[str, Scaled]  # on all the features
    trajectories: list[Trajectory]
    rings: tuple[TableFit, TableFit]  # on the raw features, and on an engineered one
    is_training: np.ndarray
    degrees: dict[int, Degree]

    @property
    def best_degree(self) -> int:
        """The lowest degree that predicts the held-out rows within 1% of the best."""
        least = min(degree.held_out_error for degree in self.degrees.values())
        return next(
            d for d, degree in self.degrees.items() if degree.held_out_error <= 1.01 * least
        )


def try_features(material: Material) -> Features:
    data = material.data
    solved = fit_table(data, scale="whiten")
    scalings = {name: _scaled(material, name, solved) for name in SCALINGS if name != "auto"}
    trajectories = [_trajectory(material, name) for name in ("none", "max", "zscore")]
    raw, engineered = (
        fit_table(
            example(MLP(), features=features), model="logistic", scale="zscore", l2=1, steps=300
        )
        for features in ("east,north", "east^2+north^2")
    )
    is_training = np.zeros(len(data.X), bool)
    is_training[material.spread_rows(min(TRAINING_ROWS, (len(data.X) + 1) // 2))] = True
    most = min(MOST_DEGREE, len(np.unique(material.x[is_training])) - 1)
    degrees = {degree: _degree(material, is_training, degree) for degree in range(1, most + 1)}
    return Features(scalings, trajectories, (raw, engineered), is_training, degrees)


def _scaled(material: Material, name: str, solved: TableFit) -> Scaled:
    run = fit_table(material.data, scale=name, steps=STEPS)
    avoidable = run.history.loss - solved.loss
    # A direction that no row sees slows nothing down, and whitening has counted the others.
    seen = np.linalg.matrix_rank(solved.problem.units.root)
    sizes = np.linalg.svd(run.problem.units.root, compute_uv=False)[:seen]
    return Scaled(run, avoidable / (avoidable[0] or 1), float(np.linalg.cond(np.diag(sizes**2))))


def _trajectory(material: Material, scale: str) -> Trajectory:
    run = fit_table(material.with_features(0), scale=scale, steps=40)
    X, y = run.problem.design.whole()
    best = fit_table(X[:, 1:], y).coefficients
    return Trajectory(scale, run.lr, run.history.theta, best, X.T @ X / len(X))


def _degree(material: Material, is_training: np.ndarray, degree: int) -> Degree:
    line, y = material.with_features(0), material.y
    rows = np.asarray(line.rows)[is_training]
    run = fit_table(
        replace(line, X=line.X[is_training], y=y[is_training], rows=rows), degree=degree
    )
    squares = (run.predict_encoded(line.X) - y) ** 2
    return Degree(
        run, *(float(squares[rows].mean()) ** 0.5 for rows in (is_training, ~is_training))
    )
