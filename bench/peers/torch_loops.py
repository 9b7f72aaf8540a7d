"""The PyTorch loops, on its own fused losses. Terms that no parameter affects are left out."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .task import PeerLoop, Task


def sgd(task: Task) -> PeerLoop:
    """`zero_grad`, `backward`, `step`: the loop of every PyTorch tutorial."""
    loss, (X, y) = LOSSES[task.model], _tensors(task)

    def run(lr: float, steps: int) -> list[Tensor]:
        parameters = [torch.tensor(part, requires_grad=True) for part in task.start]
        optimizer = torch.optim.SGD(parameters, lr=lr)
        for _ in range(steps):
            optimizer.zero_grad()
            loss(X, y, *parameters).backward()
            optimizer.step()
        return [part.detach() for part in parameters]

    return run


def compiled(task: Task) -> PeerLoop:
    """Forward, backward and update as one graph, which is faster than compiling the loss alone."""
    loss, (X, y) = LOSSES[task.model], _tensors(task)
    gradient = torch.func.grad(lambda parameters, X, y: loss(X, y, *parameters))
    torch.compiler.reset()  # it compiles a function for at most 8 shapes

    @torch.compile(fullgraph=True, dynamic=False)
    def step(parameters: list[Tensor], lr: Tensor, X: Tensor, y: Any) -> list[Tensor]:
        gradients = gradient(parameters, X, y)
        return [part - lr * gradient for part, gradient in zip(parameters, gradients, strict=True)]

    def run(lr: float, steps: int) -> list[Tensor]:
        parameters = [torch.tensor(part) for part in task.start]
        lr_tensor = torch.tensor(lr, dtype=X.dtype)
        for _ in range(steps):
            parameters = step(parameters, lr_tensor, X, y)
        return parameters

    return run


def _tensors(task: Task) -> tuple[Tensor, Any]:
    return torch.from_numpy(task.X), None if task.y is None else torch.from_numpy(task.y)


def linear(X: Tensor, y: Tensor, w: Tensor) -> Tensor:
    return functional.mse_loss(X @ w, y) / 2


def logistic(X: Tensor, y: Tensor, w: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(X @ w, y)


def softmax(X: Tensor, y: Tensor, W: Tensor) -> Tensor:
    return functional.cross_entropy(X @ W, y)


def mlp(X: Tensor, y: Tensor, W: Tensor, b: Tensor, v: Tensor) -> Tensor:
    return functional.mse_loss(torch.tanh(X @ W) @ v + b, y) / 2


def kmeans(X: Tensor, _: None, C: Tensor) -> Tensor:
    return torch.addmm(C.square().sum(dim=1) / 2, X, C.T, alpha=-1).min(dim=1).values.mean()


def gaussian(X: Tensor, _: None, mean: Tensor, log_variance: Tensor) -> Tensor:
    return ((X - mean).square().mean(dim=0) * torch.exp(-log_variance) + log_variance).sum() / 2


def pca(X: Tensor, _: None, E: Tensor, D: Tensor) -> Tensor:
    codes = X @ E
    return (codes * (codes @ (D.T @ D) / 2 - X @ D)).sum() / len(X)


LOSSES = {f.__name__: f for f in (linear, logistic, softmax, mlp, kmeans, gaussian, pca)}
