"""What a function's signature says about its arguments."""

import inspect
import sys
from dataclasses import replace
from typing import Any

from ....backends.adapters import adapter_of
from ....core.layout import is_container
from ..request import Request


def written_function(f: Any) -> Any:
    """Return the Python function that the user wrote: for a module or a Function, its forward."""
    if is_autograd_function(f):
        return getattr(f, "__self__", f).forward
    return getattr(f, "forward", f) if adapter_of(f).name == "torch" else f


def is_autograd_function(f: Any) -> bool:
    owner = getattr(f, "__self__", f)
    return (
        adapter_of(f).name == "torch" and inspect.isclass(owner) and hasattr(owner, "setup_context")
    )


def signature_of(f: Any) -> inspect.Signature | None:
    try:
        signature = inspect.signature(written_function(f))
    except (TypeError, ValueError):  # compiled code may have none
        return None
    parameters = [p for p in signature.parameters.values() if p.name != "xp"]
    if is_autograd_function(f):
        # The first parameter of forward is ctx, unless that goes to a separate setup_context.
        bases = getattr(f, "__self__", f).__mro__
        owner = next(base for base in bases if "setup_context" in vars(base))
        parameters = parameters[owner.__module__.startswith("torch.autograd") :]
    is_same = len(parameters) == len(signature.parameters)
    return signature if is_same else signature.replace(parameters=parameters)


def takes_xp(f: Any) -> bool:
    try:
        return not inspect.isbuiltin(f) and "xp" in inspect.signature(f).parameters
    except (TypeError, ValueError):
        return False


def is_portable(f: Any) -> bool:
    """Whether the function is written against an array namespace, not against one library."""
    code = getattr(inspect.unwrap(f), "__code__", None)
    return takes_xp(f) or any("array_namespace" in name for name in getattr(code, "co_names", ()))


def positional_names(f: Any, start: int, count: int, *, spread: bool) -> list[str]:
    """Return f's own words for `count` of its arguments, such as x, w and b."""
    signature = signature_of(f)
    parameters = list(signature.parameters.values()) if signature else []
    named = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "x")
    numbered = (f"{rest}[{i}]" if spread else "x" for i in range(start + count))
    return [*named, *numbered][start : start + count]


def _fewest_arguments(compiled: Any) -> int:
    """PyTorch's compiled functions have no signature, but it keeps a stand-in for each that has."""
    torch = sys.modules.get("torch") if inspect.isbuiltin(compiled) else None
    stand_in = torch and torch.overrides.get_testing_overrides().get(compiled)
    return stand_in.__code__.co_argcount - len(stand_in.__defaults__ or ()) if stand_in else 0


def forms_of_x(request: Request) -> list[Request]:
    """List the ways to pass x that f's signature allows: whole, and then unpacked."""
    x = request.x
    if not (isinstance(x, tuple) or (isinstance(x, list) and is_container(x))):
        return [request]
    signature = signature_of(request.f)

    def binds(count: int) -> bool:
        try:
            return signature is None or bool(signature.bind(*range(count + len(request.args))))
        except TypeError:
            return False

    # An autograd.Function would take a tuple of tensors, but would track none of them.
    whole = binds(1) and not (is_autograd_function(request.f) and is_container(x))
    whole = whole and (
        signature is not None or _fewest_arguments(request.f) <= 1 + len(request.args)
    )
    forms = [request] if whole or not (binds(len(x)) or is_autograd_function(request.f)) else []
    if binds(len(x)) or not forms:
        forms.append(replace(request, unpacked=True))
        if any(isinstance(item, float) for item in x):  # such as an eps, which gets no gradient
            forms.append(replace(request, unpacked=True, fixes_numbers=True))
    return forms
