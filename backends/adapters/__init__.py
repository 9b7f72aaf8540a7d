"""One adapter per framework: all that the rest of trigrad needs to know about it."""

from importlib import import_module

from ...core.support.errors import MissingFramework
from .base import Adapter

__all__ = ["Adapter", "adapter", "autodiff_adapters"]


def adapter(name: str) -> Adapter:
    """Return the adapter of "numpy", "torch" or "jax", importing that framework only now."""
    try:
        found = import_module(f".{name}_adapter", __package__).ADAPTER
    except ImportError as error:
        raise MissingFramework(
            f"The {name} backend cannot start ({error}). Install it with: pip install {name}"
        ) from error
    found.require_usable()
    return found


def autodiff_adapters() -> list[Adapter]:
    """Return those of PyTorch and JAX that can run here."""
    found = []
    for name in ("torch", "jax"):
        try:
            found.append(adapter(name))
        except MissingFramework:
            continue
    return found
