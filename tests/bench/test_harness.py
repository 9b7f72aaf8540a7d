"""Real processes, on problems so small that no result depends on their speed."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

import trigrad
from trigrad.bench.cells import process, scheduler
from trigrad.bench.grid import Choices, table_grid
from trigrad.bench.harness import PROCESSES, benchmark
from trigrad.bench.results import load_benchmark
from trigrad.core.support.timing import TimeSample
from trigrad.core.support.usercode import load_object

PLANTED = Path(__file__).with_name("fixtures") / "planted.py"
TINY = {"model": "linear", "rows": 50, "features": 3, "threads": 1, "processes": 1}


@pytest.fixture(scope="module")
def planted():
    names = ("Wrong", "Lazy", "Single", "Raising", "Dying", "Greedy", "Right")
    run = benchmark(backends=[f"{PLANTED}:{name}" for name in names], **TINY)
    return {cell.backend: cell for cell in run.cells}


@pytest.mark.parametrize(
    ("name", "status", "reason"),
    [
        ("Wrong", "wrong", "Wrong's gradient"),
        ("Lazy", "wrong", "single steps"),
        ("Single", "wrong", "returned float32"),
        ("Raising", "crashed", "RuntimeError: no such kernel"),
        ("Dying", "crashed", "exit status 7. last words"),
        ("Greedy", "out of memory", "Unable to allocate"),
    ],
)
def test_a_faulty_backend_shows_its_reason_and_no_speed(planted, name, status, reason):
    assert (planted[name].status, planted[name].measurement) == (status, None)
    assert reason in planted[name].reason


def test_the_rest_go_on(planted):
    assert planted["Right"].status == "ok"


def test_each_framework_keeps_to_one_thread_and_the_dtype():
    run = benchmark(**TINY | {"rows": 5000, "features": 50}, mode="plain", dtype="float32")

    assert [cell.label for cell in run.cells] == ["numpy plain", "torch plain", "jax plain"]
    for cell in run.cells:
        assert cell.measurement.cores <= 1.1  # a loaded machine can only lower it
        assert cell.measurement.dtype == "float32"
    assert run.cells[2].measurement.kernels.startswith("XLA")


@pytest.mark.parametrize(
    ("options", "order"),
    [
        ({"mode": "compiled"}, [("torch", 3), ("torch", 50), ("jax", 50)]),
        ({"quick": True}, [("jax", 50)]),
    ],
)
def test_torch_compile_is_prepared_first_and_quick_omits_it(monkeypatch, options, order):
    seen = []

    def measure(_, spec):
        compiled = (cell.candidate for cell in spec.cells if cell.candidate.mode == "compiled")
        seen.extend((candidate.name, spec.workload.rows) for candidate in compiled)

    monkeypatch.setattr(scheduler.Scheduler, "measure", measure)
    benchmark(backends="torch,jax", **options, **TINY)
    assert seen == order


def test_no_thread_of_a_worker_waits_on_its_input_during_imports(tmp_path):
    """On Windows that hangs NumPy's import. Here it shows as a thread inside `pickle.load`."""
    (tmp_path / "mine.py").write_text(
        "import linecache, sys, numpy as np, trigrad\n"
        "def f(x):\n"
        "    if 'worker' in sys.argv[0]:\n"
        "        for frame in sys._current_frames().values():\n"
        "            line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)\n"
        "            assert 'pickle.' + 'load' not in line\n"
        "        assert sys.stdin.read() == ''\n"
        "    return np.sum(x)\n"
        "objective = trigrad.Objective(f, [1.0])\n"
    )
    objective = load_object(f"{tmp_path / 'mine.py'}:objective")
    (cell,) = benchmark(objective, of="value", backends="numpy", processes=1).cells
    assert (cell.status, cell.reason) == ("ok", "")


def test_code_beside_a_file_is_found_and_a_crash_names_its_line(tmp_path):
    (tmp_path / "beside_mine.py").write_text("def f(x):\n    return (x * x).sum()\n")
    (tmp_path / "mine.py").write_text(
        "import trigrad, beside_mine\n"
        "objective = trigrad.Objective(beside_mine.f, [1.0], lambda x: x.nothing)\n"
    )
    objective = load_object(f"{tmp_path / 'mine.py'}:objective")
    value, gradient = benchmark(objective, of="value,gradient", backends="numpy", processes=1).cells
    assert (value.status, gradient.status) == ("ok", "crashed")
    assert gradient.reason.startswith("mine.py, line 2:\n    objective =")


def assert_all_end(pids):
    deadline = time.monotonic() + 30
    for pid in map(int, pids.read_text().split()):
        with suppress(psutil.NoSuchProcess):
            while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, f"process {pid} was left behind"
                time.sleep(0.05)


def test_a_hanging_backend_times_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (cell,) = benchmark(backends=f"{PLANTED}:Hanging", **TINY | {"rows": 200}, timeout=2).cells
    assert (cell.status, cell.measurement) == ("timed out", None)


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("sent", ["SIGINT", "SIGKILL"])
def test_stopping_the_command_leaves_no_child(tmp_path, sent):
    flags = f"--rows 50,200 --model linear --out r.json --backends {PLANTED}:Hanging"
    with subprocess.Popen(
        [sys.executable, "-m", "trigrad", "bench", *flags.split(maxsplit=7)],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell may ignore it
    ) as command:
        while not (tmp_path / "pids").exists():
            assert command.poll() is None
            time.sleep(0.05)
        command.send_signal(getattr(signal, sent))

    assert_all_end(tmp_path / "pids")
    if sent == "SIGINT":
        run = load_benchmark(tmp_path / "r.json")
        assert (command.returncode, run.interrupted) == (130, True)
        assert [(cell.workload.rows, cell.status) for cell in run.cells] == [(50, "ok")]
        assert not list(tmp_path.glob("trigrad-bench-*"))


