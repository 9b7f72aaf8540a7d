"""The workloads of `trigrad bench`, for pytest-benchmark. A round is `steps` steps of descent."""

import pickle

import pytest

from trigrad import MissingFramework
from trigrad.backends.registry import build, find_backend
from trigrad.bench.cells.measure import gentle_rate
from trigrad.bench.grid import DEFAULT, QUICK, cases, contenders
from trigrad.core.support.timing import wait_until_idle


def pytest_generate_tests(metafunc):
    preset = DEFAULT if metafunc.config.getoption("--full-grid", False) else QUICK
    grid, field = cases(preset), contenders(None, None, preset)
    names = [f"{c.model.name}-{c.workload.rows}x{c.workload.features}" for c in grid]
    metafunc.parametrize("case", grid, ids=names, scope="module")
    metafunc.parametrize("contender", field, ids=[f"{who.name}-{who.mode}" for who in field])


def test_steps(benchmark, case, contender):
    problem = case.problem()
    try:
        trainer = build(find_backend(pickle.loads(contender.backend), contender.mode), problem)
    except MissingFramework as error:
        pytest.skip(str(error))
    start = trainer.initial_theta()
    lr = gentle_rate(problem, trainer)
    # From the size alone, not from a clock, so that saved runs compare like with like.
    steps = min(max(3 * 10**7 // (case.workload.rows * trainer.size), 5), 3000)
    benchmark.group, benchmark.extra_info["steps"] = str(case.workload), steps
    wait_until_idle()
    trainer.run(start, lr, steps)  # or compiling would land in the calibration

    theta = benchmark(trainer.run, start, lr, steps)

    assert trainer.loss(theta) < trainer.loss(start)
