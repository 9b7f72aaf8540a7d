"""Any function of any nest of arrays, under any update rule, on every backend."""

import json
import subprocess
import sys

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import trigrad

T = np.linspace(0, 3, 40)
SIGNAL = 1.3 * np.sin(2.1 * T + 0.4) - 0.6 * np.sin(3.2 * T + 0.4) + 0.2
START = {"wave": {"height": [1.0, -0.3], "pace": np.array([2.0, 3.0]), "phase": 0.1}, "level": 0}
MODES = [
    *((backend, mode) for backend in ("numpy", "torch", "jax") for mode in ("plain", "tuned")),
    ("jax", "compiled"),
]


def misfit(p, t, signal, *, xp):
    wave = p["wave"]
    residual = (
        xp.sin(t[:, None] * wave["pace"] + wave["phase"]) @ wave["height"] + p["level"] - signal
    )
    return xp.mean(residual**2) / 2


def gradient(p, t, signal):
    wave = p["wave"]
    angle = t[:, None] * wave["pace"] + wave["phase"]
    error = (np.sin(angle) @ wave["height"] + p["level"] - signal) / len(t)
    by_angle = error[:, None] * np.cos(angle) * wave["height"]
    by_wave = {"phase": by_angle.sum(), "height": error @ np.sin(angle), "pace": t @ by_angle}
    return {"level": error.sum(), "wave": by_wave}


def waves(gradient=gradient):
    return trigrad.Objective(misfit, START, gradient, args=(T, SIGNAL))


class RMSprop(trigrad.Optimizer):
    def init(self, theta, *, xp):
        return 0

    def update(self, theta, gradient, state, lr, *, xp):
        state = 0.99 * state + 0.01 * gradient**2
        return theta - lr * gradient / (xp.sqrt(state) + 1e-8), state


RULES = {
    "sgd": ("sgd", torch.optim.SGD, {}),
    "momentum": ("momentum", torch.optim.SGD, {"momentum": 0.9}),
    "nesterov": (trigrad.Momentum(0.8, True), torch.optim.SGD, {"momentum": 0.8, "nesterov": True}),
    "adam": ("adam", torch.optim.Adam, {}),
    "own adam": (
        trigrad.Adam((0.5, 0.9), 1e-2),
        torch.optim.Adam,
        {"betas": (0.5, 0.9), "eps": 1e-2},
    ),
    "rmsprop": (RMSprop, torch.optim.RMSprop, {}),
}


def by_torch_optim(kind, settings, loss, start, lr, steps):
    parts = [torch.tensor(part, dtype=torch.float64, requires_grad=True) for part in start]
    optimizer = kind(parts, lr=lr, **settings)
    for _ in range(steps):
        optimizer.zero_grad()
        loss(*parts).backward()
        optimizer.step()
    return np.concatenate([part.detach().numpy() for part in parts], axis=None)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("backend", "mode"), MODES)
def test_each_rule_matches_torch_optim_at_any_record_every(rule, backend, mode):
    def loss(height, pace, phase, level):
        p = {"wave": {"height": height, "pace": pace, "phase": phase}, "level": level}
        return misfit(p, torch.tensor(T), torch.tensor(SIGNAL), xp=torch)

    optimizer, *theirs = RULES[rule]
    expected = by_torch_optim(*theirs, loss, [*START["wave"].values(), 0.0], 0.002, 100)
    options = {"backend": backend, "mode": mode, "optimizer": optimizer, "lr": 0.002, "steps": 100}
    fit, again = (trigrad.fit(waves(), record_every=every, **options) for every in (1000, 7))
    assert_allclose(fit.theta, expected, rtol=1e-10)
    assert np.array_equal(fit.theta, again.theta)


