"""The corpus that the checker was developed against. Its cases are model-labelled."""

# scikit-learn declares too few types for this check to be right.
# pyright: reportArgumentType=false

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import statsmodels.api as sm
from scipy import optimize, special, stats
from sklearn._loss import loss as sklearn_loss
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model._huber import _huber_loss_and_gradient
from sklearn.linear_model._linear_loss import LinearModelLoss

from .cases import Case, from_pair, with_faults

rng = np.random.default_rng(1)
X = np.column_stack([np.ones(60), rng.standard_normal((60, 4))])
THETA = np.array([0.4, -0.7, 0.25, 1.1, -0.15])
Y = X @ [1, 2, -1, 0.5, 0.3] + rng.standard_normal(60)
LABELS = (np.median(Y) + rng.standard_normal(60) * 3 < Y).astype(float)
COUNTS = rng.poisson(np.exp(X @ THETA / 2)).astype(float)
POINT = np.array([0.3, -1.2, 0.8, 1.7])


def corpus() -> list[Case]:
    right = [*_libraries(), *_scales(), *_optima(), *_edges(), *_precision(), *_bad_manners()]
    return [*with_faults(right), *_student_mistakes()]


def squares(A: np.ndarray, b: np.ndarray) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return lambda w: np.mean((A @ w - b) ** 2) / 2, lambda w: A.T @ (A @ w - b) / len(b)


def logistic(w: Any, A: Any = X, y: Any = LABELS) -> Any:
    return np.mean(np.logaddexp(0, A @ w) - y * (A @ w))


def logistic_gradient(w: Any, A: Any = X, y: Any = LABELS) -> Any:
    return A.T @ (special.expit(A @ w) - y) / len(y)


def wavy(x: Any) -> Any:
    return np.sum(np.sin(x) + np.exp(x / 2)) + x[0] * x[1]


def wavy_gradient(x: Any) -> Any:
    return np.cos(x) + np.exp(x / 2) / 2 + np.r_[x[1], x[0], np.zeros(len(x) - 2)]


def _libraries() -> Iterator[Case]:
    yield Case("SciPy rosen", optimize.rosen, optimize.rosen_der, POINT)
    yield Case("SciPy rosen, 30 entries", optimize.rosen, optimize.rosen_der, rng.normal(size=30))
    yield Case("SciPy rosen_hess", optimize.rosen_der, optimize.rosen_hess, POINT)
    yield Case("SciPy logsumexp", special.logsumexp, special.softmax, POINT)
    yield Case("SciPy gammaln", lambda x: special.gammaln(x).sum(), special.digamma, abs(POINT))
    yield Case("SciPy jv", lambda x: special.jv(2, x).sum(), lambda x: special.jvp(2, x), 9 * POINT)
    yield Case("SciPy norm.cdf", lambda x: stats.norm.cdf(x).sum(), stats.norm.pdf, POINT)
    yield Case(
        "SciPy airy", lambda x: special.airy(x)[0].sum(), lambda x: special.airy(x)[1], POINT
    )

    for loss, y in [
        (sklearn_loss.HalfBinomialLoss(), LABELS),
        (sklearn_loss.HalfPoissonLoss(), COUNTS),
        (sklearn_loss.HalfGammaLoss(), COUNTS + 0.5),
        (sklearn_loss.HalfTweedieLoss(power=1.5), COUNTS),
        (sklearn_loss.HuberLoss(), Y),
    ]:
        linear = LinearModelLoss(loss, fit_intercept=False)
        yield from_pair(
            f"scikit-learn {type(loss).__name__}",
            lambda w, linear=linear, y=y: linear.loss_gradient(w, X, y, l2_reg_strength=0.1),
            THETA,
        )
    yield from_pair(
        "scikit-learn HuberRegressor",
        lambda w: _huber_loss_and_gradient(w, X, Y, 1.35, 0.01, np.ones(60)),
        np.r_[THETA, 1.3],
    )
    kernel = kernels.ConstantKernel() * kernels.RBF() + kernels.WhiteKernel()
    process = GaussianProcessRegressor(kernel, optimizer=None).fit(X[:25], Y[:25])
    yield from_pair(
        "scikit-learn Gaussian process",
        lambda t: process.log_marginal_likelihood(t, eval_gradient=True),
        np.array([0.5, 0.9, -2.0]),
    )

    for model in (sm.Logit(LABELS, X), sm.Probit(LABELS, X), sm.Poisson(COUNTS, X)):
        yield Case(f"statsmodels {type(model).__name__}", model.loglike, model.score, THETA)
    logit, binomial = sm.Logit(LABELS, X), sm.NegativeBinomialP(COUNTS, X)
    yield Case("statsmodels Logit Hessian", logit.score, logit.hessian, THETA)
    yield Case("statsmodels NegativeBinomialP", binomial.loglike, binomial.score, np.r_[THETA, 0.6])
    best = logit.fit(disp=0).params
    yield Case("statsmodels Logit, fitted", logit.loglike, logit.score, best, typical=1)


