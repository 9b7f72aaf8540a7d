import ast
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import trigrad
from trigrad.bench import peers, speedup
from trigrad.bench.synthetic import Shape, benchmark_model, synthetic
from trigrad.core.models import MODELS


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("peer", peers.PEERS)
def test_a_peer_reaches_the_same_theta(peer, name, monkeypatch):
    if peer == "torch-compile":  # run the same step without waiting for a C++ compiler
        monkeypatch.setattr("torch.compile", lambda **_: lambda step: step)
    model = benchmark_model(name)
    X, y = synthetic(model, Shape(60, 4))
    trainer = trigrad.make_trainer("numpy", model, X, y, mode="plain")
    start = trainer.initial_theta()

    parts = peers.find_peer(peer)(peers.Task.load(name, X, y, start))(0.05, 20)

    expected = trainer.run(start, 0.05, 20)
    assert np.abs(expected - start).max() > 0.01
    assert_allclose(np.concatenate(parts, axis=None), expected, rtol=0, atol=1e-13)  # rounding


def test_the_peers_share_no_code_with_the_product():
    for file in Path(peers.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert node.level < 2 and "trigrad" not in (node.module or ""), file


def test_a_loop_that_goes_elsewhere_gets_no_speed():
    runs = {"right": lambda steps: np.ones(3), "wrong": lambda steps: np.ones(3) * (1 + 1e-6)}
    with pytest.raises(trigrad.TrigradError, match="wrong and right reach different"):
        speedup.require_same_theta(runs, np.zeros(3), np.full(3, 1e-12))


def test_gains_are_geometric_means_and_minima():
    def row(shape, loop, ours):
        times = {"numpy-loop": loop, "jax-loop": 4, "numpy": ours, "jax": 8, "read": 0.8}
        return speedup.StepTimes("linear", shape, times)

    rows = [row(Shape(47, 2), 1, 2), row(Shape(1000, 10), 8, 2), row(Shape(10**6, 50), 16, 1)]
    assert speedup.conclusions(rows, ["numpy"]) == [
        "Our fastest over the fastest peer, all cells: "
        "geometric mean 1.59x, least 0.50x (linear at 47 × 2)",  # ∛(½ · 2 · 4)
        "  from 1,000 rows up: geometric mean 2.83x, least 2.00x (linear at 1,000 × 10)",
        "numpy over numpy-loop: geometric mean 3.17x, least 0.50x (linear at 47 × 2)",  # ∛32
        "A step of linear at 1,000,000 × 50 takes 1.25x one read of X",
    ]
