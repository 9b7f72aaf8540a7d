"""The code that each mode ran, read from its source without importing any framework."""

import ast
from collections.abc import Iterator
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

from ... import backends, bench, core
from ...bench.results import Benchmark

MODES = (
    "Plain is a framework's usual code, and compiled adds its own compiler at its defaults: "
    "jax.jit or torch.compile. Neither needs trigrad."
)
JAX_STEPS = "In a descent, plain JAX already has a jitted step, and compiled has the whole loop."
TUNED = (
    "Tuned needs trigrad: it is the fastest that trigrad can make the framework, so it counts in "
    "no verdict on frameworks."
)
_FOLDERS = {m.__name__.rpartition(".")[2]: Path(m.__path__[0]) for m in (backends, bench, core)}
_STEPS = {
    "numpy plain": ("backends/numpy_backend.py", "native_gradient"),
    "torch plain": ("backends/torch_backend.py", "native_loss", "native_gradient"),
    "torch compiled": ("backends/compiled/torch_compiled.py", "_compiled"),
    "jax plain": ("backends/jax_backend.py", "prepare", "native_step"),
    "jax compiled": ("backends/compiled/jax_compiled.py", "prepare", "loop_of"),
}


class Listing(NamedTuple):
    title: str
    file: str
    code: str


def meaning(run: Benchmark) -> str:
    sentences = [MODES, *[JAX_STEPS] * any(cell.operation == "step" for cell in run.cells)]
    return " ".join(sentences + [TUNED] * any(cell.mode == "tuned" for cell in run.cells))


def listings(run: Benchmark) -> list[Listing]:
    found = (Listing(title, file, _source(file, names)) for title, file, *names in _places(run))
    return [listing for listing in dict.fromkeys(found) if listing.code]


def _places(run: Benchmark) -> Iterator[tuple[str, ...]]:
    """Yield a title, a file and the names of functions in it."""
    from ...bench.workloads import WORKLOADS

    cells = [cell for cell in run.cells if cell.measurement]
    if steps := [cell.label for cell in cells if cell.operation == "step" and cell.label in _STEPS]:
        yield "The loop", "core/trainer.py", "native_loop", "native_step"
        yield from ((label, *_STEPS[label]) for label in dict.fromkeys(steps))
    for framework in ("torch", "jax"):
        operations = {cell.operation for cell in cells if cell.backend.startswith(framework)}
        if operations and run.subject == "sides":
            yield framework, "bench/subjects/sides.py", f"{framework}_call"
        elif run.subject == "function":
            names = [*operations, *(f"plain_{name}" for name in operations)]
            yield framework, f"bench/subjects/{framework}_operations.py", *names
            if any(cell.label == f"{framework} compiled" for cell in cells):
                file = f"backends/adapters/{framework}_adapter.py"
                yield f"{framework} compiled, around the above", file, "compile"
    if run.subject == "workloads":
        yield "torch and jax", "bench/workloads/base.py", "by_autodiff", "gradient", "compile_call"
        for name in dict.fromkeys(cell.workload.model for cell in cells):
            if name in WORKLOADS:
                yield name, f"bench/workloads/{name}.py", "value", "by_hand", "by_autodiff"


def _source(file: str, names: list[str]) -> str:
    folder, _, rest = file.partition("/")
    text = (_FOLDERS[folder] / rest).read_text(encoding="utf-8")
    top = ast.parse(text).body
    members = [n for node in top for n in (node.body if isinstance(node, ast.ClassDef) else [node])]
    functions = (n for n in members if isinstance(n, ast.FunctionDef) and n.name in names)
    return "\n\n".join(
        dedent(ast.get_source_segment(text, n, padded=True) or "") for n in functions
    )
