"""Find a backend by name, importing its framework only then, and build it on an objective."""

from importlib import import_module

from ..core.objective import Objective
from ..core.optimizers import PLAIN_DESCENT, Optimizer
from ..core.support.errors import InputError, TrigradError, unknown
from ..core.support.table_objective import is_row_mean
from ..core.support.user_rule import UserRule
from ..core.support.usercode import blame, load_object, source_file
from ..core.trainer import Trainer
from .adapters import adapter
from .base import FrameworkTrainer
from .checks.evaluation import frameworks_of, with_numpy_function
from .checks.fidelity import require_pure, user_functions
from .checks.trial_run import check_shapes, try_out

MODES = {
    "numpy": {
        "plain": "numpy_backend.NumpyPlain",
        "tuned": "tuned.numpy_tuned.NumpyTuned",
    },
    "torch": {
        "plain": "torch_backend.TorchPlain",
        "tuned": "tuned.torch_tuned.TorchTuned",
        "compiled": "compiled.torch_compiled.TorchCompiled",
    },
    "jax": {
        "plain": "jax_backend.JaxPlain",
        "tuned": "tuned.jax_tuned.JaxTuned",
        "compiled": "compiled.jax_compiled.JaxCompiled",
    },
}
PORTABLE = (
    "\nTo work in every framework, use only operators and `xp.` functions, "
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
        adapter(name)  # says what to install, if the framework is missing
        module, _, trainer = MODES[name][mode].rpartition(".")
        found = getattr(import_module(f".{module}", __package__), trainer)
    if not (isinstance(found, type) and issubclass(found, Trainer)):
        raise InputError(
            f"{backend!r} is not a backend. Give a name or a trigrad.Trainer subclass."
        )
    if found.__abstractmethods__:
        missing = " and ".join(sorted(found.__abstractmethods__))
        raise InputError(f"{found.__name__} must define {missing}.")
    return found


def why_unable(name: str, objective: Objective) -> str | None:
    """Say why the backend of this name cannot run the objective, if it cannot."""
    if name == "numpy" and objective.gradient is None:
        return f"NumPy has no autodiff, and {objective.name} has no hand-derived `gradient`."
    if name in ("torch", "jax") and name not in frameworks_of(objective):
        return f"{objective.name} has neither a `function` nor a native `{name}` version."
    return None


def build(
    backend: type[Trainer],
    objective: Objective,
    threads: int | None = None,
    optimizer: Optimizer = PLAIN_DESCENT,
) -> Trainer:
    """Build a trainer, and try out any code of the user's in it."""
    if reason := why_unable(backend.name, objective):
        others = " or ".join(name for name in MODES if not why_unable(name, objective))
        raise InputError(f"{reason} Write one, or use the {others} backend.")
    is_framework = issubclass(backend, FrameworkTrainer)
    framework = backend.adapter if is_framework else adapter("numpy")
    losses = user_functions(objective, framework.name)
    methods = [
        m for m in (backend.gradient, backend.run) if not m.__module__.startswith("trigrad.")
    ]
    theirs = [
        *losses,
        *methods,
        *([optimizer.rule.update] if isinstance(optimizer, UserRule) else []),
    ]
    if framework.name == "numpy":
        objective = with_numpy_function(objective)
    if not theirs:
        return backend(objective, threads)
    try:
        is_cut_up = backend.mode == "tuned" and is_row_mean(objective)
        if losses and is_framework and (backend.is_traced or is_cut_up):
            require_pure(objective, framework)
        trainer = backend(objective, threads)
        try_out(trainer, optimizer)
    except TrigradError:
        check_shapes(objective)
        raise
    except Exception as error:
        check_shapes(objective)
        cause = max((blame(error, source_file(code)) for code in theirs), key=len)
        advice = PORTABLE * (framework.name != "numpy" and not getattr(objective, framework.name))
        raise InputError(
            f"{objective.name} fails on the {backend.name} backend. {cause}{advice}"
        ) from error
    check_shapes(objective)
    return trainer
