"""`fit` and `make_trainer`: an objective or a table in, a result or a trainer out."""

import warnings
from typing import Any

from ..backends.checks.evaluation import first_autodiff
from ..backends.checks.fidelity import require_faithful
from ..backends.checks.trial_run import require_stateless_run
from ..backends.registry import Backend, build, find_backend
from ..core.models import ModelLike
from ..core.objective import Objective
from ..core.support.errors import InputError, unknown
from ..core.support.updates import OptimizerLike, is_plain
from ..core.trainer import Trainer
from .descent.driver import Progress
from .options import Options
from .prepare import make_problem
from .result import Fit
from .runner import Runner


def fit(
    X: Any,
    y: Any = None,
    *,
    model: ModelLike | None = None,
    backend: Backend | None = None,
    mode: str = "tuned",
    optimizer: OptimizerLike | None = None,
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
    """Minimise an objective, or train a model on a table, by full-batch descent on one backend.

    X is an `Objective`, an array, a frame or a file. `reading` takes `target`, `features` and the
    other options of docs/tables.md. The backend is NumPy unless there is no hand gradient. With
    timed=True its speed is measured too, as `fit.timing`. Ctrl-C returns the result so far.
    """
    options = Options(
        optimizer,
        lr,
        steps,
        theta0,
        scale,
        degree,
        intercept,
        l2,
        dtype,
        threads,
        record_every,
        seed,
    )
    problem = make_problem(X, y, model, options, reading)
    objective = problem.objective
    runner = Runner(
        backend or ("numpy" if objective.gradient else first_autodiff(objective).name), mode
    )
    problem = problem.with_best_start()
    condensed = problem.condensed() if steps is None else None
    runner.set_up(condensed.problem if condensed else problem, warm_up=timed)
    require_faithful(runner.trainer)
    run = runner.descend(progress)
    if run.outcome != "diverged":
        require_faithful(runner.trainer, run.records[-1].theta)
        if is_plain(options.first_optimizer) and run.outcome != "interrupted":
            require_stateless_run(runner.trainer, run.records[0].lr)
    is_timed = timed and run.outcome != "interrupted"
    if condensed:
        run = run.expanded(condensed.expand, thin=not record_every) if condensed.expand else run
        runner.problem = problem
        if is_timed:  # a speed is that of steps that read every row
            runner.set_up(problem, warm_up=True)
    timing = runner.timing(run, with_speed=run.outcome != "diverged") if is_timed else None
    del runner.trainer  # and its copy of the data, before the predictions need memory
    result = runner.result(run)
    result.timing = timing
    if run.outcome == "interrupted":
        warnings.warn(result.notes[-1], stacklevel=2)
    return result


def make_trainer(
    backend: Backend,
    model: ModelLike | Objective | None,
    X: Any = None,
    y: Any = None,
    *,
    mode: str = "tuned",
    intercept: bool = True,
    l2: float = 0.0,
    dtype: Any = "float64",
    threads: int | None = None,
    seed: int = 0,
    **others: Any,
) -> Trainer:
    """Return a trainer on an objective, or on a model and data just as it is, with no scaling."""
    if others:
        known = ("mode", "intercept", "l2", "dtype", "threads", "seed")
        raise unknown("keyword", next(iter(others)), known)
    options = Options(
        scale="none", intercept=intercept, l2=l2, dtype=dtype, threads=threads, seed=seed
    )
    if isinstance(model, Objective):
        model, X, y = None, model, X
    elif X is None:
        raise InputError("A model needs data. Pass X and y, or an Objective in place of the model.")
    problem = make_problem(X, y, model, options, {}, scaled=False)
    trainer = build(find_backend(backend, mode), problem.objective, threads)
    require_faithful(trainer)
    return trainer
