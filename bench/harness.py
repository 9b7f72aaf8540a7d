"""`benchmark`: every contender on every workload, timed fairly and cross-checked."""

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
from ..fitting.descent.driver import Progress
from .cells.process import Absent, Failed
from .cells.scheduler import Entry, Track
from .grid import DEFAULT, QUICK, Case, Contender, cases, contenders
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
    processes = whole_number("processes", processes, 1)
    if not (isinstance(timeout, Real) and timeout > 0):
        raise InputError(f"timeout must be a number of seconds above 0, but is {timeout!r}.")
    preset = QUICK if quick else DEFAULT
    field = contenders(backends, mode, preset)
    axes = {"model": model, "rows": rows, "features": features, "dtype": dtype, "threads": threads}
    grid = cases(preset, X, y, **axes, seed=seed, **reading)
    return _Meeting(grid, field, processes, timeout, progress).hold()


class _Meeting:
    """Goes through the whole grid once per process, so a cell's processes are minutes apart."""

    def __init__(
        self,
        grid: Sequence[Case],
        field: Sequence[Contender],
        passes: int,
        timeout: float,
        progress: Progress | None,
    ) -> None:
        self._field, self._timeout, self._progress = field, timeout, progress
        self._schedule = list(product(range(passes), grid))
        self._entries = {c.workload: [Entry(c.workload, who) for who in field] for c in grid}
        self._absent: dict[Contender, Failed] = {}
        self._data, self._seed = grid[0].data, grid[0].seed
        self._notes = list(self._data.notes) if self._data else []

    def hold(self) -> Benchmark:
        source = self._data.source if self._data else f"synthetic, seed {self._seed}"
        started, began = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"), perf_counter()
        interrupted = False
        with TemporaryDirectory(prefix="trigrad-bench-", ignore_cleanup_errors=True) as scratch:
            try:
                self._note_other_load()
                self._prime_compiler(Path(scratch))
                self._run(Track(Path(scratch), self._timeout))
            except KeyboardInterrupt:
                interrupted = True
        entries = (entry for group in self._entries.values() for entry in group)
        cells = [cell for entry in entries if (cell := entry.cell())]
        machine, seconds = Machine(**describe_machine()), perf_counter() - began
        return Benchmark(machine, source, started, cells, seconds, interrupted, self._notes)

    def _run(self, track: Track) -> None:
        # A first process takes about twice as long as a later one: it starts alone, and is checked.
        work = [1 if number else 2 for number, _ in self._schedule]
        for place, (_, case) in enumerate(self._schedule):
            self._report(str(case.workload), sum(work[:place]), sum(work))
            entries = self._entries[case.workload]
            for entry in entries:
                entry.failure = entry.failure or self._reason_to_skip(case, entry.contender)
            if entries := [entry for entry in entries if not entry.failure]:
                track.race(case, entries)
            self._note_absent(entries)
        self._report("Done", sum(work), sum(work))

    def _prime_compiler(self, scratch: Path) -> None:
        """torch.compile's first use probes the CPU and builds headers. No one cell should pay."""
        for who in self._field:
            if who.mode == "compiled":
                self._report("Preparing torch.compile", 0, None)
                (case,) = cases(QUICK, model="linear", rows=3, features=1)  # like no real cell
                entry = Entry(case.workload, who)
                Track(scratch, FIRST_COMPILE_SECONDS).race(case, [entry])
                self._note_absent([entry])
                if entry.evidence:
                    taken = entry.evidence["compile_seconds"]
                    self._notes.append(
                        f"The first use of torch.compile took {taken:.0f} s. That is paid once per "
                        "machine, and is in no cell's compile time."
                    )

    def _reason_to_skip(self, case: Case, who: Contender) -> Failed | None:
        if who.name == "numpy" and not case.model.has_gradient:
            why = f"NumPy has no autodiff, and {case.model.name} has no hand-derived `gradient`."
            return Failed("skipped", why)
        return self._absent.get(who)

    def _note_absent(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if isinstance(entry.failure, Absent):
                self._absent[entry.contender] = entry.failure

    def _note_other_load(self) -> None:
        busy = sum(psutil.cpu_percent(interval=0.2, percpu=True)) / 100
        if busy > BUSY:
            self._notes.append(f"Other programs were using {busy:.1f} cores when the run began.")

    def _report(self, doing: str, done: int, total: int | None) -> None:
        if self._progress:
            self._progress(doing, done, total)
