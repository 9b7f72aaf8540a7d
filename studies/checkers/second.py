"""A corpus written after the checker, on other problems. Its cases are model-labelled."""

# scikit-learn and SciPy declare too few types for these checks to be right.
# pyright: reportArgumentType=false, reportAttributeAccessIssue=false, reportCallIssue=false

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import statsmodels.api as sm
from scipy import integrate, interpolate, linalg, special, stats
from scipy.spatial import distance
from sklearn import datasets
from sklearn._loss import loss as sklearn_loss
from sklearn.gaussian_process import GaussianProcessClassifier, kernels
from sklearn.linear_model._linear_loss import LinearModelLoss
from sklearn.manifold._t_sne import _kl_divergence
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.othermod.betareg import BetaModel
from statsmodels.robust import norms

from .cases import Case, from_pair, with_faults

rng = np.random.default_rng(2)
IRIS, SPECIES = map(np.asarray, datasets.load_iris(return_X_y=True))
CANCER, BENIGN = map(np.asarray, datasets.load_breast_cancer(return_X_y=True))
DESIGN = np.column_stack([np.ones(80), rng.uniform(-1, 1, (80, 3))])
BETA = np.array([0.6, -0.9, 0.35, 1.4])
TIMES = np.linspace(0.1, 4, 30)
DECAY = 2 * np.exp(-0.8 * TIMES) + 0.3 + rng.normal(0, 0.05, 30)


def corpus() -> list[Case]:
    right = [*_scipy(), *_scikit_learn(), *_statsmodels(), *_awkward(), *_coarse()]
    return [*with_faults(right), *_slips()]


def decay(p: Any, t: Any = TIMES, y: Any = DECAY) -> Any:
    return np.sum((p[0] * np.exp(-p[1] * t) + p[2] - y) ** 2)


def decay_gradient(p: Any, t: Any = TIMES, y: Any = DECAY) -> Any:
    fall = np.exp(-p[1] * t)
    return 2 * np.array([fall, -p[0] * t * fall, np.ones_like(t)]) @ (p[0] * fall + p[2] - y)


def network(w: Any, slope: Callable[[Any], Any] = lambda z: z > 0) -> tuple[Any, Any]:
    """A ReLU network of 4 → 5 → 1 on iris, and its backpropagation."""
    W, v = w[:20].reshape(4, 5), w[20:]
    Z = IRIS @ W
    error = np.maximum(Z, 0) @ v - SPECIES
    dW = IRIS.T @ (np.outer(error, v) * slope(Z))
    return np.mean(error**2) / 2, np.r_[dW.ravel(), error @ np.maximum(Z, 0)] / len(error)


def _summed(name: str, f: Any, slope: Any, x: Any, **more: Any) -> Case:
    return Case(name, lambda x: np.sum(f(x)), slope, np.array(x, dtype=float), **more)


def _scipy() -> Iterator[Case]:
    yield _summed("SciPy i0", special.i0, special.i1, [0.2, 7, 31])
    yield _summed(
        "SciPy digamma", special.digamma, lambda x: special.polygamma(1, x), [1e-4, -2.5, 90]
    )
    yield _summed(
        "SciPy ndtri",
        special.ndtri,
        lambda p: 1 / stats.norm.pdf(special.ndtri(p)),
        [1e-9, 0.3, 0.9999],
    )
    yield _summed("SciPy gamma.cdf", stats.gamma(2.5).cdf, stats.gamma(2.5).pdf, [0.3, 2, 11])
    yield _summed("SciPy entr", special.entr, lambda p: -np.log(p) - 1, [1e-12, 0.1, 0.9])
    spline = interpolate.CubicSpline(TIMES, DECAY)
    yield _summed("SciPy spline, on its knots", spline, spline.derivative(), TIMES[[3, 11, 20]])
    yield Case(
        "SciPy quad",
        lambda x: integrate.quad(lambda t: np.exp(-t * t), x[0], x[1])[0],
        lambda x: np.exp(-x * x) * [-1, 1],
        np.array([-0.4, 1.1]),
    )
    yield Case(
        "SciPy expm",
        lambda M: np.trace(linalg.expm(M)),
        lambda M: linalg.expm(M).T,
        rng.normal(size=(3, 3)),
    )
    yield Case(
        "SciPy det", linalg.det, lambda M: linalg.det(M) * linalg.inv(M).T, rng.normal(size=(3, 3))
    )
    yield Case(
        "SciPy softmax Jacobian",
        special.softmax,
        lambda z: np.diag(special.softmax(z)) - np.outer(special.softmax(z), special.softmax(z)),
        np.array([3.0, -8, 0.5, 2.2]),
    )


