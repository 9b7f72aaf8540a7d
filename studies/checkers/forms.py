"""Forms of request that the peers cannot all take, each right and then doubled."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from scipy import optimize, sparse

from trigrad.core.models import Logistic

from .cases import Case

POINT = np.array([0.9, -0.4, 1.6])


def corpus() -> list[Case]:
    return [*_cases(1), *(replace(case, mistake="scale") for case in _cases(2))]


def _cases(k: float) -> Iterator[Case]:
    """Yield cases whose derivative is k times the true one."""
    rosen, slope = optimize.rosen, optimize.rosen_der

    class Softplus(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, z: Any) -> Any:
            ctx.save_for_backward(z)
            return torch.log1p(torch.exp(z))

        @staticmethod
        def backward(ctx: Any, *u: Any) -> Any:
            return k * u[0] * torch.sigmoid(*ctx.saved_tensors)

    norm = jax.custom_vjp(lambda x: jnp.sqrt(x @ x))
    norm.defvjp(lambda x: (norm(x), x / norm(x)), lambda unit, u: (k * u * unit,))

    class Scaled(Logistic):
        def gradient(self, theta: Any, X: Any, y: Any) -> Any:
            return k * super().gradient(theta, X, y)

    def product(matrix: Callable[[Any], Any]) -> Callable[[Any, Any], Any]:
        return lambda x, v: k * matrix(x) @ v

    yield Case("a number", np.arctan, lambda x: k / (1 + x * x), 3)
    yield Case(
        "a dict",
        lambda p: p["a"] * rosen(p["x"]),
        lambda p: {"a": k * rosen(p["x"]), "x": k * p["a"] * slope(p["x"])},
        {"x": POINT, "a": 0.5},
    )
    yield Case("a list", lambda p: p[0] @ p[1], lambda p: [k * p[1], k * p[0]], [POINT, POINT**2])
    yield Case(
        "jac(t, y)",
        lambda t, y: t * y**2,
        lambda t, y: np.diag(2 * k * t * y),
        POINT,
        options={"args": (0.3,), "wrt": 1},
    )
    yield Case("value and gradient", lambda x: (rosen(x), k * slope(x)), True, POINT)
    yield Case(
        "a budget", rosen, lambda x: k * slope(x), np.tile(POINT, 50), options={"max_calls": 200}
    )
    yield Case("sparse", np.diff, lambda x: k * sparse.csr_array(np.diff(np.eye(3), axis=0)), POINT)
    yield Case("a JVP", slope, None, POINT, options={"jvp": product(optimize.rosen_hess)})
    yield Case("a VJP", slope, None, POINT, options={"vjp": product(optimize.rosen_hess)})
    yield Case("torch.autograd.Function", Softplus, None, torch.tensor(POINT))
    yield Case("jax.custom_vjp", norm, None, POINT)
    yield Case("trigrad.Model", Scaled(), None, None)
    yield Case("screened", rosen, lambda x: k * slope(x), np.cos(np.arange(5000)))
