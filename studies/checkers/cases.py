"""A case is a derivative whose truth is known. Wrong ones are made by spoiling right ones."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    f: Any
    grad: Any
    x: Any
    mistake: str | None = None  # None: the derivative is right
    options: dict[str, Any] = field(default_factory=dict)  # for check_gradient
    coarse: bool = False  # f is too noisy for any checker to see a small fault
    typical: float | None = None  # the gradient's size nearby, if it vanishes at x


def from_pair(name: str, both: Callable[[Any], Any], x: Any, **more: Any) -> Case:
    return Case(name, lambda x: both(x)[0], lambda x: both(x)[1], x, **more)


Spoiler = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (right gradient, x) -> wrong one


def _faults(case: Case) -> dict[str, tuple[str, Spoiler]]:
    """Return the faults that can be planted in a case, with the name that each should get."""
    x = np.asarray(case.x, dtype=float)
    size = np.abs(np.asarray(case.grad(x.copy()), dtype=float))
    ranks = np.argsort(-size.ravel(), kind="stable")
    largest = np.arange(size.size).reshape(size.shape) == ranks[0]
    swap = np.arange(size.size)
    swap[ranks[:2]] = ranks[:2][::-1]

    faults: dict[str, tuple[str, Spoiler]] = {
        "negated": ("sign", lambda g, x: -g),
        "doubled": ("scale", lambda g, x: 2 * g),
        "divided by 40": ("scale", lambda g, x: g / 40),
    }
    if size.size > 1:
        faults["one entry zero"] = "component", lambda g, x: np.where(largest, 0, g)
        faults["one entry × 1.5"] = "component", lambda g, x: np.where(largest, 1.5 * g, g)
        faults["two swapped"] = "permuted", lambda g, x: np.ravel(g)[swap].reshape(size.shape)
    if size.shape == x.shape and x.any():
        weight = (0.2 if case.coarse else 1e-3) * (case.typical or size.max()) / np.abs(x).max()
        faults["penalty left out"] = "missing_term", lambda g, x: g - weight * x
    if not case.coarse:
        faults["× 1.0005"] = "subtle", lambda g, x: g * 1.0005
        faults["one entry × 1.00001"] = "subtle", lambda g, x: g * (1 + 1e-5 * largest)
    return faults


def spoiled(case: Case) -> list[Case]:
    """Return every wrong version of a right case."""

    def spoil(spoiler: Spoiler) -> Callable[[Any], np.ndarray]:
        return lambda x: spoiler(np.asarray(case.grad(np.copy(x))), x)

    return [
        replace(case, name=f"{case.name}: {fault}", grad=spoil(spoiler), mistake=mistake)
        for fault, (mistake, spoiler) in _faults(case).items()
    ]


def with_faults(right: Iterable[Case]) -> Iterator[Case]:
    """Yield each right case and three wrong versions of it, taking the faults in rotation."""
    turns = count()
    for case in right:
        yield case
        wrong = spoiled(case)
        yield from (wrong[next(turns) % len(wrong)] for _ in range(3))
