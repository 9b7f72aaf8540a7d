"""What a report of a benchmark says, apart from how it is drawn."""

from collections import Counter

from ...bench.analysis.conclusions import crossovers
from ...bench.analysis.regression import BenchmarkComparison, Change
from ...bench.results import NOISY, Benchmark, Case, Cell, Measurement
from ...tables.table import count
from ..summary import Line, Summary, TextTable, amount
from .advice import crossover, duration, of_one_case, row_kind, shared_settings, times, title

HAND_DERIVED = "NumPy's speed has a price: its derivative must be worked out by hand."


def legend(run: Benchmark) -> str:
    units = {cell.case.unit for cell in run.cells}
    text = (
        f"± is the reach of the median's 95% interval, and ? marks one over {NOISY:.0%}. Import, "
        "set-up and compile are in seconds. MB is the process's peak memory, and cores is CPU "
        "time over wall time."
    )
    if "step" in units:
        text += " ∇J/J is the gradient's cost over the loss's."
    if "call" in units:
        text += (
            " ×value is the time over that of the value in the same mode. +MB is the memory above "
            "the imports and the inputs, a compiler's included."
        )
    return text


def opening(run: Benchmark) -> str:
    if run.subject in ("function", "sides") and run.cells:
        return f"What to use for {run.cells[0].workload.model}, {run.cells[0].workload.size}"
    return "What to use"


def heading(case: Case) -> str:
    return str(case.workload) + f": {case.operation}" * (not case.workload.rows)


def conditions(run: Benchmark) -> list[Line]:
    versions = ", ".join(f"{name} {version}" for name, version in run.machine.versions.items())
    return [
        Line("Machine", str(run.machine)),
        Line("Software", versions),
        Line("Kernels", "; ".join(map(": ".join, run.kernels().items())) or "unknown"),
        Line("Data", "; ".join(filter(None, [run.data_name, shared_settings(run)]))),
        Line("Run", f"{run.started}: {count(len(run.cells), 'cell')} in {run.seconds:.0f} s"),
    ]


def details(case: Case, cells: list[Cell]) -> Summary:
    """Return one case's figures, its failures and its conclusions."""
    measured = {cell.label: cell.measurement for cell in cells if cell.measurement}
    rows = [{"backend": label} | _figures(m, case) for label, m in measured.items()]
    summary: Summary = [TextTable([*rows[0]], [[*row.values()] for row in rows])] if rows else []
    for cell in cells:
        if not cell.measurement:
            tone = "warning" if cell.status == "skipped" else "bad"
            summary.append(Line("No speed", f"{cell.label}, {cell.status}. {cell.reason}", tone))
    return summary + of_one_case(measured, case.unit)


def overview(run: Benchmark) -> TextTable:
    """Return a row per case and a column per candidate, in the unit of the charts."""

    def shown(cell: Cell) -> str:
        if not (m := cell.measurement):
            return cell.status
        if rows := cell.workload.rows:
            return "? " * m.is_noisy + amount(rows * m.steps_per_second.value)
        multiple = m.value_multiple if cell.operation != "value" else None
        return _time(m) + (f" ({times(multiple)})" if multiple else "")

    labels, rows = list(dict.fromkeys(cell.label for cell in run.cells)), []
    for case, cells in run.by_case().items():
        texts = {cell.label: shown(cell) for cell in cells}
        rows.append([title(case, run), *(texts.get(label, "–") for label in labels)])
    unit = "Steady time, and in brackets its multiple of the value's"
    unit = "Steady rows per second" if run.subject == "tables" else unit
    return TextTable([row_kind(run), *labels], rows, f"{unit}; ? marks a noisy cell.")


