"""Read a side as the user gave it, and find its framework."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from ....backends.adapters import adapter, adapter_of
from ....core.layout import Nest
from ....core.support.errors import InputError
from ....core.support.memory import require_memory
from ....core.support.nests import map_leaves
from ....core.support.usercode import parameter_names
from .base import Side, UserCall, named_arrays

_FRAMEWORKS = {"torch": "torch", "jax": "jax", "jaxlib": "jax", "flax": "jax", "equinox": "jax"}
_BYTES_PER_PARAMETER = 200  # both sides' copies, gradients and noise, in float64


def read_side(label: str, given: Any, inputs: tuple[Nest, ...], loss: Any) -> Side:
    function, params, *state = _parts(label, given)
    params = list(params) if isinstance(params, Iterator) else params
    size = _BYTES_PER_PARAMETER * _count_entries(params)
    require_memory(size, f"The parameters of side {label}", "Compare one block at a time.")

    def side(framework: str) -> Any:
        arrays = map_leaves(_to_numpy, inputs)
        wants_xp = loss and "xp" in parameter_names(loss)
        own_loss = partial(loss, xp=adapter(framework).xp) if wants_xp else loss
        call = UserCall(label, function, params, tuple(state), arrays, own_loss)
        module = import_module(f".{framework}_side", __package__)
        return getattr(module, f"{framework.title()}Side")(call)

    if framework := _framework_of([params, state]):
        return side(framework)
    # With NumPy parameters or none, the framework shows in what the function takes and returns.
    try:
        found = side("numpy")
    except InputError as error:
        for framework in ("jax", "torch"):
            with suppress(InputError):
                return side(framework)
        if "Tensor" in str(error):  # PyTorch code, whose own error says more
            return side("torch")
        raise
    framework = _framework_of(found.returned)
    return side(framework) if framework else found


def _parts(label: str, given: Any) -> tuple[Any, ...]:
    if isinstance(given, tuple | list) and len(given) in (2, 3) and callable(given[0]):
        return tuple(given)
    if hasattr(given, "apply") and hasattr(given, "init"):
        raise InputError(
            f"Side {label} is a Flax linen module, which holds no parameters. "
            "Give (model.apply, variables)."
        )
    if isinstance(given, type) or not callable(given):
        raise InputError(
            f"Side {label} must be a model, (function, params) or (function, params, state), "
            f"but is {given!r:.60}."
        )
    if _is_model(given):
        return lambda model, *inputs: model(*inputs), given
    return lambda _, *inputs: given(*inputs), None


def _is_model(given: Any) -> bool:
    return bool(_framework_of(given)) and any(k.__name__ == "Module" for k in type(given).__mro__)


def _framework_of(nest: Nest) -> str | None:
    items: list[Any] = []
    map_leaves(items.append, nest)
    if jax := sys.modules.get("jax"):
        items += jax.tree.leaves(items)
    roots = (kind.__module__.partition(".")[0] for item in items for kind in type(item).__mro__)
    return next((_FRAMEWORKS[root] for root in roots if root in _FRAMEWORKS), None)


def _count_entries(params: Nest) -> int:
    jax = sys.modules.get("jax")
    items = jax.tree.leaves(params) if jax else [item for _, item in named_arrays(params, "")]
    arrays = (a for x in items for a in (x.parameters() if hasattr(x, "named_parameters") else [x]))
    return sum(a.numel() if hasattr(a, "numel") else getattr(a, "size", 0) for a in arrays)


def _to_numpy(item: Any) -> Any:
    is_array = hasattr(item, "shape") and "key" not in str(item.dtype)
    return adapter_of(item).to_numpy(item) if is_array and _framework_of(item) else item
