"""Recognise SGD, Adam and RMSprop, and their settings, from the updates that were seen."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

LR, DECAY, EPS, MOMENTUM = "learning rate", "weight decay", "eps", "momentum"
AVERAGE = "decay of the squares"
_STARTS = {LR: 1e-3, DECAY: 1e-3, EPS: 1e-8, MOMENTUM: 0.9, AVERAGE: 0.99}


class Observed(NamedTuple):
    """Each field has a row per step and a column per entry."""

    theta: np.ndarray
    gradient: np.ndarray
    update: np.ndarray
    tolerance: np.ndarray


class Variant(NamedTuple):
    rule: str
    decoupled_decay: bool
    eps_inside_the_root: bool
    nesterov: bool

    def updates(self, seen: Observed, settings: dict[str, float]) -> np.ndarray:
        lr, decay, eps, beta, average = (settings.get(name, 0) for name in _STARTS)
        velocity, squares, found = 0, 0, []
        for t, (theta, gradient) in enumerate(zip(seen.theta, seen.gradient, strict=True), 1):
            g = gradient if self.decoupled_decay else gradient + decay * theta
            squares = average * squares + (1 - average) * g**2
            v = squares / (1 - average**t) if self.rule == "Adam" else squares
            root = np.sqrt(v + eps) if self.eps_inside_the_root else np.sqrt(v) + eps
            if self.rule == "Adam":
                velocity = beta * velocity + (1 - beta) * g
                ahead = beta * velocity / (1 - beta ** (t + 1)) + (1 - beta) * g / (1 - beta**t)
                direction = (ahead if self.nesterov else velocity / (1 - beta**t)) / root
            else:
                g = g / root if self.rule == "RMSprop" else g
                velocity = beta * velocity + g
                direction = g + beta * velocity if self.nesterov else velocity
            found.append(-lr * (direction + self.decoupled_decay * decay * theta))
        return np.array(found)


def update_cause(a: Observed, b: Observed) -> str | None:
    """Name the settings that differ, if textbook rules reproduce both sides' updates."""
    with np.errstate(all="ignore"):
        found_a = next(_recognised(a), None)
        found_b = found_a and next(_recognised(b), None)
    if not (found_a and found_b):
        return None
    if found_a[0].rule != found_b[0].rule:
        return f"Side a follows {found_a[0].rule}, and b {found_b[0].rule}."
    first, second = (
        {key.replace("_", " "): value for key, value in variant._asdict().items()} | settings
        for variant, settings in (found_a, found_b)
    )
    if not (first[DECAY] and second[DECAY]):
        del first["decoupled decay"]
    differences = [
        f"{key} {first[key]} in a against {second[key]} in b"
        for key in first
        if first[key] != second[key]
    ]
    return f"Both follow {first['rule']}, with {'; '.join(differences)}." if differences else None


def _recognised(seen: Observed) -> Iterator[tuple[Variant, dict[str, float]]]:
    choices, rules = (False, True), ("SGD", "Adam", "RMSprop")
    for nesterov, inside, decoupled, rule in product(choices, choices, choices, rules):
        if rule == "SGD" and inside:
            continue
        variant, names = Variant(rule, decoupled, inside, nesterov), [LR, DECAY, MOMENTUM]
        names += [EPS, AVERAGE] * (rule != "SGD")

        def misfit(settings: dict[str, float], variant: Variant = variant) -> np.ndarray:
            gaps = variant.updates(seen, settings) - seen.update
            return np.ravel(gaps / (seen.tolerance + 1e-300))

        for decay in (0, 1e-3):
            settings = _fitted(misfit, {name: _STARTS[name] for name in names} | {DECAY: decay})
            if np.abs(misfit(settings)).max() <= 1:
                for name, value in settings.items():  # keep the fewest digits that still fit
                    for short in (0.0, *(float(f"{value:.{n}g}") for n in range(1, 7))):
                        if np.abs(misfit(settings | {name: short})).max() <= 1:
                            settings[name] = short
                            break
                yield variant, settings


def _fitted(
    misfit: Callable[[dict[str, float]], np.ndarray], settings: dict[str, float]
) -> dict[str, float]:
    """Gauss–Newton, with the learning rate and eps on a log scale, and robust to a poor start."""
    names = list(settings)
    is_log = np.isin(names, [LR, EPS])

    def at(x: np.ndarray) -> dict[str, float]:
        return dict(zip(names, map(float, np.where(is_log, np.exp(x), x)), strict=True))

    def cost(x: np.ndarray) -> float:
        return np.nan_to_num(np.abs(misfit(at(x))).sum(), nan=np.inf)

    x = np.where(is_log, np.log([*settings.values()]), [*settings.values()])
    x = min((x + shift * (np.array(names) == LR) for shift in np.arange(-12, 10, 0.7)), key=cost)
    for _ in range(40):
        residual = misfit(at(x))
        jacobian = (
            np.transpose([misfit(at(x + h)) - residual for h in 1e-8 * np.eye(len(x))]) / 1e-8
        )
        if not np.isfinite(jacobian).all():
            break
        weights = 1 / np.sqrt(np.abs(residual) + np.median(np.abs(residual)) + 1e-3)
        scale = np.linalg.norm(jacobian * weights[:, None], axis=0) + 1e-300
        step = np.linalg.lstsq(jacobian * weights[:, None] / scale, -residual * weights)[0] / scale
        best = min((x + (step / 2**halved).clip(-2, 2) for halved in range(6)), key=cost)
        if not cost(best) < 0.995 * cost(x):
            break
        x = best
    return at(x)
