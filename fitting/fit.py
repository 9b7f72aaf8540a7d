"""`fit` and `make_trainer`: data in, a trained model or a trainer out."""

import warnings
from typing import Any

from ..backends.registry import Backend, build, find_backend
from ..core.model import is_supervised
from ..core.models import ModelLike, find_model
from ..core.trainer import Trainer
from ..tables.load import load_dataset
from .descent.driver import Progress
from .options import Options
from .problem import Problem, prepare
from .result import Fit
from .runner import Runner
from .starts import with_best_start


def fit(
    X: Any,
    y: Any = None,
    *,
    model: ModelLike | None = None,
    backend: Backend = "numpy",
    mode: str = "tuned",
    lr: float | None = None,
    steps: int | None = None,
    theta0: Any = None,
    scale: str = "auto",
    degree: int = 1,
    intercept: bool = True,
    l2: float = 0.0,
    dtype: Any = "float64",
    threads: int | None = None,
    record_every: int | None = None,
    seed: int = 0,
    timed: bool = False,
    progress: Progress | None = None,
    **reading: Any,
) -> Fit:
    """Train a model by batch gradient descent on one backend.

    X is an array, a frame or a file. `reading` takes `target`, `features` and the other options
    of docs/tables.md. With timed=True the backend's speed is measured too, as `fit.timing`.
    Ctrl-C ends the descent and returns the result so far.
    """
    options = Options(
        lr, steps, theta0, scale, degree, intercept, l2, dtype, threads, record_every, seed
    )
    problem = pose(X, y, model, options, reading)
    runner = Runner(backend, mode)
    runner.set_up(with_best_start(problem, runner.backend), warm_up=timed)
    result = runner.fit(progress)
    if result.run.outcome == "interrupted":
        warnings.warn(result.notes[-1], stacklevel=2)
    elif timed:
        result.timing = runner.timing(result, with_speed=result.status != "diverged")
    return result


def make_trainer(
    backend: Backend,
    model: ModelLike | None,
    X: Any,
    y: Any = None,
    *,
    mode: str = "tuned",
    intercept: bool = True,
    l2: float = 0.0,
    dtype: Any = "float64",
    threads: int | None = None,
    seed: int = 0,
) -> Trainer:
    """Return a trainer on the data just as it is, with no scaling."""
    options = Options(
        scale="none", intercept=intercept, l2=l2, dtype=dtype, threads=threads, seed=seed
    )
    return build(find_backend(backend, mode), pose(X, y, model, options, {}, scaled=False))


def pose(
    X: Any,
    y: Any,
    model: ModelLike | None,
    options: Options,
    reading: dict[str, Any],
    *,
    scaled: bool = True,
) -> Problem:
    """Read the data and prepare it for the model."""
    model = None if model is None else find_model(model)
    data = load_dataset(X, y, supervised=is_supervised(model), **reading)
    return prepare(data, model, options, scaled=scaled)
