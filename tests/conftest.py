from pathlib import Path

import numpy as np
import pytest

from trigrad.core.models import MODELS

ROOT = Path(__file__).parent.parent


@pytest.fixture
def root():
    return ROOT


@pytest.fixture(params=["numpy", "torch", "jax"])
def backend(request):
    return request.param


@pytest.fixture(params=MODELS)
def model(request):
    """Each built-in model: a new one is tested by being listed in MODELS."""
    return MODELS[request.param]()


@pytest.fixture
def data_for():
    """Return a maker of noisy, correlated data with the kind of target that a model takes."""

    def make(model, rows=60, columns=3, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1)) / 2
        score = X @ rng.normal(size=columns) / np.sqrt(columns) + rng.normal(size=rows)
        rank = score.argsort().argsort()
        y = {"number": score, "binary": 2 * rank // rows, "classes": 3 * rank // rows, None: None}
        return X, y[model.target]

    return make


@pytest.fixture
def six_houses():
    size = np.arange(1500.0, 2001, 100)
    return size, 200 * size
