"""Turn what was found wrong into named suspects and a diagnosis."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ....core.layout import Part
from ...diagnosis import Diagnosis, diagnose
from ..calling.operation import FlatOperation
from ..result import Suspect
from .point import PointCheck

MOST_SUSPECTS = 1000  # of one line, or of one variant


def label(operation: FlatOperation, output: int, entry: int) -> tuple[str, tuple[int, ...]]:
    """Return the name and index of one element of the Jacobian."""
    name, (part, index) = operation.entry_name(entry), operation.arguments.layout.locate(entry)
    outputs = operation.outputs.layout
    if operation.pulls_back or outputs.size == 1:
        return _prefix(operation, part) + name, index
    return f"∂{outputs.entry_name(output)}/∂{name}", outputs.locate(output)[1] + index


def _prefix(operation: FlatOperation, part: Part) -> str:
    """An operation's backward returns dx and dw. A module's parameters keep their own names."""
    arguments = operation.arguments
    is_operation = arguments.unpacked or (
        operation.pulls_back and operation.outputs.layout.size > 1
    )
    return (
        "d"
        if is_operation and not arguments.is_parameter[arguments.layout.array_of[part.name]]
        else ""
    )


def suspects(point: PointCheck) -> tuple[Suspect, ...]:
    return worst_first(
        Suspect(
            *label(point.operation, int(output), fault.line.entries.start),
            claimed=float(fault.claim.value[output]),
            measured=float(fault.measured.value[output]),
            error=float(fault.measured.error[output]),
        )
        for fault in point.on_axes
        for output in np.flatnonzero(fault.wrong)[:MOST_SUSPECTS]
    )


def worst_first(found: Iterator[Suspect]) -> tuple[Suspect, ...]:
    return tuple(
        sorted(found, key=lambda s: -np.nan_to_num(abs(s.claimed - s.measured), nan=np.inf))
    )


def describe_mismatch(points: list[PointCheck]) -> Diagnosis:
    """Diagnose from every point checked: two points tell a factor from a coincidence."""
    if not any(check.is_wrong for point in points for check in point.on_axes):
        return _describe_direction(next(point for point in points if point.faults))
    if conjugate := _missing_conjugate(points[0]):
        return conjugate

    entries = np.arange(len(points[0].x))
    if points[0].f.size > 1:  # a Jacobian may be too large to lay out, so keep to what was measured
        entries = np.unique([c.line.entries.start for point in points for c in point.on_axes])
    tables = np.array([_table(point, entries) for point in points])
    claimed, true, tolerance, x = tables.swapaxes(0, 1)
    # A vague measurement at another point could only contradict the right diagnosis by chance.
    vague = (tolerance > np.fmax(0.1 * np.abs(true), np.abs(claimed - true))) & (true != 0)
    tolerance[1:][vague[1:]] = np.inf
    return _diagnose(points[0].operation, entries, claimed, true, tolerance, x)


def _diagnose(operation: FlatOperation, entries: np.ndarray, *tables: np.ndarray) -> Diagnosis:
    """The tables are claimed, true, tolerance and x, each as (points, outputs, entries)."""
    points, m, n = tables[0].shape
    parts = operation.parts.parts
    blocks = {_prefix(operation, p) + p.name: p.indices for p in parts if m == 1}
    if m > 1 and n == len(operation.x):
        blocks = {"the Jacobian": np.arange(m * n).reshape(m, n)}

    def name(element: int) -> str:
        output, column = divmod(element, n)
        return label(operation, output, int(entries[column]))[0]

    claimed, true, tolerance, x = (table.reshape(points, -1) for table in tables)
    wrong = entries[np.nonzero(np.abs(tables[0] - tables[1]) > tables[2])[2]]
    owners = [p.name for p in parts if np.any((p.place.start <= wrong) & (wrong < p.place.stop))]
    symbol = (
        owners[0]
        if operation.arguments.unpacked and len(owners) == 1
        else operation.arguments.symbol
    )
    rows = operation.rows
    return diagnose(
        claimed, true, tolerance, x, rows=rows, names=name, blocks=blocks, symbol=symbol
    )


def _table(point: PointCheck, entries: np.ndarray) -> np.ndarray:
    """Return claimed, true, tolerance and x, each as (outputs, entries)."""
    claimed, true, tolerance, x = table = np.zeros((4, len(point.value), len(entries)))
    tolerance[:], x[:] = np.inf, point.x[entries]
    if point.jacobian.matrix is not None:
        claimed[:] = point.jacobian.matrix[:, entries]
    for check in point.on_axes:
        column = np.searchsorted(entries, check.line.entries.start)
        claimed[:, column], true[:, column] = check.claim.value, check.measured.value
        # Nothing is learnt from a kink, or from the zeros that fill a sparse Jacobian.
        telling = ~check.measured.kink | check.wrong
        telling &= ~check.zero | (len(point.value) == 1)
        tolerance[telling, column] = check.tolerance[telling]
    return table


def _missing_conjugate(point: PointCheck) -> Diagnosis | None:
    """Try the derivative with a conjugate on its result, on its upstream gradient, or on both."""
    operation, matrix, faults = point.operation, point.jacobian.matrix, point.faults
    inputs, outputs = operation.arguments.layout, operation.outputs.layout
    if matrix is None or len(matrix) > 1 or not any(inputs.is_complex + outputs.is_complex):
        return None
    repairs = [inputs.conjugate(matrix[0])]
    if operation.upstream is not None:
        flipped = operation.with_upstream(outputs.conjugate(operation.upstream))
        if other := replace(point.claimed, operation=flipped).try_at(point.x):
            repairs += [other.sample[0], inputs.conjugate(other.sample[0])]
    if not any(
        all(
            abs(r[f.line.entries] @ f.line.direction - f.measured.value) <= 2 * f.tolerance
            for f in faults
        )
        for r in repairs
    ):
        return None
    is_jax = operation.pulls_back and point.claimed.convention.adapter.conjugates_gradients
    rule = "∂f/∂re − i·∂f/∂im, as in JAX" if is_jax else "∂f/∂re + i·∂f/∂im, as in PyTorch"
    places = (
        label(operation, 0, fault.line.entries.start)[0]
        for fault in point.on_axes
        if fault.wrong.any()
    )
    names = dict.fromkeys(place.partition(".real")[0].partition(".imag")[0] for place in places)
    return Diagnosis(
        "conjugate",
        f"A complex conjugate is missing, or is one too many, in {' and '.join(names)}. "
        f"The gradient of a real f must be {rule}.",
    )


def _describe_direction(point: PointCheck) -> Diagnosis:
    """No one entry could be shown wrong, but their sum along a direction was."""
    fault = point.faults[0]
    x = np.full_like(fault.tolerance, point.x @ fault.line.vector())
    diagnosis = diagnose(
        fault.claim.value,
        fault.measured.value,
        fault.tolerance,
        x,
        rows=point.operation.rows,
        names=lambda _: "a random direction",
    )
    if diagnosis.mistake != "other" or not point.out_of_calls:
        return diagnosis
    return Diagnosis(
        "other",
        "The gradient is wrong along a random direction, but the budget ran out before any entry "
        "could be blamed. Raise max_calls.",
    )
