""" "Correct" must hold in the dtype and with the strides that were given."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import as_strided

from trigrad import check_gradient

DIGITS = {torch.float32: (5, 6), torch.float16: (2, 3), torch.bfloat16: (1, 2)}


def raw(tensor):
    """Read a tensor as a kernel does that takes it to be contiguous."""
    memory = torch.tensor([], dtype=tensor.dtype).set_(tensor.untyped_storage())
    return memory[torch.arange(tensor.numel()) % len(memory)].reshape(tensor.shape)


def matrix(dtype=torch.float64):
    return torch.randn(3, 4, dtype=torch.float64).to(dtype)


@pytest.mark.parametrize("view", [lambda x: x.T, lambda x: x[:, ::2], lambda x: x[1:]])
def test_a_backward_that_ignores_the_given_strides(function, view):
    x = view(matrix())
    assert "given strides" in str(
        check_gradient(function(torch.sin, lambda x, u: u * x.cos()), x=x)
    )
    check = check_gradient(function(torch.sin, lambda x, u: u * raw(x).cos()), x=x)
    assert check.mistake == "strides"
    assert "the given inputs" in check.message


@pytest.mark.parametrize("view", [np.asfortranarray, lambda x: x[::-1, ::2]])
def test_a_numpy_gradient_that_ignores_the_given_strides(view):
    x = view(np.arange(12.0).reshape(3, 4) / 7)

    def in_memory_order(x):
        return np.cos(as_strided(x, strides=np.abs(x.strides)).ravel("K")).reshape(x.shape)

    def blind(x):
        return in_memory_order(x) if x.flags.f_contiguous else np.cos(x[:: np.sign(x.strides[0])])

    assert check_gradient(lambda x: np.sin(x).sum(), np.cos, x)
    assert check_gradient(lambda x: np.sin(x).sum(), blind, x).mistake == "strides"


@pytest.mark.parametrize(
    ("backward", "words"),
    [
        (lambda x, u: u * raw(x).cos(), "wrong with strided inputs"),
        (lambda x, u: raw(u) * x.cos(), "wrong with a strided upstream"),
        (lambda x, u: u.view(-1).view(x.shape) * x.cos(), "fails with a strided upstream"),
        (lambda x, u: u.mul_(x.cos()), "sum() sends"),
    ],
)
@pytest.mark.parametrize("copies", [1, 5])  # entry by entry, and screened
def test_other_strides_are_tried_and_named(function, backward, words, copies):
    x = torch.randn(3 * copies, 4 * copies, dtype=torch.float64)
    check = check_gradient(function(torch.sin, backward), x=x)
    assert check.mistake == "strides"
    assert words in check.message


@pytest.mark.parametrize("entry", [0, 137, 299])
def test_a_screen_finds_one_entry_that_is_wrong_only_with_strides(function, entry):
    def backward(x, u):
        gradient = (u * x.cos()).reshape(-1)
        gradient[entry] += 1e-3 * (not x.is_contiguous())
        return gradient.reshape(x.shape)

    x = torch.randn(15, 20, dtype=torch.float64)
    right = check_gradient(function(torch.sin, lambda x, u: u * x.cos()), x=x)
    assert "with strided inputs, with a strided upstream" in right.notes[-2]
    assert check_gradient(function(torch.sin, backward), x=x).mistake == "strides"


@pytest.mark.parametrize("copies", [1, 5])
def test_a_forward_that_refuses_strided_inputs_is_no_fault(copies):
    check = check_gradient(lambda x: x.view(-1).sin(), x=matrix().repeat(copies, copies))
    assert check
    assert "strided inputs" in check.notes[-1].partition("Not checked")[2]


def test_an_expanded_input():
    assert check_gradient(torch.sin, x=matrix()[:1].expand(3, 4))


def test_the_derivative_sees_the_dtype_and_strides_given(function):
    seen = set()
    op = function(torch.sin, lambda x, u: seen.add((x.dtype, x.stride(), u.dtype)) or u * x.cos())
    assert check_gradient(op, x=matrix(torch.bfloat16).T)
    assert (torch.bfloat16, (1, 4), torch.bfloat16) in seen


@pytest.mark.parametrize(
    ("dtype", "factor"), [(torch.float32, 1.001), (torch.float16, 1.03), (torch.bfloat16, 1.15)]
)
def test_each_dtype_is_judged_by_its_own_rounding(function, dtype, factor):
    x = matrix(dtype)
    low, high = DIGITS[dtype]
    assert low <= check_gradient(function(torch.sin, lambda x, u: u * x.cos()), x=x).digits <= high

    op = function(torch.sin, lambda x, u: u * x.cos() * (factor if x.dtype == dtype else 1))
    check = check_gradient(op, x=x)
    assert check.verdict == "wrong"
    assert f"right with float64, but wrong with {str(dtype)[6:]}" in check.message


def test_a_backward_that_overflows_in_float16(function):
    x = torch.tensor([300.0, 400, 500], dtype=torch.float16)
    assert check_gradient(function(torch.log, lambda x, u: u / x), x=x)
    check = check_gradient(function(torch.log, lambda x, u: u * x * x / (x * x * x)), x=x)
    assert check.mistake == "not_finite"
    assert "overflows" in check.message
    assert check_gradient(function(torch.log, lambda x, u: u * x / (x * x)), x=x).verdict == "wrong"


def test_a_backward_that_raises_in_the_given_dtype(function):
    op = function(torch.sin, lambda x, u: (u * x.cos()) @ torch.eye(4, dtype=torch.float64))
    assert "fails with float32" in check_gradient(op, x=matrix(torch.float32)).message


def test_float64_is_only_the_reference(function):
    """Such a kernel is never run in float64, so what it would do there does not matter."""
    op = function(torch.sin, lambda x, u: u * x.cos() * (x.dtype == torch.float32))
    assert check_gradient(op, x=matrix(torch.float32))
    assert check_gradient(op, x=matrix()).verdict == "wrong"


def test_a_forward_that_changes_with_the_dtype(function):
    def forward(x):
        return x.sin() * (2 if x.dtype == torch.float32 else 1)

    x = matrix(torch.float32)
    assert check_gradient(function(forward, lambda x, u: u * x.cos()), x=x).mistake == "scale"
    assert check_gradient(forward, x=x)


def test_a_fault_too_small_for_float32_is_still_found(function):
    op = function(torch.sin, lambda x, u: u * x.cos() * (1 + 3e-6))
    assert check_gradient(op, x=matrix(torch.float32)).mistake == "subtle"


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.float16, jnp.bfloat16])
@pytest.mark.parametrize("factor", [1, 1.2])
def test_jax_in_the_given_dtype(dtype, factor):
    sin = jax.custom_vjp(jnp.sin)
    sin.defvjp(
        lambda x: (jnp.sin(x), x),
        lambda x, u: (u * jnp.cos(x) * (factor if x.dtype == dtype else 1),),
    )
    check = check_gradient(sin, x=jnp.array([0.3, -1.2, 0.8], dtype))
    assert check.verdict == ("correct" if factor == 1 else "wrong")


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_numpy_in_the_given_dtype(dtype):
    x = np.array([0.3, -1.2, 0.8], dtype)
    assert check_gradient(np.sin, np.cos, x).digits <= -np.log10(np.finfo(dtype).eps)
    assert not check_gradient(np.sin, lambda x: np.cos(x) + (x.dtype == dtype) / 10, x)


@pytest.mark.parametrize("x", [[1.0, 2, 3], [0.3, -1.2, 0.8]])
def test_a_float16_gradient_has_no_more_digits_than_float16(x):
    assert 2 <= check_gradient(lambda x: x @ x, lambda x: np.float16(2 * x), x).digits <= 3
    assert check_gradient(lambda x: x @ x, lambda x: np.float16(2.1 * x), x).mistake == "scale"


def test_a_function_that_is_flat_to_rounding_has_no_digits():
    saturated = check_gradient(np.tanh, lambda x: 1 - np.tanh(x) ** 2, 300.0)
    assert (saturated.verdict, saturated.digits) == ("correct", 0)
    assert check_gradient(lambda x: 1e20 + np.sin(x), lambda x: 0.0, 0.3).verdict == "inconclusive"


@pytest.mark.parametrize("dtype", DIGITS)
def test_a_network_in_low_precision_raises_no_false_alarm(dtype):
    nn = torch.nn
    layers = nn.Linear(6, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 4), nn.LayerNorm(4)
    assert check_gradient(nn.Sequential(*layers).to(dtype), x=torch.randn(8, 6).to(dtype))
