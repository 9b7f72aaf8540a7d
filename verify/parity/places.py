"""Put an operation's place into words: module path, operation, file and line."""

import re
from itertools import takewhile
from pathlib import Path

from .program import Frame, Operation, Program, Slot
from .sides.base import Leaf, Side

_JAX_API = re.compile(r"jax/_src/(nn|numpy|scipy)/")


def describe(side: Side, operation: Operation | None) -> str:
    if operation is None:
        return "the arrays as they were given"
    site = operation.site
    module = site.module or _by_its_parameters(side, operation)
    parts = [module, "" if site.step is None else f"scan step {site.step}", _name(operation)]
    parts += ["under no_grad"] * operation.is_untracked
    if frame := site.frame:
        file = Path(frame.file)
        shown = file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
        parts.append(f"{frame.library}/…/{file.name}" if frame.library else str(shown))
        parts[-1] += f":{frame.line}"
    return ", ".join(filter(None, parts))


def weights_used(side: Side, program: Program) -> dict[Operation, list[Leaf]]:
    """Return the leaves that each operation on the data takes, reshaped or not."""
    if not side.has_autodiff:  # a NumPy side's record does not say what each operation took
        return {}
    data, used = side.data_in(program), {}
    origins: dict[Slot, list[Leaf]] = {
        slot: [leaf]
        for slot, leaf in zip(program.leaves, side.leaves, strict=True)
        if slot not in data
    }
    for operation in program.operations:
        leaves = [*dict.fromkeys(x for slot in operation.parents for x in origins.get(slot, ()))]
        if data.isdisjoint(operation.results):
            origins |= dict.fromkeys(operation.results, leaves)
        elif leaves:
            used[operation] = leaves
    return used


def _name(operation: Operation) -> str:
    """Prefer the function that was called, such as gelu, to the primitive inside it."""
    inside = [*takewhile(lambda frame: frame.library, operation.site.stack)]
    public = (f.function for f in inside[::-1] if _JAX_API.search(Path(f.file).as_posix()))
    name = next((n for n in public if re.fullmatch(r"[a-z]\w*", n)), operation.name)
    layers = (
        f.function.partition(".")[0].strip("_")
        for f in inside
        if f.function.endswith((".forward", ".__call__"))
        and f.library != "jax"
        and "Wrapper" not in f.function
    )
    return f"{name} in {layer}" if (layer := next(layers, None)) else name


def _by_its_parameters(side: Side, operation: Operation) -> str:
    """Where the framework names no modules, name the parameters of the same call, or the last."""
    operations, used = side.forward.operations, weights_used(side, side.forward)
    if operation not in operations:  # it is of the backward pass
        same = [op for op in operations if _outside_jax(op) == _outside_jax(operation)]
        if (
            len({op.site.step for op in same}) != 1
            or len({tuple(used[op]) for op in same if op in used}) > 1
        ):
            return ""
        operation = same[0]
    at = operations.index(operation)
    if operation in used:
        return f"at {used[operation][0].name}"
    call = _call_of(operation)

    def is_in_call(op: Operation) -> bool:
        frames = _outside_jax(op)[-len(call) :]
        return bool(frames) and [frames[0]._replace(line=0), *frames[1:]] == call

    before, after = (takewhile(is_in_call, ops) for ops in (operations[:at][::-1], operations[at:]))
    if not any(op in used for op in before) and (
        user := next((op for op in after if op in used), None)
    ):
        return f"{'at' if len(call) > 1 else 'before'} {used[user][0].name}"
    last = next((op for op in operations[:at][::-1] if op in used), None)
    return f"after {used[last][0].name}" if last else ""


def _outside_jax(operation: Operation) -> list[Frame]:
    return [
        frame for frame in operation.site.stack if frame.library not in ("jax", "numpy", "python")
    ]


def _call_of(operation: Operation) -> list[Frame]:
    """Return the stack of the function that the operation is in, without its own line."""
    frames = _outside_jax(operation) or [Frame("", 0, "")]
    return [frames[0]._replace(line=0), *frames[1:]]
