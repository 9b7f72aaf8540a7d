"""Read a column as labels, with one spelling for each."""

from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from ..cells import MISSING, as_text, fold, tidy


@dataclass(frozen=True)
class Labels:
    levels: list[str]  # in alphabetical order
    codes: np.ndarray  # each row's index into levels, or -1 if it is missing
    counts: np.ndarray  # of each level
    respelled: dict[str, str]  # the spellings that were merged into another

    def levels_in(self, rows: np.ndarray | slice) -> list[str]:
        """Return the levels that occur in the rows that are kept."""
        if isinstance(rows, slice) or np.all(self.counts > len(self.codes) - len(rows)):
            return self.levels  # too few rows were dropped to take a whole level with them
        return [self.levels[code] for code in np.unique(self.codes[rows]) if code >= 0]

    def notes(self, name: str) -> list[str]:
        """Report the spellings that were merged, and labels that look like a slip of the hand."""
        notes = []
        if self.respelled:
            merged = [f"{old!r} as {new!r}" for old, new in self.respelled.items()]
            notes.append(f"In {name!r}, read {', '.join(merged[:5])}.")
        counts = dict(zip(self.levels, self.counts, strict=True))
        common = [level for level in self.levels if counts[level] >= 10][:100]
        for rare in [level for level in self.levels if counts[level] == 1][:100]:
            for near in get_close_matches(rare, common, n=1, cutoff=0.8):
                notes.append(f"In {name!r}, {rare!r} occurs only once. Is it a typo for {near!r}?")
        return notes[:5]


def distinct(cells: np.ndarray) -> tuple[list, np.ndarray]:
    """Return the different cells, and each row's index into them. The last cell is None."""
    import pandas as pd  # only for text, so that numeric arrays never wait for it

    try:
        codes, values = pd.factorize(cells)
    except TypeError:  # cells that are lists or dicts
        codes, values = pd.factorize(np.array([as_text(cell) for cell in cells], object))
    codes[codes < 0] = len(values)
    return [*values.tolist(), None], codes


def read_labels(cells: np.ndarray) -> Labels:
    values, codes = distinct(cells)
    texts = [tidy(as_text(value)) for value in values]
    keys = [fold(text) for text in texts]
    spelling: dict[str, str] = {}
    uses = np.bincount(codes, minlength=len(values))
    for i in np.argsort(-uses, kind="stable"):
        if keys[i] not in MISSING:
            spelling.setdefault(keys[i], texts[i])  # the most common one
    rank = {key: i for i, key in enumerate(sorted(spelling, key=_order))}
    ranks = np.array([rank.get(key, -1) for key in keys], np.min_scalar_type(-len(keys) - 1))
    return Labels(
        levels=[spelling[key] for key in rank],
        codes=ranks[codes],
        counts=np.bincount(ranks + 1, uses, len(rank) + 1)[1:],
        respelled={
            text: spelling[key]
            for text, key in zip(texts, keys, strict=True)
            if spelling.get(key, text) != text
        },
    )


def _order(key: str) -> tuple[float, str]:
    return (int(key) if key.isdecimal() else np.inf), key  # 2 before 10
