"""A heat: several contenders on one workload, each in a fresh process, sampled in turns."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any

import cloudpickle
import psutil

from ...core.model import Model
from ...core.support.errors import InputError, TooLarge
from ...core.support.memory import require_memory
from ...core.support.timing import SAMPLES, TimeSample
from ...core.support.usercode import source_file
from ...fitting.problem import Problem
from ..grid import Case, Contender
from ..results import Cell, Measurement, Workload
from .process import CellProcess, Failed

FRAMEWORK_BYTES = 400 * 10**6


@dataclass(eq=False)
class Entry:
    """A cell in the making."""

    workload: Workload
    contender: Contender
    failure: Failed | None = None
    lr: float | None = None
    samples: list[list[TimeSample]] = field(default_factory=list)  # by process
    evidence: dict[str, Any] = field(default_factory=dict)  # empty until it has been cross-checked

    def cell(self) -> Cell | None:
        """Return what is known so far: nothing, until it has failed or passed the cross-check."""
        who = self.workload, self.contender.name, self.contender.mode
        if self.failure:
            return Cell(*who, self.failure.status, self.failure.reason)
        if not self.evidence:
            return None
        seconds = [[sample.step_seconds for sample in taken] for taken in self.samples]
        cores = median(sample.cores for taken in self.samples for sample in taken)
        return Cell(*who, "ok", "", Measurement(samples=seconds, cores=cores, **self.evidence))


class Track:
    """Where heats are run: a scratch folder, and the time that any one request may take."""

    def __init__(self, scratch: Path, timeout: float) -> None:
        self._scratch, self._timeout = scratch, timeout
        self._problem_file = scratch / "problem.pickle"
        self._running: dict[Entry, CellProcess] = {}

    def race(self, case: Case, entries: Sequence[Entry]) -> None:
        """Give each entry one more process: all in one heat, if the memory holds them all."""
        try:
            at_once = self._lay_out(case.problem())
        except (InputError, MemoryError) as error:
            is_too_large = isinstance(error, MemoryError | TooLarge)
            for entry in entries:
                entry.failure = Failed("out of memory" if is_too_large else "skipped", str(error))
            return
        for first in range(0, len(entries), at_once):
            with ExitStack() as cleanup:
                self._running = {}
                self._heat(entries[first : first + at_once], _neighbours(case.model), cleanup)

    def _lay_out(self, problem: Problem) -> int:
        """Save the problem for the cells to load. Return how many of them fit in memory."""
        at_once = _room_for(problem)
        # The encoder of new rows is left behind, so that no cell has to import pandas.
        problem = replace(problem, data=replace(problem.data, encode=None))
        try:
            with self._problem_file.open("wb") as file:
                cloudpickle.dump(problem, file)
        except OSError as error:
            raise InputError(
                f"Cannot write the data to the temporary folder: {error.strerror}. "
                "Make room there, or set TMPDIR to another."
            ) from error
        return at_once

    def _heat(self, entries: Sequence[Entry], import_from: list[str], cleanup: ExitStack) -> None:
        for entry in entries:
            process = CellProcess(entry.workload.threads, self._scratch, import_from)
            cleanup.callback(process.stop)
            self._running[entry] = process
            _, mode, backend = entry.contender
            process.send("start", backend, mode, str(self._problem_file), entry.lr)
            if not entry.evidence:  # its first start is timed, so it has the machine to itself
                self._await_start(entry, self._timeout)
        for entry in [entry for entry in self._running if entry.evidence]:
            self._await_start(entry, self._timeout * len(entries))
        samples = self._take_turns()
        for entry in list(self._running):
            with self._guarding(entry):
                self._finish(entry, samples[entry])
                self._running.pop(entry).stop()

    def _await_start(self, entry: Entry, timeout: float) -> None:
        with self._guarding(entry):
            entry.lr = self._running[entry].receive(timeout)

    def _take_turns(self) -> dict[Entry, list[TimeSample]]:
        """Sample each in turn, so that any drift in the machine falls on all alike."""
        samples: dict[Entry, list[TimeSample]] = {entry: [] for entry in self._running}
        for number in range(SAMPLES):
            for entry in list(self._running)[:: (-1) ** number]:
                with self._guarding(entry):
                    samples[entry].append(self._ask(entry, "sample"))
        return samples

    def _finish(self, entry: Entry, samples: list[TimeSample]) -> None:
        evidence = entry.evidence
        if not evidence:
            # Before the check, whose copy of the data must not count as the backend's memory.
            evidence = self._ask(entry, "evidence", median(s.step_seconds for s in samples))
            if fault := self._ask(entry, "fault"):
                raise Failed("wrong", fault)
        entry.samples, entry.evidence = [*entry.samples, samples], evidence

    def _ask(self, entry: Entry, method: str, *arguments: object) -> Any:
        self._running[entry].send(method, *arguments)
        return self._running[entry].receive(self._timeout)

    @contextmanager
    def _guarding(self, entry: Entry) -> Iterator[None]:
        """A failure ends this entry, and the rest go on."""
        try:
            yield
        except Failed as failure:
            entry.failure = failure
            self._running.pop(entry).stop()


def _room_for(problem: Problem) -> int:
    """Return how many cells of this problem fit in memory at once, or refuse if none does."""
    design = problem.design
    data = design.features.nbytes + design.rows * design.row_bytes  # as given, and as laid out
    temporaries = 4 * design.rows * (len(problem.start) // design.columns) * design.dtype.itemsize
    cell = FRAMEWORK_BYTES + data + temporaries
    require_memory(cell + data, "Timing and checking it", "Use fewer rows, or float32.")
    return max((psutil.virtual_memory().available - data) // (cell + data // 2), 1)


def _neighbours(model: Model) -> list[str]:
    """A model from FILE.py:CLASS may import the modules beside that file."""
    file = source_file(model.loss)
    return [str(Path(file).parent)] if file and model.__module__ not in sys.modules else []
