"""Ports with one known fault each, and their right twins."""

import pytest

import trigrad
from studies.parity.ports import FAMILIES
from studies.parity.score import cases

QUICK = ("blind.mlp.to_numpy", "blind.transformer.to_torch")


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(
            case,
            id=f"{case.family}-{case.name}",
            marks=[] if case.family in QUICK else pytest.mark.slow,
        )
        for case in cases()
    ],
)
def test_right_ports_agree_and_faults_are_placed(case):
    result = trigrad.parity(**case.build())
    assert case.is_placed(result) if case.stage else result.agree, result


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
@pytest.mark.slow
def test_causes(fault, said):
    assert said in trigrad.parity(**FAMILIES["mlp"].build(fault)).message


@pytest.mark.parametrize("fault", ["softmax axis", "late schedule"])
@pytest.mark.slow
def test_no_cause_is_guessed(fault):
    assert trigrad.parity(**FAMILIES["mlp"].build(fault)).first_difference.cause is None
