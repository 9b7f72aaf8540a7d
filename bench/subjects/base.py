"""What the harness needs of anything that it times. A subject is pickled for each process."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from ...backends.adapters import adapter_of
from ...backends.checks.tolerance import UNKNOWN_SUM, Rounding
from ...core.layout import Nest
from ...core.support.nests import named_leaves


class Candidate(NamedTuple):
    """A backend in one mode."""

    name: str
    mode: str
    framework: str | None  # None for a trainer class
    trainer: bytes = b""  # that class, pickled


class Task(ABC):
    """One operation on one candidate, in its cell's process. Making it is the set-up."""

    dtype: str  # of what came back

    @abstractmethod
    def first(self) -> None:
        """Do the work once, which compiles whatever needs it."""

    @abstractmethod
    def repeat(self, times: int) -> None:
        """Do the work, and return only when it is finished."""

    def choose_lr(self, known: float | None) -> float | None:
        """Return the learning rate of a descent, so that its later processes need not find it."""
        return None

    def answer(self) -> Any:
        """Return what the subject's `mismatch` is to judge, if anything."""
        return None

    def figures(self) -> dict[str, float]:
        """Return any further fields of a Measurement."""
        return {}

    def check_timed_run(self, times: int) -> str | None:
        """Describe any fault in what `repeat` last did."""
        return None


class Subject(ABC):
    @abstractmethod
    def cell_bytes(self, operation: str) -> int:
        """Estimate a cell's memory, beyond what its framework takes."""

    def settings(self, candidate: Candidate) -> AbstractContextManager[Any]:
        """These hold from the making of a task to the end of its process."""
        return nullcontext()

    @abstractmethod
    def task(self, candidate: Candidate, operation: str) -> Task: ...

    def mismatch(self, candidate: Candidate, operation: str, answer: Any) -> str | None:
        """Describe any fault in an answer. This runs in a process that is never timed."""
        return None


class Calls(Task):
    """A call of no arguments, which returns finished work. Its answer is what it first returned."""

    def __init__(self, call: Callable[[], Nest]) -> None:
        self._call = call

    def first(self) -> None:
        self._returned = self._call()

    def repeat(self, times: int) -> None:
        call = self._call
        for _ in range(times):
            call()

    def answer(self) -> Any:
        return flat(self._returned)

    @property
    def dtype(self) -> str:  # pyright: ignore[reportIncompatibleVariableOverride]
        names = {
            str(getattr(x, "dtype", "")).removeprefix("torch.") for x in leaves(self._returned)
        }
        return " and ".join(sorted(name for name in names if "float" in name)) or "float64"


def leaves(nest: Nest) -> list[Any]:
    """Return a nest's arrays in one order, whichever framework has rebuilt it."""
    return [leaf for _, leaf in named_leaves(nest, "")]


def flat(nest: Nest) -> np.ndarray:
    arrays = [adapter_of(leaf).to_numpy(leaf) for leaf in leaves(nest)]
    return np.concatenate(arrays, axis=None, dtype=np.float64)


@np.errstate(all="ignore")
def disagreement(
    claimed: np.ndarray, right: np.ndarray, probes: Iterable[np.ndarray], dtype: Any, terms: int
) -> str | None:
    """Hold an answer to the one tolerance. A probe is the right answer on slightly moved inputs."""
    if claimed.shape != right.shape:
        return f"It has {claimed.size:,} entries, and should have {right.size:,}."
    terms, size = max(terms, UNKNOWN_SUM), np.nan_to_num(np.abs(right), posinf=0)

    def worst(noise: np.ndarray) -> str | None:
        tolerance = Rounding(noise, size, 1, np.dtype(dtype)).tolerance(terms, terms)
        return worst_entry(claimed, right, tolerance)

    # The probes cost several evaluations, so they are run only before a "no".
    return worst(0 * size) and worst(np.fmax.reduce([0 * size, *(abs(p - right) for p in probes)]))


def worst_entry(claimed: np.ndarray, right: np.ndarray, tolerance: np.ndarray) -> str | None:
    excess = np.where(claimed == right, 0, np.abs(claimed - right) / tolerance)
    if np.all(excess <= 1):
        return None
    at = int(np.argmax(excess))
    entry = f"Entry {at:,} is" if claimed.size > 1 else "It is"
    return f"{entry} {claimed[at]:.17g} and should be {right[at]:.17g}, within {tolerance[at]:.1e}."
