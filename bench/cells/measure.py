"""What a cell's process does for the harness, in the order of these methods."""

import pickle
from contextlib import ExitStack
from pathlib import Path
from time import perf_counter
from typing import Any

import psutil

from ...backends.adapters import adapter
from ...core.support.timing import Timer, TimeSample, seconds
from ..machine import kernels, peak_bytes
from ..subjects.base import Candidate, Subject
from ..subjects.descent import trainer_class


class CellRunner:
    subject: Subject

    def __init__(self, launched: float) -> None:
        self._launched, self._settings = launched, ExitStack()

    def load(self, file: str) -> None:
        with Path(file).open("rb") as opened:
            self.subject = pickle.load(opened)

    def start(self, file: str, candidate: Candidate, operation: str, lr: float | None) -> Any:
        """Import, set up and do the work once, timing each. Return any learning rate."""
        trainer_class(candidate) if operation == "step" else adapter(str(candidate.framework))
        self._figures = {"import_seconds": perf_counter() - self._launched, "kernels": kernels()}
        self.load(file)
        self._bytes_before = psutil.Process().memory_info().rss

        self._settings.enter_context(self.subject.settings(candidate))
        began = perf_counter()
        self._task = self.subject.task(candidate, operation)
        self._figures["setup_seconds"] = perf_counter() - began
        self._first_seconds = seconds(self._task.first)
        self._timer = Timer(self._task.repeat)
        return self._task.choose_lr(lr)

    def answer(self) -> tuple[str, Any]:
        """Return the dtype and the answer. Memory is read first, since checking takes more."""
        peak = peak_bytes()
        self._figures |= {"peak_bytes": peak, "added_bytes": max(peak - self._bytes_before, 0)}
        return self._task.dtype, self._task.answer()

    def mismatch(self, candidate: Candidate, operation: str, answer: Any) -> str | None:
        """Judge another process's answer."""
        return self.subject.mismatch(candidate, operation, answer)

    def sample(self) -> TimeSample:
        return self._timer.sample()

    def figures(self, step_seconds: float) -> dict[str, Any]:
        """Return the fields of a Measurement that are not samples."""
        return self._figures | {
            "steps_per_sample": self._timer.steps,
            "compile_seconds": max(self._first_seconds - step_seconds, 0.0),
            "dtype": self._task.dtype,
            **self._task.figures(),
        }

    def check_timed_run(self) -> str | None:
        return self._task.check_timed_run(self._timer.steps)