@pytest.mark.parametrize("rule", ["momentum", "adam", "rmsprop"])
def test_rules_run_on_tables_in_blocks_on_several_workers(rule, backend):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(130_000, 50))
    y = X[:, 0] + rng.normal(size=len(X))
    (optimizer, *theirs), (A, b) = RULES[rule], map(torch.from_numpy, (X, y))
    expected = by_torch_optim(
        *theirs, lambda w: ((A @ w - b) ** 2).mean() / 2, [np.ones(50)], 0.05, 4
    )
    options = {"scale": "none", "intercept": False, "theta0": np.ones(50), "threads": 2}
    fit = trigrad.fit(X, y, backend=backend, optimizer=optimizer, lr=0.05, steps=4, **options)
    assert_allclose(fit.theta, expected, rtol=1e-10)


@pytest.mark.parametrize("rule", ["sgd", "momentum", "adam", "rmsprop"])
def test_the_backends_agree_and_a_tiny_fault_is_named(rule):
    def faulty(p, t, signal):
        right = gradient(p, t, signal)
        right["wave"]["height"][1] *= 1 + 1e-9
        return right

    options = {"optimizer": RULES[rule][0], "lr": 0.002, "steps": 100, "timed": False}
    result = trigrad.compare(waves(), **options)
    assert (result.agree, list(result.fits)) == (True, ["numpy", "torch", "jax"])
    assert result.digits >= 12
    assert result.sensitivity < 1e-11
    mismatch = trigrad.compare(waves(faulty), **options).first_mismatch
    assert (mismatch.backend, mismatch.parameter) == ("numpy", "wave.height[1]")


def test_the_result_comes_back_in_the_users_structure():
    fit = trigrad.fit(waves())
    assert fit.status == "converged"
    assert_allclose(fit.params["wave"]["height"], [1.3, -0.6], rtol=1e-8)
    assert_allclose(fit.params["wave"]["pace"], [2.1, 3.2], rtol=1e-8)
    assert isinstance(fit.params["level"], float)
    assert "wave.pace[1]" in str(fit)
    assert trigrad.fit(waves(), theta0=fit.params, steps=0).loss == fit.loss
    with pytest.raises(trigrad.InputError, match=r"fit\.params"):
        fit.predict([1])


def test_the_arguments_may_be_of_any_kind_and_are_not_changed(backend):
    def function(p, data, picks, mask, power, name, *, xp):
        (a, b), t = p, data["t"]
        return xp.sum((a[picks] - t[mask]) ** power) + xp.sum(b**2) * len(name)

    def by_hand(p, data, picks, mask, power, name):
        by_a = np.zeros(2)
        by_a[picks] = 2 * (p[0][picks] - data["t"][mask])
        return by_a, 2 * len(name) * p[1]

    args = (
        {"t": torch.tensor([5.0, 6, 7])},
        np.array([1, 0]),
        np.array([True, False, True]),
        2,
        "abc",
    )
    objective = trigrad.Objective(function, (np.zeros(2), jax.numpy.ones((2, 2))), by_hand, args)
    a, b = trigrad.fit(objective, backend=backend, lr=0.1, steps=200).params
    assert_allclose(a, [7, 5])
    assert_allclose(b, np.zeros((2, 2)), atol=1e-12)
    assert args[0]["t"].tolist() == [5, 6, 7]


def decay_in_torch(p, steps):
    x = p["x0"]
    for _ in range(steps):
        x = x - 0.1 * p["k"] * x
    return torch.lgamma(x + 3)


def decay_in_jax(p, steps):
    x, _ = jax.lax.scan(lambda x, _: (x - 0.1 * p["k"] * x, None), p["x0"], length=steps)
    return jax.scipy.special.gammaln(x + 3)


def test_native_versions_stand_in_for_the_function():
    natives = {"torch": decay_in_torch, "jax": decay_in_jax, "args": (5,)}
    objective = trigrad.Objective(None, {"x0": 1.0, "k": 0.5}, **natives)
    result = trigrad.compare(objective, optimizer="adam", lr=0.01, steps=20, timed=False)
    assert (result.agree, list(result.fits)) == (True, ["torch", "jax"])
    # Γ is least at 1.4616321449683623.
    fit = trigrad.fit(trigrad.Objective(None, {"x0": 1.0, "k": 0.5}, jax=decay_in_jax, args=(5,)))
    assert fit.backend == "jax"
    assert fit.params["x0"] * (1 - fit.params["k"] / 10) ** 5 + 3 == pytest.approx(
        1.4616321449683623
    )


