"""Limit a child process's threads, and leave nothing of it running."""

import os
import signal
from collections.abc import Iterable
from contextlib import suppress
from subprocess import Popen

import psutil

THREAD_LIMITS = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("PJRT_NPROC", "NPROC"),  # XLA reads none of the others
)


def child_environment(threads: int) -> dict[str, str]:
    """Return this process's environment, with every library on so many threads of the CPU."""
    return os.environ | dict.fromkeys(THREAD_LIMITS, str(threads)) | {"JAX_PLATFORMS": "cpu"}


def descendants(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return psutil.Process(pid).children(recursive=True)
    return []


def kill(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):  # it has just ended
            process.kill()


def stop_with_descendants(child: Popen[bytes]) -> None:
    """Kill a child that was given `start_new_session`, and any compiler or worker of its own."""
    if child.poll() is None:
        kill(descendants(child.pid))
        child.kill()
    if hasattr(os, "killpg"):  # the orphans of a child that has ended are still in its group
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()
