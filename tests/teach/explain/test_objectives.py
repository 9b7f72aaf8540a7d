import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from trigrad import InputError, Objective, explain

START = {"line": {"w": [1.0, 2.0]}, "b": 0.5}
DATA = {"X": np.array([[1.0, 0.0], [1.0, 3.0]]), "y": np.array([0.5, 5.5])}


def squares(p, data, scale, *, xp):
    r = data["X"] @ p["line"]["w"] + p["b"] - data["y"]
    return scale * xp.sum(r**2)


def by_hand(p, data, scale):
    r = data["X"] @ p["line"]["w"] + p["b"] - data["y"]
    delta = 2 * scale * r
    return {"line": {"w": data["X"].T @ delta}, "b": delta.sum()}


def test_a_nest_with_arguments_is_followed_in_its_own_names():
    """The residuals are 1 and 2, so δ is 6 and 12."""
    result = explain(Objective(squares, START, by_hand, args=(DATA, 3)))
    assert result.value == 15
    assert result.subject.entries == ["line.w[0]", "line.w[1]", "b"]
    assert_allclose([*result.gradients.values()], [[18, 36, 18]] * 3)
    assert [(line.name, line.value.tolist()) for line in result.worked] == [
        ("r", [1, 2]),
        ("delta", [6, 12]),
        ("∇J", [18, 36, 18]),
    ]
    assert result.graph.nodes[2].formula == "data.X @ line.w"
    assert {"r", "delta"} <= {line.name for line in result.program.lines}


def test_names_and_statements_are_read_however_they_are_laid_out():
    # fmt: off
    def cubes(w, data, *, xp):
        r=w - data[12345]
        return xp.sum(r**3)

    def gradient(w, data):
        r=w - data[12345]
        slope = (
            3  # from the power
            * r
        )
        return np.multiply(
            slope, r
        )
    # fmt: on

    result = explain(Objective(cubes, [1.0, 2.0], gradient, args=(np.ones(20_000),)))
    assert [line[:2] for line in result.worked] == [
        ("r", "w - data[12345]"),
        ("slope", "3 * r"),
        ("∇J", "np.multiply(slope, r)"),
    ]
    assert result.graph.nodes[1].name == "r"


def test_branches_that_join_smoothly_are_not_denied_a_derivative():
    def huber(r, *, xp):
        return xp.where(r <= 1, r**2 / 2, r - 1 / 2)

    result = explain(Objective(huber, 1.0))
    assert (result.agree, result.gradients["jax"]) == (True, 1)
    assert "changes branch here. If that is a kink" in result.verdict


def test_native_versions_at_another_point():
    natives = {"torch": lambda w: torch.sum(w**3), "jax": lambda w: jax.numpy.sum(w**3)}
    result = explain(Objective(None, [0.0, 0.0], **natives), at=[1, 2], order=2, forward=True)
    assert_allclose([*result.hessians.values()], [np.diag([6, 12])] * 2)
    assert result.verdict.startswith("PyTorch and JAX agree")


def test_versions_that_differ_are_not_put_down_to_a_kink():
    result = explain(Objective(lambda w: w * w, 3.0, jax=lambda w: w * w * w))
    assert "PyTorch and JAX differ" in result.verdict


@pytest.mark.parametrize("size", [1e-20, 1.0, 1e20])
def test_a_small_fault_in_a_hand_gradient_shows_at_any_scale(size):
    objective = Objective(lambda w: size * w * w, 3.0, lambda w: size * 2 * w * (1 + 1e-9))
    assert "the hand gradient does not" in explain(objective).verdict


@jax.custom_vjp
def reverse_only(w):
    return w * w


reverse_only.defvjp(lambda w: (w * w, w), lambda w, g: (2 * w * g,))


def long_loop(w):
    for _ in range(600):
        w = w + 1
    return w


@pytest.mark.parametrize(
    ("objective", "options", "message"),
    [
        (Objective(None, 1.0, torch=torch.square), {}, "native `jax` version"),
        (Objective(lambda w: w * w, 1.0, jax=reverse_only), {"forward": True}, "with --forward"),
        (Objective(lambda w: w * w, 1.0), {"l2": 1}, "takes only a point"),
        (Objective(lambda w: w * w, 1.0), {"at": [1, 2]}, "one number"),
        (Objective(lambda w: w * w, [1.0, 2.0]), {}, "must return one number"),
        (Objective(lambda w: 1 / w, 0.0), {}, "not finite"),
        (Objective(lambda w, xp: xp.sum(xp.abs(xp.fft.fft(w))), [1.0, 3.0]), {}, "real numbers"),
        (Objective(long_loop, 1.0), {}, "too large to follow"),
    ],
)
def test_bad_input_says_what_to_do(objective, options, message):
    with pytest.raises(InputError, match=message):
        explain(objective, **options)
