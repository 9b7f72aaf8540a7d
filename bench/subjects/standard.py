"""A standard workload at one size. Each answer must agree with another framework's."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from ...backends.adapters import adapter
from ...backends.checks.reference import nudged
from ...core.support.constants import EPS
from ...core.support.errors import MissingFramework
from ..workloads import WORKLOADS, Inputs
from .base import Calls, Candidate, Subject, Task, disagreement, flat, leaves


@dataclass
class Standard(Subject):
    name: str
    inputs: Inputs
    threads: int

    def cell_bytes(self, operation: str) -> int:
        return 300 * 10**6  # above what any of the sizes takes

    def settings(self, candidate: Candidate) -> AbstractContextManager[Any]:
        return adapter(candidate.name).settings(self.threads)

    def task(self, candidate: Candidate, operation: str) -> Task:
        compiled = candidate.mode == "compiled"
        return Calls(WORKLOADS[self.name].bind(operation, candidate.name, compiled, self.inputs))

    def mismatch(self, candidate: Candidate, operation: str, answer: Any) -> str | None:
        terms = max(chain(*map(np.shape, leaves(self.inputs))), default=0)
        rng, faults = np.random.default_rng(0), []
        for other in ("numpy", "jax", "torch"):
            if other == candidate.name:
                continue
            try:
                right = self._answer(other, operation, self.inputs)
            except MissingFramework:
                continue
            moved = (nudged(self.inputs, 4 * EPS, rng) for _ in range(4))
            probes = (self._answer(other, operation, inputs) for inputs in moved)
            if not (fault := disagreement(answer, right, probes, np.float64, terms)):
                return None
            faults.append(f"It differs from {other}'s answer. {fault}")
        if not faults:
            raise MissingFramework("Its answer cannot be checked without PyTorch or JAX.")
        return faults[0]

    def _answer(self, framework: str, operation: str, inputs: Inputs) -> np.ndarray:
        workload = WORKLOADS[self.name]
        with adapter(framework).settings():
            compiled = workload.must_compile(framework)
            return flat(workload.bind(operation, framework, compiled, inputs)())
