"""Operations as people write them: several inputs and outputs, modules, and second order."""

import copy

import equinox
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from trigrad import InputError, check_gradient

rng = np.random.default_rng(0)
X, W, B = rng.normal(size=(5, 3)), rng.normal(size=(3, 3)), rng.normal(size=3)
Z = np.array([0.3 + 1j, -1.2 + 0.4j, 0.8 - 0.5j])


def torch_affine(slip=lambda dw: dw):
    class Affine(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, w, b):
            ctx.save_for_backward(x, w)
            return x @ w + b

        @staticmethod
        def backward(ctx, u):
            x, w = ctx.saved_tensors
            return u @ w.T, slip(x.T @ u), u.sum(0)

    return Affine


def jax_affine(slip=lambda dw: dw):
    affine = jax.custom_vjp(lambda x, w, b: x @ w + b)
    affine.defvjp(
        lambda x, w, b: (x @ w + b, (x, w)),
        lambda saved, u: (u @ saved[1].T, slip(saved[0].T @ u), u.sum(0)),
    )
    return affine


def course_affine(slip):
    def forward(x, w, b):
        return x @ w + b, (x, w)

    def backward(dout, cache):
        x, w = cache
        return dout @ w.T, slip(x.T @ dout), dout.sum(0)

    return {"f": forward, "backward": backward}


@pytest.mark.parametrize(
    "make",
    [
        lambda slip: {"f": torch_affine(slip)},
        lambda slip: {"f": lambda x, w, b=None: torch_affine(slip).apply(x.clone(), w, b)},
        lambda slip: {"f": jax_affine(slip)},
        course_affine,
    ],
)
def test_several_inputs_are_named_from_the_signature(make):
    assert check_gradient(x=(X, W, B), **make(lambda dw: dw))
    assert "dw is transposed" in check_gradient(x=(X, W, B), **make(lambda dw: dw.T)).message
    check = check_gradient(x=(X, W, B), **make(lambda dw: dw / 5))
    assert "only in all of dw" in check.message
    assert "row count, 5" in check.message
    assert all(suspect.name.startswith("dw[") for suspect in check.suspects)


@pytest.mark.parametrize(
    "f",
    [
        lambda p: p[0] @ p[1],
        lambda p, power=1: (p[0] @ p[1]) ** int(power),
        lambda *inputs: torch.matmul(*inputs),
        torch.matmul,
    ],
)
def test_a_tuple_is_unpacked_only_if_it_must_be(f):
    assert check_gradient(f, x=(torch.tensor(X), torch.tensor(W))).digits >= 7


def test_a_tuple_of_one_input_or_of_single_numbers():
    double = jax.custom_vjp(lambda x: 2 * jnp.asarray(x))
    double.defvjp(lambda x: (double(x), None), lambda _, u: (2 * u,))
    assert check_gradient(double, x=(jnp.asarray(B),))
    assert check_gradient(torch.atan2, x=(torch.tensor(0.5), torch.tensor(2.0)))
    assert check_gradient(lambda a, b: a * b, lambda a, b: (b, a), (2, 3.5))
    assert check_gradient(lambda a, b: a * b, lambda a, b: (a, b), (2, 3.5)).mistake == "permuted"


@pytest.mark.parametrize("factor", [1, 2])
def test_integers_and_settings_among_the_inputs(function, factor):
    def loss(logits, labels, smoothing, reduction):
        logits = function(torch.clone, lambda x, u: factor * u).apply(logits)
        options = {"label_smoothing": smoothing, "reduction": reduction}
        return torch.nn.functional.cross_entropy(logits, labels, **options)

    check = check_gradient(loss, x=(torch.tensor(X), torch.tensor([0, 2, 1, 1, 0]), 0.1, "sum"))
    assert check.mistake == (None if factor == 1 else "scale")
    assert "not checked: labels and smoothing" in str(check)


def test_inputs_that_ask_for_no_gradient_are_constants_beside_those_that_do():
    x, mask = torch.tensor(X), torch.tensor(X)
    assert not check_gradient(lambda x, mask: x * mask.detach(), x=(x, mask))
    check = check_gradient(lambda x, mask: x * mask.detach(), x=(x.requires_grad_(), mask))
    assert check
    assert "not checked: mask" in str(check)


@pytest.mark.parametrize("returned", [lambda dx: dx, lambda dx: (dx,), lambda dx: (dx, None, None)])
def test_a_course_layer_with_labels_and_settings_that_uses_up_its_cache(returned):
    def forward(x, y, settings):
        p = np.exp(x) / np.exp(x).sum(1, keepdims=True)
        return -np.log(p[range(5), y] + settings["eps"]).mean(), (p, y)

    def backward(upstream, cache, rows=5):
        p, y = cache
        p[range(5), y] -= 1
        return returned(upstream * p / rows)

    x = (X, np.array([0, 2, 1, 1, 0]), {"mode": "train", "eps": 0.0})
    assert check_gradient(forward, x=x, backward=backward)
    summed = check_gradient(forward, x=x, backward=lambda u, cache: backward(u, cache, rows=1))
    assert "mean over 5 rows" in summed.message


