"""Each mistake is planted in a known gradient, and must be named."""

import numpy as np
import pytest

from trigrad.verify.diagnosis import diagnose

X = np.array([0.7, -1.3, 2.1, 0.4, -0.9, 1.6])
TRUE = np.array([3.0, -0.2, 1.1, 7.5, -4.2, 0.05])
FIRST = np.arange(6) == 0


@pytest.mark.parametrize(
    ("claimed", "mistake", "words"),
    [
        (-TRUE, "sign", "flipped"),
        (2 * TRUE, "scale", "2 times"),
        (TRUE / 2, "scale", "square"),
        (-2 * TRUE, "scale", "sign is flipped"),
        (5000 * TRUE, "scale", "mean over 5,000 rows"),
        (TRUE * 5000 / 4999, "scale", "m − 1"),
        (37 * TRUE, "scale", "if 37 is the row count"),
        (TRUE / np.log(2), "scale", "bases"),
        (3 * (TRUE - 0.1 * X) + 0.1 * X, "scale", "Apart from a penalty"),
        (TRUE * (1 + 1e-9), "subtle", "1 + 1e-09"),
        (TRUE * (1 + 1e-5 * FIRST), "subtle", "1e-05"),
        (TRUE - 1e-6 * X, "missing_term", "1e-06·x"),
        (TRUE - 0.3 * X * ~FIRST, "missing_term", "b, c, d and 2 more"),
        (TRUE - 0.3 * np.sign(X), "missing_term", "L1"),
        (TRUE[[1, 0, 2, 3, 4, 5]], "permuted", "a and b are swapped"),
        (TRUE[::-1], "permuted", "wrong order"),
        (TRUE * ~FIRST, "component", "only in a: it is zero"),
        (TRUE * [1, 1, 1, 1, 1, -1], "component", "only in f: its sign"),
        (TRUE / np.where(FIRST, 5000, 1), "component", "row count, 5,000, once too often"),
        (TRUE + 0.3 * X * [1, 1, 0, 0, 0, 0], "component", "a and b: it has an extra 0.3·x"),
        (TRUE + 0.37 * FIRST, "component", "only in a"),
        (np.where(FIRST, np.nan, TRUE), "not_finite", "NaN in a"),
        (0 * TRUE, "other", "zero in every entry"),
        (TRUE * np.cos(X), "other", "chain rule"),
    ],
)
def test_planted_mistake_is_named(claimed, mistake, words):
    diagnosis = diagnose(claimed, TRUE, 1e-14 * np.abs(TRUE), X, rows=5000, names=list("abcdef"))
    assert diagnosis.mistake == mistake
    assert words in diagnosis.sentence


def test_a_transposed_block_is_named():
    blocks = {"W": np.arange(6).reshape(2, 3)}
    diagnosis = diagnose(TRUE.reshape(2, 3).T.ravel(), TRUE, np.zeros(6), X, blocks=blocks)
    assert "W is transposed" in diagnosis.sentence


def test_whole_parts_are_named_together():
    blocks = {"W": np.array([[0, 1]]), "v": np.array([2, 3]), "b": np.array([4, 5])}
    claimed = TRUE * [2, 3, 4, 5, 1, 1]
    assert "in all of W and all of v," in diagnose(claimed, TRUE, 0 * X, X, blocks=blocks).sentence


def test_a_formula_uses_the_given_symbol():
    assert "Adding 0.3·θ " in diagnose(TRUE - 0.3 * X, TRUE, 1e-14 + 0 * X, X, symbol="θ").sentence


def test_one_point_only_suggests_a_penalised_intercept():
    names = ["intercept", *"bcdef"]
    assert "no penalty" in diagnose(TRUE + 0.3 * X * FIRST, TRUE, 0 * X, X, names=names).sentence


def test_one_number_is_not_evidence_of_an_arbitrary_factor():
    assert diagnose(1.37 * TRUE[:1], TRUE[:1], np.zeros(1), X[:1]).mistake == "other"


def test_a_second_point_is():
    true = TRUE[:2, None]
    assert diagnose(1.37 * true, true, np.zeros(1), X[:2, None]).mistake == "scale"
