"""Which backend was quickest for a run, and at what length of run that changes."""

from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from ..core.support.cached import cached_property
from ..fitting.timing import Timing
from ..tables.table import count

# Each time is measured once, in one process. Less than both of these is taken for noise.
LEAST_RATIO, LEAST_SECONDS = 1.3, 0.02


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
        crossings = {
            name: (timing.total_seconds - self.timings[best].total_seconds)
            / (self._step_seconds(best) - self._step_seconds(name))
            for name, timing in self.timings.items()
            if self._steps_faster(name, best)
        }
        ordered = sorted(crossings, key=crossings.__getitem__)
        return {name: self.steps + round(crossings[name]) for name in ordered}

    @cached_property
    def quicker_before(self) -> dict[str, int]:
        """The length of run below which each backend that starts sooner beats the quickest."""
        if (best := self.quickest) is None:
            return {}
        ours, crossings = self.timings[best], {}
        for name, theirs in self.timings.items():
            if _is_shorter(theirs.start_seconds, ours.start_seconds):
                lead = ours.start_seconds - theirs.start_seconds
                share = lead / (theirs.descent_seconds - ours.descent_seconds)
                crossings[name] = round(share * self.steps)
        return {name: steps for name, steps in crossings.items() if steps > 1}

    def seconds(self, name: str, steps: np.ndarray) -> np.ndarray:
        """Estimate other runs: at this run's own pace up to its length, then at the steady rate."""
        timing, extra = self.timings[name], np.maximum(steps - self.steps, 0)
        descent = timing.descent_seconds * (steps - extra) / max(self.steps, 1)
        return timing.start_seconds + descent + extra * self._step_seconds(name)

    @property
    def message(self) -> str:
        times = {name: duration(timing.total_seconds) for name, timing in self.timings.items()}
        others = _listed(
            [f"{times[name]} for {name}" for name in times if name not in self.leaders]
        )
        run = f"for this run of {count(self.steps, 'step')}"
        if self.quickest:
            opening = f"{self.quickest} was quickest {run}: {times[self.quickest]}"
        else:
            close = _listed([times[name] for name in self.leaders])
            opening = f"{_listed(self.leaders)} were too close to tell apart {run}: {close}"
        opening += f", against {others}" * bool(others)
        loaded = [name for name, timing in self.timings.items() if timing.already_imported]
        imports = f"the import of {_listed(loaded)} came earlier, and is not counted"
        return f"{opening} ({imports if loaded else 'imports included'}). {self._other_lengths()}"

    def to_dict(self) -> dict[str, Any]:
        names = ("quickest", "leaders", "quicker_after", "quicker_before", "message")
        return {name: getattr(self, name) for name in names}

    def _other_lengths(self) -> str:
        changes = [
            f"{name} would be quicker {side} about {float(f'{steps:.2g}'):,.0f} steps"
            for side, found in (("below", self.quicker_before), ("after", self.quicker_after))
            for name, steps in found.items()
        ]
        sentences = [f"{_listed(changes)}."] if changes else []
        if self.quicker_after:
            return sentences[0]
        beaten = {slow for a, slow in permutations(self.timings, 2) if self._steps_faster(a, slow)}
        fastest = [name for name in self.timings if name not in beaten]
        if len(fastest) > 1:
            sentences.append(f"Per step, {_listed(fastest)} are too close to tell apart.")
        else:
            sentences.append(f"{fastest[0]} has the fastest steps, so it would lead a long run.")
        return " ".join(sentences)

    def _step_seconds(self, name: str) -> float:
        return 1 / (self.timings[name].steps_per_second or np.nan)

    def _steps_faster(self, name: str, other: str) -> bool:
        """The gap must also exceed the spread of each one's own samples."""
        noise = max(LEAST_RATIO, *(self.timings[key].spread or 1 for key in (name, other)))
        return noise * self._step_seconds(name) < self._step_seconds(other)


def duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:,.2f} s"
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"


def _is_shorter(seconds: float, other: float) -> bool:
    return other > max(LEAST_RATIO * seconds, seconds + LEAST_SECONDS)


def _listed(items: list[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)
