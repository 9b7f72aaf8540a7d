"""PyTorch models in float32, each with a JAX port into which one fault at a time can be put.

A family's `build(fault)` returns the arguments of `parity`, and `build(None)` is the right twin.
Its FAULTS give each fault's stage, and the PyTorch module or parameter that it belongs to.
"""

from . import cnn, decoder, mlp, recurrent, transformer

FAMILIES = {
    module.__name__.rpartition(".")[2]: module
    for module in (mlp, cnn, transformer, decoder, recurrent)
}
