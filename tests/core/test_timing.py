"""The timer, on a clock that only the timed work advances."""

import pytest

from trigrad.core.support import timing


@pytest.fixture
def spend(monkeypatch):
    """Return a function that advances the clock."""
    spent = []
    monkeypatch.setattr(timing, "perf_counter", lambda: sum(spent))
    monkeypatch.setattr(timing, "wait_until_idle", lambda: None)
    return spent.append


def test_a_sample_is_the_time_of_one_step(spend):
    stalls = [1.0]  # the first call stalls, and must not set the length of a sample
    timer = timing.Timer(lambda steps: spend(0.003 * steps + (stalls.pop() if stalls else 0)))
    assert [timer.sample().step_seconds for _ in range(2)] == pytest.approx([0.003, 0.003])
    assert timer.steps >= 7


def test_the_time_of_a_call_leaves_out_compiling_and_one_stall(spend):
    durations = iter([9.0, 0.1, 5.0, 0.1])
    assert timing.seconds_per_call(lambda: spend(next(durations))) == pytest.approx(0.1)


def test_interleaved_loops_take_turns(spend):
    order = []

    def loop(name, step_seconds):
        return timing.repeated(lambda: (order.append(name), spend(step_seconds)))

    taken = timing.interleaved({"a": loop("a", 1), "b": loop("b", 3)}, samples=3)
    assert taken == {"a": 1, "b": 3}
    assert "".join(order) == "aabb" + "abab"  # the first turn also calibrates
