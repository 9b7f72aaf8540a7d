"""Four other checkers at their defaults, each as: does it accept this gradient?"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import torch
from jax.test_util import check_grads
from scipy.optimize import check_grad

from .cases import Case

# Two of the peers return numbers and no verdict. They are judged by np.allclose's tolerances.
RTOL, ATOL = 1e-5, 1e-8


def _value(case: Case, x: Any) -> np.ndarray:
    return np.array(case.f(np.array(x, dtype=float)), dtype=float)


def _gradient(case: Case, x: Any) -> np.ndarray:
    return np.array(case.grad(np.array(x, dtype=float)), dtype=float)


def _pull_back(case: Case, x: Any, u: Any) -> np.ndarray:
    return np.tensordot(np.asarray(u), _gradient(case, x), axes=np.ndim(u))


def _flattened(case: Case) -> tuple[Callable[[Any], Any], Callable[[Any], Any], np.ndarray]:
    x = np.array(case.x, dtype=float)
    return (
        lambda flat: _value(case, flat.reshape(x.shape)),
        lambda flat: _gradient(case, flat.reshape(x.shape)).reshape(-1, x.size).squeeze(),
        x.ravel(),
    )


def with_scipy(case: Case) -> bool:
    f, grad, x = _flattened(case)
    return bool(check_grad(f, grad, x) <= ATOL + RTOL * np.linalg.norm(grad(x)))


def with_numdifftools(case: Case) -> bool:
    import numdifftools

    f, grad, x = _flattened(case)
    differentiate = numdifftools.Jacobian if f(x).ndim else numdifftools.Gradient
    return np.allclose(grad(x), np.asarray(differentiate(f)(x)), rtol=RTOL, atol=ATOL)


def with_torch(case: Case) -> bool:
    class Wrapped(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, x: torch.Tensor) -> torch.Tensor:
            ctx.x = x.detach().numpy().copy()
            return torch.from_numpy(_value(case, ctx.x))

        @staticmethod
        def backward(ctx: Any, *u: torch.Tensor) -> torch.Tensor:
            return torch.from_numpy(_pull_back(case, ctx.x, u[0].numpy()))

    x = torch.tensor(np.array(case.x, dtype=float), requires_grad=True)
    return torch.autograd.gradcheck(Wrapped.apply, (x,), raise_exception=False)


def with_jax(case: Case) -> bool:
    wrapped = jax.custom_vjp(lambda x: _value(case, x))
    wrapped.defvjp(lambda x: (_value(case, x), x), lambda x, u: (_pull_back(case, x, u),))
    try:
        with jax.enable_x64(True):
            check_grads(wrapped, (np.array(case.x, dtype=float),), order=1, modes=["rev"])
    except AssertionError:
        return False
    return True


PEERS = {
    "scipy.optimize.check_grad": with_scipy,
    "torch.autograd.gradcheck": with_torch,
    "jax.test_util.check_grads": with_jax,
    "numdifftools": with_numdifftools,
}
