"""What a check returns."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from ..diagnosis import Diagnosis

Verdict = Literal["correct", "wrong", "inconclusive"]

SHOWN = 8  # suspects in a report; `suspects` holds them all


@dataclass(frozen=True)
class Suspect:
    """One wrong entry of a derivative."""

    name: str  # such as "W[0, 2]", "dw[0, 2]" from a backward pass, or "∂f[1]/∂x[0]"
    index: tuple[int, ...]  # within its own array; in a Jacobian, the output's index comes first
    claimed: float
    measured: float
    error: float  # a bound on the error of `measured`


@dataclass(frozen=True, repr=False)
class GradientCheck:
    """The verdict on a derivative. It is true in an `if` only when the verdict is "correct"."""

    verdict: Verdict
    message: str  # the digits verified, the likely mistake, or why there is no answer
    calls: int = 0  # of f
    mistake: str | None = None
    suspects: tuple[Suspect, ...] = ()  # worst first
    digits: int = 0  # to which a correct derivative was verified
    screened: bool = False  # checked along random directions, not entry by entry
    resolution: float | None = None  # if screened, the smallest error visible in any one entry
    notes: tuple[str, ...] = ()  # what was checked and what was not, among other things

    def __bool__(self) -> bool:
        return self.verdict == "correct"

    @property
    def headline(self) -> str:
        return self.verdict + (f" ({self.mistake})" if self.mistake else "")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        lines = [f"{self.headline}: {self.message}"]
        lines += [
            f"  {s.name}: claimed {s.claimed:.9g}, measured {s.measured:.9g} ± {s.error:.0e}"
            for s in self.suspects[:SHOWN]
        ]
        if len(self.suspects) > SHOWN:
            lines.append(f"  and {len(self.suspects) - SHOWN:,} more")
        return "\n".join([*lines, *self.notes])


def wrong(diagnosis: Diagnosis, suspects: tuple[Suspect, ...] = ()) -> GradientCheck:
    return GradientCheck("wrong", diagnosis.sentence, mistake=diagnosis.mistake, suspects=suspects)


def inconclusive(reason: str) -> GradientCheck:
    return GradientCheck("inconclusive", reason)
