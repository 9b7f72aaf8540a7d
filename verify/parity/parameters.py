"""Find each parameter's partner by its values, which no renaming or change of layout alters."""

import re
from collections.abc import Callable, Mapping
from itertools import combinations

import numpy as np

from ...core.support.errors import InputError, unknown
from .noise import Runner, distance_to, largest, table_error
from .result import Difference, listed
from .sides.base import Leaf, Side

NEGLIGIBLE = 1e-6  # of the largest gradient: an array with less has no effect on the output


def named_pairs(a: Side, b: Side, names: Mapping[str, str] | None) -> list[tuple[Leaf, Leaf]]:
    if not isinstance(names or {}, Mapping):
        raise InputError("names must be a dict, from a's parameter names to b's.")
    return [(_named(a, first), _named(b, second)) for first, second in (names or {}).items()]


def _named(side: Side, name: str) -> Leaf:
    """Dots, slashes and brackets are all alike, and the start of a name may be left out."""
    leaves = side.with_role("parameter", "frozen", "buffer")
    words = {leaf: re.findall(r"\w+", leaf.name) for leaf in leaves}
    wanted = re.findall(r"\w+", str(name))
    found = [leaf for leaf in leaves if words[leaf] == wanted]
    found = found or [leaf for leaf in leaves if words[leaf][-len(wanted) :] == wanted]
    if len(found) != 1:
        raise unknown(f"single parameter of {side.label} called", name, (x.name for x in leaves))
    return found[0]


def pair_parameters(
    a: Runner, b: Runner, pairs: list[tuple[Leaf, Leaf]], note: Callable[[str], None]
) -> Difference | None:
    """Settle each leaf's role. Fresh ones and zeros must wait: only gradients tell them apart."""
    for first, second in pairs:
        if not np.array_equal(np.sort(first.values, None), np.sort(second.values, None)):
            message = (
                f"{first.name} and {second.name} are named as partners, but their values differ."
            )
            return Difference("parameters", message, (first.name, second.name))
    sides = a.side, b.side
    for side, other in (sides, sides[::-1]):
        if side.with_role("parameter") and not other.with_role("parameter", "frozen"):
            note(f"Side {other.label} has no parameters, so those of {side.label} were held fixed.")
            for leaf in side.with_role("parameter"):
                leaf.role = "constant"
    trained = {side: _values(side.with_role("parameter")) for side in sides}
    orphans = {side: _absent(side, other, trained[other]) for side, other in (sides, sides[::-1])}
    if _were_never_copied(orphans):
        message = (
            "The two sides have no weights in common. Copy the weights from one to the other, "
            "then compare again."
        )
        return Difference("parameters", message, _names(orphans))
    for side, other in (sides, sides[::-1]):
        if folded := _fold(orphans[side], orphans[other], trained[other]):
            note(
                f"Side {other.label} holds only the sums of {listed(folded)}. The gradients are "
                "equal, but in training a sum of two parameters moves twice as far as one."
            )
    for runner, other in ((a, b), (b, a)):
        left = [leaf for leaf in orphans[runner.side] if leaf.folded is None]
        orphans[runner.side] = _unexplained(left, runner, other, note)
    return no_partner(orphans) if any(orphans.values()) else None


def no_partner(orphans: Mapping[Side, list[Leaf]]) -> Difference:
    sentences = [
        f"In {side.label}, {listed([leaf.name for leaf in leaves])} "
        f"{'has' if len(leaves) == 1 else 'have'} no partner"
        for side, leaves in orphans.items()
        if leaves
    ]
    advice = "Check that each is there, is trained, and was copied."
    return Difference("parameters", f"{'. '.join(sentences)}. {advice}", _names(orphans))


def _names(orphans: Mapping[Side, list[Leaf]]) -> tuple[str, str]:
    a, b = ([f"{x.name} {x.values.shape}" for x in leaves] for leaves in orphans.values())
    return listed(a) or "no such parameter", listed(b) or "no such parameter"


