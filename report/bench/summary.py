"""What a report of a benchmark says, apart from how it is drawn."""

from collections import Counter

from ...bench.analysis.conclusions import HAND_DERIVED, MODE_GROUPS, crossovers, paybacks, rank
from ...bench.analysis.regression import BenchmarkComparison, Change
from ...bench.results import NOISY, Benchmark, Cell, Measurement, Workload
from ..summary import Grid, Line, Summary, amount, count

LEGEND = (
    f"± is the reach of the median's 95% interval, and ? marks one over {NOISY:.0%}. Import, "
    "set-up and compile are in seconds. MB is the process's peak memory, cores is CPU time over "
    "wall time, and ∇J/J is the gradient's cost over the loss's."
)
_COLUMNS = ["steps/s", "±", "rows/s", "import", "set-up", "compile", "MB", "cores", "∇J/J"]


def conditions(run: Benchmark) -> list[Line]:
    versions = ", ".join(f"{name} {version}" for name, version in run.machine.versions.items())
    return [
        Line("Machine", str(run.machine)),
        Line("Software", versions),
        Line("Kernels", "; ".join(map(": ".join, run.kernels().items())) or "unknown"),
        Line("Data", "; ".join(filter(None, [run.data, shared_settings(run)]))),
        Line("Run", f"{run.started}: {count(len(run.cells), 'cell')} in {run.seconds:.0f} s"),
    ]


def details(cells: list[Cell]) -> Summary:
    """Return one workload's figures, its failures and its conclusions."""
    measured = {cell.label: cell.measurement for cell in cells if cell.measurement}
    rows = [[label, *_figures(m, cells[0].workload)] for label, m in measured.items()]
    summary: Summary = [Grid(["backend", *_COLUMNS], rows)] if rows else []
    for cell in cells:
        if not cell.measurement:
            tone = "warning" if cell.status == "skipped" else "bad"
            summary.append(Line("No speed", f"{cell.label}, {cell.status}. {cell.reason}", tone))
    for modes in MODE_GROUPS:
        if ranking := rank(measured, modes):
            summary.append(Line(modes.title(), str(ranking)))
    for number, payback in enumerate(paybacks(measured)):
        summary.append(Line("" if number else "Compile", str(payback)))
    return summary


def fastest(run: Benchmark) -> Grid:
    rows = [
        [title(workload, run), *(str(rank(measured, modes) or "–") for modes in MODE_GROUPS)]
        for workload, measured in run.measured().items()
    ]
    return Grid(["workload", "fastest plain loop", "fastest tuned loop"], rows)


def speeds(run: Benchmark) -> Grid:
    """Return steps per second, with a row per workload and a column per candidate."""
    labels, rows = list(dict.fromkeys(cell.label for cell in run.cells)), []
    for workload, cells in run.by_workload().items():
        shown = {c.label: _speed(c.measurement) if c.measurement else c.status for c in cells}
        rows.append([title(workload, run), *(shown.get(label, "–") for label in labels)])
    return Grid(["workload", *labels], rows, "Steady steps per second; ? marks a noisy cell.")


def findings(run: Benchmark) -> list[Line]:
    """Return what holds across workloads, and every reason for caution."""
    lines = [Line("" if i else "Size", str(found)) for i, found in enumerate(crossovers(run))]
    measured = [cell.measurement for cell in run.cells if cell.measurement]
    if any(cell.backend == "numpy" and cell.measurement for cell in run.cells):
        lines.append(Line("Note", HAND_DERIVED))
    lines += [Line("Note", note) for note in run.notes]
    if noisy := sum(measurement.is_noisy for measurement in measured):
        advice = "Close other programs, or use more processes."
        lines.append(Line("Noise", f"{noisy} of {len(measured)} marked ?. {advice}", "warning"))
    if run.interrupted:
        lines.append(Line("Stopped", "Interrupted: these are the finished cells.", "warning"))
    failures = Counter(cell.status for cell in run.cells if not cell.measurement)
    verdict = f"{count(len(measured), 'cell')} timed, each cross-checked against the reference"
    verdict += "".join(f"; {number} {status}" for status, number in failures.items())
    is_sound = measured and set(failures) <= {"skipped"}
    return [*lines, Line("Verdict", verdict + ".", "good" if is_sound else "bad")]


def changes(comparison: BenchmarkComparison) -> Summary:
    """List the cells that changed, and count the rest."""
    rows = [
        [f"{title(c.workload, comparison.run)}, {c.label}", *_ratio(c), c.verdict]
        for c in comparison.changes
        if c.verdict != "unchanged"
    ]
    summary: Summary = [Line("Baseline", comparison.baseline.started)]
    summary += [Line("Note", note, "warning") for note in comparison.notes]
    summary += [Grid(["cell", "time", "interval", "verdict"], rows)] if rows else []
    return [*summary, _verdict(comparison)]


def title(workload: Workload, run: Benchmark) -> str:
    """Name a workload, leaving out the settings if the whole run shares them."""
    return f"{workload.model}, {workload.size}" if shared_settings(run) else str(workload)


def shared_settings(run: Benchmark) -> str | None:
    settings = {cell.workload.settings for cell in run.cells}
    return settings.pop() if len(settings) == 1 else None


def _verdict(comparison: BenchmarkComparison) -> Line:
    compared = count(len(comparison.changes), "cell")
    if not comparison.changes:
        return Line("Change", "The runs share no timed cell. Give both the same options.", "bad")
    if comparison.regressions:
        return Line("Change", f"REGRESSION in {len(comparison.regressions)} of {compared}.", "bad")
    limit = f"{comparison.tolerance:.0%}"
    return Line("Change", f"No regression: none of {compared} is clearly {limit} slower.", "good")


def _figures(m: Measurement, workload: Workload) -> list[str]:
    speed = m.steps_per_second
    return [
        _speed(m),
        f"{speed.spread:.0%}",
        amount(speed.value * workload.rows),
        *(f"{taken:.2f}" for taken in (m.import_seconds, m.setup_seconds, m.compile_seconds)),
        f"{m.peak_bytes / 1e6:,.0f}",
        f"{m.cores:.2f}",
        f"{m.gradient_cost:.1f}",
    ]


def _speed(measurement: Measurement) -> str:
    return "? " * measurement.is_noisy + amount(measurement.steps_per_second.value)


def _ratio(change: Change) -> list[str]:
    ratio = change.time_ratio
    return [f"{ratio.value:.2f}×", f"{ratio.low:.2f} to {ratio.high:.2f}"] if ratio else ["–", "–"]
