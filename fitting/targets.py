"""Match a target column to a model: pick one for it, and turn labels into class numbers."""

from copy import copy
from typing import NamedTuple

import numpy as np

from ..core.model import Model
from ..core.models import MLP, Linear, Logistic, Softmax
from ..core.support.errors import InputError
from ..tables.dataset import Dataset
from .families import family_of

MAX_CLASSES = 1000


class MatchedTarget(NamedTuple):
    model: Model
    values: np.ndarray | None  # numbers, or each row's place in `classes`
    classes: np.ndarray | None


def match_target(model: Model | None, data: Dataset) -> MatchedTarget:
    y, column = data.y, repr(data.target or "y")
    is_custom = model is not None and family_of(model).is_custom
    if model is not None and (model.target is None or (y is None and is_custom)):
        return MatchedTarget(model, None, None)
    if y is None:
        raise InputError("There is nothing to predict. Pass y, or choose kmeans, gaussian or pca.")
    if y.ndim > 1 and not is_custom:
        raise InputError(f"y must be one column, but has shape {y.shape}. Fit one at a time.")
    has_labels = y.dtype.kind not in "fiu"
    if not has_labels and (model is None or model.target == "number"):
        return MatchedTarget(model or Linear(), y, None)

    classes = np.unique(y)
    _check_classes(classes, len(y), column)
    codes = np.searchsorted(classes, y)  # a fifth of the memory of `return_inverse`
    if not has_labels and np.all(classes == np.round(classes)):
        classes = classes.astype(np.int64)
    model = model or (Logistic() if len(classes) == 2 else Softmax())
    if model.target == "number" and isinstance(model, MLP) and not is_custom:
        model = copy(model)
        model.target = "classes"
    if model.target == "number" and y.dtype.kind == "b":
        return MatchedTarget(model, y.astype(np.float64), None)
    if model.target == "number" and (not is_custom or len(classes) > 2):
        raise InputError(
            f"{model.name} needs numbers to predict, but {column} holds labels such as "
            f"{str(classes[0])!r}. Use logistic or softmax, or choose another --target."
        )
    if model.target == "binary" and len(classes) > 2:
        raise InputError(
            f"{model.name} needs two classes, but {column} has {len(classes)}. "
            "Use the softmax model, or choose another --target."
        )
    if model.target == "number":
        return MatchedTarget(model, codes.astype(np.float64), None)
    return MatchedTarget(model, codes.astype(np.min_scalar_type(len(classes))), classes)


def _check_classes(classes: np.ndarray, rows: int, column: str) -> None:
    if len(classes) == 1:
        raise InputError(
            f"The target {column} has only one class, {str(classes[0])!r}. "
            "A classifier needs two or more: choose another --target."
        )
    if len(classes) > MAX_CLASSES or len(classes) > max(20, rows / 2):
        raise InputError(
            f"The target {column} has {len(classes):,} different values in {rows:,} rows, too many "
            "to be classes. Choose another --target, or the linear model if it is a quantity."
        )