def _values(leaves: list[Leaf]) -> np.ndarray:
    return np.sort(np.concatenate([[np.inf], *(leaf.values for leaf in leaves)], axis=None))


def _are_among(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    return known[np.searchsorted(known, values).clip(max=len(known) - 1)] == values


def _lies_in(leaf: Leaf, known: np.ndarray) -> bool:
    values = np.sort(leaf.values, None)
    return bool(_are_among(values[~np.isnan(values)], known).all())


def _absent(side: Side, other: Side, trained: np.ndarray) -> list[Leaf]:
    """Return the parameters that the other side does not train. Mark the tables that it lacks."""
    untrained = _values(other.with_role("buffer", "frozen", "constant"))
    for leaf in side.with_role("buffer", "frozen"):
        if not (_lies_in(leaf, untrained) or _lies_in(leaf, trained)):
            leaf.role = "constant"
    return [x for x in side.with_role("parameter") if not (x.is_fresh or _lies_in(x, trained))]


def _were_never_copied(orphans: Mapping[Side, list[Leaf]]) -> bool:
    random = ([x for x in side.with_role("parameter") if not x.is_fresh] for side in orphans)
    return all(x and x == lost for x, lost in zip(random, orphans.values(), strict=True))


def _fold(parts: list[Leaf], sums: list[Leaf], trained: np.ndarray) -> list[str]:
    """Find pairs of biases that the other side has added up, wholly or, as in a GRU, in part."""
    totals, found = _values(sums), []
    for first, second in combinations([leaf for leaf in parts if leaf.values.ndim <= 2], 2):
        is_free = first.folded is None and second.folded is None
        if not (sums and is_free and first.values.shape == second.values.shape):
            continue
        total = first.values + second.values
        if not (is_sum := _are_among(total, totals)).mean() > 0.25:
            continue
        if np.all(is_sum | _are_among(first.values, trained) & _are_among(second.values, trained)):
            first.folded, second.folded = (
                np.where(is_sum, total, x.values) for x in (first, second)
            )
            found.append(f"{first.name} + {second.name}")
    known = np.sort(
        np.concatenate([[np.inf], *(x.folded for x in parts if x.folded is not None)], axis=None)
    )
    for leaf in sums if found else ():
        if _lies_in(leaf, known):
            leaf.folded = leaf.values
    return found


def _unexplained(
    orphans: list[Leaf], runner: Runner, other: Runner, note: Callable[[str], None]
) -> list[Leaf]:
    """A pytree does not say which arrays are trained, and some parameters have no effect."""
    if not orphans:
        return []
    side, constants = runner.side, other.constants(other.tables())
    frozen, buffers = (_values(other.side.with_role(role)) for role in ("frozen", "buffer"))
    for leaf in orphans:
        if _lies_in(leaf, frozen) and side.may_be_frozen(leaf):
            leaf.role = "frozen"
        elif not leaf.is_declared and _lies_in(leaf, buffers):
            leaf.role = "buffer"
        elif not leaf.is_declared and _is_near(leaf.values, constants, runner.eps):
            leaf.role = "constant"
    if fixed := [leaf.name for leaf in orphans if leaf.role != "parameter"]:
        note(f"Side {other.side.label} does not train {listed(fixed)}: no gradient was compared.")
    orphans = [leaf for leaf in orphans if leaf.role == "parameter"]
    if orphans and side.has_autodiff:
        sizes = dict(
            zip(side.differentiated, map(largest, runner.exact(side.backward, {})), strict=True)
        )
        if idle := [leaf for leaf in orphans if sizes[leaf] < NEGLIGIBLE * max(sizes.values())]:
            note(f"In {side.label}, {listed([x.name for x in idle])}: no partner, and no effect.")
        for leaf in idle:
            leaf.role = "constant"
    return [leaf for leaf in orphans if leaf.role == "parameter"]


def _is_near(table: np.ndarray, constants: np.ndarray, eps: float) -> bool:
    return bool(
        np.all(distance_to(constants, table[np.isfinite(table)]) <= table_error(table, eps))
    )
