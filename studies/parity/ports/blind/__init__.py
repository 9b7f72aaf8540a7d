"""Ports that were written, and model-labelled, without sight of `parity`'s code.

Each module's FAULTS map a function that builds the arguments of `parity` to the faults that it can
put in, with "" for the right twin. A fault has a stage and a layer, and a comment names the layer
that each line belongs to.
"""

from . import cnn, mlp, recurrent, transformer

MODULES = (mlp, cnn, transformer, recurrent)
