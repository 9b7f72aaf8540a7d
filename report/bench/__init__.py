"""A benchmark, or its comparison with an earlier one, as text, a chart, a page or a file."""

from dataclasses import asdict, fields
from math import inf
from pathlib import Path

from matplotlib.figure import Figure

from ...bench.analysis.regression import BenchmarkComparison
from ...bench.results import Benchmark, Measurement
from ...core.support.files import check_output, write_atomically
from ...core.support.jsonable import to_json
from ..figures import image, svg
from ..page import render
from ..spreadsheet import to_csv
from ..summary import Summary
from ..terminal import captured, console
from . import advice, code, summary
from .charts import from_launch, headline, one_panel, panels
from .markdown import markdown
from .terminal import show_benchmark

FORMATS = (".json", ".csv", ".md", ".html", ".svg", ".png")

Result = Benchmark | BenchmarkComparison


def show(result: Result) -> None:
    show_benchmark(*_parts(result), console())


def text(result: Result) -> str:
    return captured(lambda out: show_benchmark(*_parts(result), out))


def plot(result: Result) -> Figure:
    return headline(_parts(result)[0])


def html(result: Result) -> str:
    run, changes = _parts(result)
    charts = [svg(one_panel(run, draw), description) for description, draw in panels(run).items()]
    cold = {
        case: svg(from_launch(run, case), f"Time from launch for {summary.heading(case)}")
        for case, measured in run.measured().items()
        if measured and (case.operation != "value" or run.subject == "sides")
    }
    words = {"say": summary, "advice": advice, "code": code}
    return render("bench.html", run=run, changes=changes, charts=charts, cold=cold, **words)


def save(result: Result, path: str | Path) -> None:
    path = check_output(path, FORMATS, [_parts(result)[0].data])
    write_atomically(path, _content(result, path))


def _content(result: Result, path: Path) -> str | bytes:
    match suffix := path.suffix.lower():
        case ".json":
            return to_json(result.to_dict()) + "\n"
        case ".csv":
            return _csv(_parts(result)[0])
        case ".md":  # the rest of the user's page is kept byte for byte, whatever its encoding
            existing = path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""
            return markdown(*_parts(result), existing).encode(errors="surrogateescape")
        case ".html":
            return html(result)
    return image(plot(result), suffix[1:])


def _csv(run: Benchmark) -> str:
    """A row per cell. The raw samples are in the JSON."""
    speeds = ["steps_per_second", "steps_per_second_low", "steps_per_second_high"]
    figures = [f.name for f in fields(Measurement) if f.name not in ("samples", "dtype")]
    names = ["backend", "mode", "status", "reason", *speeds, "rows_per_second", "noisy", *figures]
    identity, rows = ["model", "rows", "features", "dtype", "threads"], []
    for cell in run.cells:
        values = cell.to_dict()
        if m := cell.measurement:
            values |= asdict(m) | dict(zip(speeds, m.steps_per_second, strict=True))
        known = (None if value == inf else value for value in map(values.get, names))
        rows.append([*cell.workload[: len(identity)], *known, cell.operation, cell.workload.size])
    return to_csv([*identity, *names, "operation", "size"], rows)


def _parts(result: Result) -> tuple[Benchmark, Summary]:
    if isinstance(result, Benchmark):
        return result, []
    return result.run, summary.changes(result)
