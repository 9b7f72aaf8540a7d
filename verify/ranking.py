"""Which backend was quickest for a run, and at what length of run that changes."""

from dataclasses import dataclass
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from ..core.support.cached import cached_property
from ..core.support.wording import joined, roughly
from ..fitting.timing import Timing
from ..tables.table import count

# Each time is measured once, in one process. Less than both of these is taken for noise.
LEAST_RATIO, LEAST_SECONDS = 1.3, 0.02


class Pace(NamedTuple):
    """A run's time as a straight line in its steps."""

    start_seconds: float
    step_seconds: float

    def seconds(self, steps: float) -> float:
        return self.start_seconds + steps * self.step_seconds

    def catches_up_with(self, slower: "Pace") -> float:
        """Return the number of steps at which the two lines cross."""
        behind = self.start_seconds - slower.start_seconds
        return behind / (slower.step_seconds - self.step_seconds)


@dataclass(frozen=True)
class Ranking:
    timings: dict[str, Timing]  # of two or more backends, each with a steady rate
    steps: int

    @cached_property
    def leaders(self) -> list[str]:
        """The quickest backend, then any that cannot be told from it."""
        totals = {name: timing.total_seconds for name, timing in self.timings.items()}
        ordered = sorted(totals, key=totals.__getitem__)
        return [name for name in ordered if not _is_shorter(totals[ordered[0]], totals[name])]

    @property
    def quickest(self) -> str | None:
        return self.leaders[0] if len(self.leaders) == 1 else None

    @cached_property
    def quicker_after(self) -> dict[str, int]:
        """The length of run beyond which each backend with faster steps beats the quickest."""
        if (best := self.quickest) is None:
            return {}
        steady = {n: Pace(t.total_seconds, self._step_seconds(n)) for n, t in self.timings.items()}
        crossings = {
            name: steady[name].catches_up_with(steady[best])
            for name in steady
            if self._steps_faster(name, best)
        }
        ordered = sorted(crossings, key=crossings.__getitem__)
        return {name: self.steps + round(crossings[name]) for name in ordered}

    @cached_property
    def quicker_before(self) -> dict[str, int]:
        """The length of run below which each backend that starts sooner beats the quickest."""
        if (best := self.quickest) is None:
            return {}
        # With the whole of this run's descent as one step, a crossing is a share of this run.
        run = {n: Pace(t.start_seconds, t.descent_seconds) for n, t in self.timings.items()}
        crossings = {
            name: round(self.steps * run[best].catches_up_with(run[name]))
            for name in run
            if _is_shorter(run[name].start_seconds, run[best].start_seconds)
        }
        return {name: steps for name, steps in crossings.items() if steps > 1}

    def seconds(self, name: str, steps: np.ndarray) -> np.ndarray:
        """Estimate other runs: at this run's own pace up to its length, then at the steady rate."""
        timing, extra = self.timings[name], np.maximum(steps - self.steps, 0)
        descent = timing.descent_seconds * (steps - extra) / max(self.steps, 1)
        return timing.start_seconds + descent + extra * self._step_seconds(name)

    @property
    def message(self) -> str:
        times = {name: rounded_time(timing.total_seconds) for name, timing in self.timings.items()}
        others = joined(f"{times[name]} for {name}" for name in times if name not in self.leaders)
        run = f"for this run of {count(self.steps, 'step')}"
        if self.quickest:
            opening = f"{self.quickest} was quickest {run}: {times[self.quickest]}"
        else:
            close = joined([times[name] for name in self.leaders])
            opening = f"{joined(self.leaders)} were too close to tell apart {run}: {close}"
        opening += f", against {others}" * bool(others)
        loaded = [name for name, timing in self.timings.items() if timing.already_imported]
        imports = f"the import of {joined(loaded)} came earlier, and is not counted"
        return f"{opening} ({imports if loaded else 'imports included'}). {self._other_lengths()}"

    def to_dict(self) -> dict[str, Any]:
        names = ("quickest", "leaders", "quicker_after", "quicker_before", "message")
        return {name: getattr(self, name) for name in names}

    def _other_lengths(self) -> str:
        changes = [
            f"{name} would be quicker {side} about {roughly(steps)} steps"
            for side, found in (("below", self.quicker_before), ("after", self.quicker_after))
            for name, steps in found.items()
        ]
        sentences = [f"{joined(changes)}."] if changes else []
        if self.quicker_after:
            return sentences[0]
        beaten = {slow for a, slow in permutations(self.timings, 2) if self._steps_faster(a, slow)}
        fastest = [name for name in self.timings if name not in beaten]
        if len(fastest) > 1:
            sentences.append(f"Per step, {joined(fastest)} are too close to tell apart.")
        else:
            sentences.append(f"{fastest[0]} has the fastest steps, so it would lead a long run.")
        return " ".join(sentences)

    def _step_seconds(self, name: str) -> float:
        return 1 / (self.timings[name].steps_per_second or np.nan)

    def _steps_faster(self, name: str, other: str) -> bool:
        """The gap must also exceed the spread of each one's own samples."""
        noise = max(LEAST_RATIO, *(self.timings[key].spread or 1 for key in (name, other)))
        return noise * self._step_seconds(name) < self._step_seconds(other)


def rounded_time(seconds: float) -> str:
    """Write a time that was measured once, and so to no less than a millisecond."""
    if seconds >= 0.9995:
        return f"{seconds:,.2f} s"
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"


def _is_shorter(seconds: float, other: float) -> bool:
    return other > max(LEAST_RATIO * seconds, seconds + LEAST_SECONDS)
