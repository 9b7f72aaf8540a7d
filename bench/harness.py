"""`benchmark`: every candidate on every workload, timed fairly and cross-checked."""

from dataclasses import replace
from datetime import UTC, datetime
from itertools import product
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import psutil

from ..core.objective import Objective
from ..core.support.errors import InputError, whole_number
from ..core.support.usercode import parameter_names
from ..fitting.descent.driver import Progress
from ..tables.load import check_reading
from .cells.process import Unavailable
from .cells.scheduler import PendingCell, Scheduler, WorkloadSpec
from .derivative_grids import function_grid, sides_grid, workload_grid
from .grid import Choices, Grid, table_grid, uses_torch_compile
from .machine import describe_machine
from .results import Benchmark, Cell, Machine

PROCESSES = 4
FIRST_COMPILE_SECONDS = 600  # the most that torch.compile may take to prepare a machine
BUSY = 0.3  # cores that other programs may use before the results get a warning


def benchmark(
    X: Any = None,
    y: Any = None,
    *,
    of: Any = None,
    workload: Any = None,
    inputs: Any = None,
    loss: Any = None,
    names: Any = None,
    model: Any = None,
    backends: Any = None,
    mode: Any = None,
    rows: Any = None,
    features: Any = None,
    dtype: Any = None,
    threads: Any = None,
    quick: bool = False,
    processes: int = PROCESSES,
    timeout: float = 60.0,
    seed: int = 0,
    progress: Progress | None = None,
    **reading: Any,
) -> Benchmark:
    """Time each backend and mode in fresh processes, and cross-check every answer.

    benchmark(objective, of=...)    a function: value, gradient, jvp, jacfwd, jacrev, hvp or step
    benchmark(workload="gmm")       the standard workloads, or "all"
    benchmark(a, b, inputs=(x,))    two sides, with `inputs`, `loss` and `names` as in `parity`
    benchmark(X, y, model=...)      steps of descent on a table, read as by `fit`
    benchmark()                     the same on synthetic data

    `of`, `workload` and the options from `model` to `threads` take one value or several, and every
    combination is a cell. Ctrl-C ends the run and returns the finished cells.
    """
    check_reading(reading, also=parameter_names(benchmark)[:-1])
    processes = whole_number("processes", processes, 1)
    if not (isinstance(timeout, Real) and timeout > 0):
        raise InputError(f"timeout must be a number of seconds above 0, but is {timeout!r}.")
    choices = Choices(backends, mode, dtype, threads, quick, seed)
    tabular = {"model": model, "rows": rows, "features": features, **reading}
    calling = {"inputs": inputs, "loss": loss, "names": names}
    if workload is not None:
        _refuse_any({"A table or function": X, "y": y, **tabular, **calling}, "a standard workload")
        grid = workload_grid(choices, workload, of)
    elif isinstance(X, Objective):
        _refuse_any({"y": y, **tabular, **calling}, "an Objective")
        grid = function_grid(choices, X, of)
    elif _is_side(X) and y is not None:
        _refuse_any({"dtype": dtype, **tabular}, "two sides, which are timed as they are")
        grid = sides_grid(choices, X, y, of, **{k: v for k, v in calling.items() if v is not None})
    elif _is_side(X):
        raise InputError("A function needs a start: pass trigrad.Objective(function, start).")
    else:
        of = None if of in ("step", ["step"], ("step",)) else of
        _refuse_any({"of": of, **calling}, "a model on a table, whose steps are timed")
        grid = table_grid(choices, X, y, **tabular)
    if not any(spec.cells for spec in grid.specs):
        raise InputError(
            "None of the chosen backends and modes can do that. Only a step has a tuned mode or "
            "takes a trainer class; leave backends and mode out, to time all that can."
        )
    return Session(grid, processes, timeout, progress).run()


def _is_side(given: Any) -> bool:
    return callable(given[0] if isinstance(given, tuple | list) and given else given)


