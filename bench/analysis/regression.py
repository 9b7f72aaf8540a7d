"""Compare a benchmark with an earlier one."""

from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, Literal

from ...core.support.display import Displayable
from ...core.support.errors import InputError
from ..results import Benchmark, Cell, Workload, load_benchmark
from .intervals import Estimate, ratios_of

ChangeVerdict = Literal["slower", "faster", "unchanged", "too noisy to tell", "broken"]

FALSE_ALARMS = 0.05  # the chance that any of the intervals misses, divided among the cells
TOLERANCE = 0.25


@dataclass(frozen=True)
class Change:
    workload: Workload
    operation: str
    label: str
    verdict: ChangeVerdict
    time_ratio: Estimate | None  # of a step, now over then

    def to_dict(self) -> dict[str, Any]:
        ratio = self.time_ratio and self.time_ratio._asdict()
        return vars(self) | {"workload": self.workload._asdict(), "time_ratio": ratio}


@dataclass(eq=False, repr=False)
class BenchmarkComparison(Displayable):
    baseline: Benchmark
    run: Benchmark
    tolerance: float
    changes: list[Change]
    notes: list[str]

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.verdict in ("slower", "broken")]

    @property
    def is_conclusive(self) -> bool:
        """Whether any cell could be judged, which takes two processes in each run."""
        return any(not c.time_ratio or c.time_ratio.is_bounded for c in self.changes)

    def to_dict(self) -> dict[str, Any]:
        """Return the newer run, which can be read back, with the comparison beside it."""
        comparison = {
            "baseline_started": self.baseline.started,
            "tolerance": self.tolerance,
            "regressed": bool(self.regressions),
            "changes": [change.to_dict() for change in self.changes],
            "notes": self.notes,
        }
        return self.run.to_dict() | {"comparison": comparison}

    def __repr__(self) -> str:
        return f"<BenchmarkComparison: {len(self.regressions)} of {len(self.changes)} regressed>"


def compare_benchmarks(
    baseline: Benchmark | str | Path, run: Benchmark | str | Path, *, tolerance: float = TOLERANCE
) -> BenchmarkComparison:
    """Compare the cells that two runs share. Each run is a result, or the JSON file of one.

    A cell is slower if its time rose by more than the tolerance, and significantly.
    """
    check_tolerance(tolerance)
    old, new = (r if isinstance(r, Benchmark) else load_benchmark(r) for r in (baseline, run))
    before = {(cell.case, cell.label): cell for cell in old.cells}
    pairs = [(before[key], c) for c in new.cells if (key := (c.case, c.label)) in before]
    comparable = [(a, b) for a, b in pairs if a.measurement and b.status != "skipped"]
    ratios = _time_ratios(comparable)
    changes = [_change(cell, ratios.get(i), tolerance) for i, (_, cell) in enumerate(comparable)]
    notes = _differences(old, new)
    if left_out := len(old.cells) + len(new.cells) - len(pairs) - len(changes):
        notes.append(f"Not compared, for want of a speed in one of the runs: {left_out} cell(s).")
    return BenchmarkComparison(old, new, tolerance, changes, notes)


def check_tolerance(tolerance: object) -> None:
    if not (isinstance(tolerance, Real) and 0 <= float(tolerance) < float("inf")):
        raise InputError(f"tolerance must be 0 or more, such as 0.1 for 10%, not {tolerance!r}.")


def _time_ratios(pairs: list[tuple[Cell, Cell]]) -> dict[int, Estimate]:
    """Threads that wait for each other vary far more than one thread, so they form two groups."""
    groups: dict[bool, dict[int, Any]] = {False: {}, True: {}}
    for number, (old, new) in enumerate(pairs):
        if (then := old.measurement) and (now := new.measurement):
            groups[then.is_parallel or now.is_parallel][number] = now.samples, then.samples
    confidence, ratios = 1 - FALSE_ALARMS / max(len(pairs), 1), {}
    for group in groups.values():
        ratios |= zip(group, ratios_of([*group.values()], confidence), strict=True)
    return ratios


def _change(cell: Cell, ratio: Estimate | None, tolerance: float) -> Change:
    if ratio is None:
        verdict = "broken"
    elif ratio.is_bounded and max(ratio.value, 1 / ratio.value) <= 1 + tolerance:
        verdict = "unchanged"
    else:
        verdict = "slower" if ratio.low > 1 else "faster" if ratio.high < 1 else "too noisy to tell"
    return Change(cell.workload, cell.operation, cell.label, verdict, ratio)


def _differences(old: Benchmark, new: Benchmark) -> list[str]:
    """Say what else has changed, that could explain a change in speed."""
    notes, then, now = [], old.machine, new.machine
    if (then.cpu, then.cores, then.system) != (now.cpu, now.cores, now.system):
        notes.append(f"The machine is different: it was {then}, and is now {now}.")
    for name, version in now.versions.items():
        if then.versions.get(name, version) != version:
            notes.append(f"{name} went from {then.versions[name]} to {version}.")
    was, kernels = old.kernels(), new.kernels()
    for backend in kernels:
        if was.get(backend, kernels[backend]) != kernels[backend]:
            notes.append(f"{backend}'s kernels went from {was[backend]} to {kernels[backend]}.")
    if old.data_name != new.data_name:
        notes.append(f"The data was {old.data_name}, and is now {new.data_name}.")
    return notes
