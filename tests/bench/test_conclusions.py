"""Made-up timings, whose right reading is known."""

from dataclasses import replace

import pytest

from trigrad.bench.analysis.conclusions import crossovers
from trigrad.bench.analysis.regression import compare_benchmarks
from trigrad.bench.results import Cell, Workload
from trigrad.report.bench.advice import crossover, jacobian_modes, of_one_case, what_to_use


def measured(*cells):
    return {cell.label: cell.measurement for cell in cells}


def test_short_and_long_runs_count_the_import_and_no_tuned_mode(made_up_cell, made_up_run):
    run = made_up_run(
        made_up_cell("numpy plain", 4e-6, 4e-6, imports=0.1),
        made_up_cell("jax compiled", 2e-6, 2e-6, imports=0.8, startup=0.1),
        made_up_cell("jax tuned", 1e-7, 1e-7, imports=0),
    )
    ((name, short, long),) = what_to_use(run).rows
    assert (name, short) == ("Linear, 1,000 rows × 10 features", "numpy plain: 104 ms")
    assert long == (  # 0.8 s / 2 µs
        "jax compiled: 2 µs a step, 2.0× the speed of numpy plain, "
        "and overtakes it after 400,000 steps"
    )


def test_on_slow_steps_even_a_short_run_repays_the_import(made_up_cell, made_up_run):
    run = made_up_run(
        made_up_cell("numpy plain", 0.04, 0.041, 0.039, imports=0.1),
        made_up_cell("jax plain", 0.02, 0.021, 0.019, imports=1),
    )
    assert what_to_use(run).rows[0][1] == "jax plain: 21 s"


def test_starts_that_differ_little_decide_nothing(made_up_cell, made_up_run):
    cells = [made_up_cell(x, 1e-6, 1e-6, imports=s) for x, s in [("a plain", 0.8), ("b plain", 1)]]
    for choice in what_to_use(made_up_run(*cells)).rows[0][1:]:
        assert choice.startswith("a plain or b plain (too close or too noisy to tell)")


@pytest.mark.parametrize(
    ("times", "text"),
    [
        ((0.001, 0.001), "3.0× the speed of torch plain, and overtakes it after 2,000 steps."),
        ((0.002, 0.003), "too close or too noisy to tell."),
        ((0.006, 0.006), "is slower than torch plain, even once it has started."),
    ],
)
def test_compiling_pays_when_the_saving_covers_it(made_up_cell, times, text):
    plain = made_up_cell("torch plain", 0.003, 0.003, startup=1)
    (line,) = of_one_case(
        measured(plain, made_up_cell("torch compiled", *times, startup=5)), "step"
    )
    assert line.text.endswith(text)  # 4 s / 2 ms


def test_the_fastest_changes_where_the_lines_cross(made_up_cell, made_up_run):
    # NumPy takes m, and JAX 30√m: they are equal at m = 900.
    cells = [made_up_cell("numpy plain", m, m, rows=m) for m in (100, 10_000)]
    cells += [made_up_cell("jax plain", *[30 * m**0.5] * 2, rows=m) for m in (100, 10_000)]
    (found,) = crossovers(made_up_run(*cells))
    assert "jax plain takes the lead from numpy plain at about 900 rows" in crossover(found)


@pytest.mark.parametrize(
    ("inputs", "outputs", "forward", "reverse", "text"),
    [
        (3, 1000, [1, 1], [50, 50], "Use forward mode (jacfwd): its quickest cell has 50×"),
        (1000, 3, [50, 50], [1, 1], "Use reverse mode (jacrev)"),
        (30, 40, [2, 2], [1, 1], "Use reverse mode"),  # the times overrule the count of passes
        (3, 1000, [50], [1], "By that count, use forward mode."),
        (3, 10**6, [1, 1], None, "Use forward mode (jacfwd): jacrev does not fit in memory."),
    ],
)
def test_a_jacobians_mode(made_up_cell, made_up_run, inputs, outputs, forward, reverse, text):
    workload = Workload("f", None, None, "float64", 2, (("inputs", inputs), ("outputs", outputs)))
    too_large = Cell(workload, "jax", "plain", "out of memory")
    cells = [
        replace(made_up_cell("jax plain", *x) if x else too_large, workload=workload, operation=of)
        for of, x in [("jacfwd", forward), ("jacrev", reverse)]
    ]
    (line,) = jacobian_modes(made_up_run(*cells))
    assert text in line.text


def test_a_cell_that_stops_working_is_a_regression_and_a_new_machine_is_noted(
    made_up_cell, made_up_run
):
    good = made_up_cell("numpy plain", 1, 1)
    crashed = Cell(good.workload, "numpy", "plain", "crashed", "why")
    comparison = compare_benchmarks(made_up_run(good), made_up_run(crashed, cpu="Slide rule"))
    assert [change.verdict for change in comparison.regressions] == ["broken"]
    assert "it was Abacus" in comparison.notes[0]
