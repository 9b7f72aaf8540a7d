"""A benchmark's conclusions, in words: what to use, and from when."""

from ...bench.analysis.conclusions import (
    SHORT_RUN,
    Crossover,
    Measurements,
    SpeedOrder,
    frameworks_own,
    is_faster,
    pace,
    rank,
    rank_from_launch,
    speedup,
    tuned,
)
from ...bench.results import Benchmark, Case, Measurement, Workload
from ...core.support.wording import roughly
from ...tables.table import count
from ..summary import Line, TextTable

UNCLEAR = "too close or too noisy to tell"
ONE_PROCESS = "no verdict from one process"
JACOBIANS = {"jacfwd": "forward", "jacrev": "reverse"}


def what_to_use(run: Benchmark) -> TextTable:
    """Return a row for each case: the choice for a short run, and for a long one."""
    cases = {case: own for case, cells in run.measured().items() if (own := frameworks_own(cells))}
    if run.subject == "workloads":  # there, the value is timed only as a yardstick
        cases = {case: own for case, own in cases.items() if case.operation != "value"} or cases
    rows = [[title(case, run), *_choices(cells, case.unit)] for case, cells in cases.items()]
    short = " or ".join(count(SHORT_RUN[u], u) for u in dict.fromkeys(case.unit for case in cases))
    caption = (
        f"A short run is {short} from launch, with import, set-up and compile included. Only the "
        "plain and compiled modes count here, since you can write those without trigrad."
    )
    return TextTable([row_kind(run), "short run", "long run"], rows, caption)


def _choices(cells: Measurements, unit: str) -> tuple[str, str]:
    short, long = rank_from_launch(cells, SHORT_RUN[unit]), rank(cells)
    first, fastest = cells[short.order[0]], cells[long.order[0]]
    taken = duration(pace(first).seconds(SHORT_RUN[unit]))
    if not all(cell.step_seconds.is_bounded for cell in cells.values()):
        return ONE_PROCESS, ONE_PROCESS
    for_long = f"{_named(long)}: {duration(fastest.step_seconds.value)} a {unit}"
    if is_faster(fastest, first):
        for_long += f", {_lead(fastest, first, short.order[0], unit)}"
    elif long.winner:
        second = long.order[1]
        for_long += f", {times(speedup(fastest, cells[second]))} the speed of {second}"
    return f"{_named(short)}: {taken}", for_long


def _named(ranking: SpeedOrder) -> str:
    if len(ranking.order) == 1:
        return f"only {ranking.order[0]} was timed"
    return ranking.winner or f"{' or '.join(ranking.tied)} ({UNCLEAR})"


def _lead(one: Measurement, other: Measurement, label: str, unit: str) -> str:
    steps = pace(one).catches_up_with(pace(other))
    when = f"overtakes it after {roughly(steps)} {unit}s" if steps >= 2 else "starts no later"
    return f"{times(speedup(one, other))} the speed of {label}, and {when}"


def jacobian_modes(run: Benchmark) -> list[Line]:
    """Say whether to take a Jacobian forwards or in reverse, wherever both were asked for."""
    measured, cells, lines = run.measured(), run.by_case(), []
    for workload in dict.fromkeys(case.workload for case in measured):
        cases = {name: Case(workload, name) for name in JACOBIANS}
        if not all(case in measured for case in cases.values()):
            continue
        too_large = [n for n, c in cases.items() if "out of memory" in (x.status for x in cells[c])]
        if text := _jacobian_mode(workload, {n: measured[c] for n, c in cases.items()}, too_large):
            lines.append(Line("Jacobian", text if shared_settings(run) else f"{workload}: {text}"))
    return lines


def _jacobian_mode(workload: Workload, by: dict[str, Measurements], too_large: list[str]) -> str:
    best = {name: cells[rank(cells).order[0]] for name, cells in by.items() if cells}
    passes = dict(zip(JACOBIANS, (size for _, size in workload.sizes), strict=False))
    if not best or len(passes) < 2:
        return ""
    quicker = rank(best).order[0]
    (slower,) = set(JACOBIANS) - {quicker}
    use = f"Use {JACOBIANS[quicker]} mode ({quicker})"
    why = (
        f"jacfwd takes a pass for each input ({passes['jacfwd']:,}), and jacrev one for each "
        f"output ({passes['jacrev']:,})."
    )
    if slower not in best:
        return f"{use}: {slower} does not fit in memory. {why}" if slower in too_large else ""
    if not is_faster(best[quicker], best[slower]):
        unknown = UNCLEAR if best[quicker].step_seconds.is_bounded else ONE_PROCESS
        fewer = min(passes, key=passes.__getitem__)
        expected = f" By that count, use {JACOBIANS[fewer]} mode." * (len({*passes.values()}) > 1)
        return f"The times do not decide it ({unknown}). {why}{expected}"
    gain = times(speedup(best[quicker], best[slower]))
    text = f"{use}: its quickest cell has {gain} the speed of {slower}'s. {why}"
    both = [label for label in by[quicker] if label in by[slower]]
    if others := [label for label in both if is_faster(by[slower][label], by[quicker][label])]:
        text += f" Only in {' and '.join(others)} is {slower} quicker."
    return text


def of_one_case(cells: Measurements, unit: str) -> list[Line]:
    """Say whether each framework's compiler pays, and what the tuned modes add."""
    lines, own = [], frameworks_own(cells)
    for label in cells:
        if (plain := label.removesuffix(" compiled") + " plain") in cells:
            lines.append(Line("" if lines else "Compile", _against(cells, label, plain, unit)))
    if ours := rank(tuned(cells)).order:
        others = rank(own).order or ours[1:]
        if others:
            lines.append(Line("Tuned", _against(cells, ours[0], others[0], unit)))
    return lines if all(cell.step_seconds.is_bounded for cell in cells.values()) else []


def _against(cells: Measurements, label: str, other: str, unit: str) -> str:
    if is_faster(cells[label], cells[other]):
        return f"{label} has {_lead(cells[label], cells[other], other, unit)}."
    if is_faster(cells[other], cells[label]):
        return f"{label} is slower than {other}, even once it has started."
    return f"{label} against {other}: {UNCLEAR}."


def crossover(found: Crossover) -> str:
    at = found.below
    other = f"{at.features:,} features" if found.axis == "rows" else f"{at.rows:,} rows"
    return (
        f"{at.model} ({other}, {at.settings}): {found.after} takes the lead from {found.before} "
        f"at about {roughly(found.size)} {found.axis}, interpolated from "
        f"{getattr(at, found.axis):,} and {getattr(found.above, found.axis):,}."
    )


def title(case: Case, run: Benchmark) -> str:
    """Name a case, leaving out the settings if the whole run shares them."""
    workload = case.workload
    parts = [case.operation] * (run.subject != "tables")
    if row_kind(run) == "workload":
        parts = [" ".join([workload.model, *parts]), workload.size]
    return ", ".join(parts + [workload.settings] * (not shared_settings(run)))


def row_kind(run: Benchmark) -> str:
    return "workload" if run.subject in ("tables", "workloads") else "operation"


def shared_settings(run: Benchmark) -> str | None:
    settings = {cell.workload.settings for cell in run.cells}
    return settings.pop() if len(settings) == 1 else None


def duration(seconds: float) -> str:
    for size, unit in ((1e-6, "µs"), (1e-3, "ms"), (1, "s")):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:,.0f} s"


def times(ratio: float) -> str:
    return f"{ratio:.1f}×" if ratio < 10 else f"{roughly(ratio)}×"
