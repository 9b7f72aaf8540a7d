from types import SimpleNamespace

import numpy as np
import pytest

import trigrad
from trigrad.core.models import MODELS
from trigrad.tables.examples import example


def random_case(seed, data_for):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    model = pick(*(make() for make in MODELS.values()), trigrad.MLP((4, 3), "relu", classify=True))
    rows, columns = pick(6, 17, 150, 2000, 40_000), pick(2, 3, 7, 20)
    X, y = data_for(model, rows, columns, seed)
    X = pick(X, X, X.round(), np.sort(X, axis=0), np.column_stack([X, X[:, 0], np.ones(rows)]))
    spread = pick(0, 1, 5)
    X = (X + pick(0, 0, 1000)) * 10 ** rng.uniform(-spread, spread, X.shape[1])
    options = {
        "model": model,
        "scale": pick("auto", "auto", "none", "max", "mean", "zscore", "whiten"),
        "dtype": pick("float64", "float32"),
        "mode": pick("tuned", "tuned", "plain"),
        "lr": pick(None, None, 1e-3, 0.3, 5),
        "steps": pick(1, 9, 70),
        "l2": pick(0, 3) if model.target else 0,
        "intercept": pick(True, True, False),
        "theta0": pick(None, None, "random"),
    }
    return X, y, options


SLOW_SEEDS = [*range(8, 24), 100, 109, 122, 150, 204, 256, 804, 5529]


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.slow) for seed in SLOW_SEEDS)]
)
def test_right_backends_never_mismatch(seed, data_for):
    X, y, options = random_case(seed, data_for)
    result = trigrad.compare(X, y, timed=False, **options)
    assert result.first_mismatch is None
    assert result.agree == all(fit.status != "diverged" for fit in result.fits.values())


@pytest.mark.parametrize(
    "seed",
    [*range(30, 33), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(33, 66))],
)
def test_nor_do_they_under_the_other_update_rules(seed, data_for):
    X, y, options = random_case(seed, data_for)
    optimizer = ["momentum", "adam"][seed % 2]
    mismatch = trigrad.compare(X, y, optimizer=optimizer, timed=False, **options).first_mismatch
    # Seed 31 meets a real fault of jaxlib 0.10.2, which the cross-check confirms without jit.
    assert mismatch is None or (seed == 31 and "XLA's compiler" in mismatch.explanation)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("scale", ["auto", "none"])
@pytest.mark.parametrize("mix", [[[1, 0], [0, 30]], [[1, 1], [0, 0]], [[1, 0, 1], [0, 1, 1]]])
@pytest.mark.parametrize("size", [1, 1e12])
def test_pca_agrees_where_it_rebuilds_every_row_exactly(dtype, scale, mix, size):
    X = np.random.default_rng(0).normal(0, size, (200, 2)) @ mix
    options = {"dtype": dtype, "scale": scale, "steps": 30, "timed": False}
    assert trigrad.compare(X, model=trigrad.PCA(k=2), **options).agree


def test_each_built_in_example_agrees(model):
    result = trigrad.compare(example(model), model=model, timed=False)
    assert result.agree
    assert result.digits >= 10
    assert {fit.status for fit in result.fits.values()} == {
        "not_converged" if isinstance(model, trigrad.MLP) else "converged"
    }


def test_chaos_is_amplified_rounding_and_no_mismatch(data_for):
    X, y = data_for(trigrad.Softmax(), rows=150, columns=4)
    result = trigrad.compare(
        X, y, model=trigrad.MLP(32, classify=True), lr=5, steps=1000, timed=False
    )
    assert result.agree
    assert result.amplifies_rounding
    assert result.digits < 6
    assert "amplifies rounding" in str(result)


def test_an_exact_fit_is_no_kink(data_for):
    X, _ = data_for(trigrad.Linear())
    result = trigrad.compare(X[:, [0, 1, 2, 0]], X @ [1, 2, 3], dtype="float32", timed=False)
    assert (result.agree, result.notes) == (True, [])


@pytest.mark.parametrize("lr", [0.01, 1e50, 1e305])
def test_divergence_is_not_agreement(six_houses, lr):
    result = trigrad.compare(*six_houses, scale="none", lr=lr, steps=1000)
    assert (result.agree, result.verdict, result.first_mismatch) == (False, "diverged", None)
    assert [fit.status for fit in result.fits.values()] == ["diverged"] * 3
    assert "nan" not in str(result).lower()


def test_a_comparison_that_would_not_fit_is_refused(data_for, monkeypatch):
    X, y = data_for(trigrad.Linear(), rows=10_000, columns=10)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=3 * X.nbytes))
    assert trigrad.fit(X, y).status == "converged"
    with pytest.raises(trigrad.InputError, match=r"Comparing 3 backends .* of memory"):
        trigrad.compare(X, y)