def findings(run: Benchmark) -> list[Line]:
    """Return what holds across workloads, and every reason for caution."""
    lines = [Line("" if i else "Size", crossover(x)) for i, x in enumerate(crossovers(run))]
    timed = [cell for cell in run.cells if cell.measurement]
    measured = [cell.measurement for cell in timed if cell.measurement]
    if any(cell.backend == "numpy" and cell.operation != "value" for cell in timed):
        lines.append(Line("Note", HAND_DERIVED))
    lines += [Line("Note", note) for note in run.notes]
    if any(not m.step_seconds.is_bounded for m in measured):
        advice = "One process gives no interval, so no winner is named. Use more processes."
        lines.append(Line("Noise", advice, "warning"))
    elif noisy := sum(m.is_noisy for m in measured):
        advice = "Close other programs, or use more processes."
        lines.append(Line("Noise", f"{noisy} of {len(measured)} marked ?. {advice}", "warning"))
    if run.interrupted:
        lines.append(Line("Stopped", "Interrupted: these are the finished cells.", "warning"))
    failures = Counter(cell.status for cell in run.cells if not cell.measurement)
    verdict = f"{count(len(measured), 'cell')} timed"
    verdict += ", each cross-checked against the reference" * bool(measured)
    verdict += "".join(f"; {number} {status}" for status, number in failures.items())
    is_sound = measured and set(failures) <= {"skipped"}
    return [*lines, Line("Verdict", verdict + ".", "good" if is_sound else "bad")]


def changes(comparison: BenchmarkComparison) -> Summary:
    """List the cells that changed, and count the rest."""
    rows = [
        [
            f"{title(Case(c.workload, c.operation), comparison.run)}, {c.label}",
            *_ratio(c),
            c.verdict,
        ]
        for c in comparison.changes
        if c.verdict != "unchanged"
    ]
    summary: Summary = [Line("Baseline", comparison.baseline.started)]
    summary += [Line("Note", note, "warning") for note in comparison.notes]
    summary += [TextTable(["cell", "time", "interval", "verdict"], rows)] if rows else []
    return [*summary, _verdict(comparison)]


def _verdict(comparison: BenchmarkComparison) -> Line:
    compared = count(len(comparison.changes), "cell")
    if not comparison.changes:
        return Line("Change", "The runs share no timed cell. Give both the same options.", "bad")
    if comparison.regressions:
        return Line("Change", f"REGRESSION in {len(comparison.regressions)} of {compared}.", "bad")
    if not comparison.is_conclusive:
        return Line("Change", "No verdict: each run needs at least two processes.", "warning")
    text = f"No regression: none of {compared} is clearly {comparison.tolerance:.0%} slower."
    if unclear := sum(change.verdict == "too noisy to tell" for change in comparison.changes):
        return Line("Change", f"{text} But {unclear} cannot be told from noise.", "warning")
    return Line("Change", text, "good")


def _figures(m: Measurement, case: Case) -> dict[str, str]:
    speed, rows = m.steps_per_second, case.workload.rows
    reach = f"{speed.spread:.0%}" if speed.spread < 10 else "–"
    start = {"import": m.import_seconds, "set-up": m.setup_seconds, "compile": m.compile_seconds}
    costs = {name: f"{taken:.2f}" for name, taken in start.items()}
    costs["MB"] = f"{m.peak_bytes / 1e6:,.0f}"
    if case.unit == "call":
        multiple = times(m.value_multiple) if m.value_multiple else "–"
        costs |= {"+MB": f"{m.added_bytes / 1e6:,.0f}", "cores": f"{m.cores:.2f}"}
        return {"time": _time(m), "±": reach, "×value": multiple} | costs
    speeds = {"steps/s": "? " * m.is_noisy + amount(speed.value), "±": reach}
    speeds |= {"rows/s": amount(speed.value * rows)} if rows else {}
    cost = f"{m.gradient_cost:.1f}" if m.gradient_cost else "–"
    return speeds | costs | {"cores": f"{m.cores:.2f}", "∇J/J": cost}


def _time(measurement: Measurement) -> str:
    return "? " * measurement.is_noisy + duration(measurement.step_seconds.value)


def _ratio(change: Change) -> list[str]:
    if not (ratio := change.time_ratio):
        return ["–", "–"]
    interval = f"{ratio.low:.2f} to {ratio.high:.2f}" if ratio.spread < 100 else "–"
    return [f"{ratio.value:.2f}×", interval]
