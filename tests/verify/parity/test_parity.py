"""What a user hands over, and what they get back."""

import json
import subprocess
import sys
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn

import trigrad

X = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)


def network(*middle):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 8), *middle, nn.Linear(8, 2))


def test_everything_is_left_as_found():
    model = network(nn.BatchNorm1d(8))
    before, random_state = deepcopy(model.state_dict()), torch.get_rng_state()
    own = torch.optim.Adam(model.parameters())
    result = trigrad.parity(model, deepcopy(model), X, (own, torch.optim.Adam))
    assert result.passed == ("parameters", "value", "gradient", "state", "update")
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert all(p.grad is None for p in model.parameters()) and not own.state
    assert torch.equal(random_state, torch.get_rng_state())
    assert torch.backends.mkldnn.enabled and torch.backends.mha.get_fastpath_enabled()


def test_dropout_is_inconclusive_until_it_is_off():
    model = network(nn.Dropout())
    result = trigrad.parity(model, model, X)
    assert result.verdict == "inconclusive" and "eval()" in result.message
    assert trigrad.parity(model.eval(), model, X).agree


def test_a_detach_is_placed_at_its_line():
    def cut(model, x):
        h = model[0](x)
        return model[2](model[1](h) + h.detach())

    def whole(model, x):
        h = model[0](x)
        return model[2](model[1](h) + h)

    model = network(nn.Tanh())
    found = trigrad.parity((whole, model), (cut, model), X).first_difference
    assert found.stage == "gradient"
    assert "detach" in found.where[1]
    assert found.where[1].endswith(f":{cut.__code__.co_firstlineno + 2}")


def test_no_grad_is_placed():
    def cut(model, x):
        with torch.no_grad():
            h = model[0](x)
        return model[2](model[1](h))

    model = network(nn.Tanh())
    assert "under no_grad" in trigrad.parity(model, (cut, model), X).first_difference.where[1]


def test_fresh_statistics_do_not_hide_a_fault():
    def port(sign):
        arrays = [np.full(4, value, np.float32) for value in (1, 0, 0, 1)]
        params = dict(zip("gbmv", map(torch.tensor, arrays), strict=True))
        return lambda p, x: (x + sign * p["m"]) / (p["v"] + 1e-5).sqrt() * p["g"] + p["b"], params

    assert trigrad.parity(nn.BatchNorm1d(4).eval(), port(-1), X).agree
    assert "zeros moved" in trigrad.parity(nn.BatchNorm1d(4).eval(), port(1), X).message


def test_a_kink_is_found_only_on_it():
    import jax.numpy as jnp

    assert trigrad.parity(torch.abs, jnp.abs, X).agree
    found = trigrad.parity(torch.abs, jnp.abs, X * (X > 0)).first_difference
    assert found.stage == "gradient"  # at 0, PyTorch takes the slope 0 and JAX takes 1


@pytest.mark.parametrize(("activation", "verdict"), [(np.tanh, "agree"), (np.sin, "mismatch")])
def test_a_numpy_side(activation, verdict):
    model = network(nn.Tanh())
    params = [p.detach().numpy() for p in model.parameters()]
    port = lambda p, x: activation(x @ p[0].T + p[1]) @ p[2].T + p[3]  # noqa: E731
    result = trigrad.parity(model, (port, params), X)
    assert result.verdict == verdict
    assert "only values" in result.message if result else "sin" in result.first_difference.where[1]


def test_names_hold_fresh_parameters_to_their_partners():
    model = nn.Sequential(nn.LayerNorm(4), nn.Linear(4, 4), nn.LayerNorm(4))
    assert trigrad.parity(model, model, X, names={"0.weight": "0.weight"}).agree
    assert not trigrad.parity(model, model, X, names={"0.weight": "2.weight"})
    with pytest.raises(trigrad.InputError, match=r"Did you mean '0\.weight'"):
        trigrad.parity(model, model, X, names={"0.wieght": "0.weight"})


