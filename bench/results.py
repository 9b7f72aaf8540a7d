"""What a benchmark found, and how a saved one is read back."""

import json
from collections import defaultdict
from dataclasses import asdict, field
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from ..core.support.display import Displayable
from ..core.support.errors import InputError
from ..tables.table import count
from .analysis.intervals import Estimate, median_of

CellStatus = Literal["ok", "wrong", "crashed", "timed out", "out of memory", "skipped"]
SubjectKind = Literal["tables", "function", "sides", "workloads"]
Count = Annotated[int, Field(gt=0, lt=2**63)]
Amount = Annotated[float, Field(ge=0, lt=1e18)]
Samples = Annotated[list[Annotated[float, Field(gt=1e-15, lt=1e9)]], Field(min_length=1)]

FORMAT = 2
NOISY = 0.2  # an interval that reaches this far from its median


class Workload(NamedTuple):
    """What is timed. A model on a table has rows and features, and all else has `sizes`."""

    model: str  # or the name of the function, or of the standard workload
    rows: Count | None
    features: Count | None
    dtype: str
    threads: Count
    sizes: tuple[tuple[str, Count], ...] = ()  # pairs, which keep their order in any JSON tool

    @property
    def size(self) -> str:
        if self.rows and self.features:
            return f"{count(self.rows, 'row')} × {count(self.features, 'feature')}"
        if list(sizes := dict(self.sizes)) == ["inputs", "outputs"]:
            return f"{count(sizes['inputs'], 'input')} → {count(sizes['outputs'], 'output')}"
        return ", ".join(f"{name} = {size:,}" for name, size in self.sizes)

    @property
    def settings(self) -> str:
        return f"{self.dtype}, {count(self.threads, 'thread')}"

    def __str__(self) -> str:
        return f"{self.model}, {self.size}, {self.settings}"


class Case(NamedTuple):
    """What the candidates are compared on."""

    workload: Workload
    operation: str

    @property
    def unit(self) -> str:
        return "step" if self.operation == "step" else "call"


@dataclass(frozen=True, config=ConfigDict(allow_inf_nan=False))
class Measurement:
    samples: Annotated[list[Samples], Field(min_length=1)]  # seconds per step or call, by process
    steps_per_sample: Count
    import_seconds: Amount  # NumPy, trigrad and the framework
    setup_seconds: Amount  # scaling and laying out the data
    compile_seconds: Amount  # what the first step takes beyond a steady one
    peak_bytes: Amount  # of the whole process
    added_bytes: Amount  # the part of that above the imports and the data as given
    cores: Amount  # CPU time over wall time
    gradient_cost: Amount | None  # of a descent: its gradient, in evaluations of the loss
    dtype: str  # of what came back
    kernels: str  # the library that multiplies the matrices
    value_multiple: Amount | None = None  # a call's time over that of the value, in the same mode

    @property
    def step_seconds(self) -> Estimate:
        return median_of(self.samples)

    @property
    def steps_per_second(self) -> Estimate:
        return self.step_seconds.reciprocal()

    @property
    def is_noisy(self) -> bool:
        return self.steps_per_second.spread > NOISY

    @property
    def is_parallel(self) -> bool:
        return self.cores > 1.1

    @property
    def startup_seconds(self) -> float:
        return self.import_seconds + self.setup_seconds + self.compile_seconds


@dataclass(frozen=True)
class Cell:
    """One operation by one backend in one mode. Only a cell that is "ok" has a measurement."""

    workload: Workload
    backend: str
    mode: str
    status: CellStatus
    reason: str = ""
    measurement: Measurement | None = None
    operation: str = "step"  # the only one in format 1

    def __post_init__(self) -> None:
        if (self.status == "ok") != (self.measurement is not None):
            raise ValueError("a cell has a measurement if, and only if, its status is ok")

    @property
    def label(self) -> str:
        return f"{self.backend} {self.mode}"

    @property
    def case(self) -> Case:
        return Case(self.workload, self.operation)

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self) | {"workload": self.workload._asdict()}
        if self.measurement:  # for other programs: reading a file works these out again
            speed = self.measurement.steps_per_second
            fields["steps_per_second"] = speed._asdict()
            fields["rows_per_second"] = self.workload.rows and speed.value * self.workload.rows
            fields["noisy"] = self.measurement.is_noisy
        return fields


@dataclass(frozen=True)
class Machine:
    cpu: str
    cores: Count
    memory_bytes: Count
    system: str
    versions: dict[str, str]

    def __str__(self) -> str:
        return f"{self.cpu}, {self.cores} cores, {self.memory_bytes / 1e9:.0f} GB, {self.system}"


@dataclass(eq=False, repr=False)
class Benchmark(Displayable):
    machine: Machine
    data: str  # where the rows or the inputs came from
    started: str
    cells: list[Cell]
    seconds: Amount = 0.0
    interrupted: bool = False
    notes: list[str] = field(default_factory=list)
    subject: SubjectKind = "tables"  # the only kind in format 1

    @property
    def data_name(self) -> str:
        """A report may be sent on, so it names a file without its folders."""
        return PureWindowsPath(self.data).name  # which knows both separators

    def by_case(self) -> dict[Case, list[Cell]]:
        groups = defaultdict(list)
        for cell in self.cells:
            groups[cell.case].append(cell)
        return dict(groups)

    def measured(self) -> dict[Case, dict[str, Measurement]]:
        """Return the cells that have a time, by case and then by label."""
        return {
            case: {cell.label: cell.measurement for cell in cells if cell.measurement}
            for case, cells in self.by_case().items()
        }

    def kernels(self) -> dict[str, str]:
        return {cell.backend: cell.measurement.kernels for cell in self.cells if cell.measurement}

    def to_dict(self) -> dict[str, Any]:
        cells = [cell.to_dict() for cell in self.cells]
        return {"format": FORMAT, "kind": "benchmark", **asdict(self), "cells": cells}

    def __repr__(self) -> str:
        return f"<Benchmark of {len(self.cells)} cells, {self.started}>"


def load_benchmark(path: str | Path) -> Benchmark:
    """Read a benchmark that this release, or any earlier one, saved as JSON."""
    again = "Save one with: trigrad bench --out FILE.json"
    try:
        fields = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {again}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. {again}") from error
    version = fields.get("format") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{path} has format {version}, and this trigrad reads up to {FORMAT}. Upgrade trigrad."
        )
    if version not in (1, 2) or fields.get("kind") != "benchmark":
        raise InputError(f"{path} is not a saved benchmark. {again}")
    try:
        return TypeAdapter(Benchmark).validate_python(fields)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"{path} is damaged at {where}: {first['msg']}. {again}") from error
