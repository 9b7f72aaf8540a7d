"""Choose the picture that shows what a model learnt."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from ...fitting.result import Fit
from . import classes, regression, unsupervised
from .chart import Chart, label, short
from .rows import Shown

MOST_BARS = 12


def chart_of_fit(fit: Fit) -> Chart | None:
    if fit.status == "diverged":
        return None
    shown = Shown.of(fit)
    draw = _choose(shown)
    if draw is None:
        return partial(_parameters, fit)
    is_sample = len(shown.X) < fit.rows_used
    note = f" Shown: {len(shown.X):,} of the {fit.rows_used:,} rows, at random." * is_sample
    return lambda axes: draw(shown, axes) + note


def _choose(shown: Shown) -> Callable[[Shown, Axes], str] | None:
    fit, features = shown.fit, len(shown.names)
    try:
        predicted = shown.predicted
    except ValueError:  # a user's model with parts that its default prediction cannot use
        return None
    if fit.classes is not None:
        return classes.choose(shown)
    if draw := unsupervised.CHARTS.get(fit.model.traits.auto):
        return draw
    y = fit.problem.data.y
    if y is None or y.dtype.kind not in "fiu" or not y.ndim == predicted.ndim == 1:
        return None
    if "rmse" not in fit.metrics:
        return regression.against_linear_predictor
    return regression.curve if features == 1 else regression.against_prediction


def _parameters(fit: Fit, axes: Axes) -> str:
    """For a user's model of which we know nothing more."""
    theta, names = fit.problem.model_theta(fit.theta), fit.problem.parameter_names()
    largest = np.sort(np.argsort(-np.abs(theta))[:MOST_BARS])
    axes.barh(range(len(largest)), theta[largest], tick_label=[short(names[j]) for j in largest])
    axes.invert_yaxis()
    label(axes, "Parameters", "value", "entry of θ")
    return "The entries of θ." if len(theta) <= MOST_BARS else "The largest entries of θ."
