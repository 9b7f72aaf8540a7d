"""Choose the rows and columns of a table that a lesson teaches with."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.support.errors import InputError
from ...tables.dataset import Dataset

MOST_ROWS = 2000  # more would change no picture, and every chapter runs many descents
MOST_FEATURES = 8
LEAST_ROWS = 3
SIZES = (1e-15, 1e15)  # of a column's range: chapter 4 squares its ninth power


@dataclass(frozen=True, eq=False)
class Material:
    data: Dataset  # a numeric target, and features that vary, of which the first is x
    labels: np.ndarray | None  # the table's own classes, if its target held any
    label_name: str
    y_is_a_feature: bool  # of the table, standing in for a target that holds classes
    notes: list[str]  # each choice that was made, as a sentence

    @property
    def x(self) -> np.ndarray:
        return self.data.X[:, 0]

    @property
    def y(self) -> np.ndarray:
        assert self.data.y is not None
        return self.data.y

    @property
    def x_name(self) -> str:
        return self.data.names[0]

    @property
    def y_name(self) -> str:
        return self.data.target or "y"

    def with_features(self, *columns: int) -> Dataset:
        names = tuple(self.data.names[j] for j in columns)
        return replace(self.data, X=self.data.X[:, columns], names=names)

    def standardised(self, rows: int = MOST_ROWS) -> tuple[np.ndarray, np.ndarray]:
        """Return x, as a column, and y, both z-scored."""
        chosen = self.spread_rows(rows)
        return z_score(self.x)[chosen, None], z_score(self.y)[chosen]

    def spread_rows(self, count: int) -> np.ndarray:
        """Return up to `count` rows, evenly spread from the least x to the greatest."""
        places = np.linspace(0, len(self.x) - 1, min(count, len(self.x))).round().astype(int)
        return np.argsort(self.x, kind="stable")[places]


def choose_material(data: Dataset, *, first_leads: bool) -> Material:
    _check_shape(data)
    assert data.y is not None
    notes, target, rows = list(data.notes), data.target or "y", np.arange(len(data.X))
    if len(rows) > MOST_ROWS:
        notes.append(f"Using {MOST_ROWS:,} of the {len(rows):,} rows, chosen at random.")
        rows = np.sort(np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False))
    X, y = data.X[rows].astype(np.float64), data.y[rows]
    columns = [j for j in range(X.shape[1]) if np.ptp(X[:, j]) > 0]
    if not columns or len(np.unique(y)) < 2:
        what, flag = (f"{target!r}", "--target") if columns else ("Every feature", "--features")
        raise InputError(
            f"{what} is the same in each row used of {data.source}, so there is no line to fit. "
            f"Choose another column with {flag}."
        )
    for j in columns:
        _check_size(X[:, j], data.names[j])

    labels = y if y.dtype.kind not in "fiu" or len(np.unique(y)) == 2 < len(y) / 2 else None
    y_name, y_is_a_feature = target, labels is not None and len(columns) > 1
    if y_is_a_feature:
        spared = _most_predictable(X, columns)
        y, y_name = X[:, spared], data.names[spared]
        columns.remove(spared)
        notes.append(f"{target!r} holds classes, so the line predicts {y_name!r} instead.")
    elif y.dtype.kind not in "fiu":
        last = np.unique(y)[-1]  # "yes" sorts after "no", and True after False
        y, y_name = y == last, f"{target} (1 = {last})"
        notes.append(f"{target!r} holds classes, so the line predicts 1 for {last}, or else 0.")
    y = y.astype(np.float64)
    _check_size(y, y_name)

    if not first_leads:  # a column of just two values makes a poor picture of a line
        columns.sort(key=lambda j: (len(np.unique(X[:, j])) < 3, -_correlation(X[:, j], y)))
    if len(columns) > MOST_FEATURES:
        notes.append(f"Using {MOST_FEATURES} of the {len(columns):,} features.")
    columns = columns[:MOST_FEATURES]
    names, numbers = tuple(data.names[j] for j in columns), np.asarray(data.rows)[rows]
    chosen = Dataset(X[:, columns], names, y, y_name, data.source, numbers, (), np.asarray)
    return Material(chosen, labels, target, y_is_a_feature, notes)


def z_score(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()


def _most_predictable(X: np.ndarray, columns: list[int]) -> int:
    """Return the column that best follows the first, preferring those of more than two values."""
    first, *others = sorted(columns, key=lambda j: len(np.unique(X[:, j])) < 3)
    return max(
        others, key=lambda j: (len(np.unique(X[:, j])) > 2, _correlation(X[:, first], X[:, j]))
    )


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    return abs(float(np.mean(z_score(a) * z_score(b))))


def _check_shape(data: Dataset) -> None:
    if data.y is None or data.y.ndim != 1:
        raise InputError("A lesson needs one column to predict. Pass y, or name it with target.")
    if len(data.X) < LEAST_ROWS:
        raise InputError(
            f"A lesson needs at least {LEAST_ROWS} complete rows, but {data.source} has "
            f"{len(data.X)}. Add more, or leave the table out to use the built-in houses."
        )


def _check_size(values: np.ndarray, name: str) -> None:
    if not SIZES[0] < np.ptp(values) < SIZES[1]:
        raise InputError(
            f"{name!r} spans {np.ptp(values):.1e}, too extreme a range to teach with. "
            "Express it in other units."
        )
