"""Chapter 1: regression, classification and clustering, on the same rows."""

from dataclasses import dataclass, replace

import numpy as np

from ...backends.fit import fit
from ...core.models import KMeans
from ...core.result import Fit
from .material import Material

MOST_CLASSES = 8  # that a picture can tell apart


@dataclass(frozen=True)
class Kinds:
    regression: Fit
    classification: Fit
    clustering: Fit
    has_own_classes: bool  # otherwise they are made by splitting y at its mean


def fit_kinds(material: Material) -> Kinds:
    labels, y = material.labels, material.y
    both = replace(
        material.data,
        X=np.column_stack([material.x, y]),
        names=(material.x_name, material.y_name),
        y=labels,
        target=material.label_name,
    )
    has_own = labels is not None and len(np.unique(labels)) <= MOST_CLASSES
    if has_own:  # y may itself have been made from the labels, and would then give them away
        labelled = (
            both if len(np.unique(y)) > 2 else replace(both, X=both.X[:, :1], names=both.names[:1])
        )
    else:
        halves = np.where(y > y.mean(), "above average", "below average")
        labelled = replace(material.first_features(2), y=halves)
    return Kinds(
        regression=fit(material.first_features(1)),
        # The penalty keeps θ finite even if a line can split the classes perfectly.
        classification=fit(
            labelled, scale="zscore", l2=1, steps=500, model=_classifier(labelled.y)
        ),
        clustering=fit(both, model=KMeans(3), scale="zscore", steps=100),
        has_own_classes=has_own,
    )


def _classifier(labels: np.ndarray | None) -> str:
    return "logistic" if len(np.unique(np.asarray(labels))) == 2 else "softmax"
