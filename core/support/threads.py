"""Our own worker threads, and a guard on the threads of the BLAS library."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def deal(items: Sequence[Item], workers: int) -> list[Sequence[Item]]:
    """Cut items into at most `workers` runs of nearly equal length."""
    count = min(workers, len(items))
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]


def in_parallel(work: Callable[[Item], Result], shares: Sequence[Item]) -> list[Result]:
    """Return work(share) for each share, in order. The calling thread takes the first."""
    others = [_pool(os.getpid()).submit(copy_context().run, work, share) for share in shares[1:]]
    try:
        return [work(shares[0]), *(other.result() for other in others)]
    except BaseException:
        wait(others)
        raise


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process: a forked child inherits no threads."""
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="trigrad")


class SharedLimit:
    """Hold a process-wide thread count, and put it back when the last holder leaves.

    The count changes the order of sums, so a thread that wants another count waits its turn.
    Nested holds in one thread keep the outer count.
    """

    def __init__(self, impose: Callable[[int], Callable[[], Any]]) -> None:
        self._impose = impose  # sets the count and returns how to undo that
        self._turn = threading.Condition()
        self._holders: set[int] = set()
        self._count: int | None = None
        self._undo: Callable[[], Any] | None = None

    @contextmanager
    def __call__(self, count: int | None) -> Iterator[None]:
        """Hold `count` threads; None holds the count as it was found."""
        me = threading.get_ident()
        if me in self._holders:
            yield
            return
        try:
            with self._turn:
                self._turn.wait_for(lambda: not self._holders or self._count == count)
                if not self._holders:
                    self._count, self._undo = count, self._impose(count) if count else None
                self._holders.add(me)
            yield
        finally:
            with self._turn:
                self._holders.discard(me)
                if not self._holders and self._undo:
                    self._undo()
                    self._undo = None
                self._turn.notify_all()


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _limit_blas(count: int) -> Callable[[], Any]:
    found = [(library, library.get_num_threads()) for library in _blas_libraries()]
    for library, _ in found:
        library.set_num_threads(count)
    return lambda: [library.set_num_threads(threads) for library, threads in found]


blas_threads = SharedLimit(_limit_blas)