def test_a_script_with_no_main_guard_times_its_own_model_on_its_own_file(tmp_path):
    rows = np.random.default_rng(0).normal(size=(40, 3))
    np.savetxt(tmp_path / "t.csv", rows, delimiter=",", header="a,b,c", comments="")
    (tmp_path / "script.py").write_text(
        "import trigrad\n"
        "from trigrad.bench.harness import benchmark\n"
        "class Mine(trigrad.Model):\n"
        "    def loss(self, theta, X, y, *, xp): return xp.mean((X @ theta - y) ** 2)\n"
        "    def gradient(self, theta, X, y): return 2 * X.T @ (X @ theta - y) / len(y)\n"
        "print('once')\n"
        "benchmark('t.csv', model=Mine(), target='a', backends='numpy', mode='tuned', rows=30)"
        ".save('r.json')\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)

    assert done.stdout.split() == [b"once"], done.stderr
    (cell,) = json.loads((tmp_path / "r.json").read_text())["cells"]
    assert list(cell["workload"].values())[:3] == ["Mine", 30, 2]
    assert [len(taken) for taken in cell["measurement"]["samples"]] == [5] * PROCESSES


def test_a_missing_framework_is_skipped_with_advice(tmp_path, monkeypatch):
    (tmp_path / "jax.py").write_text("raise ImportError('not here')")
    monkeypatch.syspath_prepend(tmp_path)
    run = benchmark(backends="jax", mode="plain", **TINY | {"rows": [50, 60]})
    assert [cell.status for cell in run.cells] == ["skipped", "skipped"]
    assert "pip install jax" in run.cells[1].reason


def test_a_workload_too_large_for_memory_is_refused_before_it_is_made():
    (cell,) = benchmark(backends="numpy", mode="plain", **TINY | {"rows": 10**15}).cells
    assert cell.status == "out of memory" and "would need" in cell.reason


@pytest.mark.parametrize(("room", "turns"), [(2, "ab" + "abbaabbaab"), (1, "a" * 6 + "b" * 6)])
def test_candidates_take_turns_as_far_as_memory_allows(tmp_path, monkeypatch, room, turns):
    asked, names = [], iter("ab")

    class Recording(process.CellProcess):
        def __init__(self, *_):
            self.name = next(names)

        def send(self, method, *_):
            self.method = method
            asked.append(self.name * (method in ("start", "sample")))

        def receive(self, _):
            return {"sample": TimeSample(1.0, 1.0), "answer": ("float64", None)}.get(self.method)

        def stop(self):
            pass

    monkeypatch.setattr(scheduler, "CellProcess", Recording)
    monkeypatch.setattr(scheduler, "cells_that_fit", lambda *_: room)
    (spec,) = table_grid(Choices("numpy"), model="linear", rows=10).specs
    scheduler.Scheduler(tmp_path, 1).measure(spec)
    assert "".join(asked) == turns


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": "10,ten"}, "rows must be a whole number, 2 or more, but is 'ten'"),
        ({"rows": []}, "rows is empty"),
        ({"threads": 10**6}, "cores are available"),
        ({"backends": "pytorch"}, "Did you mean 'torch'"),
        ({"backends": "numpy", "mode": "compiled"}, "has a compiled mode. Add torch"),
        ({"mode": "fast"}, "no mode 'fast'"),
        ({"dtype": "float16"}, "no dtype"),
        ({"timeout": 0}, "timeout must be"),
        ({"target": "price"}, "describes your own data"),
        ({"X": np.eye(5), "y": np.arange(5.0), "rows": 6}, "Ask for fewer"),
        ({"of": "hvp"}, "of does not apply to a model on a table"),
        ({"X": np.sum}, "needs a start"),
        ({"workload": "gmn"}, "Did you mean 'gmm'"),
        ({"workload": "gmm", "rows": 5}, "rows does not apply to a standard workload"),
        ({"workload": "gmm", "dtype": "float32"}, "defined in float64"),
        ({"workload": "gmm", "mode": "tuned"}, "Only a step has a tuned mode"),
        ({"model": [trigrad.Linear(), "linear"]}, "Two models"),
    ],
)
def test_bad_options_are_refused_before_any_work(options, message):
    with pytest.raises(trigrad.InputError, match=message):
        benchmark(**options)


@pytest.mark.slow
def test_a_scripts_function_compiles_with_its_global_variables(tmp_path):
    """Its JAX version also holds float64 data, which must reach each process unrounded."""
    (tmp_path / "script.py").write_text(
        "import jax, numpy as np, trigrad\n"
        "jax.config.update('jax_enable_x64', True)\n"
        "SCALE, HELD = 0.1, jax.numpy.array(0.1)\n"
        "def f(p, *, xp): return SCALE * xp.sum(p['w'] ** 3)\n"
        "def g(p): return HELD * (p['w'] ** 3).sum()\n"
        "objective = trigrad.Objective(f, {'w': np.ones(3)}, jax=g)\n"
        "trigrad.benchmark(objective, of='value', mode='compiled', processes=1).save('r.json')\n"
    )
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    cells = load_benchmark(tmp_path / "r.json").cells
    assert [(cell.status, cell.reason) for cell in cells] == [("ok", "")] * 2
