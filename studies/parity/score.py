"""Score `parity` on the ports: python -m studies.parity.score [FAMILY ...]"""

import linecache
import re
import sys
from collections import Counter

import trigrad

from .ports import FAMILIES


def is_placed(family: str, fault: str, result: trigrad.Parity) -> bool:
    """The stage must be right, and a side must name the faulty layer or the fault's own line."""
    (stage, layer), found = FAMILIES[family].FAULTS[fault], result.first_difference
    if not found or found.stage != stage:
        return False
    line = re.search(r"([^ ]+):(\d+)$", found.where[1])
    is_on_line = line and f'"{fault}"' in linecache.getline(line[1], int(line[2]))
    return bool(is_on_line or (layer and re.match(rf"{re.escape(layer)}\b", found.where[0])))


def right_twins(family: str) -> dict[str, tuple]:
    return {"right": (None,)} | FAMILIES[family].TWINS


def main(families: list[str]) -> None:
    counts = Counter()
    for family in families:
        module = FAMILIES[family]
        for name, arguments in right_twins(family).items():
            result = trigrad.parity(**module.build(*arguments))
            counts.update(twins=1, agreed=result.agree)
            print(f"\n{family}, {name}\n{result}")
        for fault in module.FAULTS:
            result = trigrad.parity(**module.build(fault))
            placed, found = is_placed(family, fault, result), result.first_difference
            counts.update(
                faults=1, caught=bool(found), placed=placed, explained=bool(found and found.cause)
            )
            print(f"\n{family}, {fault}{'' if placed else ' (MISPLACED)'}\n{result}")
    print(f"\n{dict(counts)}")


if __name__ == "__main__":
    main(sys.argv[1:] or [*FAMILIES])
