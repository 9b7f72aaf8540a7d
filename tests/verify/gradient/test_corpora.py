"""The checker's standard, on gradients from SciPy, scikit-learn, statsmodels and by hand."""

import subprocess
import sys
from ast import literal_eval
from pathlib import Path
from statistics import median

import pytest

from studies.checkers import first, second
from studies.checkers.cases import Case
from studies.checkers.peers import PEERS
from studies.checkers.score import score_peer, score_trigrad


@pytest.mark.parametrize("corpus", [first.corpus, second.corpus])
@pytest.mark.slow
def test_no_false_alarm_no_miss_and_most_mistakes_named(corpus):
    cases = corpus()
    score = score_trigrad(cases)
    assert set(score.outcomes) <= {"right", "inconclusive"}, score.failures
    assert score.outcomes["inconclusive"] <= 0.03 * len(cases), score.failures
    assert score.named >= 0.9 * sum(bool(case.mistake) for case in cases)
    assert median(score.calls_per_entry) <= 12


@pytest.mark.parametrize("peer", PEERS.values())
def test_each_peer_is_wired_up_fairly(peer):
    """On easy cases a peer must score in full, or the table would blame it for our adapter."""
    A, x = first.X[:3, :4], first.POINT
    cases = [
        Case("gradient", first.wavy, first.wavy_gradient, x),
        Case("Jacobian", lambda x: A @ x, lambda x: A, x),
        Case("matrix x", lambda W: (W**2).sum(), lambda W: 2 * W, A),
        Case("negated", first.wavy, lambda x: -first.wavy_gradient(x), x, "sign"),
    ]
    assert score_peer(cases, peer).failures == []


@pytest.mark.parametrize(
    ("framework", "names"),
    [
        ("torch", ["special.ndtr", "corrcoef", "linalg.qr", "round.decimals_3", "fft.rfft"]),
        ("jax", ["scipy.special.ndtr", "numpy.linalg.slogdet", "numpy.floor"]),
    ],
)
@pytest.mark.slow
def test_a_sample_of_the_frameworks_own_operations(framework, names):
    """In a process of its own, since importing PyTorch's test samples changes global settings."""
    command = [sys.executable, "-m", "studies.checkers.operations", framework, "--only", *names]
    printed = subprocess.check_output(command, text=True, cwd=Path(__file__).parents[3])
    counts = literal_eval(printed.splitlines()[-1])
    assert set(counts) == {"passed", "caught"}, printed
    assert counts["passed"] >= len(names)
