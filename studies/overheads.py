"""What a whole fit costs, beyond its steps: python -m studies.overheads [PART ...]"""

import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from time import perf_counter
from typing import Annotated, Any
from unittest.mock import patch

import numpy as np
import psutil
import typer

from trigrad.backends.registry import MODES, find_backend
from trigrad.bench.machine import peak_bytes
from trigrad.bench.speedup import chosen, run_script
from trigrad.bench.synthetic import Shape, benchmark_model, synthetic
from trigrad.core.models import MODELS
from trigrad.core.support.errors import MissingFramework
from trigrad.core.support.memory import give_back_freed_memory
from trigrad.core.support.timing import interleaved, repeated, seconds
from trigrad.fitting.fit import fit, make_trainer
from trigrad.verify.compare import compare
from trigrad.verify.crosscheck import CrossCheck

SAMPLES = 3


def against_sklearn(shape: Shape, models: list[str]) -> Iterator[str]:
    """Time `fit` with its defaults, from the caller's arrays to the coefficients."""
    try:
        from sklearn.linear_model import LinearRegression, LogisticRegression
    except ImportError as error:
        raise MissingFramework("This part needs a peer: pip install scikit-learn") from error

    solvers = {"linear": LinearRegression(), "logistic": LogisticRegression(C=np.inf)}
    for name in (name for name in models if name in solvers):
        X, y = synthetic(benchmark_model(name), shape)
        solver, result = solvers[name], fit(X, y, model=name)
        ours, theirs = _time_pair(partial(fit, X, y, model=name), partial(solver.fit, X, y))
        expected = np.append(solver.intercept_, solver.coef_)
        gap = np.abs(result.coefficients - expected).max() / np.abs(expected).max()
        yield (
            f"{name}: {ours:.3f} s ({result.status}, {result.steps} steps) against scikit-learn's "
            f"{theirs:.3f} s, {theirs / ours:.2f}x the speed; coefficients differ by {gap:.0e}"
        )


def memory(shape: Shape, models: list[str]) -> Iterator[str]:
    """Measure each fit in a process of its own, since a peak is never forgotten."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in models:
            peaks = {b: pool.submit(_added_memory, name, shape, b).result() for b in MODES}
            yield f"{name}: " + ", ".join(
                f"{backend} {peak:.2f}x X (and {loaded / 1e6:.0f} MB on first use)"
                for backend, (peak, loaded) in peaks.items()
            )


def _added_memory(name: str, shape: Shape, backend: str) -> tuple[float, int]:
    """Return a fit's peak over X's size, and the bytes that a framework loads only when used."""
    model, process = benchmark_model(name), psutil.Process()
    find_backend(backend)
    imported = process.memory_info().rss
    fit(*synthetic(model, shape._replace(rows=500)), model=model, backend=backend, steps=3)
    loaded = process.memory_info().rss - imported
    X, y = synthetic(model, shape)
    give_back_freed_memory()  # or the fit would be credited with doing so
    before = process.memory_info().rss
    fit(X, y, model=model, backend=backend, steps=3)
    return (peak_bytes() - before) / X.nbytes, loaded


def tenfold_rows(shape: Shape, models: list[str]) -> Iterator[str]:
    """Time a step on three tenths of the rows and on three times them: both should be uncached."""
    fewer = 3 * shape.rows // 10
    for name in models:
        model, growth = benchmark_model(name), []
        X, y = synthetic(model, shape._replace(rows=10 * fewer))
        for backend in MODES:
            runs = {}
            for size, rows in (("small", fewer), ("large", len(X))):
                trainer = make_trainer(backend, model, X[:rows], None if y is None else y[:rows])
                runs[size] = partial(trainer.run, trainer.initial_theta(), shape.stable_lr)
                runs[size](1)
            taken = interleaved(runs, SAMPLES)
            growth.append(f"{backend} {taken['large'] / taken['small']:.1f}x")
        yield f"{name}: {10 * fewer:,} rows over {fewer:,}: {', '.join(growth)}"


def cross_check(shape: Shape, models: list[str]) -> Iterator[str]:
    """Split a 100-step `compare`, imports and speed figures aside, into the check and the rest."""
    for backend in MODES:
        find_backend(backend)
    for name in models:
        model, checking = benchmark_model(name), []
        X, y = synthetic(model, shape)
        stages = ("__init__", "before", "after")
        clocked: Any = {s: _clocked(getattr(CrossCheck, s), checking) for s in stages}
        with patch.multiple(CrossCheck, **clocked):
            began = perf_counter()
            result = compare(X, y, model=model, steps=100, timed=False)
            rest = perf_counter() - began - sum(checking)
        yield (
            f"{name} ({result.verdict}): the check adds {sum(checking):.2f} s to {rest:.2f} s, "
            f"or {sum(checking) / rest:.0%}"
        )


def _clocked(method: Callable[..., Any], log: list[float]) -> Callable[..., None]:
    return lambda *args, **kwargs: log.append(seconds(lambda: method(*args, **kwargs)))


def help_time(_shape: Shape, _models: list[str]) -> Iterator[str]:
    python = partial(subprocess.run, capture_output=True, check=True)
    ours, numpy = _time_pair(
        partial(python, [sys.executable, "-m", "trigrad", "--help"]),
        partial(python, [sys.executable, "-c", "import numpy"]),
        samples=9,
    )
    yield f"--help takes {ours:.3f} s, and importing NumPy {numpy:.3f} s: {ours / numpy:.2f}x"


def _time_pair(
    ours: Callable[[], object], theirs: Callable[[], object], samples: int = SAMPLES
) -> tuple[float, float]:
    taken = interleaved({"ours": repeated(ours), "theirs": repeated(theirs)}, samples)
    return taken["ours"], taken["theirs"]


PARTS = {
    "sklearn": against_sklearn,
    "memory": memory,
    "rows": tenfold_rows,
    "check": cross_check,
    "help": help_time,
}


def main(
    parts: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(PARTS)}.")] = None,
    models: Annotated[str, typer.Option(metavar="LIST")] = ",".join(MODELS),
    shape: Annotated[str, typer.Option(metavar="ROWSxFEATURES")] = "1000000x50",
) -> None:
    """Measure a fit against scikit-learn, its memory and scaling, the cross-check, and --help."""
    size, names = Shape.parse(shape), chosen("model", models, MODELS)
    for part in chosen("part", ",".join(parts or PARTS), PARTS):
        for line in PARTS[part](size, names):
            print(f"{part:<8}{line}", flush=True)


if __name__ == "__main__":
    run_script(main)
