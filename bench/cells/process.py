"""A cell's process, as the harness sees it: it may answer, crash, hang or fill the memory."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryFile
from threading import Thread
from time import monotonic
from typing import Any

from ...core.support.memory import available_memory
from ...core.support.processes import child_environment, stop_with_descendants
from ..results import CellStatus, Workload
from ..subjects.copying import import_path
from . import worker

SPARE_BYTES = 200 * 10**6  # with less than this free, the system is about to kill something


class CellFailure(Exception):
    """A cell that gets no speed, and why."""

    def __init__(self, status: CellStatus, reason: str) -> None:
        self.status: CellStatus = status
        self.reason = reason


class Unavailable(CellFailure):
    """A framework or compiler that is missing, and so will be in every other cell too."""


class CellProcess:
    """A fresh interpreter. Unlike multiprocessing, it never runs the caller's script again."""

    def __init__(self, workload: Workload, scratch: Path) -> None:
        environment = child_environment(workload.threads) | {
            "PYTHONPATH": os.pathsep.join(import_path()),
            # From the outset, or JAX would round the arrays in a user's code as it loads them.
            "JAX_ENABLE_X64": str(workload.dtype == "float64"),
            # No kernel from an earlier run may pass for a quick compile.
            "JAX_ENABLE_COMPILATION_CACHE": "false",
            "TORCHINDUCTOR_CACHE_DIR": str(scratch / "inductor"),
        }
        self._log = TemporaryFile(dir=scratch)  # noqa: SIM115 (closed by `stop`)
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", worker.__name__, str(workload.threads), str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the harness, which then stops its children
        )
        self._replies: SimpleQueue[tuple[Any, Any]] = SimpleQueue()
        Thread(target=self._read, daemon=True).start()

    def ask(self, timeout: float, method: str, *arguments: object) -> Any:
        self.send(method, *arguments)
        return self.receive(timeout)

    def send(self, method: str, *arguments: object) -> None:
        assert self._child.stdin
        with suppress(OSError):  # if it has died, `receive` says how
            pickle.dump((method, arguments), self._child.stdin)
            self._child.stdin.flush()

    def receive(self, timeout: float) -> Any:
        deadline = monotonic() + timeout
        while monotonic() < deadline:
            try:
                status, answer = self._replies.get(timeout=0.25)
            except Empty:
                if self._child.poll() is not None:
                    raise CellFailure("crashed", self._cause_of_death()) from None
                if available_memory() < SPARE_BYTES:
                    raise CellFailure(
                        "out of memory", "It was stopped as the memory ran out."
                    ) from None
                continue
            if status != "ok":
                raise (Unavailable if status == "skipped" else CellFailure)(status, answer)
            return answer
        raise CellFailure(
            "timed out", f"No answer in {timeout:g} s. If it is slow, raise the timeout."
        )

    def stop(self) -> None:
        if self._log.closed:
            return
        stop_with_descendants(self._child)
        for file in (self._child.stdin, self._log):
            with suppress(OSError):
                file.close()  # pyright: ignore[reportOptionalMemberAccess]

    def _read(self) -> None:
        assert self._child.stdout
        with self._child.stdout as pipe, suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                self._replies.put(pickle.load(pipe))

    def _cause_of_death(self) -> str:
        code = self._child.returncode
        how = f"exit status {code}" if code >= 0 else f"signal {-code} ({signal.strsignal(-code)})"
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - 500, 0))
        said = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        return " ".join([f"Its process ended with {how}.", *said])
