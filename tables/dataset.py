"""Named numeric columns: what a table becomes before any model sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Dataset:
    """The usable rows of a table. X may be the caller's own array: never write to it."""

    X: np.ndarray  # (m, n), finite, float32 or float64, in any memory order
    names: tuple[str, ...]  # one per column of X
    y: np.ndarray | None  # (m,) floats, or classes as booleans, text or objects; (m, k) floats
    target: str | None
    source: str  # what to call the data in a report
    rows: Sequence[int] | np.ndarray  # each row's 1-based place among the table's data rows
    notes: tuple[str, ...]  # each decision made in reading, as a sentence
    encode: Callable[[Any], np.ndarray]  # new rows -> (k, n), with NaN where a value is missing
