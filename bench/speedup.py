"""Time the tuned modes beside the loops that users write: python -m trigrad.bench.speedup"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean
from typing import Annotated, Any

import numpy as np
import typer

from ..backends.checks.reference import Expected, Reference
from ..backends.registry import MODES
from ..core.models import MODELS
from ..core.optimizers import PLAIN_DESCENT
from ..core.support.errors import TrigradError
from ..core.support.timing import SAMPLES, interleaved
from ..core.trainer import Trainer
from ..fitting.fit import make_trainer
from ..verify.crosscheck import on_few_rows
from ..verify.update_tolerance import StepInputs
from .grid import chosen
from .peers import PEERS, USUAL, Task, find_peer
from .synthetic import Shape, benchmark_model, synthetic

SHAPES = "47x2,1000x10,10000x100,100000x20,1000000x50,40000x1000"
READ = "read"
OUT_OF_CACHE = 2**28  # bytes of X

Runs = dict[str, Callable[[int], Any]]  # each takes a number of steps


@dataclass(frozen=True)
class StepTimes:
    model: str
    shape: Shape
    step_seconds: dict[str, float]  # by peer, by backend, and for one read of X

    def fastest(self, names: Iterable[str]) -> float:
        return min(self.step_seconds[name] for name in names if name in self.step_seconds)

    def gain(self, backend: str | None = None) -> float:
        """Return a backend's speed over its usual loop's, or our fastest over the fastest peer."""
        ours, theirs = ([backend], [USUAL[backend]]) if backend else (MODES, PEERS)
        return self.fastest(theirs) / self.fastest(ours)

    def __str__(self) -> str:
        return f"{self.model} at {self.shape}"


def side_by_side(
    name: str, shape: Shape, peers: Sequence[str], backends: Sequence[str], rounds: int
) -> StepTimes:
    model, lr = benchmark_model(name), shape.stable_lr
    X, y = synthetic(model, shape)
    trainers = {backend: make_trainer(backend, model, X, y) for backend in backends}
    start = trainers[backends[0]].initial_theta()
    task = Task.load(name, X, y, start)
    runs: Runs = {peer: partial(find_peer(peer)(task), lr) for peer in peers}
    runs |= {backend: partial(trainer.run, start, lr) for backend, trainer in trainers.items()}
    tolerance = _step_tolerance(trainers[backends[0]], lr)
    require_same_theta(runs, start, tolerance)  # which also compiles everything
    runs[READ] = partial(read, X.ravel())
    return StepTimes(name, shape, interleaved(runs, rounds))


def read(numbers: np.ndarray, times: int) -> None:
    for _ in range(times):
        np.dot(numbers, numbers)  # on every core, with nothing written


def _step_tolerance(trainer: Trainer, lr: float) -> np.ndarray:
    """Return how far rounding can move the first step, by the cross-check's rule."""
    start, reference = trainer.initial_theta(), Reference(trainer.objective)
    few_rows = on_few_rows(trainer.objective) or reference
    expected = Expected(reference, start, few_rows.rounding(start))
    first = StepInputs(start, (), PLAIN_DESCENT, lr)
    return first.tolerance(expected.gradient, expected.tolerance())


def require_same_theta(runs: Runs, start: np.ndarray, step_tolerance: np.ndarray) -> None:
    """Two steps are too few for rounding to grow, and the second sees any fault in the update."""
    moves = {name: np.concatenate([*run(2)], axis=None) - start for name, run in runs.items()}
    (first, expected), *others = moves.items()
    for name, move in others:
        if not np.abs(move - expected).max() <= 4 * step_tolerance.max():  # two steps, on each side
            raise TrigradError(f"{name} and {first} reach different θs, so no speed is shown.")


def conclusions(rows: Sequence[StepTimes], paired: Sequence[str]) -> list[str]:
    def gains(rows: Sequence[StepTimes], backend: str | None = None) -> str:
        mean = geometric_mean(row.gain(backend) for row in rows)
        worst = min(rows, key=lambda row: row.gain(backend))
        return f"geometric mean {mean:.2f}x, least {worst.gain(backend):.2f}x ({worst})"

    lines = [f"Our fastest over the fastest peer, all cells: {gains(rows)}"]
    if larger := [row for row in rows if row.shape.rows >= 1000]:
        lines.append(f"  from 1,000 rows up: {gains(larger)}")
    lines += [f"{backend} over {USUAL[backend]}: {gains(rows, backend)}" for backend in paired]
    for row in rows:
        is_large = 8 * row.shape.rows * row.shape.features >= OUT_OF_CACHE
        if is_large and row.model in ("linear", "logistic"):
            reads = row.fastest(MODES) / row.step_seconds[READ]
            lines.append(f"A step of {row} takes {reads:.2f}x one read of X")
    return lines


def main(
    models: Annotated[str, typer.Option(metavar="LIST")] = ",".join(MODELS),
    shapes: Annotated[str, typer.Option(metavar="LIST")] = SHAPES,
    peers: Annotated[str, typer.Option(metavar="LIST")] = ",".join(PEERS),
    backends: Annotated[str, typer.Option(metavar="LIST")] = ",".join(MODES),
    rounds: Annotated[int, typer.Option(min=1, help="Samples of each loop.")] = SAMPLES,
) -> None:
    """Print µs per step in float64, then how many times faster each tuned mode is than its peer."""
    names = chosen("model", models, MODELS)
    theirs, ours = chosen("peer", peers, PEERS), chosen("backend", backends, MODES)
    paired = [backend for backend in ours if USUAL[backend] in theirs]
    _print_row("shape", "model", [*theirs, *ours, READ], ["best", *paired])
    rows = []
    for shape in [Shape.parse(text) for text in shapes.split(",")]:
        for name in names:
            rows.append(row := side_by_side(name, shape, theirs, ours, rounds))
            micros = [1e6 * taken for taken in row.step_seconds.values()]
            times = [f"{value:,.{0 if value >= 100 else 2}f}" for value in micros]
            _print_row(str(shape), name, times, [f"{row.gain(b):.2f}x" for b in (None, *paired)])
    print("", *conclusions(rows, paired), sep="\n")


def _print_row(shape: str, model: str, times: list[str], gains: list[str]) -> None:
    figures = [*(f"{text:>13}" for text in times), "|", *(f"{text:>6}" for text in gains)]
    print(f"{shape:>14} {model:<8}", *figures, flush=True)


def run_script(command: Callable[..., None]) -> None:
    try:
        typer.run(command)
    except TrigradError as error:
        raise SystemExit(f"Error: {error}") from None


if __name__ == "__main__":
    run_script(main)
