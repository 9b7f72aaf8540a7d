"""Tell classes that are separable, which have no finite optimum, from ones that are merely slow."""

import numpy as np

from ...core.models.softmax import cross_entropy, softmax
from ..families.table import TableProblem
from ..spaces import design_whitener

AFFORDABLE = 1e9  # rows × parameters², the cost of one Newton step


def separates_all(loss: float, rows: int) -> bool:
    """One row on the wrong side would alone add log 2 to the summed cross-entropy."""
    return loss * rows < np.log(2) / 10


def is_separable(problem: TableProblem) -> bool:
    """Take Newton steps on the side. Towards a finite optimum they shrink; otherwise they cannot.

    This also finds one class, or one category, that can be split off from the rest.
    """
    assert problem.classes is not None
    design = problem.design.astype(np.float64)
    free = len(problem.classes) - 1  # the first class's logit stays 0
    if design.rows * (design.columns * free) ** 2 > AFFORDABLE:
        return False
    assert design.targets is not None
    X = design.whole()[0] @ design_whitener(problem.units, complete=False)
    Y = design.targets == np.arange(free + 1)[:, None]
    logits = np.zeros(Y.shape)
    for _ in range(25):
        P = softmax(logits.copy())[1:]
        weighted = (P[:, :, None] * X).transpose(1, 0, 2).reshape(len(X), -1)
        hessian = -weighted.T @ weighted
        for block in np.split(np.arange(len(hessian)), free):
            hessian[np.ix_(block, block)] += weighted[:, block].T @ X
        hessian += 1e-14 * len(X) * np.eye(len(hessian))
        step = np.linalg.solve(hessian, ((Y[1:] - P) @ X).ravel())
        move = np.vstack([np.zeros(len(X)), step.reshape(free, -1) @ X.T])
        if np.abs(move).max() < 0.5:
            return False
        before = cross_entropy(logits, Y, np)
        while cross_entropy(logits + move, Y, np) > before and np.abs(move).max() > 1e-3:
            move /= 2
        logits += move
    return True
