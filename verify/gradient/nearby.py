"""Choose points close to x, for when x itself proves little."""

from collections.abc import Iterator

import numpy as np

from .roughness import try_at
from .survey import Survey


def neighbours(here: Survey) -> Iterator[Survey]:
    """Yield blank surveys at points where f and the derivative have values, likeliest first."""
    problem, f, x = here.problem, here.problem.f, here.x
    size, own = _sizes(here), np.where(x == 0, 1e-4, np.abs(x))
    # Then further, for a slope to rise above the noise; then closer, for a narrow domain or peak.
    for distance in (0.02 * size, 0.4 * np.maximum(size, 1), 0.3 * size, 1e-4 * own, 1e-8 * own):
        # An entry at zero moves up: domains such as log's lie on that side.
        signs = np.where(np.abs(x) > distance, problem.rng.choice([-1, 1], len(x)), 1)
        point = f.snap(x + f.inward(x, signs * distance * problem.rng.uniform(0.4, 1, len(x))))
        value = f(point)
        jacobian = try_at(problem.claimed, point) if np.isfinite(value).all() else None
        if jacobian and np.isfinite(jacobian.times(np.ones_like(x))).all():
            yield Survey(problem, point, value, jacobian)


def _sizes(here: Survey) -> np.ndarray:
    """Guess each entry's scale. A tiny one is taken for a zero, unless f is steep along it."""
    size = np.ones_like(here.x)
    for finding in here.findings:
        if finding.line.entry is not None:
            steepest = np.max(np.abs(finding.slope.value))
            run = np.max(np.abs(here.value)) / steepest  # the step that would double f
            if 0 < run < 1e-3 and np.max(finding.slope.error) < 1e-2 * steepest:
                size[finding.line.entry] = run
    return np.where(np.abs(here.x) > 1e-6, np.abs(here.x), np.maximum(np.abs(here.x), size))
