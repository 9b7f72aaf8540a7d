"""Name the likely mistake behind a wrong gradient, from the pattern of its errors.

Each rule proposes a repair ("divide by a constant", "add a multiple of x") and is believed only
if the repaired gradient is right in every entry, to within its tolerance.
The first rule that fits wins, so they are listed from the most specific to the least.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.support.cached import cached_property
from ..core.support.wording import joined

SUBTLE = 1.1e-3  # "off by 1e-3 or less", with room for a factor of 1/0.999


@dataclass(frozen=True)
class Diagnosis:
    """A kind of mistake, and a sentence that says where to look for it."""

    mistake: str
    sentence: str
    is_verified: bool = field(default=False, compare=False)  # a named repair made it right


def diagnose(
    claimed: np.ndarray,
    true: np.ndarray,
    tolerance: np.ndarray,
    x: np.ndarray,
    *,
    rows: int | None = None,
    names: Sequence[str] | Callable[[int], str] | None = None,
    blocks: Mapping[str, np.ndarray] | None = None,
    symbol: str = "x",
) -> Diagnosis:
    """Explain why `claimed` is further than `tolerance` from `true`, the gradient at `x`.

    The four arrays are flat, or have one row for each point at which the gradient was compared.
    An infinite tolerance marks an entry that was not measured. `rows` is the number of data
    rows, `names` names the entries, and `blocks` gives each named part's flat indices, in the
    part's own shape. `symbol` is what a formula calls the point, such as θ for a model.
    """
    claimed, true, tolerance, x = np.broadcast_arrays(*np.atleast_2d(claimed, true, tolerance, x))
    name = names if callable(names) else names.__getitem__ if names else "entry {}".format
    with np.errstate(all="ignore"):
        errors = _Errors(claimed, true, tolerance, x, rows, name, blocks or {}, symbol)
        found, rule = next((found, rule) for rule in _RULES if (found := rule(errors)))
        return replace(found, is_verified=rule in _REPAIRS)


@dataclass(frozen=True, eq=False)
class _Errors:
    """Two gradients side by side. Every array is (points, entries)."""

    claimed: np.ndarray
    true: np.ndarray
    tolerance: np.ndarray
    x: np.ndarray
    rows: int | None
    name: Callable[[int], str]
    blocks: Mapping[str, np.ndarray]
    symbol: str

    @cached_property
    def missing(self) -> np.ndarray:
        return self.true - self.claimed

    @cached_property
    def measured(self) -> np.ndarray:
        return np.isfinite(self.tolerance) & np.isfinite(self.true)

    @cached_property
    def wrong(self) -> np.ndarray:
        return self.measured & ~(np.abs(self.missing) <= self.tolerance)

    @cached_property
    def faulty(self) -> np.ndarray:
        """The entries that are wrong at any point."""
        return np.flatnonzero(self.wrong.any(axis=0))

    @cached_property
    def suspect(self) -> np.ndarray:
        """Those entries at every point: a repair must not spoil them where they were right."""
        return self.measured & self.wrong.any(axis=0)

    @cached_property
    def share_wrong(self) -> float:
        return len(self.faulty) / max(self.measured.any(axis=0).sum(), 1)

    @cached_property
    def fit_tolerance(self) -> np.ndarray:
        """How closely a repair must fit: one that explains 99.99% of an error will do."""
        size = np.abs(self.true)
        leftover = 1e-4 * np.minimum(np.abs(self.missing), size)
        return 2 * self.tolerance + leftover + 1e-15 * size + 1e-300

    def repaired_by(self, repaired: np.ndarray, where: np.ndarray) -> bool:
        return bool(np.all((np.abs(repaired - self.true) <= self.fit_tolerance)[where]))

    def fit(self, base: np.ndarray, terms: list[np.ndarray], where: np.ndarray) -> list[float]:
        """Return the c for which true = base + Σ cᵢ termᵢ, or [] if there is none."""
        clear = np.abs(self.missing) > (len(terms) - 1) * 10 * self.fit_tolerance
        if np.sum(self.wrong & clear & where) <= len(terms):
            return []  # so few numbers would fit any repair
        weights = self.fit_tolerance[where].min() / self.fit_tolerance[where]
        design = np.column_stack([term[where] * weights for term in terms])
        sizes = np.abs(design).max(axis=0)
        if not np.all(np.isfinite(sizes) & (sizes > 0)):
            return []
        c = np.linalg.lstsq(design / sizes, (self.true - base)[where] * weights)[0] / sizes
        return list(c) if self.repaired_by(base + np.tensordot(c, terms, axes=1), where) else []

    def factor(self, where: np.ndarray) -> float | None:
        """Return claimed / true, if that is one constant."""
        if self.repaired_by(np.zeros_like(self.true), where):
            return None
        if np.sum(self.wrong & where) == 1:  # one number is evidence only of a familiar factor
            factors = (sign * f for f, _ in _familiar_factors(self.rows) for sign in (1, -1))
            return next(
                (f for f in (-1, *factors) if self.repaired_by(self.claimed / f, where)), None
            )
        c = self.fit(np.zeros_like(self.true), [self.claimed], where)
        return 1 / c[0] if c else None

    def familiar_cause(self, factor: float, where: np.ndarray) -> str | None:
        """Return the usual reason for a factor, if it is one that has a usual reason."""
        for familiar, hint in _familiar_factors(self.rows):
            if self.repaired_by(self.claimed / math.copysign(familiar, factor), where):
                return hint
        return None

    def describe(self, entries: np.ndarray) -> str:
        """Name some entries: by the blocks that they fill, then one by one, up to a few."""
        named = []
        for block, indices in self.blocks.items():
            if 1 < indices.size <= len(entries) and np.isin(indices, entries).all():
                named.append(f"all of {block}")
                entries = np.setdiff1d(entries, indices)
        count = len(named) + len(entries)
        named += [self.name(int(entry)) for entry in entries[:4]]
        if count > 4:
            named[3:] = [f"{count - 3:,} more"]
        return joined(named)


def _not_finite(errors: _Errors) -> Diagnosis | None:
    broken = np.flatnonzero(~np.isfinite(errors.claimed).all(axis=0))
    if not len(broken):
        return None
    what = "NaN" if np.isnan(errors.claimed).any() else "infinite"
    return Diagnosis(
        "not_finite",
        f"The gradient is {what} in {errors.describe(broken)}: look for 0/0, the log or root "
        "of zero or less, or an exp that overflows.",
    )


def _no_pattern_to_read(errors: _Errors) -> Diagnosis | None:
    if not len(errors.faulty):
        return Diagnosis("other", "No single entry is further off than rounding allows.")
    if errors.claimed.any():
        return None
    return Diagnosis(
        "other",
        "The gradient is zero in every entry, but the function is not flat: look for a result "
        "that is never filled in, or one stored in an integer array.",
    )


def _sign(errors: _Errors) -> Diagnosis | None:
    if not errors.repaired_by(-errors.claimed, errors.measured):
        return None
    return Diagnosis(
        "sign",
        "The sign is flipped: look for a difference taken the wrong way round (y − ŷ for ŷ − y), "
        "or a minus lost in the chain rule.",
    )


def _scale(errors: _Errors) -> Diagnosis | None:
    factor = errors.factor(errors.measured)
    if factor is None:
        return None
    times = f"The gradient is {_digits(factor)} times the true one"
    familiar = errors.familiar_cause(factor, errors.measured)
    if not familiar and abs(factor - 1) <= SUBTLE:
        causes = "a rounded constant, n − 1 for n, or the tolerance of a solver inside f"
        return Diagnosis("subtle", f"{times}: look for {causes}.")
    return Diagnosis("scale", f"{times}: {_cause(factor, familiar)}.")


def _cause(factor: float, familiar: str | None) -> str:
    flipped = "the sign is flipped, and " if factor < 0 else ""
    return flipped + (familiar or _guess_at(abs(factor)))


def _familiar_factors(rows: int | None) -> Iterator[tuple[float, str]]:
    yield 2, "the loss has a ½ that the gradient lacks, or a 2 is counted twice"
    yield 0.5, "the 2 from differentiating a square is missing, or a ½ is applied twice"
    if rows and rows > 1:
        yield rows, f"the loss is a mean over {rows:,} rows, but the gradient is a sum"
        yield 1 / rows, f"it is divided by the row count, {rows:,}, once too often"
        yield rows / (rows - 1), f"it divides by m − 1 where the loss divides by m = {rows:,} rows"
        yield (rows - 1) / rows, f"it divides by m = {rows:,} rows where the loss divides by m − 1"
        yield (rows + 1) / rows, f"it divides by the {rows:,} rows, and the loss by {rows + 1:,}"
        yield rows / (rows + 1), f"it divides by {rows + 1:,}, and the loss by the {rows:,} rows"
        yield 2 * rows, f"it lacks both a ½ and the division by the row count, {rows:,}"
        yield rows / 2, f"it lacks both a 2 and the division by the row count, {rows:,}"
    for factor in (math.log(2), math.log(10)):
        for either_way in (factor, 1 / factor):
            yield either_way, "the loss and the gradient take logarithms to different bases"
    for factor in (180 / math.pi, math.pi / 180):
        yield factor, "one of the loss and the gradient works in degrees, the other in radians"


def _guess_at(factor: float) -> str:
    """Suggest a cause for a positive factor, without knowing the row count."""

    def whole(number: float) -> bool:
        return number > 2.5 and abs(number - round(number)) < min(1e-5 * number, 0.01)

    if whole(factor):
        return f"if {factor:,.0f} is the row count, the loss is a mean but the gradient a sum"
    if whole(1 / factor):
        return f"if {1 / factor:,.0f} is the row count, the gradient divides by it once too often"
    return "a constant factor is missing or extra, perhaps an inner derivative of the chain rule"


def _digits(factor: float) -> str:
    if abs(factor - 1) < 1e-4:
        return f"1 {'+' if factor > 1 else '−'} {abs(factor - 1):.2g}"
    return f"{factor:.6g}"


def _log_parameters(errors: _Errors) -> Diagnosis | None:
    """By the chain rule, ∂f/∂(log x) = x·∂f/∂x."""
    x, symbol = errors.x, errors.symbol
    if errors.wrong.sum() < 2 or not errors.claimed[errors.wrong].all():
        return None
    place = f"In {errors.describe(errors.faulty)}, the" if errors.share_wrong < 1 else "The"
    if errors.repaired_by(errors.claimed / x, errors.suspect):
        cause = f"is exactly {symbol} times the true one, so it is the gradient for log {symbol}"
        cause += f", as scikit-learn's kernels give. Divide it by {symbol}, or have f take the logs"
    elif errors.repaired_by(errors.claimed * np.exp(x), errors.suspect):
        cause = (
            f"is that for exp({symbol}), but f takes log-parameters. Multiply it by exp({symbol})"
        )
    else:
        return None
    return Diagnosis("log_parameters", f"{place} gradient {cause}.")


def _one_triangle(errors: _Errors) -> Diagnosis | None:
    """An f that reads A[i, j] for A[j, i] too has both derivatives there, and none opposite."""
    for block, indices in errors.blocks.items():
        is_square = indices.ndim >= 2 and indices.shape[-1] == indices.shape[-2]
        if not is_square or not np.isin(errors.faulty, indices).any():
            continue
        G, here = errors.claimed[:, indices], np.zeros_like(errors.measured)
        here[0, indices] = errors.measured[0, indices]  # at any other point it is not symmetric
        for side, part, offset in (("lower", np.tril, -1), ("upper", np.triu, 1)):
            repaired = errors.claimed.copy()
            repaired[:, indices] = part(G) + part(np.swapaxes(G, -1, -2), offset)
            if errors.wrong[here].any() and errors.repaired_by(repaired, here):
                return Diagnosis(
                    "triangle",
                    f"f reads only the {side} triangle of a symmetric matrix, as cholesky and eigh "
                    f"do, but {block} is shared between both triangles. That is right for "
                    "symmetric changes: to check it so, have f begin with A = (A + Aᵀ) / 2.",
                )
    return None


def _rearranged(errors: _Errors) -> Diagnosis | None:
    """A whole block is in a familiar wrong order. This needs only a few entries measured."""
    if len(errors.faulty) < 2:
        return None
    whole = {errors.symbol: np.arange(errors.x.shape[1])} if len(errors.blocks) > 1 else {}
    for block, indices in (*errors.blocks.items(), *whole.items()):
        for order, how in _familiar_orders(indices):
            repaired = errors.claimed.copy()
            repaired[:, indices.ravel()] = errors.claimed[:, order.ravel()]
            if errors.repaired_by(repaired, errors.measured):
                return Diagnosis("permuted", f"The values are right, but {block} is {how}.")
    return None


def _familiar_orders(indices: np.ndarray) -> Iterator[tuple[np.ndarray, str]]:
    if indices.ndim == 2:
        how = "transposed: check which index runs over rows, and the order of any reshape or ravel"
        yield from ((order, how) for order in (indices.T, indices.reshape(indices.shape[::-1]).T))
    if indices.size > 2:
        yield np.flip(indices), "reversed: return the derivatives in the order of the parameters"
        how = "shifted by one place: look for an index that is off by one, or a misplaced intercept"
        yield from ((np.roll(indices, shift), how) for shift in (1, -1))


def _permuted(errors: _Errors) -> Diagnosis | None:
    faulty = errors.faulty
    if len(faulty) < 2:
        return None
    repaired = errors.claimed.copy()
    for point, wrong in enumerate(errors.wrong):  # pair the values off, smallest with smallest
        places = np.flatnonzero(wrong)[np.argsort(errors.true[point, wrong])]
        repaired[point, places] = np.sort(errors.claimed[point, wrong])
    if not errors.repaired_by(repaired, errors.measured):
        return None
    how = "swapped" if len(faulty) == 2 else "in the wrong order"
    return Diagnosis(
        "permuted",
        f"The values are right, but those of {errors.describe(faulty)} are {how}: "
        "return the derivatives in the order of the parameters.",
    )


def _part_scaled(errors: _Errors) -> Diagnosis | None:
    """Some entries are right, and the others are zero or share one factor."""
    if errors.share_wrong == 1 or _is_subtle(errors):
        return None
    if not errors.claimed[errors.suspect].any():
        problem = "it is zero there, so that derivative is never filled in"
    elif errors.repaired_by(-errors.claimed, errors.suspect):
        problem = "its sign is flipped there"
    elif factor := errors.factor(errors.suspect):
        cause = _cause(factor, errors.familiar_cause(factor, errors.suspect))
        problem = f"there it is {_digits(factor)} times the true value; {cause}"
    else:
        return None
    return _only_in(errors, problem)


def _only_in(errors: _Errors, problem: str) -> Diagnosis:
    return Diagnosis(
        "component", f"The gradient is wrong only in {errors.describe(errors.faulty)}: {problem}."
    )


def _part_penalised(errors: _Errors) -> Diagnosis | None:
    """A penalty reaches a few entries that the loss spares, or misses just one."""
    single = len(errors.faulty) == 1
    if errors.share_wrong > 0.5 or (_is_subtle(errors) and errors.factor(errors.wrong)):
        return None
    # Two close points would fit any repair of one entry, unless they are measured finely.
    if single and np.any((np.abs(errors.missing) < 1000 * errors.tolerance)[errors.wrong]):
        return None
    c = errors.fit(errors.claimed, [errors.x], errors.suspect)
    if not c or (c[0] > 0 and not single) or _may_reach_most(errors, c[0] * errors.x):
        return None
    term = f"{abs(c[0]):.4g}·{errors.symbol}"
    if c[0] > 0:
        return _only_in(errors, f"it lacks {term} there, the derivative of an L2 penalty")
    return _only_in(
        errors, f"it has an extra {term} there, so it penalises what the loss's L2 penalty spares"
    )


def _may_reach_most(errors: _Errors, term: np.ndarray) -> bool:
    """Whether a term could be missing from most entries, and be too small to show in some."""
    fits = (np.abs(errors.missing - term) <= errors.fit_tolerance) | ~errors.measured
    return bool(np.mean(fits[:, errors.measured.any(axis=0)].all(axis=0)) > 0.5)


def _missing_term(errors: _Errors) -> Diagnosis | None:
    x, ones = errors.x, np.ones_like(errors.x)
    candidates = [([x], "{:.4g}·{x}", "an L2 penalty (weight decay)")]
    if errors.share_wrong > 0.5:
        candidates.append(([np.sign(x)], "{:.4g}·sign({x})", "an L1 penalty (or a linear term)"))
    if errors.share_wrong > 0.5 and not _is_subtle(errors):
        candidates += [
            ([ones], "{:.4g}", "a term linear in {x}"),
            ([1 / x], "{:.4g}/{x}", "a logarithm (a barrier or a log-variance)"),
            ([x**2], "{:.4g}·{x}²", "a cubic term"),
            ([x**3], "{:.4g}·{x}³", "a quartic term"),
            ([x, ones], "{:.4g}·{x} {:+.4g}", "a penalty that is not centred on zero"),
            ([x, np.sign(x)], "{:.4g}·{x} {:+.4g}·sign({x})", "an elastic-net penalty"),
        ]
    for terms, formula, source in candidates:
        # A penalty often spares some entries, such as the intercept: so fit only the wrong ones.
        if c := errors.fit(errors.claimed, terms, errors.suspect):
            if len(errors.faulty) == 1 and not _may_reach_most(errors, np.tensordot(c, terms, 1)):
                return None
            place = f" in {errors.describe(errors.faulty)}" if errors.share_wrong < 1 else ""
            term, source = (text.format(*c, x=errors.symbol) for text in (formula, source))
            return Diagnosis(
                "missing_term",
                f"Adding {term}{place} would make the gradient right: the "
                f"derivative of {source} is left out, or has the wrong weight.",
            )
    return None


def _scale_beside_penalty(errors: _Errors) -> Diagnosis | None:
    """The penalty's derivative is right, and the rest is off by a factor."""
    spare_intercept = errors.x * (np.arange(errors.x.shape[1]) > 0)
    for penalty in (errors.x, spare_intercept):
        c = errors.fit(np.zeros_like(penalty), [errors.claimed, penalty], errors.measured)
        if c and len(errors.faulty) > 2 and c[0] and abs(1 / c[0] - 1) > SUBTLE:
            factor, flipped = 1 / c[0], abs(c[0] + 1) < 1e-4
            usual = (h for f, h in _familiar_factors(errors.rows) if abs(f * abs(c[0]) - 1) < 1e-5)
            cause = "" if flipped else f"; {_cause(factor, next(usual, None))}"
            return Diagnosis(
                "sign" if flipped else "scale",
                f"Apart from a penalty proportional to {errors.symbol}, the gradient is "
                f"{_digits(factor)} times the true one: check the "
                f"{'sign' if flipped else 'constant'} in front of the data term{cause}.",
            )
    return None


