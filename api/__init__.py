"""One gradient descent, three gradients: NumPy by hand, PyTorch autograd and JAX."""

from importlib import import_module
from typing import Any

from trigrad.core.support import forking

forking.watch()

# Names load on first use, so that `trigrad --help` does not wait for NumPy.
_HOMES = {
    "core.support.errors": ["InputError", "MissingFramework", "TrigradError"],
    "core.model": ["Model"],
    "core.models": ["MLP", "PCA", "Gaussian", "KMeans", "Linear", "Logistic", "Softmax"],
    "core.objective": ["Objective"],
    "core.optimizers": ["SGD", "Adam", "Momentum", "Optimizer"],
    "core.trainer": ["Trainer"],
    "fitting.result": ["Fit"],
    "fitting.fit": ["fit", "make_trainer"],
    "verify.compare": ["Comparison", "compare"],
    "verify.gradient": ["GradientCheck", "assert_gradient", "check_gradient"],
    "verify.parity": ["Parity", "assert_parity", "parity"],
    "bench.harness": ["benchmark"],
    "bench.results": ["Benchmark", "load_benchmark"],
    "bench.analysis.regression": ["BenchmarkComparison", "compare_benchmarks"],
    "teach.explain": ["Explanation", "explain"],
    "teach.exercises": ["exercise"],
    "teach.exercises.marking": ["mark"],
    "teach.lesson": ["Lesson", "lesson"],
}
__all__ = [name for names in _HOMES.values() for name in names]  # pyright: ignore


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"trigrad.{home}"), name)
    raise AttributeError(f"module 'trigrad' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
