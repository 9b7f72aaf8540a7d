"""`benchmark`: every candidate on every workload, timed fairly and cross-checked."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import product
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import psutil

from ..core.support.errors import InputError, whole_number
from ..core.support.usercode import parameter_names
from ..fitting.descent.driver import Progress
from ..tables.load import check_reading
from .cells.process import CellFailure, Unavailable
from .cells.scheduler import PendingCell, Scheduler
from .grid import DEFAULT, QUICK, Candidate, WorkloadSpec, candidates, workload_specs
from .machine import describe_machine
from .results import Benchmark, Machine

FIRST_COMPILE_SECONDS = 600  # the most that torch.compile may take to prepare a machine
BUSY = 0.3  # cores that other programs may use before the results get a warning


def benchmark(
    X: Any = None,
    y: Any = None,
    *,
    model: Any = None,
    backends: Any = None,
    mode: Any = None,
    rows: Any = None,
    features: Any = None,
    dtype: Any = None,
    threads: Any = None,
    quick: bool = False,
    processes: int = 2,
    timeout: float = 60.0,
    seed: int = 0,
    progress: Progress | None = None,
    **reading: Any,
) -> Benchmark:
    """Time each backend and mode on each workload, in fresh processes.

    The options from `model` to `threads` take one value or several, and every combination is a
    cell. Without X the data is synthetic; with it, `features` and `reading` are those of `fit`.
    Ctrl-C ends the run and returns the finished cells.
    """
    check_reading(reading, also=parameter_names(benchmark)[:-1])
    processes = whole_number("processes", processes, 1)
    if not (isinstance(timeout, Real) and timeout > 0):
        raise InputError(f"timeout must be a number of seconds above 0, but is {timeout!r}.")
    preset = QUICK if quick else DEFAULT
    to_time = candidates(backends, mode, preset)
    axes = {"model": model, "rows": rows, "features": features, "dtype": dtype, "threads": threads}
    grid = workload_specs(preset, X, y, **axes, seed=seed, **reading)
    return Session(grid, to_time, processes, timeout, progress).run()


class Session:
    """Goes through the whole grid once per process, so a cell's processes are minutes apart."""

    def __init__(
        self,
        grid: Sequence[WorkloadSpec],
        to_time: Sequence[Candidate],
        passes: int,
        timeout: float,
        progress: Progress | None,
    ) -> None:
        self._candidates, self._timeout, self._progress = to_time, timeout, progress
        self._schedule = list(product(range(passes), grid))
        self._pending = {
            spec.workload: [PendingCell(spec.workload, candidate) for candidate in to_time]
            for spec in grid
        }
        self._unavailable: dict[Candidate, CellFailure] = {}
        self._data, self._seed = grid[0].data, grid[0].seed
        self._notes = list(self._data.notes) if self._data else []

    def run(self) -> Benchmark:
        source = self._data.source if self._data else f"synthetic, seed {self._seed}"
        started, began = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"), perf_counter()
        interrupted = False
        with TemporaryDirectory(prefix="trigrad-bench-", ignore_cleanup_errors=True) as scratch:
            try:
                self._note_other_load()
                self._prepare_torch_compile(Path(scratch))
                self._measure_grid(Scheduler(Path(scratch), self._timeout))
            except KeyboardInterrupt:
                interrupted = True
        so_far = (pending.result() for group in self._pending.values() for pending in group)
        cells = [cell for cell in so_far if cell]
        machine, seconds = Machine(**describe_machine()), perf_counter() - began
        return Benchmark(machine, source, started, cells, seconds, interrupted, self._notes)

    def _measure_grid(self, scheduler: Scheduler) -> None:
        # A first process takes about twice as long as a later one: it starts alone, and is checked.
        work = [1 if number else 2 for number, _ in self._schedule]
        for place, (_, spec) in enumerate(self._schedule):
            self._report(str(spec.workload), sum(work[:place]), sum(work))
            cells = self._pending[spec.workload]
            for cell in cells:
                cell.failure = cell.failure or self._reason_to_skip(spec, cell.candidate)
            if cells := [cell for cell in cells if not cell.failure]:
                scheduler.measure(spec, cells)
            self._note_unavailable(cells)
        self._report("Done", sum(work), sum(work))

    def _prepare_torch_compile(self, scratch: Path) -> None:
        """torch.compile's first use probes the CPU and builds headers. Keep that out of cells."""
        for candidate in self._candidates:
            if (candidate.name, candidate.mode) == ("torch", "compiled"):
                self._report("Preparing torch.compile", 0, None)
                # A shape that no real cell has, or that cell would find its kernel on disk.
                (spec,) = workload_specs(QUICK, model="linear", rows=3, features=1)
                cell = PendingCell(spec.workload, candidate)
                Scheduler(scratch, FIRST_COMPILE_SECONDS).measure(spec, [cell])
                self._note_unavailable([cell])
                if cell.figures:
                    taken = cell.figures["compile_seconds"]
                    self._notes.append(
                        f"The first use of torch.compile took {taken:.0f} s. That is paid once per "
                        "machine, and is in no cell's compile time."
                    )

    def _reason_to_skip(self, spec: WorkloadSpec, candidate: Candidate) -> CellFailure | None:
        if candidate.name == "numpy" and not spec.model.has_gradient:
            why = f"NumPy has no autodiff, and {spec.model.name} has no hand-derived `gradient`."
            return CellFailure("skipped", why)
        return self._unavailable.get(candidate)

    def _note_unavailable(self, cells: Sequence[PendingCell]) -> None:
        for cell in cells:
            if isinstance(cell.failure, Unavailable):
                self._unavailable[cell.candidate] = cell.failure

    def _note_other_load(self) -> None:
        busy = sum(psutil.cpu_percent(interval=0.2, percpu=True)) / 100
        if busy > BUSY:
            self._notes.append(f"Other programs were using {busy:.1f} cores when the run began.")

    def _report(self, doing: str, done: int, total: int | None) -> None:
        if self._progress:
            self._progress(doing, done, total)
