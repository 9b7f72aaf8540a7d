"""Record every ATen operation of a PyTorch call, and of its backward pass."""

import re
import sys
from functools import partial
from linecache import getline
from traceback import walk_stack
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ....core.support.nests import map_leaves
from ..program import Frame, Operation, Program, Site, Slot
from .torch_memory import ActivationCount, memory_of, tensors_in

_SELECTIONS = {"select", "slice", "index", "index_select", "gather", "embedding"}
_LAYOUTS = {"cat", "stack", "clone", "_to_copy", "_unsafe_view", "copy_", "unsafe_split"}
_LAYOUTS |= {"transpose_", "squeeze_", "unsqueeze_", "constant_pad_nd", "repeat"}


class TorchRecorder(TorchDispatchMode):
    def __init__(self, module_names: dict[int, str]) -> None:
        super().__init__()
        self.program, self.module_names = Program(), module_names
        self.found: list[tuple[torch.Tensor, torch.Tensor]] = []  # each outside tensor, and a copy
        self.reads: list[Slot] = []  # the tensors whose values went to Python, as by `item`
        self._slots: dict[Any, Slot] = {}
        self._writers: dict[Any, Slot] = {}  # for each block of memory, the last change in place
        self._sites: dict[int, Site] = {}  # by the number of the autograd node
        self._count = ActivationCount()  # for a call that allowed no dry run

    def slot(self, tensor: torch.Tensor) -> Slot:
        if _identity(tensor) not in self._slots:
            self.found.append((tensor, tensor.detach().clone()))
            self.program.sources[self._new_slot(tensor)] = self.found[-1][1]
        return self._slots[_identity(tensor)]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, schema = func.overloadpacket.__name__, func._schema.arguments
        given = {
            a.name: a.default_value for a in schema if isinstance(a.default_value, float | str)
        }
        given |= dict(zip((a.name for a in schema), args, strict=False)) | (kwargs or {})
        overwrites = [a.name for a in schema if a.alias_info and a.alias_info.is_write]
        if "batch_norm" in name and "backward" not in name and given.get("training"):
            overwrites = ["running_mean", "running_var"]  # which its schema does not admit
        arguments = map_leaves(lambda x: self.slot(x) if torch.is_tensor(x) else x, given)
        memories = map(memory_of, tensors_in(given))
        writers = [self._writers[memory] for memory in memories if memory in self._writers]

        result = func(*args, **(kwargs or {}))

        if not (made := tensors_in([result, [given.get(key) for key in overwrites]])):
            self.reads += [self.slot(tensor) for tensor in tensors_in(given)]
            return result
        site, slots = self._site(), [*map(self._new_slot, made)]
        for tensor in tensors_in([given.get(key) for key in overwrites]):
            self._writers[memory_of(tensor)] = self.slot(tensor)
        call, kind = partial(_call, func, overwrites), _kind(func, name, given)
        name = name.removeprefix("native_").strip("_")
        self.program.operations.append(
            Operation(name, call, arguments, slots, site, kind, tuple(overwrites), writers)
        )
        if kind == "arithmetic" and not self.program.results:  # in the forward pass
            is_custom = any(frame.function == "Function.apply" for frame in site.stack)
            self.program.operations[-1].is_untracked = not (torch.is_grad_enabled() or is_custom)
            self._count.add(slots[0].size)
        return result

    def _new_slot(self, tensor: torch.Tensor) -> Slot:
        slot = Slot(tensor.numel(), str(tensor.dtype).removeprefix("torch."))
        self._slots[_identity(tensor)] = slot
        return slot

    def _site(self) -> Site:
        """A backward operation is placed at its forward one, unless the user wrote it."""
        stack, module, frame = [], None, sys._getframe(2)
        while frame:
            code = frame.f_code
            if (found := Frame(code.co_filename, frame.f_lineno, code.co_qualname)).is_ours:
                break
            stack.append(found)
            if module is None and code.co_name == "_call_impl":
                module = self.module_names.get(id(frame.f_locals["self"]))
            frame = frame.f_back
        site = Site(module or "", tuple(stack))
        if (node := torch._C._current_autograd_node()) is None:
            number = torch.autograd._get_sequence_nr()  # pyright: ignore[reportPrivateImportUsage]
            self._sites.setdefault(number - 1, site)
            return site
        origin = self._sites.get(node._sequence_nr(), site)
        return origin._replace(stack=site.stack) if site.frame else origin


def _identity(tensor: torch.Tensor) -> tuple[Any, ...]:
    """Autograd rewraps tensors, so one is known by the memory that it reads."""
    return memory_of(tensor), tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype


def _kind(func: Any, name: str, arguments: dict[str, Any]) -> str:
    if torch.Tag.nondeterministic_seeded in func.tags:
        is_off = arguments.get("dropout_p") == 0 or arguments.get("training") is False
        return "arithmetic" if is_off else "random"
    if name == "detach" and _caller_detaches():  # autograd also detaches each result that it saves
        return "stop"
    if name in _SELECTIONS or name.startswith(("split", "unbind", "unsafe_split")):
        return "selection"
    return "layout" if func.is_view or name in _LAYOUTS else "arithmetic"


def _caller_detaches() -> bool:
    frames = (frame for frame, _ in walk_stack(None))
    own = (f for f in frames if not Frame(f.f_code.co_filename, 0, "").library)
    caller = next((f for f in own if f.f_code.co_filename != __file__), None)
    if caller is None:
        return False
    line = getline(caller.f_code.co_filename, caller.f_lineno) or " ".join(caller.f_code.co_names)
    return bool(re.search(r"detach|\.data\b", line))


def _call(func: Any, overwrites: list[str], arguments: dict[str, Any], wide: bool) -> list[Any]:
    if wide:
        arguments = {
            key: widened(v) if isinstance(v, torch.dtype) else v for key, v in arguments.items()
        }
        has_dtype = any(a.name == "dtype" for a in func._schema.arguments)
        if has_dtype and not arguments.get("dtype") and not tensors_in(arguments):
            arguments["dtype"] = widened(func(**arguments).dtype)  # as for `arange` and `ones`
        elif not any(t.is_floating_point() or t.is_complex() for t in tensors_in(arguments)):
            result = func(**arguments)  # as for 0.1 · mask, which takes the default dtype
            if torch.is_tensor(result) and result.dtype == torch.float32:
                arguments = map_leaves(lambda x: x.double() if torch.is_tensor(x) else x, arguments)
            else:
                return tensors_in([result, [arguments.get(key) for key in overwrites]])
    return tensors_in([func(**arguments), [arguments.get(key) for key in overwrites]])


def widened(dtype: torch.dtype) -> torch.dtype:
    is_inexact = dtype.is_complex or dtype.is_floating_point
    return torch.promote_types(dtype, torch.float64) if is_inexact else dtype
