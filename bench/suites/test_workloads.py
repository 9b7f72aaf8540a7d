"""The standard workloads' derivatives, for pytest-benchmark. A round is one call."""

import pytest

from trigrad import MissingFramework
from trigrad.bench.derivative_grids import workload_grid
from trigrad.bench.grid import Choices
from trigrad.core.support.timing import wait_until_idle


def pytest_generate_tests(metafunc):
    choices = Choices(quick=not metafunc.config.getoption("--full-grid", False))
    cases = {
        "-".join([workload.model, *(f"{k}{n}" for k, n in workload.sizes), *cell.candidate[:2]]): (
            workload,
            subject,
            cell,
        )
        for workload, subject, cells in workload_grid(choices, "all", None).specs
        for cell in cells
        if cell.operation != "value"
    }
    metafunc.parametrize(("workload", "make_subject", "cell"), cases.values(), ids=cases)


def test_derivative(benchmark, workload, make_subject, cell):
    subject, benchmark.group = make_subject(), f"{workload}: {cell.operation}"
    try:
        with subject.settings(cell.candidate):
            task = subject.task(cell.candidate, cell.operation)
            task.first()  # or compiling would land in the calibration
            wait_until_idle()
            benchmark(task.repeat, 1)
        assert subject.mismatch(cell.candidate, cell.operation, task.answer()) is None
    except MissingFramework as error:
        pytest.skip(str(error))
