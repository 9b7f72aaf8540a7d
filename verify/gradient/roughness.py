"""Before accusing a derivative, hear its excuses: is it noisy, or does it jump, inside the step?

A finite difference sees an average over its step. If the claimed derivative is itself erratic
over that step (float32 noise, a kink close by, a wiggle too small for f to show), the two can
differ with neither at fault. So sample the claim across the step, and see how far it strays from
a smooth curve.
"""

from collections.abc import Callable

import numpy as np

from .calling import OutOfCalls
from .finding import Finding
from .jacobian import Jacobian
from .ladder import SAFETY
from .objective import Objective

# Close to x but not at it: where f is smooth, a value that is odd at x alone has no excuse.
SPREAD = np.array([-1, -0.67, -0.31, -1e-3, 0.13, 0.43, 0.79, 0.97])


def roughness(
    derivative: Callable[[np.ndarray], Jacobian],
    findings: list[Finding],
    rng: np.random.Generator,
    doubted: list[Finding],
) -> list[np.ndarray]:
    """Return, for each doubted line, the error bar that the derivative's own roughness earns."""
    f, x = doubted[0].line.f, doubted[0].line.x
    move = _across_the_steps(findings, doubted, rng)
    at_edge = any(finding.slope.side.any() for finding in findings)
    if at_edge or not (f.allows(x + move) and f.allows(x - move)):
        move, spread = f.inward(x, move), (SPREAD + 1) / 2
    else:
        spread = SPREAD

    for shrink in (1, 1e-1, 1e-2):  # steps that are each within f's domain may not be together
        if sampled := _sample(derivative, doubted, f, [x + shrink * t * move for t in spread]):
            eps, claims = sampled
            return [
                _error_bar(spread, np.array(values), eps, finding)
                for values, finding in zip(zip(*claims, strict=True), doubted, strict=True)
            ]
    return [np.zeros(f.size) for _ in doubted]


def displacement(
    derivative: Callable[[np.ndarray], Jacobian], doubted: list[Finding]
) -> list[np.ndarray]:
    """Return how far each claim would move if f began by rounding x to float32."""
    f, x = doubted[0].line.f, doubted[0].line.x
    jacobian = try_at(derivative, np.clip(x.astype(np.float32), f.lower, f.upper))
    moved = [jacobian.along(d.line) if jacobian else d.claim for d in doubted]
    return [
        np.nan_to_num(abs(m.value - d.claim.value)) for m, d in zip(moved, doubted, strict=True)
    ]


def _across_the_steps(
    findings: list[Finding], doubted: list[Finding], rng: np.random.Generator
) -> np.ndarray:
    """Move every entry at once, which stirs all the rounding, but each only as far as is smooth."""
    x = doubted[0].line.x
    signs = rng.choice([-1.0, 1.0], len(x))
    move = 1e-5 * np.abs(x) * signs
    for finding in [*findings, *doubted]:
        line, slope = finding.line, finding.slope
        smooth = np.min(slope.step, where=slope.known, initial=1e-4 * line.reach)
        span = max(smooth, slope.needed.max())
        side = np.sign(slope.side.sum()) or signs[line.entries]
        move[line.entries] = side * span * line.direction
    return move * rng.uniform(0.7, 1, len(x))


def _sample(
    derivative: Callable[[np.ndarray], Jacobian],
    doubted: list[Finding],
    f: Objective,
    points: list[np.ndarray],
) -> tuple[float, list[list[np.ndarray]]] | None:
    eps, claims = 0.0, []
    for point in points:
        jacobian = try_at(derivative, f.snap(point))
        if jacobian is None:
            return None
        eps = max(eps, jacobian.eps)
        claims.append([jacobian.along(finding.line).value for finding in doubted])
    return (eps, claims) if np.isfinite(claims).all() else None


def _error_bar(spread: np.ndarray, claims: np.ndarray, eps: float, finding: Finding) -> np.ndarray:
    changes = claims - claims[0]
    cubic = np.vander(spread, 4)
    misfit = np.hypot.reduce(changes - cubic @ np.linalg.pinv(cubic) @ changes, axis=0)
    # One that swings wholesale inside the step cannot be compared with any average over it.
    swings = misfit > 0.05 * np.abs(claims).max(axis=0)
    misfit = np.where(
        swings, np.fmax(misfit, abs(finding.claim.value - finding.slope.value)), misfit
    )
    # A derivative that never changes hides its rounding: it may be a float32 sum of constants,
    # or have rounded away altogether, as 1 − tanh² does.
    vanished = (
        2
        * eps
        * np.minimum(np.abs(finding.line.value), 1)
        / np.maximum(finding.line.reach, finding.slope.step)
    )
    return np.where(changes.any(axis=0), SAFETY * misfit, vanished + 1e-6 * np.abs(claims[0]))


def try_at(derivative: Callable[[np.ndarray], Jacobian], x: np.ndarray) -> Jacobian | None:
    """Return the derivative at a point of our own choosing, where it has every right to fail."""
    try:
        return derivative(x)
    except OutOfCalls:
        raise
    except Exception:
        return None
