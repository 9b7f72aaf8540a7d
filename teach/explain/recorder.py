"""Watch PyTorch run a function, and keep every call so that it can be looked at alone."""

import inspect
import linecache
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_flatten, tree_leaves

from .graph import Source

_NOT_THE_LOSS = ("torch", "array_api_compat", __name__)
_NOT_SHOWN = ("simpleeval", __package__)  # an expression has no line of Python


@dataclass(eq=False)
class Value:
    """A tensor as it was at one moment."""

    snapshot: torch.Tensor
    tracked: bool  # by autograd: it depends on a variable
    call: "Call | None" = None
    grad_fns: tuple[str, ...] = ()
    source: Source | None = None


@dataclass(frozen=True)
class Call:
    function: Callable[..., Any]
    arguments: list[Any]  # flattened, with a Value for each tensor
    nesting: Any  # puts them back into (args, kwargs)
    output: int | None  # which of several results

    @property
    def name(self) -> str:
        name = self.function.__name__
        # `x.T` arrives as the getter of the property T.
        return (self.function.__self__.__name__ if name == "__get__" else name).strip("_")  # pyright: ignore[reportFunctionMemberAccess]

    @property
    def operands(self) -> dict[int, Value]:
        return {at: item for at, item in enumerate(self.arguments) if isinstance(item, Value)}

    def repeat(self, position: int, tensor: torch.Tensor) -> torch.Tensor:
        """Make the call again with one argument replaced. It gets copies, which it may change."""
        tensors = {at: value.snapshot for at, value in self.operands.items()} | {position: tensor}
        flat = [tensors[at].clone() if at in tensors else a for at, a in enumerate(self.arguments)]
        args, kwargs = self.nesting.unflatten(flat)
        return tree_leaves(self.function(*args, **kwargs))[self.output or 0]


@dataclass(eq=False)
class Recorder(TorchFunctionMode):
    """Inside `with Recorder()`, PyTorch hands over each call before making it."""

    values: list[Value] = field(default_factory=list)  # in the order they were made
    _latest: dict[torch.Tensor, Value] = field(default_factory=dict)  # tensors hash by identity
    _grad_fns: set[Any] = field(default_factory=set)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        flat, nesting = tree_flatten((args, kwargs or {}))
        arguments = [self.value(a) if isinstance(a, torch.Tensor) else a for a in flat]
        result = func(*args, **(kwargs or {}))

        outputs = result if isinstance(result, tuple | list) else [result]
        tensors = {at: out for at, out in enumerate(outputs) if isinstance(out, torch.Tensor)}
        grad_fns = tuple(name for out in tensors.values() for name in self._new(out.grad_fn))
        for at, tensor in tensors.items():
            known = self._latest.get(tensor)
            if known and not grad_fns and torch.equal(known.snapshot, tensor):
                continue  # handed back untouched, as by a cast to its own dtype
            call = Call(func, arguments, nesting, at if outputs is result else None)
            self._keep(tensor, call, grad_fns, _calling_line())
        return result

    def value(self, tensor: torch.Tensor) -> Value:
        return self._latest.get(tensor) or self._keep(tensor)

    def _keep(self, tensor: torch.Tensor, *origin: Any) -> Value:
        self._latest[tensor] = value = Value(tensor.detach().clone(), tensor.requires_grad, *origin)
        self.values.append(value)
        return value

    def _new(self, grad_fn: Any) -> Iterator[str]:
        """Name the nodes that a call has added to autograd's graph, oldest first."""
        if grad_fn is None or grad_fn in self._grad_fns or not grad_fn.next_functions:
            return
        self._grad_fns.add(grad_fn)
        for earlier, _ in grad_fn.next_functions:
            yield from self._new(earlier)
        yield grad_fn.name()


def _calling_line() -> Source | None:
    frame = inspect.currentframe()
    while frame and _module(frame).startswith(_NOT_THE_LOSS):
        frame = frame.f_back
    if frame is None or _module(frame).startswith(_NOT_SHOWN):  # pyright: ignore[reportArgumentType]
        return None
    place = inspect.getframeinfo(frame, context=0).positions
    if place is None or place.lineno is None or place.col_offset is None:
        return None
    line = linecache.getline(frame.f_code.co_filename, place.lineno).rstrip().encode()
    start, end = place.col_offset, place.end_col_offset  # in bytes
    end = end if end and place.end_lineno == place.lineno else len(line)
    before, operation, after = (p.decode() for p in (line[:start], line[start:end], line[end:]))
    return Source(before.lstrip(), operation, after) if operation else None


def _module(frame: Any) -> str:
    return frame.f_globals.get("__name__", "")