def _scales() -> Iterator[Case]:
    for size in (1e10, 1e-12):
        yield Case(
            f"loss of {size:g}",
            lambda w, size=size: size * logistic(w),
            lambda w, size=size: size * logistic_gradient(w),
            THETA,
        )
    yield Case("offset 1e6", lambda x: 1e6 + wavy(x), wavy_gradient, POINT)
    yield Case("offset 1e11", lambda x: 1e11 + wavy(x), wavy_gradient, POINT, coarse=True)
    yield Case("cancelled offset", lambda x: (1e7 + wavy(x)) - 1e7, wavy_gradient, POINT)
    for name, units in [
        ("mixed units", np.array([1e-7, 1, 1e6, 1e-3])),
        ("huge x", 1e9),
        ("tiny x", 1e-10),
    ]:
        yield Case(
            name,
            lambda x, units=units: wavy(x / units),
            lambda x, units=units: wavy_gradient(x / units) / units,
            POINT * units,
        )
    yield Case("x far out, f fine-grained", lambda x: np.sin(x).sum(), np.cos, 1e7 + POINT)
    yield Case("x nearly zero", logistic, logistic_gradient, THETA * 1e-14, coarse=True)
    yield Case("x zero", logistic, logistic_gradient, np.zeros(5))
    yield Case("x whole numbers", wavy, wavy_gradient, np.array([1, -2, 3]))
    powers = np.vander(np.linspace(1, 9, 40), 7)
    yield Case("ill-conditioned polynomial", *squares(powers, Y[:40]), rng.normal(size=7) / 100)
    for rate in (1e3, 1e6):
        yield Case(
            f"frequency {rate:g}",
            lambda x, rate=rate: np.sin(rate * x).sum(),
            lambda x, rate=rate: rate * np.cos(rate * x),
            POINT,
        )
    yield Case("steep exponential", lambda x: np.exp(x).sum(), np.exp, np.array([300, 301.5, 299]))
    yield Case(
        "unused entries", lambda x: wavy(x[:2]), lambda x: np.r_[wavy_gradient(x[:2]), 0, 0], POINT
    )
    yield Case("one number", lambda x: np.tanh(x[0]), lambda x: np.cosh(x) ** -2, np.array([0.7]))


def _optima() -> Iterator[Case]:
    best = np.linalg.lstsq(X, Y)[0]
    yield Case("least squares, at the optimum", *squares(X, Y), best, typical=1)
    yield Case("least squares, near it", *squares(X, Y), best + 1e-7 * THETA, typical=1)
    yield Case("exact fit", *squares(X, X @ THETA), THETA, typical=1)
    yield Case("rosen, at the optimum", optimize.rosen, optimize.rosen_der, np.ones(4), typical=1)
    yield Case("quartic, at zero", lambda x: np.sum(x**4), lambda x: 4 * x**3, np.zeros(3))
    yield Case("saddle", lambda x: np.prod(x), lambda x: x[::-1].copy(), np.zeros(2))


def _edges() -> Iterator[Case]:
    close = np.array([1e-7, -0.4, -3e-5, 1.2])
    yield Case(
        "near |x|'s kink",
        lambda x: abs(x).sum() + wavy(x),
        lambda x: np.sign(x) + wavy_gradient(x),
        close,
    )
    yield Case(
        "near ReLU's kink", lambda x: np.maximum(x, 0) @ POINT, lambda x: (x > 0) * POINT, close
    )
    signs = 2 * LABELS - 1
    yield Case(
        "hinge",
        lambda w: np.maximum(1 - signs * (X @ w), 0).mean(),
        lambda w: -X.T @ (signs * (signs * (X @ w) < 1)) / 60,
        THETA,
    )
    yield Case("near log's edge", lambda x: np.log(x).sum(), lambda x: 1 / x, abs(close))
    yield Case(
        "near arcsin's edge",
        lambda x: np.arcsin(x).sum(),
        lambda x: 1 / np.sqrt((1 - x) * (1 + x)),
        np.array([1 - 1e-8, 0.2, -0.999]),
    )

    def log_determinant(x: Any) -> Any:
        return 2 * np.log(np.diag(np.linalg.cholesky([[x[0], x[1]], [x[1], x[2]]]))).sum()

    yield Case(
        "Cholesky raises close by",
        log_determinant,
        lambda x: np.array([x[2], -2 * x[1], x[0]]) / (x[0] * x[2] - x[1] ** 2),
        np.array([1.0, 1.999999, 4.0]),
    )

    def fenced(x: Any) -> Any:
        if np.any((x < 0) | (x > 1)):
            raise ValueError("out of bounds")
        return wavy(x)

    edge = np.array([0, 1, 0.4])
    yield Case("on its bounds", fenced, wavy_gradient, edge, options={"bounds": (0, 1)})
    yield Case("on bounds not declared", fenced, wavy_gradient, edge)


