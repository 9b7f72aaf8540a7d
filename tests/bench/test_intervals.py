"""Seeded simulations, in which the truth is known: processes differ, and so do their samples."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import integrate, stats

from trigrad.bench.analysis.conclusions import is_faster
from trigrad.bench.analysis.intervals import critical_t, median_of, ratio_of
from trigrad.bench.analysis.regression import compare_benchmarks
from trigrad.bench.harness import PROCESSES


@pytest.fixture
def draw():
    rng = np.random.default_rng(0)

    def samples(processes, spread=0.1):
        between = rng.lognormal(0, spread, (processes, 1))
        return (between * rng.lognormal(0, 0.03, (processes, 5))).tolist()

    return samples


@pytest.mark.parametrize("freedom", [1, 2, 3, 10, 100])
@pytest.mark.parametrize("confidence", [0.95, 0.9999])
def test_critical_values_leave_the_right_area_in_the_tails(confidence, freedom):
    tail, _ = integrate.quad(stats.t(freedom).pdf, critical_t(confidence, freedom), np.inf)
    assert 2 * tail == pytest.approx(1 - confidence, rel=1e-4)


@pytest.mark.parametrize("processes", [2, PROCESSES])
def test_intervals_cover_the_truth_and_seldom_crown_an_equal(draw, processes):
    def covered(estimates):
        return np.mean([estimate.low <= 1 <= estimate.high for estimate in estimates])

    trials = range(1500)
    assert 0.93 <= covered(median_of(draw(processes)) for _ in trials) <= 0.97
    assert covered(ratio_of(draw(processes), draw(processes, 0.02)) for _ in trials) >= 0.93
    pairs = [[SimpleNamespace(samples=draw(processes)) for _ in "ab"] for _ in trials]
    assert np.mean([is_faster(a, b) or is_faster(b, a) for a, b in pairs]) <= 0.05


def test_one_process_bounds_nothing():
    assert median_of([[1.0, 2.0, 3.0]]) == (2, 0, np.inf)
    assert ratio_of([[100.0] * 5], [[1.0], [1.0]]) == (100, 0, np.inf)


@pytest.fixture
def simulated_run(draw, made_up_cell, made_up_run):
    def make(processes, spreads, first_slower_by=1.0):
        times = np.array([np.median(draw(processes, spread), axis=1) for spread in spreads])
        times[0] *= first_slower_by
        return made_up_run(*(made_up_cell("a plain", *x, rows=m) for m, x in enumerate(times, 1)))

    return make


GRIDS = {"one cell": [0.1], "even": [0.1] * 14, "mixed": [0.25] * 3 + [0.01] * 11}


@pytest.mark.parametrize(
    ("then", "now", "spreads", "trials"),
    [
        *((PROCESSES, PROCESSES, spreads, 100) for spreads in GRIDS.values()),
        (1, 1, GRIDS["even"], 10),
        *(
            pytest.param(then, now, spreads, 300, marks=pytest.mark.slow)
            for then, now in [(2, 2), (2, PROCESSES)]
            for spreads in GRIDS.values()
        ),
        pytest.param(PROCESSES, PROCESSES, [0.2] * 24 + [0.03] * 72, 100, marks=pytest.mark.slow),
    ],
)
def test_the_same_code_seldom_shows_a_regression(simulated_run, then, now, spreads, trials):
    runs = ((simulated_run(then, spreads), simulated_run(now, spreads)) for _ in range(trials))
    # With no tolerance, the interval alone must hold the promise.
    assert np.mean([bool(compare_benchmarks(*x, tolerance=0).regressions) for x in runs]) <= 0.05


def test_a_planted_slowdown_shows(simulated_run):
    def first_verdict():
        runs = (simulated_run(PROCESSES, GRIDS["even"], slowdown) for slowdown in (1, 1.5))
        return compare_benchmarks(*runs).changes[0].verdict

    assert [first_verdict() for _ in range(40)].count("slower") >= 32