def test_a_hand_gradient_beside_native_versions_alone():
    natives = {"torch": lambda x: torch.sum(x**4), "jax": lambda x: jax.numpy.sum(x**4)}
    objective = trigrad.Objective(None, [1.0, 2.0], lambda x: 4 * x**3, **natives)
    result = trigrad.compare(objective, lr=0.01, steps=1, timed=False)
    assert result.agree
    assert result.fits["numpy"].loss == pytest.approx(0.96**4 + 1.68**4)


def test_a_native_version_of_another_function_is_named():
    objective = trigrad.Objective(
        lambda x, xp: xp.sum(x**2), [1.0, 2.0], lambda x: 2 * x, jax=lambda x: jax.numpy.mean(x**2)
    )
    mismatch = trigrad.compare(objective, steps=3, timed=False).first_mismatch
    assert mismatch.backend == "jax"
    assert "another value here: 2.5, and not 5" in mismatch.explanation


class Careless(trigrad.Optimizer):
    """It reads its dict in order, overwrites `lr`, and has numbers and a mask of no given dtype."""

    def init(self, theta, *, xp):
        return {"t": 0, "rising": 0}

    def update(self, theta, gradient, state, lr, *, xp):
        t, rising = state.values()
        lr /= 2
        step = lr * xp.where(t < 2, 0.7, 0.1) * (1 + rising / 3) * gradient
        return theta - step, {"rising": gradient > 0, "t": t + 1}


@pytest.mark.parametrize(("backend", "mode"), MODES)
def test_a_rule_means_the_same_everywhere(backend, mode):
    objective = trigrad.Objective(lambda x: x**2 / 2, 1.0, lambda x: x)
    options = {"optimizer": Careless, "lr": 1, "steps": 4, "record_every": 4}
    expected = (1 - 0.35) * (1 - 0.35 * 4 / 3) * (1 - 0.05 * 4 / 3) ** 2
    fit = trigrad.fit(objective, backend=backend, mode=mode, **options)
    assert fit.params == pytest.approx(expected, rel=1e-14)


def test_short_integers_are_divided_in_full_precision(backend):
    def function(x, pixels, *, xp):
        return xp.sum(x * (pixels / 255))

    objective = trigrad.Objective(function, [0.0], lambda x, p: p / 255, (np.uint8([7]),))
    assert trigrad.make_trainer(backend, objective).gradient([0.0]) == pytest.approx(
        7 / 255, rel=1e-15
    )


def overwrites(p, t, signal):
    signal -= 1
    return p


class OwnRun(trigrad.Trainer):
    def loss(self, theta):
        return np.mean((self.X @ theta - self.y) ** 2) / 2

    def gradient(self, theta):
        return self.model.gradient(theta, self.X, self.y)

    def run(self, theta, lr, steps):
        velocity = 0
        for _ in range(steps):
            velocity = self.momentum * velocity + self.gradient(theta)
            theta = theta - lr * velocity
        return theta

    momentum = 0


def test_a_backends_own_run_serves_plain_descent_only(six_houses):
    options = {"optimizer": "adam", "lr": 1000, "steps": 30, "timed": False}
    assert trigrad.compare(*six_houses, backends=["torch", OwnRun], **options).digits >= 13


def test_a_run_that_keeps_a_state_is_refused(six_houses):
    class Heavy(OwnRun):
        momentum = 0.9

    with pytest.raises(trigrad.InputError, match="optimizer="):
        trigrad.fit(*six_houses, backend=Heavy, lr=0.1, steps=10)


class KeepsCount(trigrad.Optimizer):
    t = 0

    def update(self, theta, gradient, state, lr, *, xp):
        self.t += 1
        return theta - lr / self.t * gradient, state