def _scikit_learn() -> Iterator[Case]:
    many = LinearModelLoss(sklearn_loss.HalfMultinomialLoss(n_classes=3), fit_intercept=True)
    yield from_pair(
        "scikit-learn multinomial, iris",
        lambda w: many.loss_gradient(w, IRIS, SPECIES.astype(float), l2_reg_strength=0.01),
        rng.normal(0, 0.3, 15),
    )
    two = LinearModelLoss(sklearn_loss.HalfBinomialLoss(), fit_intercept=True)
    yield from_pair(
        "scikit-learn logistic, raw breast cancer",
        lambda w: two.loss_gradient(w, CANCER, BENIGN.astype(float)),
        rng.normal(0, 1e-3, 31),
    )
    yield Case(
        "scikit-learn logistic Hessian",
        lambda w: two.gradient(w, IRIS, 1.0 * (SPECIES > 1)),
        lambda w: two.gradient_hessian(w, IRIS, 1.0 * (SPECIES > 1))[1],
        rng.normal(0, 0.2, 5),
    )
    pinball = LinearModelLoss(sklearn_loss.PinballLoss(quantile=0.8), fit_intercept=True)
    yield from_pair(
        "scikit-learn pinball",
        lambda w: pinball.loss_gradient(w, IRIS[:, :3].copy(), IRIS[:, 3].copy()),
        BETA / 3,
    )
    affinities = rng.dirichlet(np.ones(15)) / 2
    yield from_pair(
        "scikit-learn t-SNE", lambda y: _kl_divergence(y, affinities, 1, 6, 2), rng.normal(size=12)
    )
    process = GaussianProcessClassifier(kernels.Matern([1.0, 1.0], nu=2.5), optimizer=None)
    process.fit(IRIS[50::4, :2], SPECIES[50::4])
    yield from_pair(
        "scikit-learn Gaussian process kernel",
        lambda t: [
            k.sum(axis=(0, 1))
            for k in process.kernel_.clone_with_theta(t)(IRIS[:9, :2], eval_gradient=True)
        ],
        np.array([-0.6, 0.3]),
    )


def _statsmodels() -> Iterator[Case]:
    mean = np.exp(DESIGN @ BETA)
    counts, waits = rng.poisson(mean), rng.exponential(mean)
    shares = rng.beta(3 * mean, 3)
    for name, model, x in [
        ("PHReg", PHReg(waits, DESIGN[:, 1:], status=rng.random(80) < 0.8), BETA[1:]),
        ("BetaModel", BetaModel(shares, DESIGN), np.r_[BETA, 1.7]),
        ("GeneralizedPoisson", sm.GeneralizedPoisson(counts, DESIGN), np.r_[BETA, 0.1]),
        ("ZeroInflatedPoisson", sm.ZeroInflatedPoisson(counts, DESIGN), np.r_[-1.5, BETA]),
        ("MNLogit", sm.MNLogit(counts % 3, DESIGN), rng.normal(size=8)),
        ("GLM Poisson", sm.GLM(counts, DESIGN, family=sm.families.Poisson()), BETA),
    ]:
        yield Case(f"statsmodels {name}", model.loglike, model.score, x)
    poisson = sm.Poisson(counts, DESIGN)
    best = poisson.fit(disp=0).params
    yield Case("statsmodels Poisson, fitted", poisson.loglike, poisson.score, best, typical=10)
    yield Case("statsmodels Poisson scores", poisson.loglikeobs, poisson.score_obs, BETA)
    tukey = norms.TukeyBiweight()
    yield _summed("statsmodels Tukey", tukey.rho, tukey.psi, [0.5, -3, 4.6, 9])
    longley = sm.datasets.longley.load_pandas()
    A, b = np.array(sm.add_constant(longley.exog)), np.array(longley.endog)
    yield Case(
        "Longley least squares",
        lambda w: np.sum((A @ w - b) ** 2),
        lambda w: 2 * A.T @ (A @ w - b),
        np.linalg.lstsq(A, b)[0] * 1.001,
    )


