"""The descents that the lesson shows: whole fits, and runs in which every θ is kept."""

from typing import Any, cast

import numpy as np

from ...backends.registry import MODES
from ...core.trainer import Trainer
from ...fitting.fit import fit, make_trainer
from ...fitting.table_result import TableFit


def fit_table(*data: Any, **options: Any) -> TableFit:
    return cast(TableFit, fit(*data, **options))


def line_trainers(X: np.ndarray, y: np.ndarray, dtype: str = "float64") -> dict[str, Trainer]:
    """Return each backend's textbook trainer for least squares."""
    return {name: make_trainer(name, "linear", X, y, mode="plain", dtype=dtype) for name in MODES}


def each_theta(trainer: Trainer, start: np.ndarray, lr: float, steps: int) -> np.ndarray:
    """Return θ at the start and after each step, a row for each."""
    thetas = [trainer.as_theta(start)]
    for _ in range(steps):
        thetas.append(trainer.run(thetas[-1], lr, 1))
    return np.array(thetas, dtype=np.float64)
