"""Chapter 1: regression, classification and clustering, on the same rows."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ...core.models import KMeans
from ...fitting.table_result import TableFit
from .descents import fit_table
from .material import Material, z_score

MOST_CLASSES = 8  # that a picture can tell apart
CLUSTERS = 3


@dataclass(frozen=True)
class Kinds:
    regression: TableFit
    classification: TableFit
    clustering: TableFit  # of z-scores, so that a picture's distances are the model's
    threshold: float | None  # at which y was split, if the table has no classes of its own
    commonest: float  # the largest class's share of the rows: the accuracy of a blind guess


def fit_kinds(material: Material) -> Kinds:
    data, labels, threshold = material.data, material.labels, None
    if labels is None or len(np.unique(labels)) > MOST_CLASSES:
        threshold = _middle(material.y)
        labels = np.where(material.y > threshold, "high", "low")
    elif material.y_is_a_feature:
        X = np.column_stack([data.X, material.y])
        data = replace(data, X=X, names=(*data.names, material.y_name))
    columns = _most_telling(data.X, labels)
    labelled = replace(
        data, X=data.X[:, columns], names=tuple(data.names[j] for j in columns), y=labels
    )
    sizes = np.unique(labels, return_counts=True)[1]
    classifier = "logistic" if len(sizes) == 2 else "softmax"

    points = np.column_stack([z_score(material.x), z_score(material.y)])
    unlabelled = replace(data, X=points, names=(material.x_name, material.y_name))
    clusters = KMeans(min(CLUSTERS, len(np.unique(points, axis=0))))
    return Kinds(
        regression=fit_table(material.with_features(0)),
        # The penalty keeps θ finite even if a line can split the classes perfectly.
        classification=fit_table(labelled, model=classifier, scale="zscore", l2=0.1, steps=500),
        clustering=fit_table(unlabelled, model=clusters, scale="none", steps=100),
        threshold=threshold,
        commonest=sizes.max() / sizes.sum(),
    )


def _middle(y: np.ndarray) -> float:
    """Return a round number that splits the rows about as evenly as any number can."""

    def smaller_side(threshold: float) -> int:
        return min(int(np.sum(y > threshold)), int(np.sum(y <= threshold)))

    best = max(np.unique(y), key=smaller_side)
    rounded = (float(f"{best:.{digits}g}") for digits in range(1, 18))
    return next(cut for cut in rounded if smaller_side(cut) >= 0.9 * smaller_side(best))


def _most_telling(X: np.ndarray, labels: np.ndarray) -> list[int]:
    """Return the two columns, or the only one, from which a plane best predicts the classes."""
    members = (labels[:, None] == np.unique(labels)).astype(float)

    def merit(columns: list[int]) -> float:
        design = np.column_stack([*map(z_score, X.T[columns])])
        explained = np.sum((design @ np.linalg.lstsq(design, members)[0]) ** 2)
        # On a column of two values, the rows hide each other. It has to tell far more.
        return explained / 3 ** sum(len(np.unique(column)) == 2 for column in X.T[columns])

    return max(map(list, combinations(range(X.shape[1]), 2)), key=merit, default=[0])
