"""`trigrad bench`."""

import signal
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from ..core.support.errors import InputError
from ..core.support.usercode import names_python
from .flags import MODEL_SETTINGS, READING, Json, Training, given, with_flags
from .status import FAILED, FINE, INCONCLUSIVE, INTERRUPTED


def _several(meaning: str) -> Any:
    return Option(metavar="LIST", help=meaning)


@with_flags(*MODEL_SETTINGS, *(name for name in READING if name != "features"))
def bench(
    file: Annotated[
        str | None,
        Argument(help="FILE.py:OBJECTIVE, a table, or a saved .json run. Default: synthetic data."),
    ] = None,
    other: Annotated[
        str | None, Argument(help="A second FILE.py:NAME, to time the two sides of a parity.")
    ] = None,
    of: Annotated[
        str | None, _several("value, gradient, jvp, jacfwd, jacrev, hvp, step, or all.")
    ] = None,
    workload: Annotated[
        str | None, _several("llsq, lse, kmeans, gmm, ode, lstm, ba, or all.")
    ] = None,
    inputs: Annotated[str | None, _several("For two sides, as in parity.")] = None,
    loss: Annotated[str | None, _several("For two sides, as in parity.")] = None,
    names: Annotated[
        str | None, Option(metavar="NAME", help="For two sides, as in parity.")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Fewer sizes, and no torch.compile.")] = False,
    model: Annotated[str | None, _several("Names, or FILE.py:CLASS.")] = None,
    backends: Annotated[str | None, _several("numpy, torch, jax or FILE.py:CLASS.")] = None,
    mode: Annotated[str | None, _several("plain, tuned, compiled. Default: all.")] = None,
    rows: Annotated[str | None, _several("Counts, such as 1000,1e6.")] = None,
    features: Annotated[str | None, _several("Counts; for a table, its columns.")] = None,
    dtype: Annotated[str | None, _several("float64 (the default), float32.")] = None,
    threads: Annotated[str | None, _several("Counts. Default: all cores.")] = None,
    processes: Annotated[int | None, Option(help="Fresh processes per cell. Default: 4.")] = None,
    timeout: Annotated[
        float | None, Option(help="Seconds for any one stage of a cell. Default: 60.")
    ] = None,
    seed: Annotated[int | None, Option(help="For the data and the starts. Default: 0.")] = None,
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="A saved run. Exit 1 on a regression from it.")
    ] = None,
    tolerance: Annotated[float, Option(help="The slowdown that is no regression.")] = 0.25,
    out: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Write .json, .csv, .md, .html, .svg or .png. Repeatable."),
    ] = None,
    json: Json = False,
    **shared: Any,
) -> None:
    """Time every backend and mode fairly, and say which to use."""
    from ..bench.analysis.regression import check_tolerance, compare_benchmarks
    from ..bench.results import load_benchmark
    from ..core.support.files import check_output
    from ..core.support.jsonable import to_json
    from ..report import bench as report

    for path in out or []:
        check_output(path, report.FORMATS, [file, baseline])
    check_tolerance(tolerance)
    earlier = load_benchmark(baseline) if baseline else None
    options = {
        **{"quick": quick or None, "model": model, "backends": backends, "mode": mode},
        **{"of": of, "workload": workload, "inputs": inputs, "loss": loss, "names": names},
        **{"rows": rows, "features": features, "dtype": dtype, "threads": threads},
        **{"processes": processes, "timeout": timeout, "seed": seed},
        **given(shared),
    }
    run = _load_or_run(file, other, {k: value for k, value in options.items() if value is not None})
    comparison = earlier and compare_benchmarks(earlier, run, tolerance=tolerance)
    result = comparison or run
    try:
        print(to_json(result.to_dict())) if json else report.show(result)
    finally:  # a closed pipe must not lose the run
        # The charts come last, since a run in which nothing was timed has none.
        for path in sorted(out or [], key=lambda path: report.FORMATS.index(path.suffix.lower())):
            report.save(result, path)
    raise Exit(exit_status(run, comparison))


def _load_or_run(file: str | None, other: str | None, options: dict[str, Any]) -> Any:
    from ..bench.harness import benchmark
    from ..bench.results import load_benchmark
    from ..report.bench.terminal import progress_with_time_left
    from .parity import find_sides
    from .train import chosen_model, load_objective

    if file and not other and file.lower().endswith(".json"):
        if options:
            raise InputError(f"{file} is a finished run, so --{next(iter(options))} has no effect.")
        return load_benchmark(file)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a cancelled job keeps its cells too
    with redirect_stdout(sys.stderr), progress_with_time_left() as progress:
        if settings := {name: options.pop(name) for name in MODEL_SETTINGS if name in options}:
            options["model"] = chosen_model(Training(model=options.get("model"), **settings))
        subject: list[Any] = [file]
        if file and other:
            calling = {name: options.pop(name, None) for name in ("inputs", "loss", "names")}
            subject, found = find_sides(file, other, **calling)
            options |= found
        elif file and names_python(file):
            subject = [load_objective(file, "give a model with --model, or give a second side")]
        return benchmark(*subject, progress=progress, **options)


def exit_status(run: Any, comparison: Any = None) -> int:
    statuses = {cell.status for cell in run.cells}
    if "wrong" in statuses or (comparison and comparison.regressions):
        return FAILED
    if run.interrupted:
        return INTERRUPTED
    is_complete = statuses - {"skipped"} == {"ok"} and (not comparison or comparison.is_conclusive)
    return FINE if is_complete else INCONCLUSIVE