def _precision() -> Iterator[Case]:
    single = np.float32

    def loss32(w: Any) -> Any:
        return logistic(single(w), single(X), single(LABELS))

    def gradient32(w: Any) -> Any:
        return logistic_gradient(single(w), single(X), single(LABELS))

    yield Case("float32, declared", loss32, gradient32, single(THETA), coarse=True)
    yield Case(
        "float32, hidden",
        lambda w: float(loss32(w)) / 3,
        lambda w: logistic_gradient(w) / 3,
        THETA,
        coarse=True,
    )
    yield Case("float32 gradient", logistic, gradient32, THETA)
    yield Case(
        "float32 gradient, hidden",
        lambda w: logistic(w) / 3,
        lambda w: np.float64(gradient32(w)) / 3,
        THETA,
    )
    yield Case(
        "float32 loss, float64 penalty",
        lambda w: float(loss32(w)) + w @ w / 20,
        lambda w: logistic_gradient(w) + w / 10,
        THETA,
        coarse=True,
    )
    for places in (4, 8):
        yield Case(
            f"rounded to {places} places",
            lambda x, places=places: round(wavy(x), places),
            wavy_gradient,
            POINT,
            coarse=True,
        )


def _bad_manners() -> Iterator[Case]:
    buffer = np.zeros(4)

    def overwrites(x: Any) -> Any:
        x *= 2
        return wavy(x)

    def reuses(x: Any) -> Any:
        buffer[:] = wavy_gradient(x)
        return buffer

    def shares(x: Any) -> Any:
        buffer[:] = np.sin(x)
        return buffer.sum() + x @ x

    yield Case("f overwrites x", overwrites, lambda x: 2 * wavy_gradient(2 * x), POINT)
    yield Case("gradient reuses a buffer", wavy, reuses, POINT)
    yield Case("f reuses a buffer", shares, lambda x: np.cos(x) + 2 * x, POINT)
    yield Case("not complex-safe", np.linalg.norm, lambda x: x / np.linalg.norm(x), POINT)


def _student_mistakes() -> Iterator[Case]:
    mse, slope = squares(X, Y)
    tail = np.r_[0, np.ones(4)]
    A, W = rng.normal(size=(2, 3, 3))
    small = np.array([1e4, 1e4, 1e-3, 1e4])

    def ridge(w: Any, weight: float = 0.1) -> Any:
        return mse(w) + weight / 2 * tail @ w**2

    def sigmoid_squares(w: Any) -> Any:
        return np.mean((special.expit(X @ w) - LABELS) ** 2) / 2

    for name, f, grad, x, mistake in [
        ("sum for mean", mse, lambda w: 60 * slope(w), THETA, "scale"),
        ("m − 1 for m", mse, lambda w: slope(w) * 60 / 59, THETA, "scale"),
        ("log10 for log", lambda w: logistic(w) / np.log(10), logistic_gradient, THETA, "scale"),
        (
            "1/m missing beside a penalty",
            ridge,
            lambda w: 60 * slope(w) + 0.1 * tail * w,
            THETA,
            "scale",
        ),
        ("ridge left out", ridge, slope, THETA, "missing_term"),
        ("ridge left out, at zero", ridge, slope, np.zeros(5), "missing_term"),
        ("small ridge left out", lambda w: ridge(w, 1e-5), slope, THETA, "missing_term"),
        ("lasso left out", lambda w: mse(w) + 0.05 * abs(w).sum(), slope, THETA, "missing_term"),
        ("intercept penalised", ridge, lambda w: slope(w) + 0.1 * w, THETA, "component"),
        (
            "small entry wrong",
            lambda x: small @ x**2,
            lambda x: (2 - (small < 1)) * small * x,
            POINT,
            "component",
        ),
        ("transposed", lambda W: np.sum(A * np.sin(W)), lambda W: (A * np.cos(W)).T, W, "permuted"),
        ("reversed", wavy, lambda x: wavy_gradient(x)[::-1], POINT, "permuted"),
        (
            "π as 3.1416",
            lambda x: np.pi * wavy(x),
            lambda x: 3.1416 * wavy_gradient(x),
            POINT,
            "subtle",
        ),
        ("σ′ left out", sigmoid_squares, logistic_gradient, THETA, "other"),
        ("product rule halved", lambda x: x @ np.sin(x), lambda x: x * np.cos(x), POINT, "other"),
        (
            "ripple left out",
            lambda x: wavy(x) + np.sin(1e5 * x).sum() / 1e5,
            wavy_gradient,
            POINT,
            "other",
        ),
        ("column for vector", mse, lambda w: slope(w)[:, None], THETA, "shape"),
        ("a NaN entry", wavy, lambda x: wavy_gradient(x) * [1, np.nan, 1, 1], POINT, "not_finite"),
    ]:
        yield Case(name, f, grad, x, mistake)
