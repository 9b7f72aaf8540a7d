"""Hold one benchmark against an earlier one."""

from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, Literal

from ..core.display import Displayable
from ..core.errors import InputError
from .intervals import Estimate, ratio_of
from .results import Benchmark, Cell, Workload, load_benchmark

Verdict = Literal["slower", "faster", "no clear change", "broken"]

CONFIDENCE = 0.99  # a run has dozens of cells, and one false alarm fails it
TOLERANCE = 0.2


@dataclass(frozen=True)
class Change:
    workload: Workload
    label: str
    verdict: Verdict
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

    A cell is slower only if the whole 99% interval of its time ratio is above 1 + tolerance.
    """
    check_tolerance(tolerance)
    old, new = (r if isinstance(r, Benchmark) else load_benchmark(r) for r in (baseline, run))
    before = {(cell.workload, cell.label): cell for cell in old.cells}
    pairs = [(before[key], c) for c in new.cells if (key := (c.workload, c.label)) in before]
    changes = [change for pair in pairs if (change := _change(*pair, tolerance))]
    notes = _differences(old, new)
    if left_out := len(old.cells) + len(new.cells) - len(pairs) - len(changes):
        notes.append(f"Not compared, for want of a speed in one of the runs: {left_out} cell(s).")
    return BenchmarkComparison(old, new, tolerance, changes, notes)


def check_tolerance(tolerance: object) -> None:
    if not (isinstance(tolerance, Real) and 0 <= float(tolerance) < float("inf")):
        raise InputError(f"tolerance must be 0 or more, such as 0.2 for 20%, not {tolerance!r}.")


def _change(old: Cell, new: Cell, tolerance: float) -> Change | None:
    if not old.measurement or new.status == "skipped":
        return None
    if not new.measurement:
        return Change(new.workload, new.label, "broken", None)
    ratio = ratio_of(new.measurement.samples, old.measurement.samples, CONFIDENCE)
    is_slower, is_faster = ratio.low > 1 + tolerance, ratio.high < 1 / (1 + tolerance)
    verdict = "slower" if is_slower else "faster" if is_faster else "no clear change"
    return Change(new.workload, new.label, verdict, ratio)


def _differences(old: Benchmark, new: Benchmark) -> list[str]:
    """Say what else has changed, that could explain a change in speed."""
    notes, then, now = [], old.machine, new.machine
    if (then.cpu, then.cores, then.system) != (now.cpu, now.cores, now.system):
        notes.append(f"The machine is different: it was {then}, and is now {now}.")
    for name, version in now.versions.items():
        if then.versions.get(name, version) != version:
            notes.append(f"{name} went from {then.versions[name]} to {version}.")
    if old.kernels() != new.kernels():
        notes.append(f"The kernels were {old.kernels()}, and are now {new.kernels()}.")
    if old.data != new.data:
        notes.append(f"The data was {old.data}, and is now {new.data}.")
    return notes
