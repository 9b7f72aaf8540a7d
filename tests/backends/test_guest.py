"""trigrad runs in the caller's process. It works there or says why not, and leaves no trace."""

import gc
import os
import subprocess
import sys
import threading
import weakref

import jax
import numpy as np
import pytest
import torch

import trigrad

LINE = [1.0, 2, 3, 4], [2.0, 4, 6, 8]


def python(code, **environment):
    command, env = [sys.executable, "-W", "ignore", "-c", code], os.environ | environment
    done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("mode", ["plain", "tuned"])
@pytest.mark.parametrize("transform", [jax.jit, jax.grad, jax.vmap])
def test_a_jax_fit_inside_the_callers_own_transformation(transform, mode):
    def scaled(a):
        return a * trigrad.fit(*LINE, backend="jax", mode=mode).coefficients[1]

    assert transform(scaled)(np.ones(1) if transform is jax.vmap else 1.0) == pytest.approx(2)


def test_traced_data_is_refused():
    with pytest.raises(trigrad.InputError):
        jax.jit(lambda X: trigrad.fit(X, LINE[1], backend="jax").loss)(np.arange(4.0))


FORK = """
import os, jax
{early}
jax.jit(lambda x: x + 1)(1.0)
if os.fork() == 0:
    import trigrad
    try:
        trigrad.fit([1, 2, 3], [2, 4, 7], backend="jax")
    except trigrad.MissingFramework as error:
        print(error, trigrad.fit([1, 2, 3], [2, 4, 7]).status, flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("early", ["import trigrad", ""])
def test_after_a_fork_jax_is_refused_and_numpy_works(early):
    printed = python(FORK.format(early=early))
    assert "spawn" in printed
    assert printed.endswith("converged\n")


def test_jax_without_a_cpu_platform_names_the_setting():
    code = """
import trigrad
try:
    trigrad.fit([1, 2, 3], [2, 4, 7], backend="jax")
except trigrad.MissingFramework as error:
    print(error)
"""
    assert "Add cpu to JAX_PLATFORMS" in python(code, JAX_PLATFORMS="cuda")


def test_pytorchs_thread_count_is_set_and_restored_in_each_thread():
    trainer = trigrad.make_trainer("torch", "linear", *LINE, threads=3)
    before, seen = torch.get_num_threads(), {}

    def newcomer():
        seen["on arrival"] = torch.get_num_threads()
        with trainer.settings():
            seen["inside"] = torch.get_num_threads()
        seen["after"] = torch.get_num_threads()

    def in_a_new_thread():
        (thread := threading.Thread(target=newcomer)).start()
        thread.join()
        return dict(seen)

    alone = in_a_new_thread()
    with trainer.settings():
        assert in_a_new_thread() == alone
    assert (alone["inside"], alone["after"]) == (3, alone["on arrival"])
    assert torch.get_num_threads() == before


@pytest.mark.parametrize(
    "call",
    [trigrad.fit, trigrad.compare, trigrad.benchmark, trigrad.lesson, trigrad.explain],
    ids=lambda call: call.__name__,
)
def test_an_unknown_keyword_is_named(call):
    with pytest.raises(trigrad.InputError, match=r"no keyword 'targets'\. Did you mean 'target'"):
        call(*LINE, targets="y")
    with pytest.raises(trigrad.InputError, match="no keyword 'thread'"):
        trigrad.make_trainer("numpy", "linear", *LINE, thread=1)


@pytest.mark.parametrize("mode", ["plain", "tuned"])
def test_a_trainers_copy_of_the_data_is_freed_with_it(no_cache, backend, mode, data_for):
    trainer = trigrad.make_trainer(backend, "linear", *data_for(trigrad.Linear(), 9000), mode=mode)
    trainer.run(trainer.initial_theta(), 0.1, 2)
    gc.disable()
    try:
        remembered = weakref.ref(trainer)
        del trainer
        assert remembered() is None
    finally:
        gc.enable()
