"""What one backend's run cost."""

from dataclasses import dataclass, field

MODE_MEANINGS = {
    "plain": "the textbook loop, one step at a time",
    "compiled": "the framework's own compiler, at its defaults",
    "tuned": "trigrad's own optimised loop, which the framework alone does not give you",
}


@dataclass(frozen=True)
class Timing:
    import_seconds: float
    already_imported: bool  # so this run did not pay for the framework's import
    setup_seconds: float  # laying out the data, tracing and compiling
    descent_seconds: float  # this run's steps, and the losses recorded on the way
    total_seconds: float = field(init=False)
    # The steady rate, measured after the run. It is None where a speed would mislead.
    steps_per_second: float | None = None
    rows_per_second: float | None = None
    spread: float | None = None  # the largest ratio between its samples, the two extremes aside
    timed_steps: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "total_seconds", self.start_seconds + self.descent_seconds)

    @property
    def start_seconds(self) -> float:
        return self.import_seconds + self.setup_seconds