def _is_subtle(errors: _Errors) -> bool:
    size = np.abs(np.where(errors.measured, errors.true, 0))
    if errors.share_wrong > 0.5:  # an error spread over the whole gradient is judged against it
        size = size.max(axis=1, keepdims=True)
    return bool(np.all((np.abs(errors.missing) <= SUBTLE * size + errors.tolerance)[errors.wrong]))


def _subtle(errors: _Errors) -> Diagnosis | None:
    if not _is_subtle(errors):
        return None
    size = np.abs(errors.missing[errors.wrong]).max() / np.abs(errors.true[errors.wrong]).max()
    return Diagnosis(
        "subtle",
        f"The gradient is close, but off by about {size:.0e} of its size in "
        f"{errors.describe(errors.faulty)}: look for a rounded constant, an epsilon on one "
        "side only, a step done in lower precision, a small term left out, or the tolerance of "
        "a solver inside f.",
    )


def _component(errors: _Errors) -> Diagnosis | None:
    faulty = errors.faulty
    in_one_block = any(np.isin(faulty, indices).all() for indices in errors.blocks.values())
    if errors.share_wrong > 0.5 and not (in_one_block and _other_blocks_are_right(errors)):
        return None
    # One point cannot show that an excess is proportional to x, but its sign can suggest it.
    excess = np.all((errors.missing * errors.x < 0)[errors.wrong])
    if excess and errors.wrong.sum() == 1 and "intercept" in errors.name(int(faulty[0])):
        return _only_in(errors, "check that no penalty reaches it, then derive that part again")
    return _only_in(errors, "derive that part again")


def _other_blocks_are_right(errors: _Errors) -> bool:
    return len(errors.blocks) > 1 and errors.share_wrong < 1


def _other(errors: _Errors) -> Diagnosis:
    return Diagnosis(
        "other",
        f"The gradient is wrong in {errors.describe(errors.faulty)}, and no sign, factor or "
        "penalty explains it: go through the chain rule one step at a time, looking for a "
        "missing inner derivative or a missing half of a product rule.",
    )


_REPAIRS = (
    _sign,
    _scale,
    _log_parameters,
    _one_triangle,
    _rearranged,
    _permuted,
    _part_scaled,
    _part_penalised,
    _missing_term,
    _scale_beside_penalty,
)
_RULES = (_not_finite, _no_pattern_to_read, *_REPAIRS, _subtle, _component, _other)
