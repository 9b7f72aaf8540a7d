"""BLAS's thread count is as asked during a fit, and is the caller's again afterwards."""

import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import trigrad
from trigrad.core.support import threads
from trigrad.core.support.threads import blas_threads, in_parallel

PATIENCE = 30  # seconds, after which a wait counts as a hang


@pytest.fixture
def count(monkeypatch):
    """Return a function that reads BLAS's thread count."""
    monkeypatch.setattr(threads, "cpu_quotas", list)
    process_wide, _ = threads._blas_libraries()
    if not process_wide:
        pytest.skip("this BLAS has no count for the whole process")
    return process_wide[0].get_num_threads


@pytest.fixture
def pool():
    """One thread, which stays alive between jobs."""
    with ThreadPoolExecutor(1) as pool:
        yield pool


@contextmanager
def held_in(pool, wanted):
    entered, leave = threading.Event(), threading.Event()

    def hold():
        with blas_threads(wanted):
            entered.set()
            leave.wait(PATIENCE)

    holder = pool.submit(hold)
    assert entered.wait(PATIENCE)
    try:
        yield
    finally:
        leave.set()
        holder.result()


def count_under(wanted, count):
    with blas_threads(wanted):
        return count()


def test_the_callers_limits_work_after_a_hold_in_another_thread(count, pool):
    other = count() + 1
    assert pool.submit(count_under, other, count).result() == other
    with threadpool_limits(other, "blas"):
        assert count() == other


def test_a_hold_works_inside_the_callers_limits_and_leaves_them_in_force(count, pool):
    with threadpool_limits(3, "blas"):
        assert pool.submit(count_under, 1, count).result() == count_under(1, count) == 1
        assert count() == count_under(None, count) == 3
        pool.submit(threadpool_limits, 1, "blas").result()  # ignored: this thread is in control
        assert count() == 3


def test_the_last_to_leave_restores_the_count(count, pool):
    before = count()
    with held_in(pool, before + 1):
        assert count_under(before + 1, count) == count() == before + 1
    assert count() == before


def test_a_thread_that_wants_another_count_waits_its_turn(count, pool):
    with blas_threads(3):
        waiting = pool.submit(count_under, 1, count)
        with pytest.raises(TimeoutError):
            waiting.result(0.05)
        assert count() == 3
    assert waiting.result(PATIENCE) == 1


def test_theta_has_the_same_bits_in_any_thread(pool):
    X = np.random.default_rng(0).normal(size=(30_011, 60))

    def fit():
        return trigrad.fit(X, X.sum(axis=1), steps=5, threads=1, mode="plain").theta.tobytes()

    with threadpool_limits(2, "blas"):
        assert fit() == pool.submit(fit).result()


def test_workers_share_their_callers_hold_and_never_wait_for_it(count):
    with blas_threads(3):
        assert in_parallel(lambda wanted: count_under(wanted, count), [1, 1, None]) == [3, 3, 3]


def test_an_error_releases_the_hold(count):
    before = count()
    with pytest.raises(KeyboardInterrupt), blas_threads(before + 1):
        raise KeyboardInterrupt
    assert count() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_wait_for_its_parents_threads(count, pool):
    before = count()

    def in_child():
        assert count() == before
        with blas_threads(1):
            assert in_parallel(lambda _: count(), [0, 1]) == [1, 1]

    child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
    with held_in(pool, before + 1):
        child.start()
    child.join(PATIENCE)
    child.kill()
    assert child.exitcode == 0


def test_a_count_per_thread_is_set_and_restored_in_each_thread(monkeypatch, pool):
    class LikeMKL(threading.local):
        count = 8

        def get_num_threads(self):
            return self.count

        def set_num_threads(self, count):
            self.count = count

    library = LikeMKL()
    monkeypatch.setattr(threads, "_blas_libraries", lambda: ([], [library]))
    with held_in(pool, 1), blas_threads(1):
        assert in_parallel(lambda _: library.count, [0, 1, 2]) == [1, 1, 1]
    assert pool.submit(library.get_num_threads).result() == 8
    assert in_parallel(lambda _: library.count, [0, 1, 2]) == [8, 8, 8]


def test_a_cpu_quota_lowers_the_default_but_not_a_count_that_was_asked_for(count, monkeypatch):
    monkeypatch.setattr(threads, "cpu_quotas", lambda: [2])
    with threadpool_limits(4, "blas"):
        assert [count_under(None, count), count_under(3, count), count()] == [2, 3, 4]
