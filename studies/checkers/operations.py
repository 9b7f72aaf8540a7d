"""The checker on a framework's own operations, beside that framework's checker.

    python -m studies.checkers.operations torch --part unseen --slice 0/4

An operation's name decides its part: a third are "unseen", and were left alone while the checker
was written. Only samples that the framework's own checker passes are scored.
"""

import warnings
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import Any
from zlib import crc32

from trigrad.verify.gradient import check_gradient


@dataclass(frozen=True)
class Sample:
    name: str
    f: Callable[..., Any]
    x: tuple[Any, ...]
    spoiled: Callable[..., Any]  # f, with its backward scaled by 1.01
    has_gradient: Callable[[], bool]  # a gradient of zero cannot be spoiled by scaling
    peer_passes: Callable[[int], bool]  # at a given order


def part_of(name: str) -> str:
    return "unseen" if crc32(name.encode()) % 3 == 0 else "development"


def score(samples: Iterable[Sample], order: int = 1) -> tuple[Counter[str], list[str]]:
    """Count the outcomes, and describe each one that is not the right one."""
    counts, failures = Counter[str](), []

    def record(sample: Sample, f: Callable[..., Any], names: dict[str, str], good: str) -> None:
        try:
            check = check_gradient(f, x=sample.x, order=order)
            outcome, detail = names[check.verdict], check.message
        except Exception as error:
            outcome, detail = "error", repr(error)
        counts[outcome] += 1
        if outcome != good:
            failures.append(f"{outcome}: {sample.name}: {detail}")

    right = {"correct": "passed", "wrong": "false alarm", "inconclusive": "inconclusive"}
    spoiled = {"correct": "missed", "wrong": "caught", "inconclusive": "spoiled, inconclusive"}
    with warnings.catch_warnings(action="ignore"):
        for sample in samples:
            if sample.peer_passes(order):
                record(sample, sample.f, right, "passed")
                if order == 1 and sample.has_gradient():
                    record(sample, sample.spoiled, spoiled, "caught")
    return counts, failures


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=["torch", "jax"])
    parser.add_argument("--part", choices=["development", "unseen", "both"], default="both")
    parser.add_argument("--slice", default="0/1", help="i/n takes every nth operation from the ith")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="Just these operations.")
    parser.add_argument("--order", type=int, default=1)
    parser.add_argument("--dtype", default="float64", help="The peer always runs in double.")
    options = parser.parse_args()
    source = import_module(f"studies.checkers.{options.framework}_samples")
    start, step = map(int, options.slice.split("/"))
    names = [name for name in source.names() if options.part in ("both", part_of(name))]
    names = options.only or names[start::step]
    samples = (each for name in names for each in source.samples(name, options.dtype))
    counts, failures = score(samples, options.order)
    print(*failures, dict(counts), sep="\n")


if __name__ == "__main__":
    main()
