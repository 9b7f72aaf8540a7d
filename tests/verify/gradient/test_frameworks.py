"""PyTorch and JAX: their custom rules as claims, and their autodiff as a reference."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from trigrad import check_gradient

X = np.array([0.3, -1.2, 0.8])


def torch_cube(backward):
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, u):
            return backward(*ctx.saved_tensors, u)

    return Cube


def jax_cube(backward):
    cube = jax.custom_vjp(lambda x: x**3)
    cube.defvjp(lambda x: (x**3, x), lambda x, u: (backward(x, u),))
    return cube


@pytest.mark.parametrize("cube", [torch_cube, lambda b: torch_cube(b).apply, jax_cube])
@pytest.mark.parametrize(
    ("backward", "verdict", "words"),
    [
        (lambda x, u: 3 * x * x * u, "correct", "digits"),
        (lambda x, u: 6 * x * x * u, "wrong", "2 times"),
        (lambda x, u: 3 * x * x, "wrong", "grad_output"),
        (lambda x, u: (3 * x * x * u)[:2], "wrong", "shape"),
    ],
)
def test_a_custom_backward_is_checked(cube, backward, verdict, words):
    check = check_gradient(cube(backward), x=X)
    assert check.verdict == verdict
    assert words in check.message


def test_a_torch_function_of_two_inputs():
    class Product(torch.autograd.Function):
        @staticmethod
        def forward(ctx, a, b):
            ctx.save_for_backward(a, b)
            return a * b

        @staticmethod
        def backward(ctx, u):
            _, b = ctx.saved_tensors
            return u * b, u * b  # the second should be u * a

    check = check_gradient(Product, x=(torch.tensor([1.5, 2.5]), torch.tensor([0.3, 0.7])))
    assert {s.name for s in check.suspects} == {"db[0]", "db[1]"}


@pytest.mark.parametrize("cube", [lambda b: torch_cube(b).apply, lambda b: jax.jit(jax_cube(b))])
def test_a_custom_backward_is_never_its_own_reference(cube):
    """The constant hides f's slope, so only autodiff could speak for this wrong gradient."""
    doubled = cube(lambda x, u: 6 * x * x * u)
    check = check_gradient(lambda x: 1e60 + doubled(x).sum(), lambda x: 6 * x * x, X)
    assert check.verdict == "inconclusive"


def test_a_detached_term_does_not_fool_the_check():
    check = check_gradient(lambda x: (x * x.detach()).sum(), lambda x: x, torch.tensor(X))
    assert check.mistake == "scale"


@pytest.mark.parametrize(
    "f",
    [
        lambda x: 1e20 + torch.sin(x).sum(),
        lambda x: 1e20 + jnp.sin(x).sum() + 0 * jnp.logaddexp(0, x[0]),
        lambda x, *, xp: 1e20 + xp.sum(xp.sin(x)),
    ],
)
def test_autodiff_sees_what_noise_hides(f):
    assert check_gradient(f, np.cos, X).digits >= 14
    assert check_gradient(f, lambda x: 1.00001 * np.cos(x), X).mistake == "subtle"


def test_a_float32_module_is_checked_as_it_is():
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1))
    assert check_gradient(network, x=torch.tensor(X, dtype=torch.float32))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_callers_torch_mode_does_not_matter(mode):
    with mode():
        assert check_gradient(torch_cube(lambda x, u: 3 * x * x * u), x=X)


def test_jax_is_measured_in_float64_and_left_in_float32():
    def f(p):
        return jnp.sin(p["w"].at[0].mul(2)).sum()

    assert check_gradient(f, jax.grad(f), {"w": X}).digits >= 12
    assert check_gradient(f, jax.grad(f), {"w": jnp.asarray(X)}).digits == 6
    assert jnp.ones(1).dtype == jnp.float32


def test_a_loss_cut_off_from_its_input_has_a_wrong_gradient():
    check = check_gradient(lambda x: (x.detach() ** 2).sum(), x=torch.tensor([0.5, 2.0]))
    assert check.verdict == "wrong"
    assert "zero in every entry" in check.message
