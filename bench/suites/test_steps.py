"""The workloads of `trigrad bench`, for pytest-benchmark. A round is `steps` steps of descent."""

import pickle

import pytest

from trigrad import MissingFramework
from trigrad.backends.registry import build, find_backend
from trigrad.bench.cells.measure import stable_lr
from trigrad.bench.grid import DEFAULT, QUICK, candidates, workload_specs
from trigrad.core.support.timing import wait_until_idle


def pytest_generate_tests(metafunc):
    preset = DEFAULT if metafunc.config.getoption("--full-grid", False) else QUICK
    grid, to_time = workload_specs(preset), candidates(None, None, preset)
    names = [f"{c.model.name}-{c.workload.rows}x{c.workload.features}" for c in grid]
    metafunc.parametrize("spec", grid, ids=names, scope="module")
    metafunc.parametrize("candidate", to_time, ids=[f"{c.name}-{c.mode}" for c in to_time])


def test_steps(benchmark, spec, candidate):
    problem = spec.problem()
    try:
        trainer = build(
            find_backend(pickle.loads(candidate.backend), candidate.mode), problem.objective
        )
    except MissingFramework as error:
        pytest.skip(str(error))
    start = trainer.initial_theta()
    lr = stable_lr(problem, trainer)
    # From the size alone, not from a clock, so that saved runs compare like with like.
    steps = min(max(3 * 10**7 // (spec.workload.rows * trainer.size), 5), 3000)
    benchmark.group, benchmark.extra_info["steps"] = str(spec.workload), steps
    wait_until_idle()
    trainer.run(start, lr, steps)  # or compiling would land in the calibration

    theta = benchmark(trainer.run, start, lr, steps)

    assert trainer.loss(theta) < trainer.loss(start)
