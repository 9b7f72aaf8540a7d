"""Polynomial features with cross terms: a, b, a², ab, b², …"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from ...core.support.errors import InputError
from ...core.support.memory import require_memory

Term = tuple[int, ...]  # the columns multiplied together, in order: a²b is (0, 0, 1)


@dataclass(frozen=True, eq=False)
class Polynomial:
    terms: list[Term]
    centre: np.ndarray | None  # powers of x − centre are far less alike than powers of x

    def names(self, columns: Sequence[str]) -> list[str]:
        def name(term: Term) -> str:
            if len(term) == 1:
                return columns[term[0]]
            powers = Counter(term).items()
            return "*".join(_atom(columns[i]) + (f"^{p}" if p > 1 else "") for i, p in powers)

        return [name(term) for term in self.terms]

    def expand(self, X: np.ndarray) -> np.ndarray:
        X = np.asfortranarray(X if self.centre is None else X - self.centre, dtype=np.float64)
        out = np.empty((len(X), len(self.terms)), order="F")
        made: dict[Term, np.ndarray | float] = {(): 1.0}
        for column, term in zip(out.T, self.terms, strict=True):
            try:
                with np.errstate(over="raise"):
                    made[term] = np.multiply(made[term[:-1]], X[:, term[-1]], out=column)
            except FloatingPointError:
                raise InputError(
                    f"The data's powers overflow at degree {len(term)}. Choose a lower degree."
                ) from None
        return out

    def uncentre(self, weights: np.ndarray) -> np.ndarray:
        """Multiply out the powers of x − centre, one x at a time. Row 0 is the intercept."""
        if self.centre is None:
            return weights
        place = {term: row for row, term in enumerate([(), *self.terms])}
        weights = weights.copy()
        factors: list[list[tuple[Term, int]]] = [[] for _ in self.centre]
        for term in self.terms:
            for column, power in Counter(term).items():
                factors[column].append((term, power))
        for column, centre in enumerate(self.centre):
            # Terms come lowest degree first, so each is read before anything is added to it.
            for term, power in factors[column]:
                at = term.index(column)
                for taken in range(1, power + 1):
                    lower = place[term[:at] + term[at + taken :]]
                    weights[lower] += comb(power, taken) * (-centre) ** taken * weights[place[term]]
        return weights


def polynomial(X: np.ndarray, degree: int, centred: bool) -> Polynomial:
    rows, columns = X.shape
    count = comb(columns + degree, degree) - 1
    require_memory(
        count * (8 * (2 * rows + 6 * min(rows, count) + degree) + 400),
        f"Degree {degree} on {columns} columns and {rows:,} rows",
        "Choose a lower degree or fewer features.",
    )
    terms = [
        term
        for power in range(1, degree + 1)
        for term in combinations_with_replacement(range(columns), power)
    ]
    first = X[0].astype(np.float64)  # measured from a row, a constant column centres to exactly 0
    return Polynomial(terms, first + (X - first).mean(axis=0) if centred else None)


def _atom(name: str) -> str:
    return f"({name})" if set(name) & set("+-*/^") else name
