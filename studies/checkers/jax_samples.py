"""Functions of jax.numpy and jax.scipy, at random points in their domains."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any
from zlib import crc32

import jax
import jax.numpy as jnp
import jax.scipy
import numpy as np
from jax.test_util import check_grads

from .operations import Sample

DOMAINS: dict[str, Callable[[np.random.Generator], np.ndarray]] = {
    "real": lambda rng: 2 * rng.normal(size=(3, 4)),
    "positive": lambda rng: rng.uniform(0.2, 6, (3, 4)),
    "unit": lambda rng: rng.uniform(0.03, 0.97, (3, 4)),
    "large": lambda rng: rng.uniform(1.2, 9, (3, 4)),
    "vector": lambda rng: rng.normal(size=3),
    "square": lambda rng: rng.normal(size=(3, 3)),
    "definite": lambda rng: np.cov(rng.normal(size=(3, 12))),
}

# The domain of each argument, and the functions that take such arguments.
TABLE = {
    "real": """numpy: sin cos tan sinh cosh tanh arctan arcsinh exp exp2 expm1 square abs cbrt sinc
        i0 reciprocal deg2rad floor round sign sum prod mean var std median max min ptp cumsum
        cumprod sort diff gradient trace transpose tril flip cov corrcoef unwrap nanmean nanstd
        average modf frexp trapezoid fft.fft fft.rfft fft.ifft2 linalg.norm linalg.pinv
        linalg.svdvals linalg.cond
        scipy: special.erf special.erfc special.expit special.ndtr special.log_ndtr
        special.logsumexp special.softmax special.log_softmax special.i0e special.i1 special.i1e
        stats.norm.pdf stats.norm.logcdf stats.norm.sf stats.cauchy.logpdf stats.cauchy.cdf
        stats.laplace.cdf stats.logistic.logpdf stats.sem fft.dct fft.idct signal.detrend""",
    "positive": """numpy: log log2 log10 log1p sqrt
        scipy: special.gammaln special.gamma special.digamma special.entr special.spence
        special.factorial stats.expon.logpdf""",
    "unit": "numpy: arcsin arccos arctanh scipy: special.logit special.ndtri special.erfinv",
    "large": "numpy: arccosh",
    "real real": """numpy: add multiply divide maximum minimum hypot arctan2 logaddexp logaddexp2
        copysign remainder fmod inner kron outer vdot
        scipy: signal.convolve2d signal.fftconvolve""",
    "positive positive": """numpy: power float_power scipy: special.betaln special.xlogy
        special.xlog1py special.rel_entr special.kl_div special.gammainc special.gammaincc
        special.poch stats.gamma.logpdf stats.chi2.logpdf stats.t.logpdf""",
    "large positive": "scipy: stats.pareto.logpdf",
    "unit positive positive": "scipy: stats.beta.logpdf",
    "vector vector": "numpy: dot cross convolve correlate polyval polymul",
    "square": """numpy: linalg.det linalg.slogdet linalg.inv linalg.qr linalg.svd
        scipy: linalg.expm linalg.lu linalg.polar linalg.det""",
    "definite": "numpy: linalg.cholesky linalg.eigh linalg.eigvalsh scipy: linalg.cholesky",
    "square vector": "numpy: matmul linalg.solve scipy: linalg.solve_triangular linalg.solve",
    "vector vector definite": "scipy: stats.multivariate_normal.logpdf",
}


def _arguments() -> dict[str, list[str]]:
    found, module = {}, ""
    for domains, words in TABLE.items():
        for word in words.split():
            if word.endswith(":"):
                module = word[:-1]
            else:
                found[f"{module}.{word}"] = domains.split()
    return found


ARGUMENTS = _arguments()


def names() -> list[str]:
    return list(ARGUMENTS)


def samples(name: str, dtype: str = "float64") -> Iterator[Sample]:
    f, rng = attrgetter(name)(jax), np.random.default_rng(crc32(name.encode()))
    with jax.enable_x64(True):
        double = tuple(jnp.asarray(DOMAINS[domain](rng)) for domain in ARGUMENTS[name])
        x = tuple(array.astype(dtype) for array in double)

    def floating(*inputs: Any) -> list[Any]:
        return [y for y in jax.tree.leaves(f(*inputs)) if jnp.issubdtype(y.dtype, jnp.inexact)]

    def peer_passes(order: int) -> bool:
        try:
            with jax.enable_x64(True):
                check_grads(lambda *x: floating(*map(jnp.asarray, x)), double, order, modes=["rev"])
        except Exception:
            return False
        return True

    def has_gradient() -> bool:
        with jax.enable_x64(True):
            return any(t.any() for t in jax.jvp(floating, double, tuple(map(jnp.cos, double)))[1])

    yield Sample(name, f, x, lambda *x: f(*map(_scaled, x)), has_gradient, peer_passes)


_scaled = jax.custom_vjp(lambda x: x)
_scaled.defvjp(lambda x: (x, None), lambda _, upstream: (1.01 * upstream,))
