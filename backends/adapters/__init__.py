"""One adapter per framework: all that the rest of trigrad needs to know about it."""

from functools import cache, lru_cache
from importlib import import_module
from typing import Any

from ...core.support.errors import MissingFramework
from .base import Adapter, Storage

__all__ = ["Adapter", "Storage", "adapter", "adapter_of", "autodiff_adapters", "load_adapter"]


def adapter(name: str) -> Adapter:
    """Return the adapter of "numpy", "torch" or "jax", importing that framework only now."""
    found = load_adapter(name)
    found.require_usable()
    return found


def adapter_of(value: Any) -> Adapter:
    """Return the adapter of the framework that an array, a module or an operation belongs to."""
    owner = getattr(value, "__self__", None)  # `Function.apply` belongs to its class
    owner = value if owner is None else owner
    return _adapter_of_class(owner if isinstance(owner, type) else type(owner))


@lru_cache(256)
def _adapter_of_class(kind: type) -> Adapter:
    roots = {base.__module__.partition(".")[0] for base in kind.__mro__}
    name = "torch" if "torch" in roots else "jax" if roots & {"jax", "jaxlib"} else "numpy"
    return load_adapter(name)


@cache
def load_adapter(name: str) -> Adapter:
    """Return an adapter, whether or not its framework could run a trainer in this process."""
    try:
        return import_module(f".{name}_adapter", __package__).ADAPTER
    except ImportError as error:
        raise MissingFramework(
            f"The {name} backend cannot start ({error}). Install it with: pip install {name}"
        ) from error


def autodiff_adapters() -> list[Adapter]:
    """Return those of PyTorch and JAX that can run here."""
    found = []
    for name in ("torch", "jax"):
        try:
            found.append(adapter(name))
        except MissingFramework:
            continue
    return found
