"""Default fits on hard data, against scikit-learn: python -m studies.fits [WORD ...]

The goal for each is one second, or three times scikit-learn's time at the same accuracy. The
defaults were tuned on the listed cases; --draw takes random ones.
"""

import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from time import perf_counter
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer
from sklearn import cluster, datasets, decomposition, linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from trigrad.bench.speedup import run_script
from trigrad.core.models import PCA, KMeans
from trigrad.core.support.timing import seconds
from trigrad.fitting.fit import fit
from trigrad.fitting.result import Fit

SECONDS, RATIO = 1.0, 3.0
SAME = 1e-8  # the largest relative difference at which two answers are equally accurate


class Case(NamedTuple):
    model: str
    data: str  # a kind of column, or the name of one of scikit-learn's tables
    rows: int = 0
    columns: int = 0
    k: int = 2  # classes, clusters or components
    l2: float = 0.0
    signal: float = 1.0  # the standard deviation of the true logits; inf separates the classes
    bias: float = 0.0  # added to the first class's logit, which makes the others rare
    degree: int = 1

    def __str__(self) -> str:
        shape = f" {self.rows}x{self.columns}" * bool(self.rows)
        changed = (n for n in self._fields[4:] if getattr(self, n) != self._field_defaults[n])
        settings = "".join(f" {name}={getattr(self, name):g}" for name in changed)
        return f"{self.model} {self.data}{shape}{settings}"


HARD = [
    Case("linear", "noise", 1_000_000, 50),
    Case("linear", "correlated", 20_000, 500),
    Case("linear", "scaled", 300, 10_000),
    Case("linear", "scaled", 500, 3000, l2=1),
    Case("linear", "correlated", 5000, 1000, l2=10),
    Case("linear", "noise", 50_000, 5, degree=5),
    Case("logistic", "noise", 1_000_000, 50),
    Case("logistic", "breast_cancer", l2=1e-3),
    Case("logistic", "breast_cancer"),
    Case("logistic", "scaled", 200_000, 40, l2=1, signal=30),
    Case("logistic", "noise", 100_000, 30, signal=np.inf),
    Case("logistic", "correlated", 300_000, 30, signal=2, bias=8),
    Case("logistic", "sparse", 100_000, 100, l2=1, signal=3, bias=4),
    Case("logistic", "sparse", 50_000, 60, signal=3, bias=4),
    Case("logistic", "noise", 400, 5000, l2=1, signal=5),
    Case("softmax", "digits", l2=1),
    Case("softmax", "digits", l2=1e-2),
    Case("softmax", "digits"),
    Case("softmax", "wine", l2=1e-3),
    Case("softmax", "iris"),
    Case("softmax", "correlated", 100_000, 30, k=8, l2=1, signal=5),
    Case("softmax", "scaled", 10_000, 40, k=40, l2=1, signal=4),
    Case("softmax", "noise", 30_000, 20, k=5, signal=2, bias=7),
    Case("softmax", "noise", 300, 2000, k=5, l2=1, signal=5),
    Case("kmeans", "digits", k=10),
    Case("kmeans", "noise", 5000, 10, k=8),
    Case("kmeans", "noise", 100_000, 10, k=8),
    Case("kmeans", "noise", 10_000, 20, k=100),
    Case("kmeans", "blobs", 20_000, 30, k=50),
    Case("kmeans", "blobs", 1_000_000, 10, k=5),
    Case("pca", "noise", 300_000, 40),
    Case("pca", "noise", 20_000, 200, k=20),
    Case("pca", "noise", 5000, 1000, k=5),
    Case("pca", "scaled", 100_000, 50, k=10),
    Case("pca", "correlated", 10_000, 300, k=100),
    Case("pca", "digits", k=40),
    Case("pca", "noise", 300, 3000, k=5),
    Case("pca", "scaled", 200, 20_000, k=10),
    Case("linear", "scaled", 400_000, 80, l2=3),
    Case("linear", "correlated", 150, 6000),
    Case("linear", "correlated", 8000, 600),
    Case("linear", "scaled", 20_000, 3, degree=7),
    Case("linear", "diabetes", degree=3, l2=0.1),
    Case("logistic", "breast_cancer", l2=1e-5),
    Case("logistic", "correlated", 150_000, 25, l2=0.01, signal=60),
    Case("logistic", "scaled", 40_000, 50, signal=np.inf),
    Case("logistic", "noise", 200_000, 20, signal=3, bias=10),
    Case("logistic", "sparse", 30_000, 150, l2=0.1, signal=4, bias=3),
    Case("logistic", "scaled", 250, 3000, l2=0.1, signal=5),
    Case("softmax", "digits", l2=0.1),
    Case("softmax", "digits", l2=10),
    Case("softmax", "iris", l2=1e-4),
    Case("softmax", "wine"),
    Case("softmax", "scaled", 60_000, 25, k=6, l2=0.1, signal=12),
    Case("softmax", "correlated", 6000, 30, k=25, l2=1, signal=3, bias=3),
    Case("softmax", "noise", 8000, 15, k=4, signal=np.inf),
    Case("kmeans", "breast_cancer", k=12),
    Case("kmeans", "noise", 40_000, 25, k=15),
    Case("kmeans", "scaled", 30_000, 8, k=30),
    Case("kmeans", "blobs", 8000, 15, k=120),
    Case("kmeans", "blobs", 400_000, 20, k=8),
    Case("pca", "noise", 500_000, 25, k=4),
    Case("pca", "noise", 40_000, 120, k=10),
    Case("pca", "correlated", 6000, 600, k=8),
    Case("pca", "scaled", 20_000, 90, k=45),
    Case("pca", "breast_cancer", k=20),
    Case("pca", "noise", 150, 8000, k=6),
    Case("pca", "blobs", 500, 2500, k=12),
    Case("linear", "noise", 700_000, 33, l2=1),
    Case("linear", "scaled", 3000, 1500),
    Case("logistic", "scaled", 500_000, 35, signal=4),
    Case("logistic", "sparse", 70_000, 90, signal=2, l2=1),
    Case("logistic", "correlated", 5000, 700, l2=1, signal=8),
    Case("logistic", "noise", 60_000, 80, signal=np.inf),
    Case("softmax", "noise", 200_000, 15, k=10, signal=3),
    Case("softmax", "sparse", 20_000, 80, k=6, l2=1, signal=3),
    Case("softmax", "correlated", 3000, 300, k=10, l2=1, signal=6),
    Case("kmeans", "noise", 70_000, 5, k=20),
    Case("kmeans", "blobs", 200_000, 40, k=12),
    Case("kmeans", "correlated", 20_000, 60, k=9),
    Case("pca", "noise", 8000, 700, k=3),
    Case("pca", "blobs", 900_000, 30, k=5),
    Case("pca", "sparse", 30_000, 400, k=15),
    Case("pca", "noise", 2000, 2000, k=10),
]


