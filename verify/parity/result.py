"""What `parity` returns."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from ...core.support.display import Displayable

Stage = Literal["parameters", "value", "gradient", "state", "update"]


@dataclass(frozen=True)
class Difference:
    stage: Stage
    message: str
    where: tuple[str, str]  # on each side: module path, operation, file and line
    gap: float | None = None  # at that place, as a fraction of the values' size
    cause: str | None = None  # only ever one that was tested


@dataclass(frozen=True, repr=False)
class Parity(Displayable):
    """The verdict on two implementations. It is true in an `if` only when they agree."""

    verdict: Literal["agree", "mismatch", "inconclusive"]
    message: str
    first_difference: Difference | None = None
    passed: tuple[Stage, ...] = ()  # the stages that were tested, and agreed
    frameworks: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # what was left untested, and why

    @property
    def agree(self) -> bool:
        return self.verdict == "agree"

    def __bool__(self) -> bool:
        return self.agree

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"agree": self.agree}

    def __repr__(self) -> str:
        return str(self)


def listed(names: list[str], most: int = 4) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
