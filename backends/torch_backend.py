"""PyTorch: autograd differentiates the model's loss."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import array_api_compat.torch as xp
import numpy as np
import torch

from ..core.objective import Objective
from ..core.support.cached import cached_property
from ..core.support.errors import MissingFramework
from ..core.support.threads import SharedLimit
from ..core.trainer import Trainer, update, with_settings
from .tuned.blocks import MB, Block, Plan, lay_out, mean_over, plan_blocks, row_bytes
from .tuned.torch_replay import record
from .tuned.torch_trace import trace

BLOCK = 3 * MB  # smaller ones fit a faster cache, but each operation has a fixed cost
SHARE = 4 * MB  # the least work that is worth waking a worker for
IN_CACHE = 12 * MB  # up to here, PyTorch's own threads do better than ours


def _limit_torch(count: int) -> Callable[[], None]:
    found = torch.get_num_threads()
    torch.set_num_threads(count)
    return partial(torch.set_num_threads, found)


torch_threads = SharedLimit(_limit_torch)


@contextmanager
def recording() -> Iterator[None]:
    """Record in full precision, even in the caller's `no_grad`, `inference_mode` or `autocast`."""
    with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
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
    """Autograd's operations, recorded once and replayed on blocks of rows by a worker per core."""

    name = "torch"
    mode = "tuned"

    def prepare(self) -> None:
        self._shares = [
            [Block(w, tensor(X), tensor(y)) for stack in share for w, X, y in stack.blocks()]
            for share in lay_out(self.design, self._plan)
        ]
        self.longest_sum = self._plan.longest_sum(self.design.rows)
        self._model = self.model.converted(tensor)
        loss = partial(mean_over, xp, self._shares, partial(self._model.of_theta.loss, xp=xp))
        self._loss = lambda phi: loss(self._model.model_theta(phi, xp))

    @cached_property
    def _mean(self) -> Callable[[torch.Tensor], torch.Tensor]:
        """The gradient over all blocks. It is recorded at first use, as JAX compiles."""
        model, start = self._model, tensor(self.initial_theta())
        by_length = {len(X): (X, y) for blocks in self._shares for _, X, y in blocks}
        if self._plan.rows == self.design.rows:
            X, y = by_length[self.design.rows]
            replay = _recorded(model, start, X, y)
            return lambda phi: replay(phi, X, y)
        theta = model.model_theta(start, xp)
        replays = {
            rows: _recorded(model.of_theta, theta, X, y if y is None else y.to(X.dtype))
            for rows, (X, y) in by_length.items()
        }
        mean = partial(mean_over, xp, self._shares, lambda t, X, y: replays[X.shape[0]](t, X, y))
        return mean if theta is start else partial(_through_parameters, model, mean)

    @with_settings
    def run(self, theta: np.ndarray, lr: float, steps: int) -> np.ndarray:
        current, gradient = tensor(theta), self._mean
        rate = current.new_tensor(lr)
        for _ in range(steps):
            current = update(current, rate, gradient(current))
        return current.numpy()

    def _gradient(self, theta: torch.Tensor) -> Any:
        return self._mean(theta).clone()

    @cached_property
    def _plan(self) -> Plan:
        model, design = self.model, self.design
        if design.rows * row_bytes(model, design) < IN_CACHE:
            return Plan(design.rows, workers=1)
        return plan_blocks(model, design, self.workers, BLOCK, SHARE)

    @contextmanager
    def settings(self) -> Iterator[None]:
        with torch_threads(1 if self._plan.workers > 1 else self.threads), recording():
            yield


def _recorded(model: Objective, theta: torch.Tensor, X: Any, y: Any) -> Callable[..., Any]:
    eager = partial(autograd, model)
    return record(eager, theta, X, y) or eager


def _through_parameters(model: Objective, gradient: Callable[..., Any], phi: torch.Tensor) -> Any:
    """Turn ∂J/∂θ into ∂J/∂φ, by autograd."""
    phi = phi.detach().requires_grad_()
    theta = model.model_theta(phi, xp)
    return torch.autograd.grad(theta, phi, gradient(theta.detach()))[0]


class TorchCompiled(TorchPlain):
    """The gradient through `torch.compile`, which needs a C++ compiler."""

    name = "torch"
    mode = "compiled"

    def _gradient(self, theta: torch.Tensor) -> Any:
        return self._compiled(theta)

    @cached_property
    def _compiled(self) -> Callable[[torch.Tensor], torch.Tensor]:
        from torch._dynamo.exc import TorchDynamoException

        theta, X, y = tensor(self.initial_theta()), tensor(self.X), tensor(self.y)
        # A graph of its own for each trainer: torch.compile takes only 8 shapes per function.
        graph = trace(partial(autograd, self.model.converted(tensor)), theta, X, y)
        compiled = torch.compile(graph, fullgraph=True, dynamic=False)
        try:
            compiled(theta, X, y)
        except TorchDynamoException as error:
            cause = str(error).partition("\n")[0]
            raise MissingFramework(
                f"torch.compile failed ({cause}). Install a C++ compiler, or use mode tuned."
            ) from error
        return lambda theta: compiled(theta, X, y)
