"""Tell classes that are separable, which have no finite optimum, from ones that are merely slow."""

import numpy as np

from ...core.models.softmax import cross_entropy, softmax
from ...core.support.updates import is_plain
from ..curvature import cross_entropy_hessian
from ..families.table import TableProblem
from ..scaling.design import Design
from ..spaces import design_whitener
from .run import Point

MOST_PARAMETERS = 3000  # up to which a Hessian is formed
NEWTON_STEPS = 25


def separates_all(loss: float, rows: int) -> bool:
    """One row on the wrong side would alone add log 2 to the summed cross-entropy."""
    return loss * rows < np.log(2) / 10


def is_worth_testing(point: Point, halfway: Point) -> bool:
    """Wait until the descent has cost about as much as the test will, and has slowed down."""
    has_paid = point.step >= max(len(point.theta) / 3, 256 if is_plain(point.optimizer) else 96)
    return has_paid and point.loss > halfway.loss / 3


def is_separable(problem: TableProblem, theta: np.ndarray) -> bool:
    """Take Newton steps on the side. Towards a finite optimum they shrink; otherwise they cannot.

    This also finds one class, or one category, that can be split off from the rest.
    """
    design = problem.design.astype(np.float64)
    assert problem.classes is not None and design.targets is not None
    classes = len(problem.classes)
    if design.columns * (classes - 1) > MOST_PARAMETERS:
        return False
    axes = design_whitener(problem.units, complete=False)
    axes = axes[:, axes.any(axis=0)]

    def logits_of(weights: np.ndarray) -> np.ndarray:
        """Return a row for each class. With a column of weights too few, the first logit is 0."""
        logits = np.hstack([weights.T @ X.T for X in design.pieces()])
        return np.pad(logits, ((classes - len(logits), 0), (0, 0)))

    Y = design.targets == np.arange(classes)[:, None]
    logits = logits_of(theta.reshape(design.columns, -1).astype(np.float64))
    # Rows that are classified beyond doubt would drop out of the Hessian, and hide a separation.
    logits *= min(1, 20 / (np.median(np.ptp(logits, axis=0)) or 1))
    for _ in range(NEWTON_STEPS):
        move = logits_of(axes @ _newton_step(design, axes, softmax(logits)[1:], Y[1:]))
        size = np.abs(move).max()
        if size < 0.5:
            return False
        if np.max(move - (move * Y).sum(axis=0)) < 1e-9 * size:
            return True  # no row loses by going this way, however far
        before = cross_entropy(logits, Y, np)
        while cross_entropy(logits + move, Y, np) > before and np.abs(move).max() > 1e-3:
            move /= 2
        logits += move
        if np.all(logits.argmax(axis=0) == design.targets):
            return True
    return True


def _newton_step(design: Design, axes: np.ndarray, P: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Return the step along the axes, with a column for each class of P and Y."""
    gradient, first = np.zeros((axes.shape[1], len(P))), 0
    hessian = 1e-14 * design.rows * np.eye(gradient.size)
    for X in design.pieces(len(hessian)):  # each must outweigh the cost of adding its Hessian
        rows, X = slice(first, first := first + len(X)), X @ axes
        gradient += X.T @ (P[:, rows] - Y[:, rows]).T
        hessian += cross_entropy_hessian(X, P[:, rows].T)
    return np.linalg.solve(hessian, -gradient.ravel()).reshape(gradient.shape)
