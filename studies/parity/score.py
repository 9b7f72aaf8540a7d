"""Score `parity` on the ports: python -m studies.parity.score [START OF A NAME ...]"""

import linecache
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import trigrad

from .ports import FAMILIES, blind
from .ports.common import seeded


class Case(NamedTuple):
    family: str
    name: str
    build: Callable[[], dict[str, Any]]
    stage: str | None = None  # None for a right twin
    layer: str = ""

    def is_placed(self, result: trigrad.Parity) -> bool:
        """The stage must be right, and a side must name the faulty layer or one of its lines."""
        if not (found := result.first_difference) or found.stage != self.stage:
            return False
        (in_a, _), lines = found.where, [*map(_source_line, found.where)]
        if not self.family.startswith("blind"):
            names_layer = self.layer and re.match(rf"{re.escape(self.layer)}\b", in_a)
            return bool(names_layer) or f'"{self.name}"' in lines[1]
        if self.stage in ("value", "gradient"):
            return any(line.endswith(f"# {self.layer}\n") for line in lines)
        return any(self.layer in where for where in found.where)


def _source_line(where: str) -> str:
    place = re.search(r"([^ ]+):(\d+)$", where)
    return linecache.getline(place[1], int(place[2])) if place else ""


def cases() -> Iterator[Case]:
    for family, module in FAMILIES.items():
        for name, arguments in ({"right": (None,)} | module.TWINS).items():
            yield Case(family, name, partial(module.build, *arguments))
        for fault, label in module.FAULTS.items():
            yield Case(family, fault, partial(module.build, fault), *label)
    for module in blind.MODULES:
        for build, faults in module.FAULTS.items():
            family = f"blind.{module.__name__.rpartition('.')[2]}.{build.__name__}"
            for fault, label in ({"": ()} | faults).items():
                yield Case(family, fault or "right", partial(seeded, build, fault), *label)


def main(starts: tuple[str, ...]) -> None:
    counts = Counter()
    for case in (case for case in cases() if case.family.startswith(starts or "")):
        result = trigrad.parity(**case.build())
        is_right = case.is_placed(result) if case.stage else result.agree
        if case.stage:
            counts.update(faults=1, caught=result.verdict == "mismatch", placed=is_right)
        else:
            counts.update(twins=1, agreed=is_right)
        print(f"\n{case.family}, {case.name}{'' if is_right else ' (MISSED)'}\n{result}")
    print(f"\n{dict(counts)}")


if __name__ == "__main__":
    main(tuple(sys.argv[1:]))