def _refuse_any(options: dict[str, Any], subject: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{name} does not apply to {subject}. Leave it out.")


class Session:
    """Goes through the whole grid once per process, so a cell's processes are minutes apart."""

    def __init__(self, grid: Grid, passes: int, timeout: float, progress: Progress | None) -> None:
        self._grid, self._timeout, self._progress = grid, timeout, progress
        self._schedule = list(product(range(passes), grid.specs))
        self._pending = [cell for spec in grid.specs for cell in spec.cells]
        self._notes = list(grid.notes)

    def run(self) -> Benchmark:
        started, began = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"), perf_counter()
        interrupted = False
        with TemporaryDirectory(prefix="trigrad-bench-", ignore_cleanup_errors=True) as scratch:
            try:
                self._note_other_load()
                self._prepare_torch_compile(Path(scratch))
                self._measure_grid(Scheduler(Path(scratch), self._timeout))
            except KeyboardInterrupt:
                interrupted = True
        cells = [cell for spec in self._grid.specs for cell in _finished_cells(spec)]
        machine, seconds = Machine(**describe_machine()), perf_counter() - began
        subject, source = self._grid.subject, self._grid.source
        return Benchmark(
            machine, source, started, cells, seconds, interrupted, self._notes, subject
        )

    def _measure_grid(self, scheduler: Scheduler) -> None:
        # A first process takes about twice as long as a later one: it starts alone, and is checked.
        work = [1 if number else 2 for number, _ in self._schedule]
        for place, (_, spec) in enumerate(self._schedule):
            self._report(str(spec.workload), sum(work[:place]), sum(work))
            scheduler.measure(spec)
            self._skip_unavailable(spec.cells)
        self._report("Done", sum(work), sum(work))

    def _prepare_torch_compile(self, scratch: Path) -> None:
        """torch.compile's first use probes the CPU and builds headers. Keep that out of cells."""
        if not any(uses_torch_compile(c.candidate) and not c.failure for c in self._pending):
            return
        self._report("Preparing torch.compile", 0, None)
        # A shape that no real cell has, or that cell would find its kernel on disk.
        (spec,) = table_grid(Choices("torch", "compiled"), model="linear", rows=3, features=1).specs
        Scheduler(scratch, FIRST_COMPILE_SECONDS).measure(spec)
        self._skip_unavailable(spec.cells)
        if figures := spec.cells[0].figures:
            self._notes.append(
                f"The first use of torch.compile took {figures['compile_seconds']:.0f} s. That is "
                "paid once per machine, and is in no cell's compile time."
            )

    def _skip_unavailable(self, tried: list[PendingCell]) -> None:
        """A framework or compiler that one cell lacked is missing for the others too."""
        for cell in (cell for cell in tried if isinstance(cell.failure, Unavailable)):
            for other in self._pending:
                if other.candidate._replace(name=cell.candidate.name) == cell.candidate:
                    other.failure = other.failure or cell.failure

    def _note_other_load(self) -> None:
        busy = sum(psutil.cpu_percent(interval=0.2, percpu=True)) / 100
        if busy > BUSY:
            self._notes.append(f"Other programs were using {busy:.1f} cores when the run began.")

    def _report(self, doing: str, done: int, total: int | None) -> None:
        if self._progress:
            self._progress(doing, done, total)


def _finished_cells(spec: WorkloadSpec) -> list[Cell]:
    """Return the cells that have ended, each with its time as a multiple of the value's."""
    ended = [(pending, cell) for pending in spec.cells if (cell := pending.result(spec.workload))]
    values = {cell.label: cell.measurement for _, cell in ended if cell.operation == "value"}
    cells = []
    for pending, cell in ended:
        if cell.operation != "step" and (own := cell.measurement) and (v := values.get(cell.label)):
            multiple = own.step_seconds.value / v.step_seconds.value
            cell = replace(cell, measurement=replace(own, value_multiple=multiple))
        if pending.is_shown or cell.status == "wrong":
            cells.append(cell)
    return cells
