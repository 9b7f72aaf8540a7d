"""PyTorch: autograd records the loss as it runs, and `backward` plays that record in reverse."""

from typing import Any

import torch

from ..core.support.nests import map_arrays
from .adapters.torch_adapter import ADAPTER
from .base import FrameworkTrainer


class TorchPlain(FrameworkTrainer):
    name, adapter = "torch", ADAPTER

    def prepare(self) -> None:
        self.tensors = map_arrays(torch.from_numpy, self.args)

    def native_loss(self, theta: torch.Tensor) -> torch.Tensor:
        return self.J(theta, *self.tensors)

    def native_gradient(self, theta: torch.Tensor) -> Any:
        theta = theta.detach().requires_grad_()
        self.native_loss(theta).backward()
        return theta.grad
