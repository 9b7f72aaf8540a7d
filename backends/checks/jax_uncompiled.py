"""JAX with no compiler, for a loss that XLA compiles wrongly.

That happens even at its defaults. The derivative of `maximum`, and so of `hypot` or `clip`, tests
two values for equality, and XLA may work one of them out twice and round it differently.
And jaxlib 0.10.2 gets a sum over C @ X.T wrong, where X has three columns and many rows.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import jax

from ..adapters.jax_adapter import JaxAdapter


class UncompiledJax(JaxAdapter):
    @contextmanager
    def settings(self, threads: int | None = None) -> Iterator[None]:
        with super().settings(threads), jax.disable_jit():
            yield
