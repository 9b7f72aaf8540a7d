"""What is timed gives the right answer, and a wrong answer is caught. Nothing here is timed."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from trigrad import InputError, Objective, benchmark, load_benchmark
from trigrad.bench.derivative_grids import function_grid, sides_grid, workload_grid
from trigrad.bench.grid import Choices
from trigrad.bench.subjects.base import flat
from trigrad.bench.workloads import WORKLOADS
from trigrad.cli.main import app

PLAIN = Choices(mode="plain")


def worked(spec, cell):
    subject = spec.subject()
    with subject.settings(cell.candidate):
        task = subject.task(cell.candidate, cell.operation)
        task.first()
        assert task.dtype == spec.workload.dtype
        return subject, task, task.answer()


def faults(grid):
    """Return each cell's mismatch, or None."""
    found = {}
    for spec in grid.specs:
        for cell in (cell for cell in spec.cells if cell.is_shown and not cell.failure):
            subject, _, answer = worked(spec, cell)
            name = f"{cell.candidate.name} {cell.operation}"
            found[name] = subject.mismatch(cell.candidate, cell.operation, answer)
    return found


def wrong(objective, of, choices=PLAIN):
    return {name for name, fault in faults(function_grid(choices, objective, of)).items() if fault}


def cubes(x, *, xp):
    return xp.sum(x**3)


@pytest.mark.parametrize("choices", [Choices("torch", "plain"), Choices("jax", "compiled")])
def test_each_operation_matches_values_worked_by_hand(choices):
    x = np.array([1.0, 2.0])
    (spec,) = function_grid(choices, Objective(cubes, x), "value,gradient,jvp,jacfwd,hvp").specs
    v = spec.subject().sample.direction
    right = {
        "value": 9,
        "gradient": [3, 12],
        "jvp": v @ [3, 12],
        "jacfwd": [3, 12],
        "hvp": 6 * x * v,
    }
    for cell in spec.cells:
        subject, task, answer = worked(spec, cell)
        assert_allclose(flat(task._returned), right[cell.operation], rtol=1e-14)
        assert subject.mismatch(cell.candidate, cell.operation, answer) is None
        slightly_off = [part * (1 + 1e-7) for part in answer]
        assert subject.mismatch(cell.candidate, cell.operation, slightly_off)


def test_nests_in_and_out_keep_their_order_in_float32():
    def f(p, t, *, xp):
        return {"z": p["w"] * t, "a": (xp.sum(p["w"]) * p["b"], p["b"] * t[:, None] * t)}

    objective = Objective(f, {"w": np.ones(2), "b": 3.0}, args=(np.array([2.0, 5.0]),))
    choices = Choices("torch,jax", dtype="float32", quick=True)
    choices.candidates = [c for c in choices.candidates if c[:2] != ("jax", "plain")]  # the slowest
    grid = function_grid(choices, objective, "all")
    assert grid.specs[0].workload.size == "3 inputs → 7 outputs"
    assert list(faults(grid).values()) == [None] * 8


def test_a_hand_gradient_that_is_right_only_at_the_start_is_the_one_blamed():
    objective = Objective(cubes, np.zeros(2), gradient=lambda x: 2 * x**2)
    assert wrong(objective, "gradient,step") == {"numpy gradient", "numpy step"}


def test_with_numpy_alone_finite_differences_judge():
    def objective(factor):
        return Objective(lambda x: np.exp(x).sum(), np.ones(2), lambda x: factor * np.exp(x))

    assert wrong(objective(1), "gradient", Choices("numpy")) == set()
    assert wrong(objective(1.001), "gradient", Choices("numpy")) == {"numpy gradient"}


def test_native_versions_are_held_to_the_function_or_else_to_each_other():
    natives = {"torch": lambda x: (x**3).sum(), "jax": lambda x: jnp.sum(x**3) + 1}
    both = {"torch gradient", "jax gradient"}
    assert wrong(Objective(cubes, np.ones(2), **natives), "gradient") == {"jax gradient"}
    assert wrong(Objective(None, np.ones(2), **natives), "gradient") == both


def test_between_two_frameworks_finite_differences_find_the_wrong_one():
    squares = jax.custom_vjp(lambda x: jnp.sum(x * x))
    squares.defvjp(lambda x: (jnp.sum(x * x), x), lambda x, upstream: (2 * x * upstream,))
    objective = Objective(None, np.ones(2), torch=lambda x: (x * x.detach()).sum(), jax=squares)
    assert wrong(objective, "value,jacrev") == {"torch jacrev"}


def test_forward_mode_is_checked_where_jax_has_no_reverse_mode():
    def doubled(x):
        return jax.lax.while_loop(lambda v: v.sum() < 30, lambda v: 2 * v, x)

    (spec,) = function_grid(
        Choices("jax", "plain"), Objective(None, [1, 2], jax=doubled), "jvp"
    ).specs
    subject, _, answer = worked(spec, cell := spec.cells[0])
    assert_allclose(answer[0], 16 * subject.sample.direction)
    assert subject.mismatch(cell.candidate, "jvp", answer) is None
    assert subject.mismatch(cell.candidate, "jvp", [1.001 * part for part in answer])


