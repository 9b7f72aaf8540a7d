"""What a benchmark found, and how a saved one is read back."""

import json
from collections import defaultdict
from dataclasses import asdict, field
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from ..core.support.display import Displayable
from ..core.support.errors import InputError
from ..core.support.jsonable import FORMAT
from .analysis.intervals import Estimate, median_of

CellStatus = Literal["ok", "wrong", "crashed", "timed out", "out of memory", "skipped"]
Count = Annotated[int, Field(gt=0, lt=2**63)]
Amount = Annotated[float, Field(ge=0, lt=1e18)]
Samples = Annotated[list[Annotated[float, Field(gt=1e-15, lt=1e9)]], Field(min_length=1)]

NOISY = 0.2  # an interval that reaches this far from its median


class Workload(NamedTuple):
    model: str
    rows: Count
    features: Count
    dtype: str
    threads: Count

    @property
    def size(self) -> str:
        return f"{self.rows:,} × {self.features:,}"

    @property
    def settings(self) -> str:
        return f"{self.dtype}, {self.threads} thread{'s' * (self.threads != 1)}"

    def __str__(self) -> str:
        return f"{self.model}, {self.size}, {self.settings}"


@dataclass(frozen=True, config=ConfigDict(allow_inf_nan=False))
class Measurement:
    samples: Annotated[list[Samples], Field(min_length=1)]  # seconds per step, by process
    steps_per_sample: Count
    import_seconds: Amount  # NumPy, trigrad and the framework
    setup_seconds: Amount  # scaling and laying out the data
    compile_seconds: Amount  # what the first step takes beyond a steady one
    peak_bytes: Amount  # of the whole process
    added_bytes: Amount  # the part of that above the imports and the data as given
    cores: Amount  # CPU time over wall time
    gradient_cost: Amount  # in evaluations of the loss
    dtype: str  # of the θ that came back
    kernels: str  # the library that multiplies the matrices

    @property
    def step_seconds(self) -> Estimate:
        return median_of(self.samples)

    @property
    def steps_per_second(self) -> Estimate:
        value, low, high = self.step_seconds
        return Estimate(1 / value, 1 / high, 1 / low)

    @property
    def is_noisy(self) -> bool:
        return self.steps_per_second.spread > NOISY

    @property
    def is_parallel(self) -> bool:
        return self.cores > 1.1

    @property
    def startup_seconds(self) -> float:
        return self.setup_seconds + self.compile_seconds


@dataclass(frozen=True)
class Cell:
    """One backend, in one mode, on one workload. Only a cell that is "ok" has a measurement."""

    workload: Workload
    backend: str
    mode: str
    status: CellStatus
    reason: str = ""
    measurement: Measurement | None = None

    def __post_init__(self) -> None:
        if (self.status == "ok") != (self.measurement is not None):
            raise ValueError("a cell has a measurement if, and only if, its status is ok")

    @property
    def label(self) -> str:
        return f"{self.backend} {self.mode}"

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self) | {"workload": self.workload._asdict()}
        if self.measurement:  # for other programs: reading a file works these out again
            speed = self.measurement.steps_per_second
            fields["steps_per_second"] = speed._asdict()
            fields["rows_per_second"] = speed.value * self.workload.rows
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
    data: str  # where the rows came from
    started: str
    cells: list[Cell]
    seconds: Amount = 0.0
    interrupted: bool = False
    notes: list[str] = field(default_factory=list)

    def by_workload(self) -> dict[Workload, list[Cell]]:
        groups = defaultdict(list)
        for cell in self.cells:
            groups[cell.workload].append(cell)
        return dict(groups)

    def measured(self) -> dict[Workload, dict[str, Measurement]]:
        """Return the cells that have a speed, by workload and then by label."""
        return {
            workload: {cell.label: cell.measurement for cell in cells if cell.measurement}
            for workload, cells in self.by_workload().items()
        }

    def kernels(self) -> dict[str, str]:
        return {cell.backend: cell.measurement.kernels for cell in self.cells if cell.measurement}

    def to_dict(self) -> dict[str, Any]:
        cells = [cell.to_dict() for cell in self.cells]
        return {"kind": "benchmark", **asdict(self), "cells": cells}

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
    if version != FORMAT or fields.get("kind") != "benchmark":
        raise InputError(f"{path} is not a saved benchmark. {again}")
    try:
        return TypeAdapter(Benchmark).validate_python(fields)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"{path} is damaged at {where}: {first['msg']}. {again}") from error
