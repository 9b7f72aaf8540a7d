"""The loss against the step."""

import numpy as np
from matplotlib.axes import Axes

from ...fitting.result import Fit
from ..figures import backend_style
from .chart import label, short, sparse_markers, step_axis


def loss_curve(fits: dict[str, Fit], axes: Axes) -> str:
    losses = np.concatenate([fit.history.loss for fit in fits.values()])
    if losses.min() > 0 and losses.max() > 50 * losses.min():
        axes.set_yscale("log")
    step_axis(axes, max(fit.steps for fit in fits.values()))
    for turn, (name, fit) in enumerate(fits.items()):
        style = sparse_markers(backend_style(name, turn), len(fit.history.steps), turn)
        axes.plot(fit.history.steps, fit.history.loss, label=short(name), **style)

    first = next(iter(fits.values()))
    diverged = any(fit.status == "diverged" for fit in fits.values())
    label(axes, "Loss: the run diverged" if diverged else "Loss", "step", "loss J")
    start, end = first.history.loss[[0, -1]]
    caption = f"The loss goes from {start:.4g} to {end:.4g} by step {first.steps:,}."
    return caption + " Where backends agree, their curves lie on each other." * (len(fits) > 1)
