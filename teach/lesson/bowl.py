"""Chapter 2: a line through the data, and its cost J as a function of θ₀ and θ₁."""

from dataclasses import dataclass

import numpy as np

from ...core.trainer import Trainer
from ...fitting.fit import fit
from .descents import line_trainers
from .material import Material

# In standard deviations of y, from the best θ. The start has a good share of both the steep
# direction and the flat one, so a descent shows the overshoot of one and the crawl of the other.
START = np.array([0.5, -1.8])
WINDOW = np.array([3.6, 2.5])


@dataclass(frozen=True, eq=False)
class Bowl:
    origin: float  # x is (feature − origin) / unit
    unit: float
    x: np.ndarray
    y: np.ndarray
    best: np.ndarray
    least: float  # J at the best θ
    start: np.ndarray
    limit: float  # 2/λmax, the rate above which descent diverges
    intercepts: np.ndarray
    slopes: np.ndarray
    losses: np.ndarray  # a row for each slope; the middle column has the best intercept
    trainers: dict[str, Trainer]

    @property
    def parabola(self) -> np.ndarray:
        """J at each of `slopes`, with θ₀ held at its best."""
        return self.losses[:, len(self.intercepts) // 2]

    def line(self, theta: np.ndarray, x: np.ndarray) -> np.ndarray:
        return self.trainers["numpy"].model.model.predict(theta, np.vander(x, 2, increasing=True))


def measure_bowl(material: Material) -> Bowl:
    origin, unit = _round_units(material.x)
    x, y = (material.x - origin) / unit, material.y
    trainers = line_trainers(x[:, None], y)
    loss = trainers["numpy"].loss
    solved = fit(x[:, None], y, scale="none")
    best, limit = solved.theta, solved.stable_rate
    assert limit is not None
    intercepts, slopes = (best + np.linspace(-1, 1, 61)[:, None] * WINDOW * y.std()).T
    losses = np.array([[loss(np.array([a, b])) for a in intercepts] for b in slopes])
    start = np.round(best + START * y.std(), 1 - int(np.floor(np.log10(y.std()))))
    return Bowl(
        origin, unit, x, y, best, loss(best), start, limit, intercepts, slopes, losses, trainers
    )


def _round_units(x: np.ndarray) -> tuple[float, float]:
    """Return a round origin and unit that give x a mean and a spread near 1.

    Raw units usually make the bowl too narrow to draw, and z-scores make it a circle, in which
    descent has nothing to show. These make a tilted ellipse.
    """
    choices = 10.0 ** np.floor(np.log10(x.std())) * np.array([1, 2, 5, 10])
    unit = float(choices[np.argmin(np.abs(np.log(choices / x.std())))])
    return round(2 * (x.mean() / unit - 1)) * unit / 2, unit
