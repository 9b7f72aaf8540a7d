"""Time the checker beside `gradcheck` at its defaults: `python -m studies.checkers.speed`."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import truediv
from statistics import median
from time import perf_counter
from typing import Any

import torch
from torch.autograd import gradcheck
from torch.nn import functional

from trigrad.verify.gradient import assert_gradient

ROUNDS = 21


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx: Any, *upstream: torch.Tensor) -> torch.Tensor:
        return 3 * ctx.saved_tensors[0] ** 2 * upstream[0]


def operations(n: int) -> Iterator[tuple[str, Callable[..., Any], tuple[torch.Tensor, ...]]]:
    """Yield operations whose inputs have n entries in all, where n is a multiple of 20."""
    random = partial(torch.randn, dtype=torch.float64, requires_grad=True)
    data, labels = random(200, n).detach(), torch.randint(10, (n // 10,))
    yield "maximum", lambda x: x.max(), (random(n),)
    yield "sum of exp", lambda x: x.exp().sum(), (random(n),)
    yield "sum of sigmoid", lambda x: x.sigmoid().sum(), (random(n),)
    yield "sum of squares", lambda x: (x**2).sum(), (random(n),)
    yield "sum of tanh", lambda x: x.tanh().sum(), (random(n),)
    yield "logistic loss", lambda w: functional.softplus(data @ w).mean(), (random(n),)
    yield "cross-entropy", lambda z: functional.cross_entropy(z, labels), (random(n // 10, 10),)
    yield "custom cube", Cube.apply, (random(n),)
    yield "sin", torch.sin, (random(n),)
    yield "ReLU", torch.relu, (random(n),)
    yield "softmax", lambda z: z.softmax(-1), (random(n // 10, 10),)
    yield "matmul", torch.matmul, (random(5, n // 10), random(n // 10, 5))


def seconds(functions: list[Callable[[], Any]]) -> list[float]:
    """Return the median time of each, taking turns: each then meets caches that the other left."""

    def once(function: Callable[[], Any]) -> float:
        began = perf_counter()
        function()
        return perf_counter() - began

    rounds = [[once(function) for function in functions] for _ in range(ROUNDS + 1)]
    return [median(times) for times in zip(*rounds[1:], strict=True)]


def main() -> None:
    torch.manual_seed(0)
    print("| Operation | Entries | gradcheck, ms | trigrad, ms | Speed-up | In turns | Calls |")
    for n in (100, 200, 900):
        for name, f, x in operations(n):
            ours = partial(assert_gradient, f, x=x if len(x) > 1 else x[0])
            both = [partial(gradcheck, f, x), ours]
            theirs, mine = (seconds([each])[0] for each in both)
            times = f"{1e3 * theirs:.1f} | {1e3 * mine:.1f}"
            ratios = f"{theirs / mine:.1f} | {truediv(*seconds(both)):.1f}"
            print(f"| {name} | {n} | {times} | {ratios} | {ours().calls} |", flush=True)


if __name__ == "__main__":
    main()
