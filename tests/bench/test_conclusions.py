"""Made-up timings, whose right reading is known."""

import numpy as np
import pytest

from trigrad.bench.analysis.conclusions import crossovers, paybacks, rank
from trigrad.bench.analysis.intervals import median_of
from trigrad.bench.analysis.regression import compare_benchmarks
from trigrad.bench.results import Cell


def measured(*cells):
    return {cell.label: cell.measurement for cell in cells}


def test_an_interval_spans_processes_that_disagree(made_up_cell):
    assert median_of([[1.0] * 5, [2.0] * 5]) == (1.5, 1.0, 2.0)
    assert made_up_cell("jax plain", 1, 2).measurement.is_noisy
    assert not made_up_cell("jax plain", 1, 1.05).measurement.is_noisy


def test_plain_and_tuned_loops_are_ranked_apart(made_up_cell):
    times = {"numpy plain": 4, "jax plain": 8, "jax tuned": 1.02, "torch compiled": 1}
    cells = measured(*(made_up_cell(label, taken, taken) for label, taken in times.items()))
    assert str(rank(cells, "plain")) == "numpy plain, 2.00× the speed of jax plain"
    assert str(rank(cells, "tuned")) == "too close to call: torch compiled and jax tuned"


def test_compiling_pays_when_the_saving_covers_it(made_up_cell):
    cells = measured(
        made_up_cell("torch plain", 0.003, startup=1),
        made_up_cell("torch compiled", 0.001, startup=5),
        made_up_cell("jax plain", 0.004, startup=1),
    )
    never, pays = paybacks(cells)
    assert never.steps is None
    assert str(pays) == "torch compiled overtakes torch plain after 2,000 steps"  # 4 s / 2 ms


def test_each_compiled_mode_is_set_against_its_own_framework(made_up_cell):
    cells = measured(
        made_up_cell("torch plain", 0.001),
        made_up_cell("jax plain", 0.004, startup=1),
        made_up_cell("jax compiled", 0.002, startup=2),
    )
    assert str(paybacks(cells)[-1]) == "jax compiled overtakes jax plain after 500 steps"


def test_the_fastest_changes_where_the_lines_cross(made_up_cell, made_up_run):
    # NumPy takes m, and JAX 30√m: they are equal at m = 900.
    cells = [made_up_cell("numpy plain", m, rows=m) for m in (100, 10_000)]
    cells += [made_up_cell("jax plain", 30 * m**0.5, rows=m) for m in (100, 10_000)]
    (found,) = crossovers(made_up_run(*cells))
    assert "jax plain takes the lead from numpy plain at about 900 rows" in str(found)


@pytest.fixture
def noisy_run(made_up_cell, made_up_run):
    """Serial cells vary by 4% between processes, and threaded ones by 20%."""
    rng = np.random.default_rng(0)

    def make(slowdown=1.0):
        serial = [
            made_up_cell("numpy plain", *rng.lognormal(0, 0.04, 2), rows=m) for m in (1, 2, 3)
        ]
        serial.append(made_up_cell("numpy tuned", *slowdown * rng.lognormal(0, 0.04, 2)))
        times = rng.lognormal(0, 0.2, (14, 2))
        threaded = [made_up_cell("jax plain", *x, rows=m, cores=2) for m, x in enumerate(times, 1)]
        return made_up_run(*serial, *threaded)

    return make


def test_the_same_code_seldom_shows_a_regression(noisy_run):
    alarms = sum(bool(compare_benchmarks(noisy_run(), noisy_run()).regressions) for _ in range(30))
    assert alarms <= 2  # the promise is 1 run in 40


def test_a_planted_slowdown_shows(noisy_run):
    for _ in range(5):
        found = compare_benchmarks(noisy_run(), noisy_run(slowdown=1.5)).regressions
        assert ("numpy tuned", "slower") in [(change.label, change.verdict) for change in found]


def test_a_cell_that_stops_working_is_a_regression_and_a_new_machine_is_noted(
    made_up_cell, made_up_run
):
    good = made_up_cell("numpy plain", 1, 1)
    crashed = Cell(good.workload, "numpy", "plain", "crashed", "why")
    comparison = compare_benchmarks(made_up_run(good), made_up_run(crashed, cpu="Slide rule"))
    assert [change.verdict for change in comparison.regressions] == ["broken"]
    assert "it was Abacus" in comparison.notes[0]
