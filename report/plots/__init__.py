"""The plots of a fit or a comparison."""

from functools import partial

from ...fitting.result import Fit
from ...verify.compare import Comparison
from .agreement import drift, gradient_gap, run_time
from .chart import Chart, Picture, alone, picture, together
from .fitted import chart_of_fit
from .loss import loss_curve
from .path import chart_of_path

__all__ = ["Chart", "Picture", "alone", "charts", "picture", "together"]


def charts(result: Fit | Comparison) -> list[Chart]:
    """Return the charts that this result has something to show in."""
    if isinstance(result, Fit):
        return _of_run({result.backend: result}, result)
    found = _of_run(result.fits, result.fits[result.leader])
    if any(result.tolerance_used.values()) or result.first_mismatch:
        found.append(partial(gradient_gap, result))
    if len(result.fits) > 1:
        found.append(partial(drift, result))
    if result.ranking:
        found.append(partial(run_time, result))
    return found


def _of_run(fits: dict[str, Fit], leader: Fit) -> list[Chart]:
    found = [partial(loss_curve, fits), chart_of_fit(leader), chart_of_path(leader)]
    return [chart for chart in found if chart]
