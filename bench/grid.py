"""What to measure: the candidates, and the grid of models on tables."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple, TypeVar

from ..backends.registry import MODES, find_backend
from ..core.model import Model, is_supervised
from ..core.models import find_model
from ..core.support.errors import InputError, unknown, whole_number
from ..core.support.memory import require_memory
from ..core.support.threads import available_cores
from ..fitting.options import Options
from ..fitting.prepare import prepare
from ..fitting.targets import match_target
from ..tables.dataset import Dataset
from ..tables.load import load_dataset
from .cells.process import CellFailure
from .cells.scheduler import PendingCell, WorkloadSpec
from .results import SubjectKind, Workload
from .subjects.base import Candidate
from .subjects.copying import copying, pickled
from .subjects.descent import TableDescent
from .synthetic import Shape, benchmark_model, synthetic

Item = TypeVar("Item")

ALL_MODES = ("plain", "compiled", "tuned")
MODELS, QUICK_MODELS = ("linear", "softmax", "mlp"), ("linear",)
ROWS, QUICK_ROWS = (300, 30_000, 300_000), (300, 300_000)
FEATURES = (20,)


class Grid(NamedTuple):
    subject: SubjectKind
    source: str
    specs: list[WorkloadSpec]
    notes: tuple[str, ...] = ()


class Choices:
    """The options that apply to whatever is timed. Each may be one value or several."""

    def __init__(
        self,
        backends: Any = None,
        mode: Any = None,
        dtype: Any = None,
        threads: Any = None,
        quick: bool = False,
        seed: int = 0,
    ) -> None:
        self.quick, self.seed = quick, whole_number("seed", seed, 0)
        self.dtypes = listed("dtype", dtype, ["float64"], lambda x: Options(dtype=x).dtype.name)
        self.threads = listed("threads", threads, [available_cores()], _thread_count)
        self.candidates = _candidates(backends, listed("mode", mode, ALL_MODES, _mode))
        if quick and mode is None:
            self.candidates = [c for c in self.candidates if not uses_torch_compile(c)]


def uses_torch_compile(candidate: Candidate) -> bool:
    return (candidate.framework, candidate.mode) == ("torch", "compiled")


def _candidates(backends: Any, modes: list[str]) -> list[Candidate]:
    """Return each built-in backend in each mode that it has, and each class of the user's once."""
    found = []
    for backend in listed("backends", backends, MODES, lambda backend: backend):
        if isinstance(backend, str) and (name := backend.lower()) in MODES:  # not imported here
            found += [Candidate(name, mode, name) for mode in modes if mode in MODES[name]]
        else:
            trainer = find_backend(backend)
            with copying("A backend"):
                found.append(Candidate(trainer.name, trainer.mode, None, pickled(backend)))
    if not found:
        offering = " or ".join(name for name in MODES if modes[0] in MODES[name])
        raise InputError(
            f"No chosen backend has a {modes[0]} mode. Add {offering}, or choose another mode."
        )
    _require_distinct("backends", [f"{c.name} {c.mode}" for c in found], "`name`")
    return found


def table_grid(
    choices: Choices,
    X: Any = None,
    y: Any = None,
    *,
    model: Any = None,
    rows: Any = None,
    features: Any = None,
    **reading: Any,
) -> Grid:
    """Return every combination of the options."""
    if X is None:
        if given := [name for name, value in {"y": y, **reading}.items() if value is not None]:
            raise InputError(f"{given[0]} describes your own data. Give a table, or leave it out.")
        inputs = _on_synthetic_data(choices.quick, model, rows, features)
    else:
        inputs = _on_own_data(X, y, model, rows, {"features": features, **reading})
    with copying("A model"):  # refused now, not halfway through the run
        pickled([model for model, _, _ in inputs])
    specs = []
    for dtype, count, (model, shape, data) in product(choices.dtypes, choices.threads, inputs):
        options = Options(steps=1, dtype=dtype, threads=count, seed=choices.seed)
        cells = [PendingCell(c, "step", _without_gradient(c, model)) for c in choices.candidates]
        workload = Workload(_describe(model), *shape, dtype, count)
        specs.append(WorkloadSpec(workload, partial(_descent, model, shape, data, options), cells))
    _require_distinct("models", [str(spec.workload) for spec in specs], "class name")
    if data := inputs[0][2]:
        return Grid("tables", data.source, specs, data.notes)
    return Grid("tables", f"synthetic, seed {choices.seed}", specs)


