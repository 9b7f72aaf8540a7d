"""Everything that scaling needs to know about X, from one pass over it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.support.constants import EPS
from ...core.support.threads import in_parallel, partition
from .factors import GRAM_LIMIT, cholesky, triangle


@dataclass(frozen=True)
class Moments:
    mean: np.ndarray
    sd: np.ndarray  # population standard deviation; exactly 0 for a constant column
    root: np.ndarray | None  # R with RᵀR = the covariance, where it was asked for

    @property
    def rms(self) -> np.ndarray:
        return np.hypot(self.mean, self.sd)


def measure(X: np.ndarray, threads: int, *, covariance: bool) -> Moments:
    """Return X's moments, in float64 whatever X is, without copying it."""
    m, n = X.shape
    # Sums of squares lose nothing to offsets or overflow once columns are roughly standardised.
    sample = X[:: max(1, m // 512)].astype(np.float64)
    guess = sample[0] + (sample - sample[0]).mean(axis=0)
    size = np.abs(sample - guess).max(axis=0)
    size = np.exp2(np.round(np.log2(np.where(size > 0, size, 1))))
    if np.abs(np.log2(size)).max() < 100:
        size = None  # the usual case, which saves an operation per entry

    def blocks(starts: Sequence[int], rows: int) -> Iterator[np.ndarray]:
        for start in starts:
            block = X[start : start + rows] - guess
            yield block if size is None else np.divide(block, size, out=block)

    def shards(fewest_rows: int) -> list[Iterator[np.ndarray]]:
        rows = max(2**17 // n, fewest_rows)
        return [blocks(starts, rows) for starts in partition(range(0, m, rows), threads)]

    use_gram = covariance and m > n
    sums = _sums(shards(max(512, 2 * n) if use_gram else 1), n, use_gram) / m
    offset, products = sums[0], sums[1:]
    squares = products.diagonal() if use_gram else products[0]
    sd = np.sqrt(np.maximum(squares - offset**2, 0))
    unit = 1.0 if size is None else size
    mean = guess + offset * unit
    varies = sd * unit > 2 * EPS * np.abs(mean)  # less than that is rounding, not data

    root = _root_of_gram(products - np.outer(offset, offset), varies) if use_gram else None
    if covariance and 1 < m <= n:
        # Centred rows sum to 0. This reflection leaves m − 1 rows that have the same XᵀX.
        (root,) = blocks([0], m)
        root -= offset
        root = root[1:] - root[0] / (1 + np.sqrt(m))
        root /= np.sqrt(m)
    elif covariance and root is None:
        centred = [(block - offset for block in shard) for shard in shards(4 * n)]
        factors = in_parallel(_stacked_triangle, centred)
        root = _stacked_triangle(iter(factors)) / np.sqrt(m)
    return Moments(mean, sd * unit * varies, None if root is None else root * (unit * varies))


def _sums(shards: list[Iterator[np.ndarray]], columns: int, gram: bool) -> np.ndarray:
    """Return the column sums, stacked on XᵀX or on the sums of squares."""
    # Allocated here, since glibc does not give back what a worker has freed.
    totals, pieces = np.zeros((2, len(shards), 1 + (columns if gram else 1), columns))

    def add_up(shard: int) -> None:
        total, piece = totals[shard], pieces[shard]
        for block in shards[shard]:
            piece[0] = np.ones(len(block)) @ block
            if gram:
                np.matmul(block.T, block, out=piece[1:])
            else:
                piece[1] = np.einsum("ij,ij->j", block, block)
            total += piece

    in_parallel(add_up, range(len(shards)))
    return totals.sum(axis=0)


def _root_of_gram(covariance: np.ndarray, varies: np.ndarray) -> np.ndarray | None:
    """Return the Cholesky factor, or None where it would be inaccurate."""
    inner = covariance[np.ix_(varies, varies)]
    sd = np.sqrt(inner.diagonal())
    correlation = inner / np.outer(sd, sd)
    # Less this margin, it has a factor only if every eigenvalue is above the margin.
    margin = GRAM_LIMIT * np.linalg.norm(correlation) * np.eye(len(sd))
    if not len(sd) or cholesky(correlation - margin) is None:
        return None
    root = np.zeros_like(covariance)
    root[np.ix_(varies, varies)] = np.linalg.cholesky(correlation).T * sd
    return root


def _stacked_triangle(blocks: Iterator[np.ndarray]) -> np.ndarray:
    """Return R from the QR factorisation of the blocks, stacked, holding one at a time."""
    R = triangle(next(blocks))
    for block in blocks:
        R = triangle(np.vstack([R, block]))
    return R
