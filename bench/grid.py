"""What to measure: the workloads, and the backends and modes to time on each."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, NamedTuple, TypeVar

import cloudpickle

from ..backends.registry import MODES, find_backend
from ..core.model import Model
from ..core.models import find_model
from ..core.support.errors import InputError, unknown, whole_number
from ..core.support.memory import require_memory
from ..core.support.threads import available_cores
from ..fitting.families.table import TableProblem
from ..fitting.options import Options
from ..fitting.prepare import prepare
from ..fitting.targets import match_target
from ..tables.dataset import Dataset
from ..tables.load import load_dataset
from .results import Workload
from .synthetic import Shape, benchmark_model, synthetic

Item = TypeVar("Item")


ALL_MODES = tuple(dict.fromkeys(mode for modes in MODES.values() for mode in modes))


class Preset(NamedTuple):
    models: tuple[str, ...]
    modes: tuple[str, ...]
    rows: tuple[int, ...]
    features: tuple[int, ...]


DEFAULT = Preset(
    models=("linear", "logistic", "softmax", "mlp"),
    modes=ALL_MODES,
    rows=(300, 3_000, 30_000, 300_000),
    features=(20,),
)
QUICK = DEFAULT._replace(models=("linear",), modes=("plain", "tuned"), rows=(300, 30_000, 300_000))


class Candidate(NamedTuple):
    """A backend in one mode."""

    name: str
    mode: str
    backend: bytes  # its name or class, pickled


@dataclass(frozen=True)
class WorkloadSpec:
    """A workload, with what it takes to make its problem."""

    workload: Workload
    model: Model
    data: Dataset | None  # None for synthetic rows
    seed: int

    def problem(self) -> TableProblem:
        """Prepare the rows as `fit` would for a set number of steps."""
        _, rows, features, dtype, threads = self.workload
        data = self.data
        if data is None:
            require_memory(8 * rows * features, "The data", "Use fewer rows or features.")
            data = load_dataset(*synthetic(self.model, Shape(rows, features), self.seed))
        options = Options(steps=1, dtype=dtype, threads=threads, seed=self.seed)
        problem = prepare(data, self.model, options)
        return problem.on(problem.design.sample(rows))


def candidates(backends: Any, modes: Any, preset: Preset) -> list[Candidate]:
    """Return each built-in backend in each mode that it has, and each class of the user's once."""
    modes = _listed("mode", modes, preset.modes, str)
    for mode in modes:
        if mode not in ALL_MODES:
            raise unknown("mode", mode, ALL_MODES)
    found = []
    for backend in _listed("backends", backends, MODES, lambda backend: backend):
        if isinstance(backend, str) and (name := backend.lower()) in MODES:  # not imported here
            found += [
                Candidate(name, mode, _pickled(name)) for mode in modes if mode in MODES[name]
            ]
        else:
            trainer = find_backend(backend)
            found.append(Candidate(trainer.name, trainer.mode, _pickled(backend)))
    if not found:
        offering = " or ".join(name for name in MODES if modes[0] in MODES[name])
        raise InputError(
            f"No chosen backend has a {modes[0]} mode. Add {offering}, or choose another mode."
        )
    _require_distinct("backends", [f"{name} {mode}" for name, mode, _ in found], "`name`")
    return found


def workload_specs(
    preset: Preset,
    X: Any = None,
    y: Any = None,
    *,
    model: Any = None,
    rows: Any = None,
    features: Any = None,
    dtype: Any = None,
    threads: Any = None,
    seed: int = 0,
    **reading: Any,
) -> list[WorkloadSpec]:
    """Return every combination of the options, each of which is one value or several."""
    dtypes = _listed("dtype", dtype, ["float64"], lambda dtype: Options(dtype=dtype).dtype.name)
    counts = _listed("threads", threads, [available_cores()], _thread_count)
    seed = whole_number("seed", seed, 0)
    if X is None:
        if given := [name for name, value in {"y": y, **reading}.items() if value is not None]:
            raise InputError(f"{given[0]} describes your own data. Give a table, or leave it out.")
        inputs = _on_synthetic_data(preset, model, rows, features)
    else:
        inputs = _on_own_data(X, y, model, rows, {"features": features, **reading})
    _pickled([model for model, _, _ in inputs])  # refused now, not halfway through the run
    found = [
        WorkloadSpec(Workload(_describe(model), *shape, dtype, count), model, data, seed)
        for dtype, count, (model, shape, data) in product(dtypes, counts, inputs)
    ]
    _require_distinct("models", [str(spec.workload) for spec in found], "class name")
    return found


ModelsAndData = list[tuple[Model, Shape, Dataset | None]]


def _on_synthetic_data(preset: Preset, model: Any, rows: Any, features: Any) -> ModelsAndData:
    models = _listed("model", model, preset.models, benchmark_model)
    heights = _listed("rows", rows, preset.rows, lambda text: _count("rows", text, 2))
    widths = _listed("features", features, preset.features, lambda t: _count("features", t, 1))
    return [(model, Shape(m, n), None) for model, n, m in product(models, widths, heights)]


def _on_own_data(X: Any, y: Any, model: Any, rows: Any, reading: dict[str, Any]) -> ModelsAndData:
    read = cache(lambda supervised: load_dataset(X, y, supervised=supervised, **reading))
    inputs: ModelsAndData = []
    for chosen in [None] if model is None else _listed("model", model, [], find_model):
        data = read(chosen is None or chosen.target is not None)
        m, n = data.X.shape
        for height in _listed("rows", rows, [m], lambda text: _count("rows", text, 2)):
            if height > m:
                raise InputError(f"rows is {height:,}, but {data.source} has {m:,}. Ask for fewer.")
            inputs.append((match_target(chosen, data).model, Shape(height, n), data))
    return inputs


def _listed(name: str, given: Any, default: Iterable, read: Callable[[Any], Item]) -> list[Item]:
    """Take one value, several, or text with commas between them."""
    if isinstance(given, str):
        given = [item.strip() for item in given.split(",")]
    items = default if given is None else given if isinstance(given, Iterable) else [given]
    if not (found := list(dict.fromkeys(map(read, items)))):
        raise InputError(f"{name} is empty. List at least one, or leave it out.")
    return found


def _count(name: str, value: object, least: int) -> int:
    if isinstance(value, str):
        with suppress(ValueError):  # then it is refused below, as it was typed
            value = int(value) if value.lstrip("-").isdigit() else float(value)
    return whole_number(name, value, least)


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


def _pickled(code: object) -> bytes:
    """cloudpickle copies even a class from a notebook, but not a lock or an open file in it."""
    try:
        return cloudpickle.dumps(code)
    except Exception as error:
        raise InputError(
            f"A model or backend cannot be copied to a fresh process: {error}. "
            "Create that object inside the method that uses it."
        ) from error
