"""PyTorch, with the gradient through `torch.compile`, which needs a C++ compiler."""

from collections.abc import Callable
from typing import Any

import torch

from ...core.support.cached import cached_property
from ...core.support.errors import MissingFramework
from ...core.support.nests import take_arrays
from ..torch_backend import TorchPlain
from ..tuned.torch_trace import gradient_function, trace


class TorchCompiled(TorchPlain):
    name, mode = "torch", "compiled"
    is_traced = True

    def native_gradient(self, theta: torch.Tensor) -> Any:
        return self._compiled(theta)

    @cached_property
    def _compiled(self) -> Callable[[torch.Tensor], torch.Tensor]:
        from torch._dynamo.exc import TorchDynamoException

        theta, J = self.to_native(self.initial_theta()), self.J
        data, arguments = take_arrays(self.args, torch.from_numpy)
        gradient = gradient_function(lambda theta, *data: J(theta, *arguments([*data])))
        # A graph of its own for each trainer: torch.compile takes only 8 shapes per function.
        compiled = self.adapter.compile(trace(gradient, theta, *data))
        try:
            compiled(theta, *data)
        except TorchDynamoException as error:
            cause = str(error).partition("\n")[0]
            raise MissingFramework(
                f"torch.compile failed ({cause}). Install a C++ compiler, or use mode tuned."
            ) from error
        return lambda theta: compiled(theta, *data)
