"""Choose the picture that shows what a model learnt."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np
from matplotlib.axes import Axes

from ...fitting.result import Fit
from ...fitting.table_result import TableFit
from . import classes, regression, unsupervised
from .chart import Chart, distinct, label
from .rows import Shown

MOST_BARS = 12
# The charts of a table's rows, by the name under which a problem asks for one.
CHARTS: dict[str, Callable[[Shown, Axes], str]] = {
    "classes": classes.draw,
    "linear classes": partial(classes.draw, is_linear=True),
    "regression": regression.draw,
    "linear predictor": regression.against_linear_predictor,
    "clusters": unsupervised.clusters,
    "anomalies": unsupervised.anomalies,
    "components": unsupervised.components,
}


def chart_of_fit(fit: Fit) -> Chart | None:
    if fit.status == "diverged":
        return None
    if (name := fit.problem.chart(fit)) == "parameters":
        return partial(_parameters, fit)
    shown = Shown.of(cast(TableFit, fit))
    note = f" Shown: {len(shown.X):,} of the {fit.rows_used:,} rows, at random."
    return lambda axes: CHARTS[name](shown, axes) + note * (len(shown.X) != fit.rows_used)


def _parameters(fit: Fit, axes: Axes) -> str:
    """For a loss of which we know nothing more."""
    theta = fit.problem.model_theta(fit.theta)
    largest = np.sort(np.argsort(-np.abs(theta))[:MOST_BARS])
    names = distinct(map(fit.problem.parameter_name, largest))
    axes.barh(range(len(largest)), theta[largest], tick_label=names)
    axes.set_ylim(max(len(largest), 6) - 0.5, -0.5)  # a few bars stay bars
    label(axes, "Parameters", "value", "entry of θ")
    return "The entries of θ." if len(theta) <= MOST_BARS else "The largest entries of θ."