def test_losses_are_compared():
    model = network()
    assert trigrad.parity(model, model, X, loss=lambda y: (y**2).mean()).agree
    assert "loss is" in trigrad.parity(model, model, X, loss=(torch.mean, torch.sum)).message


def test_overflow_in_float32_alone():
    naive, stable = (lambda x: torch.log(1 + torch.exp(x))), lambda x: torch.logaddexp(x, 0 * x)
    assert "In float64 they agree" in trigrad.parity(naive, stable, 100 * X).message


def test_a_side_that_fails_is_blamed_at_its_line():
    def broken(model, x):
        return model(x.T)

    with pytest.raises(trigrad.InputError, match=r"(?s)Side b .*return model\(x.T\)"):
        trigrad.parity(network(), (broken, network()), X)


def test_a_job_that_cannot_fit_is_refused():
    huge = nn.Linear(10**6, 10**6, device="meta")
    with pytest.raises(trigrad.InputError, match="GB of memory"):
        trigrad.parity(huge, huge, X)


def test_activations_that_cannot_fit_are_refused_before_any_is_computed():
    class Pairs(nn.Linear):
        def forward(self, x):
            h = super().forward(x)
            return (h @ h.T).softmax(-1)  # 10¹² entries

    with pytest.raises(trigrad.InputError, match=r"would need 12,000\.0 GB"):
        trigrad.parity(Pairs(1, 1), Pairs(1, 1), torch.randn(10**6, 1))


def test_a_dry_run_leaves_no_trace():
    class Accumulator(nn.Linear):
        def forward(self, x):
            self.seen.append(super().forward(x))
            return sum(self.seen)

    model = Accumulator(4, 2)
    model.seen, plain = [], nn.Linear(4, 2)
    plain.load_state_dict(model.state_dict())
    assert trigrad.parity(model, plain, np.tile(X, (100, 1))).agree


@pytest.mark.parametrize(("form", "verdict"), [("none", "agree"), ("tanh", "mismatch")])
def test_a_table_that_each_side_works_out_does_not_widen_the_tolerance(form, verdict):
    angles = torch.arange(512.0).double()[:, None] * torch.tensor([0.9, 0.3, 0.1, 0.01])
    rough, exact, linear = angles.float().sin(), angles.sin().float(), network()[0]
    gelu = nn.functional.gelu
    result = trigrad.parity(
        (lambda model, x: model(x + rough) + 1e-3 * gelu(model(x)), linear),
        (lambda model, x: model(x + exact) + 1e-3 * gelu(model(x), approximate=form), linear),
        torch.randn(512, 4),
    )
    assert result.verdict == verdict  # the tables are 1e-5 apart, and the fault is 5e-7


def test_a_frozen_gain_has_no_partner():
    model = network(nn.LayerNorm(8))
    frozen = deepcopy(model)
    frozen[1].weight.requires_grad_(False)
    assert "1.weight has no partner" in trigrad.parity(model, frozen, X).message


def test_assert_parity_shows_the_place():
    with pytest.raises(AssertionError, match=r"(?s)mismatch \(value\).*1, tanh.*1, relu"):
        trigrad.assert_parity(network(nn.Tanh()), network(nn.ReLU()), X)


@pytest.mark.slow
def test_the_command(tmp_path):
    (tmp_path / "my.py").write_text(
        "import torch\nprint('hello')\nlinear, x = torch.nn.Linear(3, 3), torch.randn(4, 3)\n"
        "a, b = (torch.nn.Sequential(linear, torch.nn.GELU(form)) for form in ('none', 'tanh'))\n"
    )
    command = [sys.executable, "-m", "trigrad", "parity", "my.py:a", "my.py:b", "--inputs", "x"]
    done = subprocess.run([*command, "--json"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "approximate" in json.loads(done.stdout)["first_difference"]["cause"]
