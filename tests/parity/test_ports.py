"""Ports with one known fault each, and their right twins."""

import pytest

import trigrad
from studies.parity.ports import FAMILIES
from studies.parity.score import is_placed, right_twins


def cases(names_in):
    return [
        pytest.param(family, name, marks=[] if family == "mlp" else pytest.mark.slow)
        for family in FAMILIES
        for name in names_in(family)
    ]


@pytest.mark.parametrize(("family", "twin"), cases(right_twins))
def test_right_ports_agree(family, twin):
    trigrad.assert_parity(**FAMILIES[family].build(*right_twins(family)[twin]))


@pytest.mark.parametrize(("family", "fault"), cases(lambda family: FAMILIES[family].FAULTS))
def test_faults_are_placed(family, fault):
    result = trigrad.parity(**FAMILIES[family].build(fault))
    assert result.verdict == "mismatch"
    assert is_placed(family, fault, result), result


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("not copied", "Copy the weights"),
        ("no gain", "norm.weight has no partner"),
        ("untransposed", "With fc2.w transposed in b"),
        ("tanh gelu", "With approximate='tanh' in a"),
        ("norm eps", "With 1e-05 in place of 1e-06 in b"),
        ("adamw decay", "weight decay 0.01 in a against 0.0001 in b."),
        ("rmsprop root", "eps inside the root False in a against True in b."),
    ],
)
def test_causes(fault, said):
    assert said in trigrad.parity(**FAMILIES["mlp"].build(fault)).message


@pytest.mark.parametrize("fault", ["softmax axis", "late schedule"])
def test_no_cause_is_guessed(fault):
    assert trigrad.parity(**FAMILIES["mlp"].build(fault)).first_difference.cause is None
