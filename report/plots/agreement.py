"""How far apart the backends are, and how fast."""

import numpy as np
from matplotlib.axes import Axes

from ...verify.compare import Comparison
from ...verify.drift import relative_gap
from ..figures import GREY, INK, backend_style
from .chart import label, log_with_zero, short, sparse_markers, step_axis


def gradient_gap(result: Comparison, axes: Axes) -> str:
    """Each backend's gradient against the reference, as a share of what rounding can explain."""
    used, mismatch = result.tolerance_used, result.first_mismatch
    least = min((share for by in used.values() for share in by.values() if share > 0), default=1)
    log_with_zero(axes, float(np.clip(least, 1e-8, 1e-2)), 10)
    step_axis(axes, max(fit.steps for fit in result.fits.values()), spread=True)
    axes.set_yticks([tick for tick in axes.get_yticks() if tick <= 1])  # above 1 is not to scale
    axes.axhspan(1, 10, color=GREY, alpha=0.15, linewidth=0)
    axes.axhline(1, color=INK, linewidth=1)
    axes.text(0.98, 0.97, "beyond the tolerance", transform=axes.transAxes, ha="right", va="top")
    for turn, (name, shares) in enumerate(used.items()):
        style = sparse_markers(backend_style(name, turn), 0, turn)
        steps = sorted(shares)
        axes.plot(steps, [shares[step] for step in steps], label=short(name), **style)
    label(axes, "Gradient gap against its tolerance", "step checked", "gap ÷ tolerance")
    caption = (
        "At each step checked, the gap between a backend's gradient and the reference, as a share "
        "of what rounding can explain. Up to 1 is agreement."
    )
    if mismatch is None:
        return caption
    fails = f"{short(mismatch.backend)} fails"
    axes.plot(mismatch.step, 3, "X", color=INK, markersize=9, label=fails)
    share = np.float64(abs(mismatch.value - mismatch.expected)) / mismatch.allowance
    return (
        f"{caption} The cross marks the first failure: at step {mismatch.step:,} of "
        f"{mismatch.where}, the {mismatch.check} was off by {share:.2g} times the tolerance."
    )


def drift(result: Comparison, axes: Axes) -> str:
    """Each backend's own θ against the leader's, at every step that both recorded."""
    leader = result.fits[result.leader].history
    eps, largest = float(np.finfo(leader.theta.dtype).eps), 0.0
    step_axis(axes, int(leader.steps[-1]))
    for turn, (name, fit) in enumerate(result.fits.items()):
        if name == result.leader:
            continue
        steps, ours, theirs = np.intersect1d(leader.steps, fit.history.steps, return_indices=True)
        gap = np.fmax.accumulate(relative_gap(fit.history.theta[theirs], leader.theta[ours]))
        style = sparse_markers(backend_style(name, turn), len(steps), turn)
        axes.plot(steps, gap, label=short(name), linewidth=1.2, **style)
        largest = max(largest, float(gap[np.isfinite(gap)].max()))
    axes.axhline(eps, color=GREY, linewidth=1, label="one rounding", zorder=1)
    log_with_zero(axes, eps / 10, 10 * max(largest, 10 * eps))
    name = short(result.leader)
    label(axes, f"Gap in θ from {name}", "step", "widest relative gap so far")
    return (
        f"How far each backend's own θ has strayed from {name}'s, relative to θ's largest entry. "
        f"The widest gap is {largest:.2g}."
    )


def run_time(result: Comparison, axes: Axes) -> str:
    ranking = result.ranking
    assert ranking is not None
    ran = max(ranking.steps, 1)
    longest = 30 * max([ran, *ranking.quicker_after.values()])
    steps = np.union1d(np.geomspace(1, longest, 200), [ran])
    for turn, name in enumerate(result.fits):
        if name in ranking.timings:
            style = backend_style(name, turn) | {"markevery": [int(np.searchsorted(steps, ran))]}
            axes.loglog(steps, ranking.seconds(name, steps), label=short(name), **style)
    axes.axvline(ran, color=GREY, linewidth=1, label="this run", zorder=1)
    label(axes, "Time against length of run", "steps", "seconds in all")
    modes = " and ".join(dict.fromkeys(result.fits[name].mode for name in ranking.timings))
    return (
        f"Import, set-up and steps together, in {modes} mode; lower is quicker. The marks are this "
        "run, and the lines are estimates for others."
    )
