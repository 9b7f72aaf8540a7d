"""The workloads of `trigrad bench`, for pytest-benchmark. A round is `steps` steps of descent."""

import pytest

from trigrad import MissingFramework
from trigrad.bench.grid import Choices, table_grid
from trigrad.bench.subjects.descent import stable_lr
from trigrad.core.support.timing import wait_until_idle


def pytest_generate_tests(metafunc):
    choices = Choices(quick=not metafunc.config.getoption("--full-grid", False))
    specs, to_time = table_grid(choices).specs, choices.candidates
    names = ["{}-{}x{}".format(w.model.partition("(")[0], *w[1:3]) for w, _, _ in specs]
    metafunc.parametrize("spec", specs, ids=names, scope="module")
    metafunc.parametrize("candidate", to_time, ids=[f"{c.name}-{c.mode}" for c in to_time])


def test_steps(benchmark, spec, candidate):
    try:
        task = spec.subject().task(candidate, "step")
    except MissingFramework as error:
        pytest.skip(str(error))
    trainer = task.trainer
    start, lr = trainer.initial_theta(), stable_lr(task.problem, trainer)
    # From the size alone, not from a clock, so that saved runs compare like with like.
    steps = min(max(3 * 10**7 // (spec.workload.rows * trainer.size), 5), 3000)
    benchmark.group, benchmark.extra_info["steps"] = str(spec.workload), steps
    wait_until_idle()
    trainer.run(start, lr, steps)  # or compiling would land in the calibration

    theta = benchmark(trainer.run, start, lr, steps)

    assert trainer.loss(theta) < trainer.loss(start)
