"""Which backend was quickest. The times are given, and the answers worked by hand."""

import numpy as np
import pytest

import trigrad
from trigrad.fitting.descent import driver
from trigrad.fitting.timing import Timing
from trigrad.verify.ranking import Ranking


def ranking(steps, loaded=(), spread=1.0, **backends):
    """Each backend is (seconds to start, steps per second)."""
    timings = {
        name: Timing(start, name in loaded, 0.0, steps / rate, rate, spread=spread)
        for name, (start, rate) in backends.items()
    }
    return Ranking(timings, steps)


def test_a_short_run_goes_to_the_backend_that_starts_first():
    result = ranking(300, numpy=(0, 1e5), torch=(2, 5e4), jax=(0.9, 1e6))
    assert (result.quickest, result.quicker_after) == ("numpy", {"jax": 100_000})
    assert result.message == (
        "numpy was quickest for this run of 300 steps: 3 ms, against 2.01 s for torch and 900 ms "
        "for jax (imports included). jax would be quicker after about 100,000 steps."
    )
    for name in ("numpy", "jax"):
        assert result.seconds(name, np.array([100_000])) == pytest.approx(1)


def test_a_long_run_goes_to_the_fastest_steps():
    result = ranking(10**6, numpy=(0, 1e5), jax=(0.9, 1e6), loaded=["jax"])
    assert (result.quickest, result.quicker_before) == ("jax", {"numpy": 100_000})
    assert "import of jax came earlier, and is not counted" in result.message


@pytest.mark.parametrize("backends", [((1, 1e5), (1.2, 1.2e5)), ((0.001, 1e5), (0.015, 1e5))])
def test_close_times_name_no_winner(backends):
    result = ranking(100, a=backends[0], b=backends[1])
    assert (result.quickest, result.leaders) == (None, ["a", "b"])
    assert "was quickest" not in result.message and "would" not in result.message


@pytest.mark.parametrize(("rate", "spread"), [(1.2e5, 1.0), (2e5, 2.5)])
def test_rates_within_the_noise_give_no_crossover(rate, spread):
    result = ranking(100, a=(0, 1e5), b=(1, rate), spread=spread)
    assert (result.quickest, result.quicker_after) == ("a", {})
    assert result.message.endswith("Per step, a and b are too close to tell apart.")


def test_the_leader_is_not_charged_for_deciding_when_to_stop(monkeypatch):
    class Counted(trigrad.Trainer):
        """Its clock ticks once for each gradient."""

        ticks = 0

        def loss(self, theta):
            return self.model.loss(theta, self.X, self.y, xp=np)

        def gradient(self, theta):
            Counted.ticks += 1
            return self.model.gradient(theta, self.X, self.y)

    monkeypatch.setattr(driver, "perf_counter", lambda: Counted.ticks)
    rows = [[1, 2], [2, 1], [3, 5], [4, 3]]
    result = trigrad.compare(rows, [2, 5, 6, 9], backends=[Counted, Counted], timed=False)
    for fit in result.fits.values():
        assert fit.timing.descent_seconds == fit.steps > 0
