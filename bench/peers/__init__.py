"""The loops that a competent user writes without trigrad, and that its tuned modes must beat.

Nothing here imports the rest of the package. Each peer takes a `Task`, and returns a function
run(lr, steps) that descends from the task's start and gives back the finished parameters.
"""

from collections.abc import Callable
from importlib import import_module

from .task import PeerLoop, Task

PEERS = {
    "numpy-loop": ("numpy_loop", "loop"),
    "torch-sgd": ("torch_loops", "sgd"),
    "torch-compile": ("torch_loops", "compiled"),
    "jax-step": ("jax_loops", "jitted_step"),
    "jax-loop": ("jax_loops", "jitted_loop"),
}
USUAL = {"numpy": "numpy-loop", "torch": "torch-sgd", "jax": "jax-step"}


def find_peer(name: str) -> Callable[[Task], PeerLoop]:
    """Return a peer, importing its framework only now."""
    module, function = PEERS[name]
    return getattr(import_module(f".{module}", __name__), function)
