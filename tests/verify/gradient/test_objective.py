"""An `Objective` brings its own point, gradient and versions."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch

from trigrad import InputError, Objective, assert_gradient, check_gradient

START = {"wave": {"height": [0.5, 2.0], "phase": 0.3}, "level": 1}
DATA = {"times": np.array([0.1, 0.7])}


def energy(p, data, *, xp):
    return (
        xp.sum(p["wave"]["height"] ** 2 * xp.sin(data["times"] + p["wave"]["phase"])) + p["level"]
    )


def by_hand(slip):
    def gradient(p, data):
        assert isinstance(p["wave"]["height"], np.ndarray)
        height, angle = p["wave"]["height"], data["times"] + p["wave"]["phase"]
        wave = {
            "height": 2 * height * np.sin(angle) * [1, slip],
            "phase": height**2 @ np.cos(angle),
        }
        return {"wave": wave, "level": 1.0}

    return gradient


NATIVE = {
    "torch": lambda p, data: energy(p, data, xp=torch),
    "jax": lambda p, data: energy(p, data, xp=jnp),
}


@pytest.mark.parametrize(("function", "native"), [(energy, {}), (energy, NATIVE), (None, NATIVE)])
def test_the_hand_gradient_is_checked_and_named_in_the_users_structure(function, native):
    assert_gradient(Objective(function, START, by_hand(1), (DATA,), **native))
    check = check_gradient(Objective(function, START, by_hand(2), (DATA,), **native))
    assert [suspect.name for suspect in check.suspects] == ["wave.height[1]"]


def test_another_point():
    objective, x = Objective(energy, START, by_hand(2), (DATA,)), START | {"level": 7}
    x["wave"] = {"height": [0.5, 3.0], "phase": 0.3}
    assert check_gradient(objective, x=x).suspects[0].measured == pytest.approx(6 * np.sin(1))
    with pytest.raises(InputError, match="keys"):
        check_gradient(objective, x={"level": 1})


@pytest.mark.parametrize(
    ("function", "native", "words"),
    [(energy, {}, "PyTorch and JAX"), (None, {"jax": NATIVE["jax"]}, "autodiff by JAX")],
)
def test_without_a_hand_gradient_autodiff_is_checked(function, native, words):
    assert words in str(assert_gradient(Objective(function, START, args=(DATA,), **native)))


def test_a_native_version_that_is_wrong_is_named():
    def cut(p, data):
        return NATIVE["torch"](p | {"level": p["level"].detach()}, data)

    check = check_gradient(Objective(energy, START, args=(DATA,), torch=cut))
    assert [suspect.name for suspect in check.suspects] == ["level"]
    assert "autodiff by PyTorch." in str(check)

    doubled = Objective(energy, START, by_hand(1), (DATA,), jax=lambda *a: 2 * NATIVE["jax"](*a))
    assert "written for JAX" in str(check_gradient(doubled))
    assert not check_gradient(doubled)