def test_a_course_layer_with_a_number_that_gets_no_gradient():
    def forward(x, slope):
        return x * slope, (x, slope)

    assert check_gradient(forward, x=(X, 0.2), backward=lambda u, c: u * c[1])
    assert check_gradient(forward, x=(X, 0.2), backward=lambda u, c: (u * c[1], np.sum(u * c[0])))
    assert not check_gradient(forward, x=(X, 0.2), backward=lambda u, c: (u * c[1], np.sum(u)))


def test_a_course_layer_that_is_not_finished():
    check = check_gradient(x=(X, W, B), **course_affine(lambda dw: None))
    assert "w is None" in check.message
    with pytest.raises(InputError, match=r"\(out, cache\)"):
        check_gradient(np.sin, x=X, backward=np.multiply)


@pytest.mark.parametrize("qr", [torch.linalg.qr, jnp.linalg.qr])
def test_two_outputs_are_not_a_value_and_a_gradient(qr):
    assert check_gradient(qr, x=W).digits >= 7


def test_a_backward_of_zeros_for_two_outputs(function):
    op = function(lambda x: (x.sum(), torch.ones_like(x)), lambda x, u, v: 0 * x)
    check = check_gradient(op, x=torch.tensor(B))
    assert check.verdict == "wrong"
    assert "grad=True" in str(check)
    with pytest.raises(InputError, match="no derivative"):
        check_gradient(np.linalg.qr, x=W)


@pytest.mark.parametrize("factor", [1, 1.01])
def test_a_fault_in_an_output_far_smaller_than_another(function, factor):
    op = function(
        lambda x: (1e7 * x.sin(), x.cos() / 100),
        lambda x, u, v: 1e7 * u * x.cos() - factor * v * x.sin() / 100,
    )
    assert bool(check_gradient(op, x=torch.tensor(B))) == (factor == 1)


def test_outputs_that_carry_no_gradient_are_left_out():
    assert check_gradient(lambda x: x.max(1), x=torch.tensor(X))
    check = check_gradient(lambda x: {"y": x.sin(), "log": x.detach().mean()}, x=torch.tensor(X))
    assert check
    assert "not checked: log" in str(check)
    assert check_gradient(torch.sin, x=torch.zeros(0, 3))


class Scale(torch.nn.Module):
    def __init__(self, is_cut):
        super().__init__()
        self.weight, self.is_cut = torch.nn.Parameter(torch.randn(3)), is_cut

    def forward(self, features, shift=0):
        return features * (self.weight.detach() if self.is_cut else self.weight) + shift


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_module_is_checked_with_its_parameters_on_a_copy(is_cut):
    network = torch.nn.Sequential(torch.nn.BatchNorm1d(3), Scale(is_cut), torch.nn.Tanh())
    before = copy.deepcopy(network.state_dict())
    check = check_gradient(network, x=torch.randn(5, 3))
    assert check.verdict == ("wrong" if is_cut else "correct")
    assert ("only in all of 1.weight: it is zero" in check.message) == is_cut
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
    assert all(parameter.grad is None for parameter in network.parameters())


def test_a_module_goes_by_its_forward():
    inputs = torch.randn(5, 3), torch.randn(3)
    assert check_gradient(Scale(False), x=inputs)
    assert not check_gradient(Scale(True).forward, x=inputs)
    assert check_gradient(Scale(True).requires_grad_(False), x=inputs)
    assert not check_gradient(lambda module, x: module(x).sum(), x=(Scale(True), inputs[0]))


@pytest.mark.parametrize(
    ("module", "x"),
    [
        (lambda: torch.nn.Embedding(4, 2), torch.tensor([0, 3, 3])),
        (lambda: torch.nn.LSTM(3, 2), torch.tensor(X).float()),
        (
            lambda: torch.nn.utils.spectral_norm(torch.nn.Linear(3, 2)).eval(),
            torch.tensor(X).float(),
        ),
        (lambda: torch.nn.ReLU(inplace=True), torch.tensor(X)),
        (lambda: torch.nn.Linear(3, 2), X),
        (lambda: torch.nn.TransformerEncoderLayer(4, 2, 4, dropout=0), torch.ones(3, 4).tril()),
    ],
)
def test_standard_modules(module, x):
    assert check_gradient(module(), x=x)


@pytest.mark.parametrize("activation", [jnp.tanh, lambda z: jax.lax.stop_gradient(jnp.tanh(z))])
def test_an_equinox_module_as_f_or_as_x(activation):
    network = equinox.nn.MLP(3, 1, 2, 1, activation, key=jax.random.key(0))
    x = jnp.asarray(B)

    def loss(network, x):
        return network(x).sum() ** 2

    checks = [
        check_gradient(network, x=x),
        check_gradient(loss, x=network, args=(x,)),
        check_gradient(loss, equinox.filter_grad(loss), network, args=(x,)),
    ]
    assert [bool(check) for check in checks] == [activation is jnp.tanh] * 3
    assert all(check or "layers[0].weight" in check.message for check in checks)


