import numpy as np
import pytest

from trigrad.bench.results import Benchmark, Cell, Machine, Measurement, Workload


@pytest.fixture
def made_up_cell():
    """Return a maker of cells, with a process for each of the step times given."""

    def make(label, *step_seconds, rows=1000, startup=0.0, cores=1.0, model="Linear", imports=0.5):
        samples = [list(taken * np.linspace(0.99, 1.01, 5)) for taken in step_seconds]
        measurement = Measurement(
            samples, 9, imports, 0, startup, 1e8, 1e6, cores, 2, "float64", "?"
        )
        workload = Workload(model, rows, 10, "float64", 2)
        return Cell(workload, *label.rsplit(" ", 1), "ok", "", measurement)

    return make


@pytest.fixture
def made_up_run():
    def make(*cells, cpu="Abacus"):
        return Benchmark(Machine(cpu, 2, 10**9, "Linux", {}), "synthetic", "today", list(cells))

    return make