class ForgetsState(trigrad.Optimizer):
    def update(self, theta, gradient, state, lr, *, xp):
        return theta - lr * gradient


class OnlyNumpy(trigrad.Optimizer):
    def update(self, theta, gradient, state, lr, *, xp):
        return theta - lr * np.sign(gradient), state


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: trigrad.fit(waves(), optimizer=KeepsCount), "changes self.t"),
        (lambda: trigrad.fit(waves(), optimizer=ForgetsState), "must return a pair"),
        (lambda: trigrad.fit(waves(), optimizer=OnlyNumpy, backend="jax"), r"np\.sign\(gradient\)"),
        (lambda: trigrad.fit(waves(), optimizer="adamw"), "Did you mean 'adam'"),
        (lambda: trigrad.fit(waves(), optimizer=torch.optim.Adam), "trigrad.Optimizer"),
        (lambda: trigrad.Momentum(1.5), "below 1"),
        (lambda: trigrad.Adam(0.001), "betas must be 2 numbers"),
        (lambda: trigrad.fit(waves(), l2=1), "`l2` belongs to a model"),
        (lambda: trigrad.fit(waves(), [1, 2]), "`y` belongs to a model"),
        (lambda: trigrad.fit(waves(), theta0={"level": 1}), "structure of the start"),
        (lambda: trigrad.fit(waves(), backend=OwnRun), r"self\.objective\.loss"),
        (lambda: trigrad.fit(waves(overwrites)), "writes into its data"),
        (lambda: trigrad.fit(trigrad.Objective(min, 0, args=np.ma.masked_less(T, 1))), "its mask"),
        (lambda: trigrad.fit(misfit), r"trigrad\.Objective\(function, start\)"),
        (lambda: trigrad.fit(waves(lambda p, *_: {"level": 0.0})), r"keys \['wave', 'level'\]"),
        (lambda: trigrad.fit(waves(lambda p, *_: p | {"level": [0]})), r"level has shape \(1,\)"),
        (lambda: trigrad.fit(trigrad.Objective(lambda x: x**2, [1, 2])), "one number"),
        (lambda: trigrad.fit(trigrad.Objective(lambda x: None, [1, 2])), "returns None"),
        (lambda: trigrad.Objective(misfit, {"a": "text"}), "finite real numbers"),
        (lambda: trigrad.Objective(misfit, [np.nan]), "finite real numbers"),
        (lambda: trigrad.Objective(START, misfit), "must be a function"),
        (lambda: trigrad.Objective(None, START, gradient), "needs a function"),
    ],
)
def test_bad_input_says_what_to_do(attempt, message):
    with pytest.raises(trigrad.InputError, match=message):
        attempt()


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "trigrad", *arguments], capture_output=True, text=True
    )


@pytest.mark.slow
def test_the_examples_from_a_shell(root, tmp_path):
    page = tmp_path / "valley.html"
    done = command("fit", f"{root}/examples/rosenbrock.py:objective", "--json", "--out", str(page))
    assert json.loads(done.stdout)["params"] == pytest.approx({"x": 1, "y": 1}, rel=1e-9)
    assert "on the contours of the loss" in page.read_text(encoding="utf-8")

    atoms = f"{root}/examples/lennard_jones.py:objective"
    result = json.loads(command("compare", atoms, "--optimizer", "momentum", "--json").stdout)
    assert result["agree"]
    # The lowest energy of seven such atoms, from the Cambridge Cluster Database.
    assert result["fits"]["jax"]["loss"] == pytest.approx(-16.505384, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        (":rosenbrock", [], "is not a trigrad.Objective"),
        ("", [], "Expected FILE.py:NAME"),
        (":objective", ["--predict", "1"], "--predict needs a table"),
    ],
)
def test_bad_input_from_a_shell(root, name, flags, message):
    done = command("fit", f"{root}/examples/rosenbrock.py{name}", *flags)
    assert (done.returncode, message in done.stderr) == (2, True)
