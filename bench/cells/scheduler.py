"""Measure the cells of one workload: each in a fresh process, sampled in turns."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any

import cloudpickle

from ...core.model import Model
from ...core.support.errors import InputError, TooLarge
from ...core.support.memory import available_memory, require_memory
from ...core.support.timing import SAMPLES, TimeSample
from ...core.support.usercode import source_file
from ...fitting.families.table import TableProblem
from ..grid import Candidate, WorkloadSpec
from ..results import Cell, Measurement, Workload
from .process import CellFailure, CellProcess

FRAMEWORK_BYTES = 400 * 10**6


@dataclass(eq=False)
class PendingCell:
    """A cell that is still being measured."""

    workload: Workload
    candidate: Candidate
    failure: CellFailure | None = None
    lr: float | None = None
    samples: list[list[TimeSample]] = field(default_factory=list)  # by process
    figures: dict[str, Any] = field(default_factory=dict)  # empty until it has been cross-checked

    def result(self) -> Cell | None:
        """Return what is known so far: nothing, until it has failed or passed the cross-check."""
        identity = self.workload, self.candidate.name, self.candidate.mode
        if self.failure:
            return Cell(*identity, self.failure.status, self.failure.reason)
        if not self.figures:
            return None
        seconds = [[sample.step_seconds for sample in taken] for taken in self.samples]
        cores = median(sample.cores for taken in self.samples for sample in taken)
        return Cell(*identity, "ok", "", Measurement(samples=seconds, cores=cores, **self.figures))


class Scheduler:
    """Starts, samples and stops cells' processes. `timeout` limits each request to one."""

    def __init__(self, scratch: Path, timeout: float) -> None:
        self._scratch, self._timeout = scratch, timeout
        self._problem_file = scratch / "problem.pickle"
        self._running: dict[PendingCell, CellProcess] = {}

    def measure(self, spec: WorkloadSpec, cells: Sequence[PendingCell]) -> None:
        """Give each cell one more process, in groups as large as the memory allows."""
        try:
            at_once = self._save_problem(spec.problem())
        except (InputError, MemoryError) as error:
            status = "out of memory" if isinstance(error, MemoryError | TooLarge) else "skipped"
            for cell in cells:
                cell.failure = CellFailure(status, str(error))
            return
        import_from = _import_folders(spec.model)
        for first in range(0, len(cells), at_once):
            with ExitStack() as cleanup:
                self._running = {}
                self._measure_group(cells[first : first + at_once], import_from, cleanup)

    def _save_problem(self, problem: TableProblem) -> int:
        """Save the problem for the cells to load. Return how many of them fit in memory."""
        at_once = _cells_that_fit(problem)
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

    def _measure_group(
        self, cells: Sequence[PendingCell], import_from: list[str], cleanup: ExitStack
    ) -> None:
        for cell in cells:
            process = CellProcess(cell.workload.threads, self._scratch, import_from)
            cleanup.callback(process.stop)
            self._running[cell] = process
            _, mode, backend = cell.candidate
            process.send("start", backend, mode, str(self._problem_file), cell.lr)
            if not cell.figures:  # its first start is timed, so it has the machine to itself
                self._await_start(cell, self._timeout)
        for cell in [cell for cell in self._running if cell.figures]:
            self._await_start(cell, self._timeout * len(cells))
        samples = self._take_turns()
        for cell in list(self._running):
            with self._catching_failure(cell):
                self._finish(cell, samples[cell])
                self._running.pop(cell).stop()

    def _await_start(self, cell: PendingCell, timeout: float) -> None:
        with self._catching_failure(cell):
            cell.lr = self._running[cell].receive(timeout)

    def _take_turns(self) -> dict[PendingCell, list[TimeSample]]:
        """Sample each in turn, so that any drift in the machine affects all alike."""
        samples: dict[PendingCell, list[TimeSample]] = {cell: [] for cell in self._running}
        for number in range(SAMPLES):
            for cell in list(self._running)[:: (-1) ** number]:
                with self._catching_failure(cell):
                    samples[cell].append(self._ask(cell, "sample"))
        return samples

    def _finish(self, cell: PendingCell, samples: list[TimeSample]) -> None:
        figures = cell.figures
        if not figures:
            # Before the check, whose copy of the data must not count as the backend's memory.
            figures = self._ask(cell, "figures", median(s.step_seconds for s in samples))
            if mismatch := self._ask(cell, "cross_check"):
                raise CellFailure("wrong", mismatch)
        cell.samples, cell.figures = [*cell.samples, samples], figures

    def _ask(self, cell: PendingCell, method: str, *arguments: object) -> Any:
        self._running[cell].send(method, *arguments)
        return self._running[cell].receive(self._timeout)

    @contextmanager
    def _catching_failure(self, cell: PendingCell) -> Iterator[None]:
        """A failure ends this cell, and the rest go on."""
        try:
            yield
        except CellFailure as failure:
            cell.failure = failure
            self._running.pop(cell).stop()


def _cells_that_fit(problem: TableProblem) -> int:
    """Return how many cells of this problem fit in memory at once, or refuse if none does."""
    design = problem.design
    data = design.features.nbytes + design.rows * design.row_bytes  # as given, and as laid out
    temporaries = 4 * design.rows * (len(problem.start) // design.columns) * design.dtype.itemsize
    per_cell = FRAMEWORK_BYTES + data + temporaries
    require_memory(per_cell + data, "Timing and checking it", "Use fewer rows, or float32.")
    return max((available_memory() - data) // (per_cell + data // 2), 1)


def _import_folders(model: Model) -> list[str]:
    """A model from FILE.py:CLASS may import the modules beside that file."""
    file = source_file(model.loss)
    return [str(Path(file).parent)] if file and model.__module__ not in sys.modules else []
