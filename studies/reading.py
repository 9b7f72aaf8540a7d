"""Time `load_dataset` beside a bare `pandas.read_csv`: python -m studies.reading [MB ...]"""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil

from trigrad.core.support.timing import seconds
from trigrad.tables.load import load_dataset

_REPEATS = 7


def write_table(path: Path, megabytes: int, *, mixed: bool) -> None:
    """Write 20 columns of numbers; `mixed` adds a date, a category and 1% of missing targets."""
    rng, rows = np.random.default_rng(0), 20_000
    frame = pd.DataFrame(rng.normal(100, 50, (rows, 20)).round(6)).add_prefix("c")
    if mixed:
        frame.insert(0, "day", pd.date_range("1970-01-01", periods=rows))
        frame.insert(1, "region", rng.choice(["north", "south", "east", "west"], rows))
        frame.loc[rng.random(rows) < 0.01, "c19"] = np.nan
    header, _, body = frame.to_csv(index=False).partition("\n")
    with path.open("w", newline="") as file:
        file.write(header + "\n")
        file.writelines([body] * max(1, round(megabytes * 1e6 / len(body))))


def measure(read: Callable[[Path], object], path: Path) -> tuple[float, float]:
    """Return the seconds taken, and the megabytes by which the process grew at its peak."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.01):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    try:
        taken = seconds(lambda: read(path))
    finally:
        done.set()
    return taken, (max(sizes) - sizes[0]) / 1e6


def compare_readers(path: Path) -> str:
    """Report the best of several alternating runs."""
    runs = {pd.read_csv: [], load_dataset: []}
    # A fresh process for each run, so that none inherits another's memory.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for _ in range(_REPEATS):
            for read, results in runs.items():
                results.append(pool.submit(measure, read, path).result())
    (bare, bare_size), (ours, our_size) = (
        map(min, zip(*results, strict=True)) for results in runs.values()
    )
    return (
        f"pandas {bare:.2f} s, {bare_size:.0f} MB; "
        f"trigrad {ours:.2f} s, {our_size:.0f} MB; {ours / bare:.2f}x the time"
    )


def main(sizes: list[int]) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for megabytes in sizes:
            for mixed in (False, True):
                write_table(path, megabytes, mixed=mixed)
                print(f"{megabytes} MB, {'mixed' if mixed else 'numbers'}: {compare_readers(path)}")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [50, 500])
