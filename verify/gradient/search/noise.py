"""The claimed derivative has noise too. Each function gives an error bar per doubted line."""

import numpy as np

from ....core.support.constants import EPS
from ..calling.derivatives import DerivativeFunction
from ..calling.jacobian import Jacobian
from ..differences.line import rounded
from ..differences.steps import SAFETY
from .agreement import LineCheck

# Close to x but not at it: where f is smooth, a value that is odd at x alone is not noise.
SPREAD = np.array([-1, -0.67, -0.31, -1e-3, 0.13, 0.43, 0.79, 0.97])

FAINTEST = 3e-9  # a typical relative error below this is too small for float32
UNSEEN, SEEN = 3e-6, 5e-5  # the most that passes for rounding, by whether float32 can be seen


def across_the_step(
    derivative: DerivativeFunction, checks: list[LineCheck], doubted: list[LineCheck]
) -> list[np.ndarray]:
    """Sample the derivative across the step, and see how far it strays from a smooth curve.

    A finite difference sees an average over its step. If the derivative is erratic there (float32
    noise, a kink close by, a ripple too small for f to show), the two differ with neither at fault.
    """
    f, x = doubted[0].line.f, doubted[0].line.x
    move, spread = _move_within_steps([*checks, *doubted], derivative.operation.rng), SPREAD
    at_edge = any(check.measured.side.any() for check in checks)
    if at_edge or not (f.box.holds(x + move) and f.box.holds(x - move)):
        move, spread = f.box.inward(x, move), (SPREAD + 1) / 2

    for shrink in (1, 1e-1, 1e-2):  # steps that are each within f's domain may not be together
        points = [rounded(x + shrink * t * move, f.input_eps) for t in spread]
        if sampled := _sample(derivative, doubted, points):
            eps, claims = sampled
            return [
                _error_bar(spread, np.array(values), eps, check)
                for values, check in zip(zip(*claims, strict=True), doubted, strict=True)
            ]
    return [np.zeros(f.size) for _ in doubted]


def _move_within_steps(checks: list[LineCheck], rng: np.random.Generator) -> np.ndarray:
    """Move every entry at once, which changes every rounding, but each only as far as is smooth."""
    x = checks[0].line.x
    signs = rng.choice([-1.0, 1.0], len(x))
    move = 1e-5 * np.abs(x) * signs
    for check in checks:
        line, measured = check.line, check.measured
        smooth = np.min(measured.step, where=measured.known, initial=1e-4 * line.long_step)
        side = np.sign(measured.side.sum()) or signs[line.entries]
        move[line.entries] = side * max(smooth, measured.refuting_step.max()) * line.direction
    return move * rng.uniform(0.7, 1, len(x))


def _sample(
    derivative: DerivativeFunction, doubted: list[LineCheck], points: list[np.ndarray]
) -> tuple[float, list[list[np.ndarray]]] | None:
    eps, claims = 0.0, []
    for point in points:
        jacobian = derivative.try_at(point)
        if jacobian is None:
            return None
        eps = max(eps, jacobian.eps)
        claims.append([jacobian.along(check.line).value for check in doubted])
    return (eps, claims) if np.isfinite(claims).all() else None


def _error_bar(spread: np.ndarray, claims: np.ndarray, eps: float, check: LineCheck) -> np.ndarray:
    changes = claims - claims[0]
    cubic = np.vander(spread, 4)
    residual = np.hypot.reduce(changes - cubic @ np.linalg.pinv(cubic) @ changes, axis=0)
    # One that swings wholesale inside the step cannot be compared with any average over it.
    swings = residual > 0.05 * np.abs(claims).max(axis=0)
    gap = abs(check.claim.value - check.measured.value)
    residual = np.where(swings, np.fmax(residual, gap), residual)
    # A derivative that never changes hides its rounding: it may be a float32 sum of constants,
    # or have rounded away altogether, as 1 − tanh² does.
    step = np.maximum(check.line.long_step, check.measured.step)
    vanished = 2 * eps * np.minimum(np.abs(check.line.value), 1) / step
    return np.where(changes.any(axis=0), SAFETY * residual, vanished + 1e-6 * np.abs(claims[0]))


def from_rounding_x(derivative: DerivativeFunction, doubted: list[LineCheck]) -> list[np.ndarray]:
    """Return how far each claim would move if f began by rounding x to float32."""
    box, x = doubted[0].line.f.box, doubted[0].line.x
    jacobian = derivative.try_at(np.clip(x.astype(np.float32).astype(float), box.lower, box.upper))
    moved = [jacobian.along(d.line) if jacobian else d.claim for d in doubted]
    return [
        np.nan_to_num(abs(m.value - d.claim.value)) for m, d in zip(moved, doubted, strict=True)
    ]


def of_half_precision(jacobian: Jacobian, doubted: list[LineCheck]) -> list[np.ndarray]:
    """Steps are too short to change its rounding, which is that of a typical entry in each."""
    typical = np.hypot.reduce(jacobian.sample, axis=1) / np.sqrt(jacobian.columns)
    return [2 * jacobian.eps * typical * np.linalg.norm(check.line.direction) for check in doubted]


def shared_by_entries(
    checks: list[LineCheck], eps: float, doubted: list[LineCheck]
) -> list[np.ndarray]:
    """Recognise float32 rounding in a derivative that does not vary, and so shows no noise.

    The gradient of a piecewise-linear loss is a sum of constants, rounded alike all around x. But
    rounding touches every entry, by a similar amount and in no pattern, whereas a small mistake is
    confined to a few entries or follows x or the gradient.
    """
    relative, absolute = _typical_error(checks, SEEN if eps > EPS else UNSEEN)
    sizes = (check.claim.size for check in doubted)
    # A small entry may be what is left of large terms, or be in small units: so cap its share.
    return [np.fmax(relative * size, np.fmin(absolute, 1e-3 * size)) for size in sizes]


def _typical_error(checks: list[LineCheck], most: float) -> tuple[float, float]:
    """Return generous relative and absolute error bars, or zeros if this is not rounding."""
    columns = [
        np.broadcast_arrays(
            c.claim.value, c.measured.value, c.measured.error, c.line.x[c.line.entry]
        )
        for c in checks
        if c.line.entry is not None
    ]
    claimed, measured, error, x = np.hstack([np.zeros((4, 0)), *columns])
    usable = error < most * np.abs(claimed)
    if usable.sum() < 2:
        return 0, 0
    claimed, x, missing = claimed[usable], x[usable], (measured - claimed)[usable]
    beyond = np.maximum(np.abs(missing) - error[usable], 0)
    relative, absolute = _lower_median(beyond / np.abs(claimed)), _lower_median(beyond)
    off = beyond > FAINTEST * np.abs(claimed)
    # A penalty may spare some entries, such as the intercept, so look at the large errors too.
    large = off & (beyond > 1e-3 * beyond.max())
    groups = [off, large] if large.sum() > 1 else [off]
    if not FAINTEST < relative < most or any(
        _parallel(missing[group], pattern[group])
        for group in groups
        for pattern in (claimed, x, np.sign(x))
    ):
        return 0, 0
    return min(15 * relative, most / 2), min(15 * absolute, most / 2 * np.abs(claimed).max())


def _lower_median(values: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, method="lower"))


def _parallel(a: np.ndarray, b: np.ndarray) -> bool:
    a, b = a / np.abs(a).max(), b / np.abs(b).max()
    return bool((a @ b) ** 2 > 0.9999 * (a @ a) * (b @ b))
