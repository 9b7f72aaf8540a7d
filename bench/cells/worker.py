"""The program of a cell's process: answer the harness's requests until it goes away.

Nothing heavy is imported at the top, because imports are timed and must follow the pinning.
"""

import os
import pickle
import sys
from contextlib import suppress
from threading import Thread
from time import perf_counter, sleep
from typing import NoReturn

import psutil

from ...core.support.errors import MissingFramework, TrigradError
from ...core.support.processes import descendants, kill
from ...core.support.usercode import blame


def serve(threads: int, harness: psutil.Process) -> NoReturn:
    me = psutil.Process()
    if hasattr(me, "cpu_affinity"):  # the one limit that no library can ignore
        me.cpu_affinity(me.cpu_affinity()[:threads])
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # a user's code can read no request,
    os.dup2(2, 1)  # and its print goes to the log, not into the replies

    def leave() -> NoReturn:
        kill(descendants(me.pid))  # a compiler, or a backend's own workers
        os._exit(0)

    def watch() -> None:
        """If the harness is killed, stop even a step that hangs.

        This must not wait on the pipe: on Windows, that would hang the import of NumPy.
        """
        with suppress(psutil.Error):
            while harness.is_running() and harness.status() != psutil.STATUS_ZOMBIE:
                sleep(0.5)
        leave()

    Thread(target=watch, daemon=True).start()
    launched = perf_counter()
    from ...core.support.timing import wait_until_idle
    from .measure import CellRunner

    runner = CellRunner(launched)
    while requests.peek(1):
        method, arguments = pickle.load(requests)
        try:
            reply = "ok", getattr(runner, method)(*arguments)
        except Exception as error:
            reply = _failure(error)
        wait_until_idle()
        pickle.dump(reply, replies)
        replies.flush()
    leave()


def _failure(error: Exception) -> tuple[str, str]:
    if isinstance(error, MissingFramework):
        return "skipped", str(error)
    reason = str(error) if isinstance(error, TrigradError) else blame(error, None)
    # PyTorch and XLA each raise a RuntimeError of their own.
    signs = ("MemoryError", "can't allocate memory", "RESOURCE_EXHAUSTED")
    return "out of memory" if any(sign in reason for sign in signs) else "crashed", reason


if __name__ == "__main__":
    serve(int(sys.argv[1]), psutil.Process(int(sys.argv[2])))