def random_case(seed: int) -> Case:
    """Return a table of 0.3 to 16 million entries in 5 to 6,000 columns, and a model for it."""
    rng = np.random.default_rng(seed)
    model = str(rng.choice(["linear", "logistic", "softmax", "kmeans", "pca"]))
    data = str(rng.choice(["noise", "correlated", "scaled", "sparse", "blobs"]))
    entries, columns = 10 ** rng.uniform(5.5, 7.2), int(10 ** rng.uniform(0.7, 3.8))
    case = Case(model, data, max(100, int(entries / columns)), columns)
    sizes = rng.integers(3, 13), 2 ** rng.uniform(1, 5.5), min(columns, 2 ** rng.uniform(0, 6))
    k = int(dict(zip(["softmax", "kmeans", "pca"], sizes, strict=True)).get(model, 2))
    if model in ("kmeans", "pca"):
        return case._replace(k=k)
    l2, signal = float(rng.choice([0, 0.01, 1, 1, 100])), float(rng.choice([1, 3, 10]))
    return case._replace(k=k, l2=l2, signal=1.0 if model == "linear" else signal)


def draw(case: Case, seed: int) -> tuple[np.ndarray, np.ndarray | None]:
    is_supervised = case.model not in ("kmeans", "pca")
    if not case.rows:
        X, y = getattr(datasets, f"load_{case.data}")(return_X_y=True)
        return X, y if is_supervised else None
    rng = np.random.default_rng(seed)
    X = _columns(case, rng)
    if not is_supervised:
        return X, None
    scores = X @ (rng.normal(size=(case.columns, case.k)) / (X.std(axis=0)[:, None] + 1e-12))
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    if case.model == "linear":
        return X, scores[:, 0] + rng.normal(size=case.rows)
    scores[:, 0] += case.bias / case.signal
    return X, (scores + rng.gumbel(size=scores.shape) / case.signal).argmax(axis=1)


def _columns(case: Case, rng: np.random.Generator) -> np.ndarray:
    X, n = rng.normal(size=(case.rows, case.columns)), case.columns
    match case.data:
        case "correlated":
            return X * np.logspace(0, -3, n) @ np.linalg.qr(rng.normal(size=(n, n))).Q
        case "scaled":
            return (X + rng.normal(size=(case.rows, 1)) + 3) * 10 ** rng.uniform(-3, 3, n)
        case "sparse":  # indicators, some of them rare
            return (rng.random(X.shape) < np.logspace(-0.5, -3, n)).astype(float)
        case "blobs":
            return X + rng.normal(0, 3, (case.k, n))[rng.integers(case.k, size=case.rows)]
    return X


