"""Matrix factorisations, by the quickest way that keeps the digits that are needed."""

import numpy as np

GRAM_LIMIT = 1e-9  # XᵀX squares the condition number; below this eigenvalue ratio, factorise X
HARMLESS = 100  # a condition number whose square still leaves 12 digits
MANY_COLUMNS = 200  # from which factorising takes a noticeable time


def triangle(matrix: np.ndarray) -> np.ndarray:
    """Return R from the matrix's QR factorisation."""
    is_already = len(matrix) <= matrix.shape[1] and not np.tril(matrix, -1).any()
    return matrix if is_already else np.asarray(np.linalg.qr(matrix, mode="r"))


def inverse_of_triangle(R: np.ndarray) -> np.ndarray:
    """Invert an upper triangular matrix by halves, which takes a fraction of `inv`'s work."""
    if len(R) <= MANY_COLUMNS:
        return np.linalg.inv(R)
    half = len(R) // 2
    top, bottom = inverse_of_triangle(R[:half, :half]), inverse_of_triangle(R[half:, half:])
    corner = -(top @ R[:half, half:] @ bottom)
    return np.block([[top, corner], [np.zeros_like(corner.T), bottom]])


def cholesky(matrix: np.ndarray) -> np.ndarray | None:
    """Return the upper triangular R with RᵀR = matrix, or None if rounding has left it none."""
    try:
        return np.linalg.cholesky(matrix).T
    except np.linalg.LinAlgError:
        return None


def axes_of_gram(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the principal axes several times sooner, but with fewer digits in the small ones."""
    variances, axes = np.linalg.eigh(matrix.T @ matrix)
    return np.sqrt(np.maximum(variances[::-1], 0)), np.ascontiguousarray(axes.T[::-1])


def principal_axes(matrix: np.ndarray, leading: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the matrix's singular values, and its right singular vectors as rows.

    With `leading`, only that many need every digit, and the least of the others may be overstated.
    """
    found = _from_smaller_gram(matrix) if leading else None
    if found and leading <= len(found[0]) and found[0][leading - 1] > found[0][0] / HARMLESS:
        return found
    return _from_svd(matrix)


def whitening_axes(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the same, to a few digits. The axes are exactly orthonormal, and span the rows."""
    found = _from_smaller_gram(matrix)
    if not found or found[0][-1] <= found[0][0] * GRAM_LIMIT**0.5:
        return _from_svd(matrix)
    sizes, axes = found
    if _is_wide(matrix) and sizes[-1] < sizes[0] / HARMLESS:
        axes = (1.5 * np.eye(len(axes)) - axes @ axes.T / 2) @ axes  # a Newton–Schulz step
    return sizes, axes


def _from_smaller_gram(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    rank = min(np.count_nonzero(matrix.any(axis=axis)) for axis in (0, 1))
    if rank <= MANY_COLUMNS:
        return None
    sizes, axes = (part[:rank] for part in axes_of_gram(matrix.T if _is_wide(matrix) else matrix))
    sizes = np.maximum(sizes, sizes[0] * GRAM_LIMIT**0.5)
    return sizes, axes / sizes[:, None] @ matrix if _is_wide(matrix) else axes  # Vᵀ = S⁻¹UᵀX


def _is_wide(matrix: np.ndarray) -> bool:
    return matrix.shape[1] > len(matrix)


def _from_svd(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not _is_wide(matrix):
        return np.linalg.svd(matrix, full_matrices=False)[1:]
    axes, sizes, _ = np.linalg.svd(matrix.T, full_matrices=False)  # LAPACK prefers tall matrices
    return sizes, axes.T
