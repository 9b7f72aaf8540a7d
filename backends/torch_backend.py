"""PyTorch: autograd differentiates the model's loss."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import array_api_compat.torch as xp
import numpy as np
import torch

from ..core.blocks import Block, lay_out, mean_over, plan_blocks
from ..core.errors import MissingFramework
from ..core.objective import Objective
from ..core.threads import SharedLimit
from ..core.trainer import Trainer, update, with_settings


def _limit_torch(count: int) -> Callable[[], None]:
    found = torch.get_num_threads()
    torch.set_num_threads(count)
    return partial(torch.set_num_threads, found)


torch_threads = SharedLimit(_limit_torch)


@contextmanager
def recording() -> Iterator[None]:
    """Let autograd record, even inside the caller's `no_grad` or `inference_mode`."""
    with torch.inference_mode(False), torch.enable_grad():
        yield


def tensor(array: np.ndarray | None) -> Any:
    return None if array is None else torch.from_numpy(array)


def autograd(model: Objective, theta: torch.Tensor, X: torch.Tensor, y: Any) -> torch.Tensor:
    theta = theta.detach().requires_grad_()
    return torch.autograd.grad(model.loss(theta, X, y, xp=xp), theta)[0]


def gradient_on(model: Objective, theta: np.ndarray, X: np.ndarray, y: Any) -> np.ndarray:
    """Differentiate the loss on any rows, with nothing compiled or blocked."""
    with recording():
        return autograd(model.converted(tensor), tensor(theta), tensor(X), tensor(y)).numpy()


class TorchPlain(Trainer):
    """The textbook loop: forward, `backward()`, update."""

    name = "torch"

    def prepare(self) -> None:
        model, X, y = self.model.converted(tensor), tensor(self.X), tensor(self.y)
        self._loss = lambda theta: model.loss(theta, X, y, xp=xp)

    @with_settings
    def loss(self, theta: np.ndarray) -> float:
        return float(self._loss(tensor(theta)))

    @with_settings
    def gradient(self, theta: np.ndarray) -> np.ndarray:
        return self._gradient(tensor(theta)).numpy()

    @with_settings
    def run(self, theta: np.ndarray, lr: float, steps: int) -> np.ndarray:
        current, lr = tensor(theta), float(lr)
        for _ in range(steps):
            current = update(current, lr, self._gradient(current))
        return current.numpy()

    def _gradient(self, theta: torch.Tensor) -> Any:
        theta = theta.detach().requires_grad_()
        self._loss(theta).backward()
        return theta.grad

    @contextmanager
    def settings(self) -> Iterator[None]:
        with torch_threads(self.threads), recording():
            yield


class TorchTuned(TorchPlain):
    """`autograd.grad` with no optimizer object, over blocks of rows on large data."""

    name = "torch"
    mode = "tuned"

    def prepare(self) -> None:
        plan = plan_blocks(self.model, self.design, 1, 2**23, 2**23)
        self._shares = [
            [Block(w, tensor(X), tensor(y)) for stack in share for w, X, y in stack.blocks()]
            for share in lay_out(self.design, plan)
        ]
        self.longest_sum = plan.rows + sum(map(len, self._shares))
        self._model = self.model.converted(tensor)
        self._loss = partial(mean_over, self._shares, partial(self._model.loss, xp=xp))

    def _gradient(self, theta: torch.Tensor) -> Any:
        return mean_over(self._shares, partial(autograd, self._model), theta)


class TorchCompiled(TorchPlain):
    """The gradient through `torch.compile`, which needs a C++ compiler."""

    name = "torch"
    mode = "compiled"

    def prepare(self) -> None:
        from torch._inductor.exc import InductorError
        from torch.fx.experimental.proxy_tensor import make_fx

        super().prepare()
        model, self._data = self.model.converted(tensor), (tensor(self.X), tensor(self.y))
        theta = tensor(self.initial_theta())
        # A graph of its own for each trainer: torch.compile takes only 8 shapes per function.
        graph = make_fx(partial(autograd, model), tracing_mode="fake", _allow_non_fake_inputs=True)
        self._compiled = torch.compile(graph(theta, *self._data), fullgraph=True, dynamic=False)
        try:
            self._gradient(theta)
        except InductorError as error:
            cause = str(error).partition("\n")[0]
            raise MissingFramework(
                f"torch.compile failed ({cause}). Install a C++ compiler, or use mode tuned."
            ) from error

    def _gradient(self, theta: torch.Tensor) -> Any:
        return self._compiled(theta, *self._data)
