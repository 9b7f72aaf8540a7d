"""Turn the faults of a survey into named suspects and a diagnosis."""

import numpy as np

from ..diagnosis import Diagnosis, diagnose
from .finding import Finding
from .problem import Problem
from .result import Suspect
from .survey import Survey


def label(problem: Problem, output: int, entry: int) -> tuple[str, tuple[int, ...]]:
    """Return the name and index of one element of the Jacobian."""
    name, index = problem.inputs.locate(entry)
    if problem.f.size == 1:
        return name, index
    output_name, output_index = problem.outputs.locate(output)
    return f"∂{output_name}/∂{name}", output_index + index


def suspects(survey: Survey) -> tuple[Suspect, ...]:
    found = [
        Suspect(
            *label(survey.problem, int(output), fault.line.entry),
            claimed=float(fault.claim.value[output]),
            measured=float(fault.slope.value[output]),
            error=float(fault.slope.error[output]),
        )
        for fault in survey.faults
        if fault.line.entry is not None
        for output in np.flatnonzero(fault.wrong)[:1000]
    ]
    return tuple(
        sorted(found, key=lambda s: -np.nan_to_num(abs(s.claimed - s.measured), nan=np.inf))
    )


def explain(surveys: list[Survey]) -> Diagnosis:
    """Diagnose from every point surveyed: two points tell a factor from a coincidence."""
    problem = surveys[0].problem
    if not any(fault.line.entry is not None for survey in surveys for fault in survey.faults):
        return _explain_directions(next(survey for survey in surveys if survey.faults))

    m, n = problem.f.size, problem.inputs.size
    entries = np.arange(n)
    if m > 1:  # a Jacobian may be too large to lay out, so keep to the columns measured
        entries = np.unique([f.line.entries.start for s in surveys for f in _on_axes(s)])
    tables = np.array([_table(survey, entries) for survey in surveys])
    claimed, true, allowance, x = tables.reshape(len(surveys), 4, -1).swapaxes(0, 1)
    # A vague measurement at the second point could only veto the right story by chance.
    vague = (allowance > np.fmax(0.1 * np.abs(true), np.abs(claimed - true))) & (true != 0)
    allowance[1:][vague[1:]] = np.inf
    blocks = problem.blocks if m == 1 else {}
    if m > 1 and len(entries) == n:
        blocks = {"the Jacobian": np.arange(m * n).reshape(m, n)}

    def name(element: int) -> str:
        output, column = divmod(element, len(entries))
        return label(problem, output, int(entries[column]))[0]

    rows, symbol = problem.rows, problem.inputs.name
    return diagnose(
        claimed, true, allowance, x, rows=rows, names=name, blocks=blocks, symbol=symbol
    )


def _on_axes(survey: Survey) -> list[Finding]:
    return [finding for finding in survey.findings if finding.line.entry is not None]


def _table(survey: Survey, entries: np.ndarray) -> np.ndarray:
    """Return claimed, true, allowance and x, each as (outputs, entries)."""
    claimed, true, allowance, x = table = np.zeros((4, len(survey.value), len(entries)))
    allowance[:], x[:] = np.inf, survey.x[entries]
    if survey.jacobian.matrix is not None:
        claimed[:] = survey.jacobian.matrix[:, entries]
    for finding in _on_axes(survey):
        column = np.searchsorted(entries, finding.line.entries.start)
        claimed[:, column], true[:, column] = finding.claim.value, finding.slope.value
        # Nothing is learnt from a kink, or from the zeros that fill a sparse Jacobian.
        telling = ~finding.slope.kink | finding.wrong
        telling &= ~finding.zero | (len(survey.value) == 1)
        allowance[telling, column] = finding.claim.allowance(finding.slope.error)[telling]
    return table


def _explain_directions(survey: Survey) -> Diagnosis:
    """No one entry could be shown wrong, but their sum along a direction was."""
    fault = survey.faults[0]
    allowance = fault.claim.allowance(fault.slope.error)
    x = np.full_like(allowance, survey.x @ fault.line.vector())
    diagnosis = diagnose(
        fault.claim.value,
        fault.slope.value,
        allowance,
        x,
        rows=survey.problem.rows,
        names=lambda _: "a random direction",
    )
    if diagnosis.mistake != "other" or not survey.out_of_calls:
        return diagnosis
    return Diagnosis(
        "other",
        "The gradient is wrong along a random direction, but the budget ran out before any entry "
        "could be blamed. Raise max_calls.",
    )
