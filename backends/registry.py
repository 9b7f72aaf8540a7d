"""Find a backend by name, importing its framework only then, and build it on a problem."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType

import numpy as np

from ..core.model import Model
from ..core.support.errors import InputError, MissingFramework, TrigradError, unknown
from ..core.support.usercode import blame, load_object, source_file
from ..core.trainer import Trainer
from ..fitting.problem import Problem
from ..fitting.scaling.design import Design

MODES = {
    "numpy": ("plain", "tuned"),
    "torch": ("plain", "tuned", "compiled"),
    "jax": ("plain", "tuned"),
}
PORTABLE = (
    "\nA loss must work in every framework: use only operators and `xp.` functions, "
    "`xp.where` in place of `if`, and no assignment into arrays."
)

Backend = str | type[Trainer]


def find_backend(backend: Backend, mode: str = "tuned") -> type[Trainer]:
    """Return the trainer class for a name, a FILE.py:CLASS reference or the class itself."""
    found: object = backend
    if isinstance(backend, str) and ":" in backend:
        found = load_object(backend)
    elif isinstance(backend, str):
        name = backend.lower()
        if name not in MODES:
            raise unknown("backend", backend, MODES)
        if mode not in MODES[name]:
            raise unknown(f"{name} mode", mode, MODES[name])
        found = getattr(backend_module(name), f"{name.title()}{mode.title()}")
    if not (isinstance(found, type) and issubclass(found, Trainer)):
        raise InputError(
            f"{backend!r} is not a backend. Give a name or a trigrad.Trainer subclass."
        )
    if found.__abstractmethods__:
        missing = " and ".join(sorted(found.__abstractmethods__))
        raise InputError(f"{found.__name__} must define {missing}.")
    return found


def backend_module(name: str) -> ModuleType:
    try:
        return import_module(f".{name}_backend", __package__)
    except ImportError as error:
        raise MissingFramework(
            f"The {name} backend cannot start ({error}). Install it with: pip install {name}"
        ) from error


def build(backend: type[Trainer], problem: Problem, design: Design | None = None) -> Trainer:
    """Build a trainer on the problem's rows, or on others, and try out any code of the user's."""
    model, design = problem.model, design or problem.design
    if backend.name == "numpy" and not model.has_gradient:
        raise InputError(
            f"NumPy has no autodiff, and {model.name} has no hand-derived `gradient`. "
            "Write one, or use the torch or jax backend."
        )
    theirs = [
        code
        for code in (model.loss, model.gradient, backend.gradient, backend.run)
        if not _is_ours(code)
    ]
    try:
        trainer = backend(problem.objective, design, problem.threads, problem.start)
        if theirs:
            _try_out(trainer, model)
    except Exception as error:
        if isinstance(error, TrigradError) or not theirs:
            raise
        cause = max((blame(error, source_file(code)) for code in theirs), key=len)
        advice = PORTABLE if backend.name in ("torch", "jax") else ""
        raise InputError(
            f"{model.name} fails on the {backend.name} backend. {cause}{advice}"
        ) from error
    return trainer


def _is_ours(code: Callable[..., object]) -> bool:
    return code.__module__.startswith("trigrad.")


def _try_out(trainer: Trainer, model: Model) -> None:
    theta = trainer.initial_theta()
    _check_shapes(trainer, model)
    trainer.loss(theta)
    answers = {"gradient": trainer.gradient(theta.copy()), "run": trainer.run(theta.copy(), 0.0, 1)}
    for method, answer in answers.items():
        if np.shape(answer) != theta.shape:
            got = "nothing" if answer is None else f"shape {np.shape(answer)}"
            raise InputError(
                f"{trainer.name}.{method} returns {got}, but θ has shape {theta.shape}."
            )


def _check_shapes(trainer: Trainer, model: Model) -> None:
    """A trainer could hide a wrong shape by broadcasting, so look at the model's own answers."""
    X, y = trainer.design.sample(256).whole()
    theta = trainer.model.model_theta(trainer.initial_theta(), np)
    try:
        with np.errstate(all="ignore"):
            loss = np.shape(model.loss(theta, X, y, xp=np))
            gradient = np.shape(model.gradient(theta, X, y) if model.has_gradient else theta)
    except Exception:  # it may need every row, or a framework; if not, the trainer fails too
        return
    if loss:
        raise InputError(
            f"{model.name}.loss returns shape {loss}, and must return one number. "
            "Take xp.mean over the rows."
        )
    if gradient != theta.shape:
        raise InputError(
            f"{model.name}.gradient returns shape {gradient}, but θ has shape {theta.shape}. "
            "Return one flat vector, with an entry for each entry of θ."
        )
