"""Right gradients of drawn functions agree under any rule; a fault in a rule's state shows."""

import numpy as np
import pytest

import trigrad

# A function of each entry, and its derivative as a careful person would write it. Several lose
# digits under autodiff near their minimum, which is at 0.
TERMS = [
    (lambda xp, z: z**2 / 2, lambda z: z),
    (lambda xp, z: xp.exp(z) - z, np.expm1),
    (lambda xp, z: xp.log(xp.cosh(z)), np.tanh),
    (lambda xp, z: 1 - xp.cos(z), np.sin),
    (lambda xp, z: xp.sqrt(1 + z**2), lambda z: z / np.hypot(1, z)),
    (lambda xp, z: xp.tanh(z) ** 2, lambda z: 2 * np.tanh(z) / np.cosh(z) ** 2),
    (lambda xp, z: xp.log(1 + xp.exp(z)) - z / 2, lambda z: np.tanh(z / 2) / 2),
    (lambda xp, z: z**2 / (1 + z**2), lambda z: 2 * z / (1 + z**2) ** 2),
    (lambda xp, z: xp.where(z > 0, z, 0.0) ** 2, lambda z: 2 * np.maximum(z, 0)),
    (lambda xp, z: (z + 10) ** 2 - 20 * z, lambda z: 2 * z),
]


class ClippedRMSprop(trigrad.Optimizer):
    """It mixes the entries, and its bias correction cancels."""

    def init(self, theta, *, xp):
        return xp.zeros_like(theta), 0

    def update(self, theta, gradient, state, lr, *, xp):
        gradient = gradient / xp.sqrt(1 + xp.sum(gradient**2))
        square, t = 0.999 * state[0] + 0.001 * gradient**2, state[1] + 1
        return theta - lr * gradient / (xp.sqrt(square / (1 - 0.999**t)) + 1e-6), (square, t)


RULES = ["sgd", "momentum", "adam", trigrad.Momentum(0.5, nesterov=True), ClippedRMSprop]


def random_objective(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    (f, df), (h, dh) = pick(*TERMS), pick(*TERMS)
    rows, size, unit = pick(1, 7, 300, 20_000), pick(1, 3, 30), pick(1, 1, 1e-6, 1e4)
    A = rng.normal(size=(rows, size)) / np.sqrt(size) / unit
    A = pick(A, A, np.full_like(A, 0.1 / unit))
    b = pick(0, 0, 1) * rng.normal(size=rows)
    is_hidden = pick(False, False, True)  # in a closure, where no probe can move it

    def function(p, *data, xp):
        M, c = (xp.asarray(a, dtype=p["w"].dtype) for a in (A, b)) if is_hidden else data
        return xp.mean(f(xp, M @ p["w"] + p["more"]["bias"] - c)) + xp.sum(h(xp, p["more"]["free"]))

    def gradient(p, *data):
        M, c = (a.astype(p["w"].dtype) for a in (A, b)) if is_hidden else data
        error = df(M @ p["w"] + p["more"]["bias"] - c) / rows
        return {"w": error @ M, "more": {"bias": error.sum(), "free": dh(p["more"]["free"])}}

    spread = pick(0, 1e-7, 1, 1, 5)
    w, bias, free = (spread * rng.normal(size=shape) for shape in (size, (), (2, 2)))
    start = {"w": unit * w, "more": {"bias": bias, "free": free}}
    options = {
        "optimizer": pick(*RULES),
        "dtype": pick("float64", "float64", "float32"),
        "mode": pick("tuned", "plain"),
        "lr": pick(None, 1e-3, 0.3),
        "steps": pick(1, 9, 150),
    }
    return trigrad.Objective(function, start, gradient, () if is_hidden else (A, b)), options


@pytest.mark.parametrize(
    "seed", [*range(10), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(10, 50))]
)
def test_right_gradients_never_mismatch(seed):
    objective, options = random_objective(np.random.default_rng(seed))
    assert trigrad.compare(objective, timed=False, **options).first_mismatch is None


class ByHand(trigrad.Trainer):
    def loss(self, theta):
        return self.objective.loss(theta, *self.args, xp=np)

    def gradient(self, theta):
        return self.objective.hand_gradient(theta, *self.args)


@pytest.mark.parametrize(("rule", "part"), [("momentum", "velocity"), ("adam", "v"), ("adam", "m")])
def test_a_tiny_fault_in_the_state_is_named(rule, part):
    class Leaky(ByHand):
        def run_with(self, *arguments):
            theta, state = super().run_with(*arguments)
            return theta, state and state | {part: state[part] * [1, 1 + 1e-9]}

    objective = trigrad.Objective(lambda x, xp: xp.sum(x**4), [1.0, 2.0], lambda x: 4 * x**3)
    options = {"optimizer": rule, "lr": 0.01, "steps": 5, "timed": False}
    assert trigrad.compare(objective, backends=["jax", ByHand], **options).agree
    mismatch = trigrad.compare(objective, backends=["jax", Leaky], **options).first_mismatch
    assert (mismatch.backend, mismatch.check, mismatch.step) == ("Leaky", "update", 0)
    assert mismatch.parameter == f"x[1] (state.{part})"
