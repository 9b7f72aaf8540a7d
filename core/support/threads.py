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

from .cgroups import cpu_quotas

Item = TypeVar("Item")
Result = TypeVar("Result")
FoundCounts = list[tuple[Any, int]]  # BLAS libraries, each with the thread count that it had


def available_cores() -> int:
    """Return how many cores this process may use, within any quota of its container."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *cpu_quotas()])


def partition(items: Sequence[Item], workers: int) -> list[Sequence[Item]]:
    """Cut items into at most `workers` runs of nearly equal length."""
    count = min(workers, len(items))
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]


def in_parallel(work: Callable[[Item], Result], shards: Sequence[Item]) -> list[Result]:
    """Return work(shard) for each shard, in order. The calling thread takes the first."""
    task = blas_threads.passed_on(work)
    others = [_pool(os.getpid()).submit(copy_context().run, task, shard) for shard in shards[1:]]
    try:
        return [work(shards[0]), *(other.result() for other in others)]
    except BaseException:
        wait(others)
        raise


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process: a forked child inherits no threads."""
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="trigrad")


class BlasThreads:
    """Hold BLAS to a number of threads, and put back the number that it had.

    The count changes the order of sums, and most libraries have one count for the whole process.
    So threads that want the same count hold it together, and one that wants another waits until
    they have all left. Nested holds in one thread keep the outer count.
    """

    def __init__(self) -> None:
        self._turn = threading.Condition()
        self._holders: set[int] = set()
        self._workers: set[int] = set()  # threads that work under another's hold
        self._count: int | None = None
        self._found: FoundCounts = []

    @contextmanager
    def __call__(self, count: int | None) -> Iterator[None]:
        """Hold `count` threads. None keeps the library's own count, within any CPU quota."""
        if self._is_held_here():
            yield
            return
        me, (process_wide, per_thread) = threading.get_ident(), _blas_libraries()
        found_here: FoundCounts = []
        try:
            with self._turn:
                while self._holders and self._count != count:
                    self._turn.wait()
                if not self._holders:
                    self._count = count
                    _set_counts(process_wide, count, self._found)
                self._holders.add(me)
            _set_counts(per_thread, count, found_here)
            yield
        finally:
            with self._turn:
                self._holders.discard(me)
                if not self._holders:
                    _restore_counts(self._found)
                    self._turn.notify_all()
            _restore_counts(found_here)

    def passed_on(self, work: Callable[[Item], Result]) -> Callable[[Item], Result]:
        """Return `work` for another thread to run under the calling thread's hold, if any."""
        if not self._is_held_here():
            return work
        count, (_, per_thread) = self._count, _blas_libraries()

        def under_the_hold(item: Item) -> Result:
            me, found_here = threading.get_ident(), []
            try:
                self._workers.add(me)
                _set_counts(per_thread, count, found_here)
                return work(item)
            finally:
                _restore_counts(found_here)
                self._workers.discard(me)

        return under_the_hold

    def after_fork(self) -> None:
        """Only the forking thread lives on in the child: no other will ever release anything."""
        self._turn = threading.Condition()
        self._holders &= {threading.get_ident()}
        self._workers.clear()
        if not self._holders:
            _restore_counts(self._found)

    def _is_held_here(self) -> bool:
        me = threading.get_ident()
        return me in self._holders or me in self._workers


blas_threads = BlasThreads()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=blas_threads.after_fork)


@cache
def _blas_libraries() -> tuple[list[Any], list[Any]]:
    """Return the libraries that have one count for the process, and those with one per thread."""
    process_wide, per_thread = [], []
    for library in ThreadpoolController().select(user_api="blas").lib_controllers:
        api, layer = library.internal_api, getattr(library, "threading_layer", None)
        is_per_thread = api == "mkl" or (api, layer) == ("openblas", "openmp")
        (per_thread if is_per_thread else process_wide).append(library)
    return process_wide, per_thread


def _set_counts(libraries: list[Any], count: int | None, found: FoundCounts) -> None:
    """Note each count in `found` before changing it, so that an interrupt loses none."""
    for library in libraries:
        before = library.get_num_threads()
        if (wanted := count or min([before, *cpu_quotas()])) != before:
            found.append((library, before))
            _set_count(library, wanted)


def _restore_counts(found: FoundCounts) -> None:
    for library, count in found:
        _set_count(library, count)
    found.clear()


def _set_count(library: Any, count: int) -> None:
    # threadpoolctl's public setter gives OpenBLAS to the first thread that calls it, and silently
    # ignores all others. Through it, either our count or the caller's own limits would be lost.
    getattr(library, "_real_set_num_threads", library.set_num_threads)(count)
