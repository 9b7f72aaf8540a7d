"""A simplified recording must give what eager autograd gives, on inputs it was not recorded on."""

import random

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import trigrad
from trigrad.backends.tuned.torch_replay import record

WEIGHTS = torch.linspace(-1, 2, 4, dtype=torch.float64)
UNARY = [
    lambda a: a * (WEIGHTS * 2) - WEIGHTS,
    lambda a: (a * a * WEIGHTS).sum(0) / 2 + a,
    torch.tanh,
    torch.neg,
    torch.floor,
    lambda a: torch.exp(-a * a),
    lambda a: a.T,
    lambda a: a.T.reshape(-1).view(4, 4),
    lambda a: a.clone() ** 1,
    lambda a: a.mean(0).expand(4, 4),
    lambda a: a.sum(1, keepdim=True) * a,
    lambda a: a - a.amax(0),
    lambda a: a * (a > 0),
    lambda a: a.float().double() * 3,
    lambda a: 3 / (1 + a * a),
    lambda a: 2 - a / 7,
    lambda a: a * 0 + 1.5,
    lambda a: a * 1e-200 * 1e200,
    lambda a: torch.zeros_like(a) - a,
    lambda a: torch.full_like(a, 0.3) * a[0],
    lambda a: torch.div(a, 0.7, rounding_mode="floor").detach() + a,
    lambda a: torch.cat([a[1:], -a[:1] * 5]),
]
BINARY = [
    torch.add,
    torch.sub,
    torch.mul,
    torch.logaddexp,
    lambda a, b: torch.where(a > b + 0.1, a, -b),
    lambda a, b: a @ b / 4,
    lambda a, b: a / (2 + b * b),
    lambda a, b: torch.add(a, b, alpha=-3),
    lambda a, b: a + b @ a[0] - 0.5 * b[1].dot(a[2]),
]


def random_gradient(seed):
    """Return the gradient of a loss made of random operations, which reuse earlier values."""

    def gradient(theta, X):
        rng, theta = random.Random(seed), theta.detach().requires_grad_()
        values = [X, theta.view(4, 4)]
        for _ in range(8):
            if rng.random() < 0.6:
                values.append(rng.choice(UNARY)(rng.choice(values[-3:])))
            else:
                values.append(rng.choice(BINARY)(values[-1], rng.choice(values)))
        loss = (values[-1] * X).mean() + (values[-4] ** 2).sum() / 3 + theta.sum()
        return torch.autograd.grad(loss, theta)[0]

    return gradient


@pytest.mark.parametrize("seed", range(60))
def test_a_replay_of_a_random_loss_matches_eager_autograd(seed):
    generator = torch.Generator().manual_seed(seed)
    thetas = torch.randn(3, 16, dtype=torch.float64, generator=generator)
    Xs = torch.randn(3, 4, 4, dtype=torch.float64, generator=generator)
    gradient, kept = random_gradient(seed), (thetas.clone(), Xs.clone())
    replay = record(gradient, torch.zeros_like(thetas[0]), Xs[0])
    for theta, X in zip(thetas, Xs, strict=True):
        assert_close(replay(theta, X), gradient(theta, X), rtol=1e-6, atol=1e-9)  # one is float32
    assert_close((thetas, Xs), kept, rtol=0, atol=0)


@pytest.mark.parametrize(
    "read",
    [torch.Tensor.item, torch.Tensor.tolist, torch.Tensor.numpy, np.asarray, np.from_dlpack, bool],
)
def test_a_loss_that_reads_theta_in_python_is_not_replayed(read):
    class Peeking(trigrad.Model):
        def loss(self, theta, X, y, *, xp):
            return xp.mean(X @ theta) * (1 + float(read(theta.detach()[0])))

    trainer = trigrad.make_trainer("torch", Peeking(), [[3.0], [5.0]], [0, 1], intercept=False)
    assert trainer.gradient([1.0]).tolist() == [8]


def test_a_backward_pass_in_numpy_is_not_replayed():
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(context, z):
            context.save_for_backward(z)
            return z**3

        @staticmethod
        def backward(context, slope):
            return slope * torch.from_numpy(3 * context.saved_tensors[0].detach().numpy() ** 2)

    class Cubed(trigrad.Model):
        def loss(self, theta, X, y, *, xp):
            return xp.mean(Cube.apply(X @ theta))

    trainer = trigrad.make_trainer("torch", Cubed(), [[1.0], [2.0]], [0, 1], intercept=False)
    assert trainer.gradient([1.0]).tolist() == [3 * (1 + 8) / 2]
