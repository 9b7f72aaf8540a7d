"""Chapter 1: regression, classification and clustering, on the same rows."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.models import KMeans
from ...fitting.table_result import TableFit
from .material import Material
from .walks import fit_table

MOST_CLASSES = 8  # that a picture can tell apart


@dataclass(frozen=True)
class Kinds:
    regression: TableFit
    classification: TableFit
    clustering: TableFit
    has_own_classes: bool  # otherwise they are made by splitting y at its mean


def fit_kinds(material: Material) -> Kinds:
    x, y, labels = material.x, material.y, material.labels
    points = replace(
        material.data, X=np.column_stack([x, y]), names=(material.x_name, material.y_name)
    )
    has_own = labels is not None and len(np.unique(labels)) <= MOST_CLASSES
    if has_own:
        # A y of two values may have been made from the labels, and would give them away.
        features = points if len(np.unique(y)) > 2 else material.with_features(0)
        labelled = replace(features, y=labels, target=material.label_name)
    else:
        variety = [len(np.unique(column)) for column in material.data.X.T[1:]]
        features = material.with_features(0, *([1 + int(np.argmax(variety))] if variety else []))
        labels = np.where(y > y.mean(), "above average", "below average")
        labelled = replace(features, y=labels)
    classifier = "logistic" if len(np.unique(np.asarray(labels))) == 2 else "softmax"
    return Kinds(
        regression=fit_table(material.with_features(0)),
        # The penalty keeps θ finite even if a line can split the classes perfectly.
        classification=fit_table(labelled, model=classifier, scale="zscore", l2=1, steps=500),
        clustering=fit_table(points, model=KMeans(3), scale="zscore", steps=100),
        has_own_classes=has_own,
    )
