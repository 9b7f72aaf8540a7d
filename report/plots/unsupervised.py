"""Pictures of clusters, anomaly scores and principal components."""

import numpy as np
from matplotlib.axes import Axes

from ..figures import COLOURS, GREY, INK, VERMILION
from .chart import label
from .rows import Shown, dots, groups, over_plane, principal_directions, regions


def clusters(shown: Shown, axes: Axes) -> str:
    points, centres, names = shown.X, shown.fit.params["centers"], shown.names
    caption = "Each row belongs to the cluster whose centre is nearest."
    if len(names) == 1:
        points, names = np.column_stack([points, _row_numbers(shown)]), [names[0], "row"]
        centres = np.column_stack([centres, np.full(len(centres), points[:, 1].mean())])
    elif len(names) == 2:
        # Distances are measured after scaling.
        scaled = shown.fit.problem.units.scaling.linear
        if shown.fit.problem.options.degree == 1:

            def nearness(grid: np.ndarray) -> np.ndarray:
                return np.column_stack([-(scaled(grid - c) ** 2).sum(axis=1) for c in centres])

            regions(axes, *over_plane(points, nearness))
    else:
        mean = points.mean(axis=0)
        plane = principal_directions(points - mean).T
        points, centres = (points - mean) @ plane, (centres[:, : len(mean)] - mean) @ plane
        caption += f" The {len(names):,} features are seen along their two widest directions."
        names = ["widest direction", "second widest direction"]
    groups(axes, points, shown.predicted, [f"cluster {k}" for k in range(len(centres))])
    axes.plot(*centres.T[:2], "X", color=INK, markeredgecolor="white", ms=10, label="centre")
    if len(COLOURS) < len(centres) <= 30:  # too many for a key
        for number, centre in enumerate(centres):
            axes.annotate(str(number), centre[:2], (5, 4), textcoords="offset points", size=9)
    label(axes, "Clusters", names[0], names[1])
    return caption


def anomalies(shown: Shown, axes: Axes) -> str:
    fit = shown.fit
    numbers, scores = np.array(fit.unusual_rows(3)).T
    if len(shown.names) == 2:
        points = shown.X
        places = np.searchsorted(fit.problem.data.rows, numbers)
        odd = fit.problem.data.X[np.searchsorted(fit.kept_rows, places)]
        grid = over_plane(np.vstack([points, odd]), fit.predict_encoded)
        levels = np.unique(np.quantile(shown.predicted, [0.5, 0.9, 0.98]))
        axes.contour(*grid, levels, colors=GREY, linewidths=1, linestyles="solid")
        label(axes, "Unusual rows", shown.names[0], shown.names[1])
        caption = "Contours of the density that enclose 50%, 90% and 98% of the rows."
    else:
        points = np.column_stack([_row_numbers(shown), shown.predicted])
        odd = np.column_stack([numbers, scores])
        label(axes, "Unusual rows", "row", "score, −log p")
        caption = "Each row's score: the higher, the less likely under the model."
    dots(axes, points[:, 0], points[:, 1], name="data")
    axes.plot(*odd.T, "o", color=VERMILION, fillstyle="none", ms=9, label="most unusual, by row")
    for number, point in zip(numbers, odd, strict=True):
        axes.annotate(f"{number:,.0f}", point, (6, 3), textcoords="offset points", size=9)
    return caption


def components(shown: Shown, axes: Axes) -> str:
    codes, shares = shown.predicted, shown.fit.params["explained_variance_ratio"]
    names = [f"component {j} ({share:.0%} of variance)" for j, share in enumerate(shares, 1)]
    if len(names) == 1:
        axes.hist(codes[:, 0], 30)
        label(axes, "Principal component", names[0], "rows")
        return "How the rows spread along the direction in which they vary most."
    dots(axes, codes[:, 0], codes[:, 1])
    label(axes, "Principal components", names[0], names[1])
    return "The rows, projected on the two directions in which they vary most."


def _row_numbers(shown: Shown) -> np.ndarray:
    return np.array(
        [shown.fit.problem.data.rows[place] for place in shown.fit.kept_rows[shown.places]]
    )
