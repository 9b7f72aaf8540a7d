"""Measure the cells of one workload: each in a fresh process, checked, and sampled in turns."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from ...core.support.errors import InputError, TooLarge
from ...core.support.memory import available_memory, require_memory
from ...core.support.timing import SAMPLES, TimeSample
from ..results import Cell, Measurement, Workload
from ..subjects.base import Candidate, Subject
from ..subjects.copying import Pickler
from .process import CellFailure, CellProcess

FRAMEWORK_BYTES = 400 * 10**6


@dataclass(eq=False)
class PendingCell:
    """A cell that is still being measured."""

    candidate: Candidate
    operation: str = "step"
    failure: CellFailure | None = None
    is_shown: bool = True  # or it is a value that is timed only for the multiples
    lr: float | None = None
    samples: list[list[TimeSample]] = field(default_factory=list)  # by process
    figures: dict[str, Any] = field(default_factory=dict)  # empty until it has been cross-checked

    def result(self, workload: Workload) -> Cell | None:
        """Return what is known so far: nothing, until it has failed or passed the cross-check."""
        identity = workload, self.candidate.name, self.candidate.mode
        if self.failure:
            return Cell(*identity, self.failure.status, self.failure.reason, None, self.operation)
        if not self.figures:
            return None
        seconds = [[sample.step_seconds for sample in taken] for taken in self.samples]
        cores = median(sample.cores for taken in self.samples for sample in taken)
        figures = {"samples": seconds, "cores": cores, "gradient_cost": None} | self.figures
        return Cell(*identity, "ok", "", Measurement(**figures), self.operation)


class WorkloadSpec(NamedTuple):
    workload: Workload
    subject: Callable[[], Subject]  # called for each pass: a grid's data need not fit all at once
    cells: list[PendingCell]


class Scheduler:
    """Starts, samples and stops cells' processes. `timeout` limits each request to one."""

    def __init__(self, scratch: Path, timeout: float) -> None:
        self._scratch, self._timeout = scratch, timeout
        self._subject_file = str(scratch / "subject.pickle")
        self._running: dict[PendingCell, CellProcess] = {}
        self._checker: CellProcess | None = None

    def measure(self, spec: WorkloadSpec) -> None:
        """Give each cell one more process, in groups as large as the memory allows."""
        if not (cells := [cell for cell in spec.cells if not cell.failure]):
            return
        with _refusing(cells):
            self._workload, self._subject = spec.workload, spec.subject()
            self._save_subject()
        try:
            for operation, alike in groupby(cells, lambda cell: cell.operation):
                if waiting := [cell for cell in alike if not cell.failure]:
                    with _refusing(waiting):
                        self._measure_in_groups(waiting, cells_that_fit(self._subject, operation))
        finally:
            self._stop_checker()

    def _save_subject(self) -> None:
        try:
            with Path(self._subject_file).open("wb") as file:
                Pickler(file).dump(self._subject)
        except OSError as error:
            raise InputError(
                f"Cannot write the data to the temporary folder: {error.strerror}. "
                "Make room there, or set TMPDIR to another."
            ) from error

    def _measure_in_groups(self, cells: Sequence[PendingCell], at_once: int) -> None:
        for first in range(0, len(cells), at_once):
            with ExitStack() as cleanup:
                self._running = {}
                self._measure_group(cells[first : first + at_once], cleanup)

    def _measure_group(self, cells: Sequence[PendingCell], cleanup: ExitStack) -> None:
        for cell in cells:
            self._running[cell] = process = CellProcess(self._workload, self._scratch)
            cleanup.callback(process.stop)
            process.send("start", self._subject_file, cell.candidate, cell.operation, cell.lr)
            if not cell.figures:  # its first start is timed, so it has the machine to itself
                with self._catching_failure(cell):
                    cell.lr = process.receive(self._timeout)
                    self._cross_check(cell, *self._ask(cell, "answer"))
        for cell in [cell for cell in self._running if cell.figures]:
            with self._catching_failure(cell):
                self._running[cell].receive(self._timeout * len(cells))
        samples = self._take_turns()
        for cell in list(self._running):
            with self._catching_failure(cell):
                self._finish(cell, samples[cell])
                self._running.pop(cell).stop()

    def _cross_check(self, cell: PendingCell, dtype: str, answer: Any) -> None:
        """The reference needs other frameworks, which must stay out of a process that is timed."""
        if dtype != self._workload.dtype:
            asked = self._workload.dtype
            raise CellFailure("wrong", f"It was asked for {asked}, and returned {dtype}.")
        if answer is None:
            return
        try:
            if not self._checker:
                self._checker = CellProcess(self._workload, self._scratch)
                self._checker.ask(self._timeout, "load", self._subject_file)
            request = "mismatch", cell.candidate, cell.operation, answer
            mismatch = self._checker.ask(self._timeout, *request)
        except CellFailure as failure:
            self._stop_checker()
            raise CellFailure(failure.status, f"Its check failed. {failure.reason}") from failure
        if mismatch:
            raise CellFailure("wrong", mismatch)

    def _stop_checker(self) -> None:
        if self._checker:
            self._checker.stop()
        self._checker = None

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
            figures = self._ask(cell, "figures", median(s.step_seconds for s in samples))
            if mismatch := self._ask(cell, "check_timed_run"):
                raise CellFailure("wrong", mismatch)
        cell.samples, cell.figures = [*cell.samples, samples], figures

    def _ask(self, cell: PendingCell, method: str, *arguments: object) -> Any:
        return self._running[cell].ask(self._timeout, method, *arguments)

    @contextmanager
    def _catching_failure(self, cell: PendingCell) -> Iterator[None]:
        """A failure ends this cell, and the rest go on."""
        try:
            yield
        except CellFailure as failure:
            cell.failure = failure
            self._running.pop(cell).stop()


def cells_that_fit(subject: Subject, operation: str) -> int:
    """Return how many cells of an operation fit in memory at once, or refuse if none does."""
    per_cell = FRAMEWORK_BYTES + subject.cell_bytes(operation)
    remedy = "Use the other mode, jvp, or a smaller" if "jac" in operation else "Use a smaller"
    require_memory(per_cell, f"Timing the {operation}", f"{remedy} problem, or float32.")
    return max(available_memory() // per_cell - 1, 1)


@contextmanager
def _refusing(cells: Sequence[PendingCell]) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError) as error:
        status = "out of memory" if isinstance(error, MemoryError | TooLarge) else "skipped"
        for cell in cells:
            cell.failure = CellFailure(status, str(error))
