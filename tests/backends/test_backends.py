import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from threading import Thread

import jax
import numpy as np
import pytest
import threadpoolctl
import torch
from numpy.testing import assert_allclose

import trigrad
from trigrad.core.support.threads import blas_threads
from trigrad.fitting.options import Options
from trigrad.fitting.prepare import make_problem


def central_differences(f, x, h=1e-5):
    return np.array([(f(x + step) - f(x - step)) / (2 * h) for step in h * np.eye(len(x))])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    ("backend", "mode"),
    [*product(["numpy", "torch", "jax"], ["plain", "tuned"]), ("jax", "compiled")],
)
def test_every_model_backend_mode_and_dtype(model, backend, mode, dtype, data_for):
    X, y = data_for(model)
    l2 = 0.5 if model.target else 0
    trainer = trigrad.make_trainer(backend, model, X, y, mode=mode, dtype=dtype, l2=l2)
    exact = trigrad.make_trainer("numpy", model, X, y, mode="plain", l2=l2)
    theta = exact.initial_theta() + np.random.default_rng(0).normal(0, 0.1, exact.size)
    tolerance = 1e-8 if dtype == "float64" else 1e-5  # the differences' error, or float32's

    gradient = trainer.gradient(theta)
    assert_allclose(gradient, central_differences(exact.loss, theta), atol=tolerance)
    assert trainer.loss(theta) == pytest.approx(exact.loss(theta), abs=tolerance)
    end = trainer.run(theta, 0.05, 10)
    assert np.array_equal(end, trainer.run(theta, lr=0.05, steps=10))
    for _ in range(10):
        theta = theta - 0.05 * exact.gradient(theta)
    assert_allclose(end, theta, atol=tolerance)
    assert gradient.dtype == end.dtype == dtype
    assert end.flags.writeable


def test_many_uneven_blocks_give_the_whole_gradient(model, backend, data_for):
    X, y = data_for(model, rows=220_001, columns=28)
    tuned = trigrad.make_trainer(backend, model, X, y, threads=3)
    plain = trigrad.make_trainer("numpy", model, X, y, mode="plain")
    theta = plain.initial_theta() + 0.1
    assert tuned.longest_sum < len(X)
    assert tuned.loss(theta) == pytest.approx(plain.loss(theta), rel=1e-12)
    assert_allclose(tuned.gradient(theta), plain.gradient(theta), atol=1e-12)
    assert_allclose(tuned.run(theta, 0.05, 3), plain.run(theta, 0.05, 3), atol=1e-12)
    assert np.array_equal(tuned.run(theta, 0.05, 3), tuned.run(theta, 0.05, 3))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("c++"), reason="torch.compile needs a C++ compiler")
def test_compiled_torch_agrees(data_for):
    X, y = data_for(trigrad.Logistic())
    options = {"model": "logistic", "l2": 1, "steps": 20, "optimizer": "adam", "timed": False}
    result = trigrad.compare(X, y, backends=["numpy", "torch"], mode="compiled", **options)
    assert result.agree
    assert result.fits["torch"].mode == "compiled"


@pytest.mark.parametrize("mode", ["plain", "tuned"])
def test_a_trainer_keeps_its_own_copy_of_the_data(backend, mode):
    X, y, theta = np.array([[1.0], [3.0]]), np.array([2.0, 2.0]), np.zeros(1)
    trainer = trigrad.make_trainer(backend, "linear", X, y, mode=mode, intercept=False)
    X[:], y[:] = 0, 0
    assert trainer.run(theta, 0.125, 1).tolist() == [0.5]
    assert theta.tolist() == [0]


@pytest.mark.parametrize("mode", ["plain", "tuned"])
@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_torch_works_where_the_caller_turned_autograd_off(six_houses, context, mode):
    with context():
        fit = trigrad.fit(*six_houses, backend="torch", mode=mode)
        assert not torch.is_grad_enabled()
    assert fit.coefficients[1] == pytest.approx(200)


def test_the_callers_framework_settings_do_not_change_a_gradient(data_for):
    model = trigrad.MLP()
    X, y = data_for(model)
    with torch.autocast("cpu"), jax.numpy_rank_promotion("raise"), jax.transfer_guard("disallow"):
        assert trigrad.compare(X, y, model=model, dtype="float32", steps=3, timed=False).agree


def settings():
    pools = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    return pools, torch.get_num_threads(), jax.config.jax_enable_x64, np.geterr()


def test_fits_in_threads_match_fits_in_turn_and_leave_no_trace(data_for):
    X, y = data_for(trigrad.Linear(), rows=40_000, columns=10)
    jobs = [
        {"backend": backend, "mode": mode, "threads": threads}
        for backend in ("numpy", "torch", "jax")
        for mode, threads in (("tuned", None), ("plain", None), ("plain", 1))
    ]

    def run(job):
        return trigrad.fit(X, y, steps=20, **job).theta

    before = settings()
    in_turn = [run(job) for job in jobs]
    with ThreadPoolExecutor(3) as pool:
        at_once = list(pool.map(run, jobs))
    assert np.array_equal(in_turn, at_once)
    assert settings() == before


def test_a_fit_that_waits_for_its_thread_count_holds_up_no_other(six_houses):
    waiting, running = (make_problem(*six_houses, None, Options(), {}) for _ in range(2))

    def run():
        with blas_threads(2):
            Thread(target=lambda: waiting.top_curvature, daemon=True).start()  # wants one thread
            time.sleep(0.1)
            curvatures.append(running.top_curvature)

    curvatures, thread = [], Thread(target=run, daemon=True)
    thread.start()
    thread.join(30)
    assert curvatures == [pytest.approx(1)]  # one z-scored feature


def test_ctrl_c_returns_the_result_so_far(six_houses):
    def interrupt(name, done, total):
        if done == 50:
            raise KeyboardInterrupt

    with pytest.warns(UserWarning, match="Interrupted"):
        fit = trigrad.fit(*six_houses, lr=0.01, steps=1000, progress=interrupt)
    assert (fit.status, fit.steps) == ("not_converged", 49)
    assert fit.theta[0] == pytest.approx(350_000 * (1 - 0.99**49))
    assert trigrad.compare(*six_houses, lr=0.01, progress=interrupt).verdict == "interrupted"


def python(code, folder):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=folder)


def test_help_and_a_numpy_fit_import_no_framework(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,2\n2,5\n3,6\n")
    code = """
import sys
from trigrad.cli.main import app
app(["--help"], standalone_mode=False)
assert "numpy" not in sys.modules
app(["fit", "t.csv"], standalone_mode=False)
assert not {"torch", "jax"} & set(sys.modules)
"""
    done = python(code, tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("command", ["compare", "explain", "lesson"])
def test_without_the_frameworks_a_command_says_what_to_install(tmp_path, command):
    code = """
import sys
sys.modules.update(torch=None, jax=None)
from trigrad.cli.main import main
sys.argv[1:] = [COMMAND]
main()
"""
    done = python(code.replace("COMMAND", repr(command)), tmp_path)
    assert done.returncode == 2
    assert "pip install torch" in done.stderr
    assert "pip install jax" in done.stderr or command != "compare"