def test_a_call_that_changes_its_parameters_gets_no_time():
    objective = Objective(lambda x: x @ x, np.ones(2), lambda x: np.multiply(x, 2, out=x))
    (spec,) = function_grid(Choices("numpy"), objective, "value,gradient").specs
    value, gradient = (worked(spec, cell)[1].check_timed_run(1) for cell in spec.cells)
    assert value is None and "changes its parameters" in gradient


def test_a_kink_or_cancellation_at_the_start_is_no_fault():
    cancelling = Objective(lambda x, xp: xp.sum(xp.exp(x) - 1 - x), np.full(3, 1e-6))
    assert not wrong(cancelling, "value", Choices("numpy", dtype="float32"))
    assert not wrong(Objective(lambda x, xp: xp.sum(xp.abs(x)), np.zeros(2)), "value,gradient")


@pytest.mark.parametrize(
    ("function", "size", "of", "message"),
    [
        (lambda x: x * x, 2, "hvp", "needs a function that returns one number"),
        (lambda x: x * x, 2, "jacobian", "no operation 'jacobian'"),
        (lambda x: x * x, 10**6, "jacfwd,jacrev", "would need 32,000.4 GB"),
        (lambda x: x > 0, 2, None, "must return real floating numbers"),
        (lambda x: x / 0, 2, None, "not finite at its start"),
        (lambda x: x * np.random.default_rng().random(2), 2, None, "another value each time"),
        (lambda x: x.nothing, 2, None, "fails at its start. test_subjects.py, line"),
    ],
)
def test_a_function_that_cannot_be_timed_is_refused_at_once(function, size, of, message):
    with pytest.raises(InputError, match=message):
        benchmark(Objective(function, np.ones(size)), of=of)


@pytest.fixture
def sides():
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh())
    params = [jnp.array(p.detach().numpy().T) for p in model.parameters()]
    return model, params, (torch.randn(5, 3),)


def test_each_side_is_held_to_its_record(sides):
    model, params, inputs = sides
    port = (lambda p, x: jnp.tanh(x @ p[0] + p[1]), params)
    (spec,) = sides_grid(Choices(quick=True), model, port, None, inputs=inputs).specs
    assert (spec.workload.size, len(spec.cells)) == ("16 inputs → 20 outputs", 6)
    for cell in spec.cells:
        subject, _, answer = worked(spec, cell)
        assert subject.mismatch(cell.candidate, cell.operation, answer) is None
    assert subject.mismatch(cell.candidate, cell.operation, answer * 1.01)


def test_sides_that_disagree_get_no_time(sides):
    model, params, inputs = sides
    run = benchmark(model, (lambda p, x: jax.nn.relu(x @ p[0] + p[1]), params), inputs=inputs)
    assert {cell.status for cell in run.cells} == {"wrong"}


def test_a_wrong_workload_is_outvoted(monkeypatch):
    grid = workload_grid(Choices(quick=True), "lse", "gradient")
    right = WORKLOADS["lse"].by_hand
    monkeypatch.setattr(WORKLOADS["lse"], "by_hand", lambda *x: right(*x) * (1 + 1e-9))
    assert {name for name, fault in faults(grid).items() if fault} == {"numpy gradient"}


def test_the_command_times_a_function_and_its_file_opens_again(tmp_path, root):
    flags = f"--of gradient,hvp --backends numpy --processes 1 --out {tmp_path}/r.json"
    files = [f"--out={tmp_path}/r.{kind}" for kind in ("html", "csv", "md")]
    objective = f"{root}/examples/rosenbrock.py:objective"
    result = CliRunner().invoke(app, ["bench", objective, *flags.split(), *files, "--json"])

    assert result.exit_code == 0
    saved = json.loads(result.stdout)["cells"][0]
    assert saved["workload"]["sizes"] == [["inputs", 2], ["outputs", 1]]
    timed, skipped = load_benchmark(tmp_path / "r.json").cells
    assert (timed.operation, skipped.operation, skipped.status) == ("gradient", "hvp", "skipped")
    assert timed.measurement.value_multiple > 0


def test_parity_times_sides_that_agree(tmp_path, monkeypatch):
    monkeypatch.setattr("trigrad.bench.cells.scheduler.SAMPLES", 1)
    monkeypatch.setitem(benchmark.__kwdefaults__, "processes", 1)
    (file := tmp_path / "my.py").write_text(
        "import numpy as np\nx = np.arange(3.0)\ndef a(x): return x * x\ndef b(x): return x**2\n"
    )
    arguments = ["parity", f"{file}:a", f"{file}:b", "--inputs", "x", "--time", "--json"]
    result = CliRunner().invoke(app, arguments)
    cells = json.loads(result.stdout)["benchmark"]["cells"]
    timed = [cell["backend"] for cell in cells if cell["measurement"]]
    assert (result.exit_code, timed) == (0, ["numpy (a)", "numpy (b)"])
