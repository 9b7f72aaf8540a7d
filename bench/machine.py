"""The conditions of a measurement: the hardware, the libraries, the memory really used."""

import platform
import re
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil
from threadpoolctl import threadpool_info

from ..core.support.memory import total_memory
from ..core.support.threads import available_cores


def describe_machine() -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for package in ("trigrad", "numpy", "torch", "jax"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return {
        "cpu": _from_proc("cpuinfo", "model name") or platform.processor() or platform.machine(),
        "cores": available_cores(),
        "memory_bytes": total_memory(),
        "system": f"{platform.system()} {platform.machine()}",
        "versions": versions,
    }


def kernels() -> str:
    """Name the library that multiplies matrices for the framework which this process imported."""
    if torch := sys.modules.get("torch"):  # its BLAS is linked in, where threadpoolctl cannot see
        blas = re.search(r"BLAS_INFO=(\w+)", torch.__config__.show())
        return f"{blas[1] if blas else 'unknown BLAS'} ({torch.backends.cpu.get_cpu_capability()})"
    if jaxlib := sys.modules.get("jaxlib"):
        return f"XLA (jaxlib {jaxlib.__version__})"
    names = [
        f"{blas['internal_api']} {blas['version']} ({blas.get('architecture', 'unknown kernel')})"
        for blas in threadpool_info()
        if blas["user_api"] == "blas"
    ]
    return ", ".join(names) or "unknown BLAS"


def peak_bytes() -> int:
    """Return the most memory that this process has held."""
    if kilobytes := _from_proc("self/status", "VmHWM"):  # Linux's ru_maxrss includes the parent's
        return 1024 * int(kilobytes.split()[0])
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # in bytes, on macOS


def _from_proc(file: str, key: str) -> str | None:
    with suppress(OSError):
        found = re.search(rf"(?m)^{key}\s*:\s*(.+)", Path("/proc", file).read_text())
        return found[1] if found else None
    return None
