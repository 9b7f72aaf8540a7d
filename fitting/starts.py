"""Where local minima matter, try several starts briefly and keep the best."""

from dataclasses import replace

import numpy as np

from ..backends.registry import build, find_backend
from ..core.trainer import Trainer
from .problem import SAMPLE_ROWS, Problem, model_start
from .scaling.design import Design

TRIAL_STEPS = 100


def with_best_start(problem: Problem, backend: type[Trainer]) -> Problem:
    model, options, design = problem.model, problem.options, problem.design.as_float64()
    if model.traits.starts == 1 or options.theta0 is not None:
        return problem
    # NumPy if it can, so that every backend starts from the same θ.
    scout = find_backend("numpy") if model.has_gradient else backend
    sample = design.sample(SAMPLE_ROWS)
    pools = [design] if sample is design else [design, _with_far_rows(design)]
    rng = np.random.default_rng(options.seed)
    starts = [model_start(model, pools[i % len(pools)], rng) for i in range(model.traits.starts)]

    trainer, lr = build(scout, problem, sample), model.safe_rate(problem.units) or 1.0
    ends = [trainer.run(start, lr, TRIAL_STEPS) for start in starts]
    if sample is not design:
        del trainer, sample, pools  # before all the rows are copied
        trainer = build(scout, problem)
    losses = [trainer.loss(end) for end in ends]
    # Starts that reach the same minimum differ only by rounding: take the first.
    best = next(i for i, loss in enumerate(losses) if loss <= min(losses) + 1e-9 * abs(loss))
    return _evened_out(replace(problem, start=starts[best]), ends[best])


def _with_far_rows(design: Design) -> Design:
    """Return a sample that includes the most remote rows, which a random one would miss."""
    remoteness = np.concatenate([np.vecdot(X, X) for X in design.pieces()])
    far = np.argpartition(-remoteness, 100)[:100]
    return design.take(np.union1d(far, np.arange(0, design.rows, design.rows // 2000)))


def _evened_out(problem: Problem, end: np.ndarray) -> Problem:
    """Under `auto`, speed up parameters that few rows pull on, such as a tiny cluster's centre."""
    options = problem.options
    if options.scale != "auto" or options.steps is not None or options.lr is not None:
        return problem
    before, after = (problem.model.curvatures(at, problem.design) for at in (problem.start, end))
    if before is None or after is None or after.min() > 0.02:
        return problem
    scale = np.maximum(before, after) ** -0.5
    objective = replace(problem.objective, scale=scale)
    return replace(problem, objective=objective, start=problem.start / scale)