def _descent(model: Model, shape: Shape, data: Dataset | None, options: Options) -> TableDescent:
    """Prepare the rows as `fit` would for a set number of steps."""
    if data is None:
        require_memory(8 * shape.rows * shape.features, "The data", "Use fewer rows or features.")
        data = load_dataset(*synthetic(model, shape, options.seed))
    problem = prepare(data, model, options)
    return TableDescent(problem.on(problem.design.sample(shape.rows)))


def _without_gradient(candidate: Candidate, model: Model) -> CellFailure | None:
    if candidate.framework == "numpy" and not model.has_gradient:
        why = f"NumPy has no autodiff, and {model.name} has no hand-derived `gradient`."
        return CellFailure("skipped", why)
    return None


ModelsAndData = list[tuple[Model, Shape, Dataset | None]]


def _on_synthetic_data(quick: bool, model: Any, rows: Any, features: Any) -> ModelsAndData:
    models = listed("model", model, QUICK_MODELS if quick else MODELS, benchmark_model)
    heights = listed("rows", rows, QUICK_ROWS if quick else ROWS, lambda t: _count("rows", t, 2))
    widths = listed("features", features, FEATURES, lambda t: _count("features", t, 1))
    return [(model, Shape(m, n), None) for model, n, m in product(models, widths, heights)]


def _on_own_data(X: Any, y: Any, model: Any, rows: Any, reading: dict[str, Any]) -> ModelsAndData:
    read = cache(lambda supervised: load_dataset(X, y, supervised=supervised, **reading))
    inputs: ModelsAndData = []
    for named in [None] if model is None else listed("model", model, [], find_model):
        data = read(is_supervised(named))
        m, n = data.X.shape
        for height in listed("rows", rows, [m], lambda text: _count("rows", text, 2)):
            if height > m:
                raise InputError(f"rows is {height:,}, but {data.source} has {m:,}. Ask for fewer.")
            inputs.append((match_target(named, data).model, Shape(height, n), data))
    return inputs


def listed(name: str, given: Any, default: Iterable, read: Callable[[Any], Item]) -> list[Item]:
    """Take one value, several, or text with commas between them."""
    if isinstance(given, str):
        given = [item.strip() for item in given.split(",")]
    items = default if given is None else given if isinstance(given, Iterable) else [given]
    if not (found := list(dict.fromkeys(map(read, items)))):
        raise InputError(f"{name} is empty. List at least one, or leave it out.")
    return found


def chosen(
    kind: str, given: Any, known: Iterable[str], everything: Iterable[str] | None = None
) -> list[str]:
    """Return the names that were given, where "all" stands for everything."""
    names = listed(kind, given, (), lambda name: str(name).lower())
    for name in names:
        if name not in (*known, "all"):
            raise unknown(kind, name, (*known, "all"))
    return list(everything or known) if "all" in names else names


def _count(name: str, value: object, least: int) -> int:
    if isinstance(value, str):
        with suppress(ValueError):  # then it is refused below, as it was typed
            value = int(value) if value.lstrip("-").isdigit() else float(value)
    return whole_number(name, value, least)


def _mode(name: str) -> str:
    if name not in ALL_MODES:
        raise unknown("mode", name, ALL_MODES)
    return name


def _thread_count(value: object) -> int:
    count, cores = _count("threads", value, 1), available_cores()
    if count > cores:
        raise InputError(f"threads is {count}, but only {cores} cores are available. Use fewer.")
    return count


def _describe(model: Model) -> str:
    """Name a model with the simple settings that are not its defaults: MLP(hidden=24)."""
    settings = []
    for name, parameter in inspect.signature(type(model)).parameters.items():
        value = getattr(model, name, None)
        if isinstance(value, int | float | str | tuple) and repr(value) != repr(parameter.default):
            text = ",".join(map(str, value)) if isinstance(value, tuple) else value
            settings.append(f"{name}={text}")
    return f"{model.name}({', '.join(settings)})" if settings else model.name


def _require_distinct(kind: str, labels: list[str], remedy: str) -> None:
    for label in labels:
        if labels.count(label) > 1:
            raise InputError(f"Two {kind} are both {label}. Drop one, or give it another {remedy}.")