def _awkward() -> Iterator[Case]:
    p = np.array([1.5, 0.5, 0.1])
    yield Case("decay", decay, decay_gradient, p)
    yield Case(
        "decay, in nanoseconds",
        lambda p: decay(p, TIMES * 1e-9),
        lambda p: decay_gradient(p, TIMES * 1e-9),
        p * [1, 1e9, 1],
    )
    yield Case(
        "decay, in picoamps",
        lambda p: decay(p, y=DECAY * 1e-12),
        lambda p: decay_gradient(p, y=DECAY * 1e-12),
        p * [1e-12, 1, 1e-12],
    )
    yield Case(
        "decay, loss of 1e10",
        lambda p: decay(p, y=DECAY * 1e5),
        lambda p: decay_gradient(p, y=DECAY * 1e5),
        p * [1e5, 1, 1e5],
    )
    yield Case("decay, offset 3e7", lambda p: decay(p) - 3e7, decay_gradient, p)
    clean = p[0] * np.exp(-p[1] * TIMES) + p[2]
    yield Case(
        "decay, perfect fit",
        lambda p: decay(p, y=clean),
        lambda p: decay_gradient(p, y=clean),
        p,
        typical=1,
    )
    yield Case("decay, from zero", decay, decay_gradient, np.zeros(3))
    yield from_pair("ReLU network", network, rng.normal(0, 0.5, 25))
    hilbert = linalg.hilbert(8)
    yield Case(
        "Hilbert quadratic",
        lambda x: x @ hilbert @ x / 2 - x.sum(),
        lambda x: hilbert @ x - 1,
        rng.normal(0, 1e3, 8),
    )
    yield Case(
        "near a tie in max", np.max, lambda x: 1.0 * (x == x.max()), np.array([2, 2 + 1e-8, -1])
    )
    yield Case(
        "near the tip of a cone",
        lambda x: 1 + linalg.norm(x),
        lambda x: x / linalg.norm(x),
        np.array([3e-6, -4e-6]),
    )
    yield _summed(
        "near sqrt's edge", lambda x: np.sqrt(5 - x), lambda x: -0.5 / np.sqrt(5 - x), [5 - 1e-7, 1]
    )
    yield _summed(
        "x^1.5 on its bound",
        lambda x: x**1.5 + x,
        lambda x: 1.5 * x**0.5 + 1,
        [0, 2],
        options={"bounds": (0, None)},
        coarse=True,
    )
    yield _summed("chirp", lambda x: np.cos(x**3), lambda x: -3 * x**2 * np.sin(x**3), [41.3, 97.7])
    yield _summed(
        "narrow peak far out",
        lambda x: np.exp(-(((x - 5e3) / 1e-3) ** 2)),
        lambda x: -2e6 * (x - 5e3) * np.exp(-(((x - 5e3) / 1e-3) ** 2)),
        5e3 + np.array([4e-4, -1.1e-3]),
    )
    yield _summed(
        "saturated sigmoids",
        special.expit,
        lambda z: special.expit(z) * special.expit(-z),
        [0.3, 45, -60, -1.9],
    )

    def atoms(x: Any) -> Any:
        x.shape = (-1, 3)  # reshapes its argument in place
        return np.sum(distance.pdist(x) ** -12 - distance.pdist(x) ** -6)

    def forces(x: Any) -> Any:
        apart = x.reshape(-1, 1, 3) - x.reshape(1, -1, 3)
        r2 = np.sum(apart**2, axis=2) + np.eye(len(apart))
        return np.einsum("ij,ijk->ik", 6 * r2**-4 - 12 * r2**-7, apart).ravel()

    yield Case("Lennard-Jones", atoms, forces, 0.9 * np.eye(4, 3).ravel() + rng.normal(0, 0.1, 12))


