"""One call's local derivative: its numbers, and whether it is a convention or has no value."""

from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from ....backends.adapters.torch_adapter import ADAPTER
from .. import notation
from ..graph import Edge, Form
from ..notation import fill, number
from . import sweeps
from .recorder import Call, Value

LARGEST_JACOBIAN = 400  # entries
KINKED = ("abs", "relu", "leaky_relu", "clamp", "clip", "max", "min")
KINKED += ("maximum", "minimum", "amax", "amin")


def local_derivative(value: Value, position: int) -> tuple[Form, np.ndarray | None]:
    """Return a derivative per entry if each entry reads only its own, or else the Jacobian."""
    call, result, at = value.call, value.snapshot, value.inputs[position].snapshot

    def pulled(gradient: Tensor, at: Tensor) -> np.ndarray:
        return ADAPTER.to_numpy(sweeps.pull_back(call, position, gradient, {position: at}))

    with suppress(RuntimeError, IndexError, ValueError):  # the shapes do not line up
        spread = at.expand(result.shape)
        probe = np.array(np.random.default_rng(0).uniform(1, 2, result.shape))
        diagonal = pulled(torch.ones_like(result), spread)
        again = ADAPTER.to_numpy(call.repeat({position: spread}))
        probed = pulled(torch.tensor(probe).to(result), spread)
        pairs = (probed, diagonal * probe), (again, value.array)
        if all(a.shape == b.shape and np.allclose(a, b, 1e-9, 0, True) for a, b in pairs):
            return "entrywise", diagonal
    if not 0 < result.numel() * at.numel() <= LARGEST_JACOBIAN:
        return "jacobian", None
    seeds = torch.eye(result.numel(), dtype=result.dtype).reshape(-1, *result.shape)
    return "jacobian", np.array([pulled(seed, at).ravel() for seed in seeds])


def is_on_kink(value: Value) -> bool:
    """Say whether a local derivative depends on the side from which this point is reached."""
    call = value.call
    if call.name == "where" and (test := call.arguments[0].call).name in ("gt", "ge", "lt", "le"):
        a, b = (side.snapshot if isinstance(side, Value) else side for side in test.arguments)
        return any(side.tracked for side in test.operands.values()) and bool((a == b).any())
    for position, operand in value.inputs.items() if call.name in KINKED else ():
        at, ones = operand.snapshot, torch.ones_like(value.snapshot)
        # Each entry moves by another amount, which breaks ties between entries too.
        sizes = torch.linspace(1, 2, at.numel(), dtype=at.dtype).reshape(at.shape)
        step = sizes * (1e-13 * at.abs() + 1e-300)
        sides = (sweeps.pull_back(call, position, ones, {position: at + s}) for s in (-step, step))
        if not torch.equal(*sides):
            return True
    return False


def trouble(edge: Edge, arriving: np.ndarray, call: Call, template: str) -> str:
    """Say why a number is not finite, at the step where that begins."""
    local = np.zeros(()) if edge.local is None else edge.local
    if np.isnan(arriving).any() or np.isfinite(edge.total).all():
        return ""
    said = []
    if not np.isfinite(local).all():
        worked = ""
        is_scalar = all(value.snapshot.ndim == 0 for value in call.operands.values())
        if is_scalar and " " in template:
            numbers = [a.snapshot.item() if isinstance(a, Value) else a for a in call.arguments]
            out = notation.as_factor(number(edge.node.value.item()))
            worked = f" is {fill(template, numbers, out)}, which"
        outcome = "has no real value" if np.isnan(local).any() else "is infinite"
        said.append(f"∂{edge.node.name}/∂{edge.operand.name}{worked} {outcome}.")
    if np.isnan(edge.sent).any() and not np.isnan(local).any():
        said.append("∞ · 0 has no value, so the product is NaN.")
    return " ".join(said)
