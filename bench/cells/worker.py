"""The program of a cell's process: answer the harness's requests until it goes away.

Nothing heavy is imported at the top, because imports are timed and must follow the pinning.
"""

import os
import pickle
import sys
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from time import perf_counter
from typing import IO, Any, NoReturn

import psutil

from ...core.support.errors import MissingFramework, TrigradError
from ...core.support.usercode import blame


def forward(pipe: IO[bytes], messages: SimpleQueue[Any]) -> None:
    """Put each message from the pipe on the queue, until its other end closes."""
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(pipe))


def kill_descendants(process: psutil.Process) -> None:
    """A compiler, or a backend's own workers, must not outlive the cell."""
    with suppress(psutil.Error):
        for child in process.children(recursive=True):
            with suppress(psutil.Error):
                child.kill()


def serve(threads: int) -> NoReturn:
    me, requests = psutil.Process(), SimpleQueue()
    if hasattr(me, "cpu_affinity"):  # the one limit that no library can ignore
        me.cpu_affinity(me.cpu_affinity()[:threads])
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a user's print goes to the log, not into the replies

    def listen() -> None:
        forward(os.fdopen(os.dup(0), "rb"), requests)
        kill_descendants(me)  # the harness is gone, perhaps killed: stop even a step that hangs
        os._exit(0)

    Thread(target=listen, daemon=True).start()
    launched = perf_counter()
    from ...core.support.timing import wait_until_idle
    from .measure import CellRunner

    runner = CellRunner(launched)
    while True:
        method, arguments = requests.get()
        try:
            reply = "ok", getattr(runner, method)(*arguments)
        except Exception as error:
            reply = _failure(error)
        wait_until_idle()
        pickle.dump(reply, replies)
        replies.flush()


def _failure(error: Exception) -> tuple[str, str]:
    if isinstance(error, MissingFramework):
        return "skipped", str(error)
    reason = str(error) if isinstance(error, TrigradError) else blame(error, None)
    # PyTorch and XLA each raise a RuntimeError of their own.
    signs = ("MemoryError", "can't allocate memory", "RESOURCE_EXHAUSTED")
    return "out of memory" if any(sign in reason for sign in signs) else "crashed", reason


if __name__ == "__main__":
    serve(int(sys.argv[1]))