def peers(case: Case, ours: Fit) -> Iterator[tuple[str, Any, Callable[[Any], float]]]:
    """Yield scikit-learn's solvers, each with a measure of its difference from our answer."""

    def of_coefficients(solver: Any) -> float:
        if ours.run.outcome == "separable":  # no optimum: any loss as low as ours will do
            return float(solver.loss_ / ours.loss - 1)
        theirs = (solver[-1] if case.degree > 1 else solver).coef_.T.squeeze()
        return float(np.abs(theirs - ours.coefficients[1:]).max() / np.abs(theirs).max())

    def of_components(solver: Any) -> float:
        theirs, axes = solver.components_, ours.params["components"]
        return float(np.abs(theirs - theirs @ axes.T @ axes).max())

    if case.model == "kmeans":  # minima are local: ten starts, each run until no row moves
        solver = cluster.KMeans(case.k, n_init=10, tol=0, max_iter=10_000, random_state=0)
        yield "n_init=10", solver, lambda solver: solver.inertia_ / ours.metrics["inertia"] - 1
    elif case.model == "pca":
        for name in ["covariance_eigh"] * (case.rows >= case.columns) + ["arpack", "full"]:
            yield name, decomposition.PCA(case.k, svd_solver=name), of_components
    elif case.model == "linear":
        solver = linear_model.Ridge(case.l2) if case.l2 else linear_model.LinearRegression()
        powers = PolynomialFeatures(case.degree, include_bias=False)
        yield (
            "direct",
            make_pipeline(powers, solver) if case.degree > 1 else solver,
            of_coefficients,
        )
    else:
        for name in ["newton-cholesky"] * (ours.theta.size <= 2500) + ["newton-cg", "lbfgs"]:
            tol = 1e-6 if ours.run.outcome == "separable" else 1e-12
            C = 1 / case.l2 if case.l2 else np.inf
            yield name, _Classifier(C=C, solver=name, tol=tol, max_iter=200), of_coefficients


class _Classifier(linear_model.LogisticRegression):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        self._rows = X, y
        return super().fit(X, y)

    @property
    def loss_(self) -> float:
        X, y = self._rows
        return float(-np.log(self.predict_proba(X)[np.arange(len(y)), y]).mean())


def measure(case: Case, seed: int, *, with_peers: bool) -> tuple[str, bool]:
    """Return a line about the case, and whether it met the goal."""
    X, y = draw(case, seed)
    model = {"kmeans": KMeans(case.k), "pca": PCA(case.k)}.get(case.model, case.model)
    began = perf_counter()
    ours = fit(X, y, model=model, l2=case.l2, degree=case.degree)
    taken = perf_counter() - began
    line = f"{case!s:<56}{ours.run.outcome:<10}{ours.steps:>7,} steps {taken:6.2f} s"
    has_ended = ours.run.outcome in ("converged", "separable")
    if taken <= SECONDS or not with_peers:
        return line, has_ended and taken <= SECONDS
    results = []
    for name, solver, difference in peers(case, ours):
        with warnings.catch_warnings(action="ignore"), suppress(TimeoutError):
            with _time_limit(taken / 2):
                theirs = seconds(partial(solver.fit, X, y))
            results.append((theirs, name, difference(solver)))
    # A k-means minimum that is a little worse than ours still counts as scikit-learn's answer.
    accurate = [result for result in results if result[2] <= SAME or case.model == "kmeans"]
    if not accurate:
        return line + "; scikit-learn needs over half of that", has_ended
    theirs, name, gap = min(accurate)
    line += f"; {name} {theirs:.2f} s, off by {gap:.0e}: {taken / theirs:.1f}x"
    return line, has_ended and taken <= RATIO * theirs


@contextmanager
def _time_limit(limit: float) -> Iterator[None]:
    def stop(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, limit)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def main(
    words: Annotated[list[str] | None, typer.Argument(help="Run cases with any of these.")] = None,
    draw: Annotated[int, typer.Option(help="Run this many random cases instead.")] = 0,
    seed: Annotated[int, typer.Option(help="That of the first random case.")] = 0,
    with_peers: Annotated[bool, typer.Option(help="Time scikit-learn, past a second.")] = True,
) -> None:
    """Time each default fit once, and scikit-learn's wherever ours takes over a second."""
    fit([1, 2, 3], [1, 2, 4])  # loads what any first fit does
    verdicts = []
    cases = [random_case(seed + number) for number in range(draw)] or HARD
    for number, case in enumerate(cases, seed):
        if not words or any(word in str(case) for word in words):
            line, is_met = measure(case, number, with_peers=with_peers)
            verdicts.append(is_met)
            print(f"{number:>4} {line}" + "  MISSED" * (not is_met), flush=True)
    print(f"{sum(verdicts)} of {len(verdicts)} met the goal.")


if __name__ == "__main__":
    run_script(main)
