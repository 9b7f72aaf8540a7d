"""Run a program that may never end, or may take all the memory."""

import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from time import monotonic

import psutil

from ...core.support.processes import child_environment, kill, stop_with_descendants

POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Limits:
    seconds: float  # of processor time, which a busy machine does not use up
    gigabytes: float  # really in use: a cap on address space would stop PyTorch from loading

    @property
    def deadline(self) -> float:
        """On the clock, for a program that only waits."""
        return 2 * self.seconds

    def run(self, command: list[str], stdin: Path, cancelled: Event) -> str:
        """Run it until it ends or must be stopped, and say which."""
        with stdin.open("rb") as given:
            process = subprocess.Popen(
                command,
                stdin=given,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=child_environment(1) | {"MPLBACKEND": "Agg", "PYTHONUTF8": "1"},
                start_new_session=True,
            )
        family, began = [psutil.Process(process.pid)], monotonic()
        try:
            while not cancelled.wait(POLL_SECONDS) and process.poll() is None:
                with suppress(psutil.Error):  # one of them has just ended
                    family = [family[0], *family[0].children(recursive=True)]
                    if sum(each.memory_info().rss for each in family) > 1e9 * self.gigabytes:
                        return f"It was stopped for using over {self.gigabytes:g} GB of memory."
                    if sum(sum(each.cpu_times()[:2]) for each in family) > self.seconds:
                        return f"It was stopped after {self.seconds:g} s. Is there an endless loop?"
                if monotonic() - began > self.deadline:
                    return f"It was stopped after {self.deadline:g} s. Is it waiting for ever?"
            return f"It ended Python before it was marked, with exit status {process.poll()}."
        finally:
            stop_with_descendants(process)
            kill(family)  # any that left its group, and has outlived it
