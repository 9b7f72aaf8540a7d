"""What to measure of a function, of the two sides of a parity, and of the standard workloads."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any

from ..backends.registry import why_unable
from ..core.objective import Objective
from ..core.support.errors import InputError, TooLarge
from ..fitting.options import Options
from ..fitting.prepare import make_problem
from ..verify.parity import parity
from ..verify.parity.sides import read_side
from .cells.process import CellFailure
from .cells.scheduler import PendingCell, WorkloadSpec, cells_that_fit
from .grid import Choices, Grid, chosen
from .results import Workload
from .subjects.base import Candidate, Subject
from .subjects.copying import copying, pickled
from .subjects.function import OF_ONE_NUMBER, OPERATIONS, Function
from .subjects.function_check import sample_of
from .subjects.sides import GivenSide, Sides
from .subjects.standard import Standard
from .workloads import WORKLOADS


def function_grid(choices: Choices, objective: Objective, of: Any) -> Grid:
    specs = []
    for dtype, threads in product(choices.dtypes, choices.threads):
        own = make_problem(objective, None, None, Options(dtype=dtype), {}).objective
        sample = sample_of(own, choices.seed)
        possible = [name for name in OPERATIONS if sample.is_number or name not in OF_ONE_NUMBER]
        usual = ("value", "gradient", "hvp") if sample.is_number else ("value", "jacfwd", "jacrev")
        operations = chosen("operation", usual if of is None else of, OPERATIONS, possible)
        if unsuited := [name for name in operations if name not in possible]:
            raise InputError(
                f"The {unsuited[0]} needs a function that returns one number, and {own.name} "
                "returns an array or several. Ask for jvp, jacfwd or jacrev, or sum the outputs."
            )
        with copying(own.name):
            pickled(subject := Function(own, sample, threads))
        _require_room(subject, operations)
        sizes = ("inputs", own.layout.size), ("outputs", sample.outputs)
        cells = _cells(operations, choices.candidates, partial(_why_not_function, own))
        workload = Workload(own.name, None, None, dtype, threads, sizes)
        specs.append(WorkloadSpec(workload, lambda subject=subject: subject, cells))
    return Grid("function", f"{objective.name}, at its start", specs)


def _why_not_function(objective: Objective, name: str | None, operation: str) -> str | None:
    if name != "numpy":
        return name and why_unable(name, objective)
    if operation == "value":
        return None if objective.function else f"{objective.name} has only native versions."
    if operation in ("gradient", "step"):
        return why_unable(name, objective)
    return "NumPy has no autodiff."


def _require_room(subject: Subject, operations: list[str]) -> None:
    """Refuse at once if no derivative fits. If only some do, the others' cells say so."""
    refusals = []
    for operation in (derivatives := [name for name in operations if name != "value"]):
        try:
            cells_that_fit(subject, operation)
        except TooLarge as error:
            refusals.append(error)
    if refusals and len(refusals) == len(derivatives):
        raise refusals[0]


def sides_grid(choices: Choices, a: Any, b: Any, of: Any, **calling: Any) -> Grid:
    operations = chosen("operation", "all" if of is None else of, ("value", "gradient"))
    found = parity(a, b, **calling)
    if found.verdict == "inconclusive":
        raise InputError(f"The sides cannot be compared, so they are not timed. {found.message}")
    inputs, loss = calling.get("inputs", ()), calling.get("loss")
    inputs = tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)
    losses = loss if isinstance(loss, tuple | list) else (loss, loss)
    read = [read_side("a", a, inputs, losses[0]), read_side("b", b, inputs, losses[1])]
    with copying("A side"):
        sides = {f"{side.adapter.name} ({side.label})": GivenSide.of(side) for side in read}
    first, second = sides.values()
    if first.dtype != second.dtype:
        raise InputError(
            f"Side a is in {first.dtype} and side b in {second.dtype}, so their times would not "
            "be comparable. Convert one of them."
        )
    candidates = [
        candidate._replace(name=name)
        for name, side in sides.items()
        for candidate in choices.candidates
        if candidate.framework == side.framework
    ]
    subject = Sides(sides, 8 * max(side.forward.peak_entries() for side in read))
    sizes = (
        ("inputs", sum(read[0].leaves[place].values.size for place in first.trained.values()) or 1),
        ("outputs", sum(output.size for output in read[0].outputs.values())),
    )

    def why_not(framework: str | None, operation: str) -> str | None:
        return "NumPy has no autodiff." if (framework, operation) == ("numpy", "gradient") else None

    specs = []
    for threads in choices.threads:
        cells = _cells(operations, candidates, why_not)
        if not found.agree:
            for cell in cells:
                cell.failure = CellFailure("wrong", f"The sides disagree. {found.message}")
        workload = Workload("a and b", None, None, first.dtype, threads, sizes)
        specs.append(WorkloadSpec(workload, lambda: subject, cells))
    return Grid("sides", "the sides' own parameters and inputs", specs)


def workload_grid(choices: Choices, names: Any, of: Any) -> Grid:
    if choices.dtypes != ["float64"]:
        raise InputError("The standard workloads are defined in float64. Leave dtype out.")
    workloads = [WORKLOADS[name] for name in chosen("workload", names, WORKLOADS)]
    known = dict.fromkeys(["value", *(workload.operation for workload in workloads)])
    asked, specs = chosen("operation", "all" if of is None else of, known), []
    for threads, workload in product(choices.threads, workloads):
        operations = [name for name in asked if name in ("value", workload.operation)]
        suited = [c for c in choices.candidates if c.mode in workload.modes(c.name)]
        for size in workload.sizes[: 1 if choices.quick else None] if operations else ():

            def subject(w: Any = workload, size: Any = size, threads: int = threads) -> Subject:
                return Standard(w.name, w.inputs(choices.seed, **size), threads)

            identity = Workload(workload.name, None, None, "float64", threads, (*size.items(),))
            specs.append(WorkloadSpec(identity, subject, _cells(operations, suited)))
    return Grid("workloads", f"standard workloads, seed {choices.seed}", specs)


def _cells(
    operations: Sequence[str],
    candidates: Sequence[Candidate],
    why_not: Callable[[str | None, str], str | None] = lambda *_: None,
) -> list[PendingCell]:
    """Only a step has tuned modes or a trainer class. All else needs the value's time too."""
    cells: dict[tuple[str, Candidate], PendingCell] = {}
    for operation, candidate in product(operations, candidates):
        if operation == "step" or (candidate.framework and candidate.mode != "tuned"):
            why = why_not(candidate.framework, operation)
            failure = CellFailure("skipped", why) if why else None
            cells[operation, candidate] = PendingCell(candidate, operation, failure)
    if "value" not in operations:
        timed = dict.fromkeys(
            c for (o, c), cell in cells.items() if o != "step" and not cell.failure
        )
        for candidate in (c for c in timed if not why_not(c.framework, "value")):
            cells["value", candidate] = PendingCell(candidate, "value", is_shown=False)
    return list(cells.values())