def _coarse() -> Iterator[Case]:
    p, single = np.array([1.5, 0.5, 0.1]), np.float32
    t, y = TIMES.astype(single), DECAY.astype(single)
    yield Case(
        "all float32",
        lambda p: decay(single(p), t, y),
        lambda p: decay_gradient(single(p), t, y),
        single(p),
        coarse=True,
    )
    yield Case(
        "x cast to float32",
        lambda p: decay(np.float64(single(p))),
        decay_gradient,
        p * 1.1,
        coarse=True,
    )
    yield Case(
        "float32 data, float64 sum",
        lambda p: np.log(float(decay(single(p), t, y))),
        lambda p: decay_gradient(p) / decay(p),
        p,
        coarse=True,
    )
    yield Case("only the gradient in float32", decay, lambda p: decay_gradient(single(p), t, y), p)
    yield Case(
        "printed to 6 digits", lambda p: float(f"{decay(p):.6g}"), decay_gradient, p, coarse=True
    )
    yield Case("offset 1e12", lambda p: decay(p) + 1e12, decay_gradient, p, coarse=True)
    yield Case(
        "ODE solved to 1e-8",
        lambda k: (
            integrate.solve_ivp(lambda t, y: -k * y, (0, 2), [1, 1], rtol=1e-8, atol=1e-12)
            .y[:, -1]
            .sum()
        ),
        lambda k: -2 * np.exp(-2 * k),
        np.array([0.7, 1.9]),
    )


def _slips() -> Iterator[Case]:
    p, w = np.array([1.5, 0.5, 0.1]), rng.normal(0, 0.5, 25)
    M, v = rng.normal(size=(4, 4)), rng.normal(size=4)

    def loss(w: Any) -> Any:
        return network(w)[0]

    def column_major(w: Any) -> Any:
        gradient = network(w)[1]
        return np.r_[gradient[:20].reshape(4, 5).ravel("F"), gradient[20:]]

    for name, f, grad, x, mistake in [
        ("log-likelihood for its negative", lambda p: -decay(p), decay_gradient, p, "sign"),
        ("the square's 2 lost", decay, lambda p: decay_gradient(p) / 2, p, "scale"),
        ("mean for sum", decay, lambda p: decay_gradient(p) / 30, p, "scale"),
        (
            "degrees",
            lambda x: np.sin(np.radians(x)).sum(),
            lambda x: np.cos(np.radians(x)),
            40 * v,
            "scale",
        ),
        ("inner minus lost", decay, lambda p: decay_gradient(p) * [1, -1, 1], p, "component"),
        ("offset never updated", decay, lambda p: decay_gradient(p) * [1, 1, 0], p, "component"),
        ("ReLU mask forgotten", loss, lambda w: network(w, np.ones_like)[1], w, "component"),
        (
            "weight decay left out",
            lambda w: loss(w) + 5e-5 * w @ w,
            lambda w: network(w)[1],
            w,
            "missing_term",
        ),
        (
            "prior left out",
            lambda v: np.cos(v).sum() + np.sum((v - 1) ** 2),
            lambda v: -np.sin(v),
            v,
            "missing_term",
        ),
        (
            "barrier left out",
            lambda p: decay(p) - 0.01 * np.log(p).sum(),
            decay_gradient,
            p,
            "missing_term",
        ),
        ("column-major ravel", loss, column_major, w, "permuted"),
        ("inverse not transposed", lambda M: np.linalg.slogdet(M)[1], linalg.inv, M, "permuted"),
        (
            "Jacobian transposed",
            lambda v: np.tanh(M @ v),
            lambda v: M.T / np.cosh(M @ v) ** 2,
            v,
            "permuted",
        ),
        (
            "epsilon in the gradient only",
            linalg.norm,
            lambda v: v / (linalg.norm(v) + 1e-4),
            v,
            "subtle",
        ),
        (
            "√(2/π) as 0.7979",
            lambda v: special.erf(v / 2**0.5).sum(),
            lambda v: 0.7979 * np.exp(-v * v / 2),
            v,
            "subtle",
        ),
        ("2Mv for (M + Mᵀ)v", lambda v: v @ M @ v, lambda v: 2 * M @ v, v, "other"),
        ("tanh′ taken at the input", lambda v: np.tanh(v).sum(), lambda v: 1 - v**2, v, "other"),
        (
            "outer derivative only",
            lambda v: np.log(1 + v**2).sum(),
            lambda v: 1 / (1 + v**2),
            v,
            "other",
        ),
    ]:
        yield Case(name, f, grad, x, mistake)