@pytest.mark.parametrize("create_graph", [True, False])
def test_a_function_that_calls_autograd_itself(create_graph):
    def penalty(x):
        (gradient,) = torch.autograd.grad(x.sin().sum(), x, create_graph=create_graph)
        return (gradient**2).sum() + x.sum()

    assert bool(check_gradient(penalty, x=torch.tensor(B))) == create_graph
    assert check_gradient(penalty, lambda x: 1 - torch.sin(2 * x), torch.tensor(B))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
def test_second_order_in_torch(function, dtype):
    x = torch.tensor(B, dtype=dtype)
    right = function(torch.sin, lambda x, u: u * x.cos())
    assert "second order (pass order=2)" in str(check_gradient(right, x=x))
    check = check_gradient(right, x=x, order=2)
    assert check
    assert "second order (pass" not in str(check)

    for backward in (lambda x, u: u * x.detach().cos(), lambda x, u: u.detach() * x.cos()):
        assert check_gradient(function(torch.sin, backward), x=x)
        check = check_gradient(function(torch.sin, backward), x=x, order=2)
        assert check.verdict == "wrong"
        assert "double backward" in check.message


def test_second_order_of_several_inputs_a_module_and_a_linear_map(function):
    assert check_gradient(torch_affine(), x=(X, W, B), order=2)
    assert not check_gradient(torch_affine(torch.detach), x=(X, W, B), order=2)
    assert check_gradient(torch.nn.LayerNorm(3), x=torch.randn(2, 3), order=2)
    assert check_gradient(torch.sum, x=X, order=2)
    once = torch.autograd.function.once_differentiable(lambda x, u: u * x.cos())
    assert not check_gradient(function(torch.sin, once), x=B, order=2)


def test_second_order_in_jax():
    assert check_gradient(jax_affine(), x=(X, W, B), order=2)
    assert not check_gradient(jax_affine(jax.lax.stop_gradient), x=(X, W, B), order=2)


def test_second_order_needs_a_framework():
    with pytest.raises(InputError, match="grad, hess"):
        check_gradient(np.sin, np.cos, B, order=2)
    with pytest.raises(InputError, match="1 or 2"):
        check_gradient(torch.sin, x=B, order=3)


@pytest.mark.parametrize("factor", [1, 2])
def test_a_rule_for_forward_mode_is_checked(function, factor):
    class Sin(function(torch.sin, lambda x, u: u * x.cos())):
        @staticmethod
        def jvp(ctx, v):
            return factor * v * torch.tensor(B).cos()

    check = check_gradient(Sin, x=B)
    assert bool(check) == (factor == 1)
    assert "forward mode" in str(check)


def test_complex_inputs_follow_each_frameworks_convention(function):
    def in_jax(backward):
        sin = jax.custom_vjp(jnp.sin)
        sin.defvjp(lambda z: (jnp.sin(z), z), lambda z, u: (backward(z, u),))
        return sin

    assert check_gradient(function(torch.sin, lambda z, u: u * z.cos().conj()), x=Z)
    assert check_gradient(in_jax(lambda z, u: u * jnp.cos(z)), x=Z)
    for op, words in [
        (function(torch.sin, lambda z, u: u * z.cos()), "as in PyTorch"),
        (in_jax(lambda z, u: u * jnp.cos(z).conj()), "as in JAX"),
    ]:
        check = check_gradient(op, x=Z)
        assert check.mistake == "conjugate"
        assert words in check.message
    assert check_gradient(torch.fft.rfft, x=X)
    assert check_gradient(torch.abs, x=torch.tensor(Z, dtype=torch.complex64), order=2)


def test_a_separate_complex_gradient_is_that_of_the_real_and_imaginary_parts():
    def f(z):
        return np.sum(z.real**2 + 3 * z.imag)

    assert check_gradient(f, lambda z: 2 * z.real + 3j, Z)
    assert check_gradient(f, lambda z: 2 * z.real - 3j, Z).mistake == "conjugate"
    assert "only in all of z.imag" in check_gradient(f, lambda z: 2 * z.real + 1j, Z).message
    assert check_gradient(lambda t: np.exp(1j * t), lambda t: 1j * np.exp(1j * t), B)
    assert check_gradient(np.sin, x=Z, jvp=lambda z, v: np.cos(z) * v)
    assert not check_gradient(np.sin, x=Z, jvp=lambda z, v: np.cos(z) * v.conj())


@pytest.mark.parametrize("factor", [1, 1.01])
def test_entries_that_are_not_finite_on_purpose(function, factor):
    scaled = function(torch.clone, lambda x, u: factor * u).apply
    for f, hole in [(torch.nansum, torch.nan), (lambda z: z.softmax(0), -torch.inf)]:
        check = check_gradient(lambda x, f=f: f(scaled(x)), x=torch.tensor([0.3, hole, 1.2]))
        assert check.mistake == (None if factor == 1 else "scale")


def test_a_step_function_on_its_jump_is_inconclusive():
    assert "kink" in check_gradient(torch.ceil, x=torch.tensor([0.3, 2.0])).message
