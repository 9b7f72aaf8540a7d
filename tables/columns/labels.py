"""Read a column as labels, with one spelling for each."""

import re
from typing import NamedTuple

import numpy as np

from ..cells import as_text, fold, tidy
from ..table import Column

# Letter case matters in a code: one or two letters (mW, A1), or repeated letters (AaBb, Aaa).
_CODE = re.compile(r"[\W\d_]*([^\W\d_][\W\d_]*){1,2}|(([a-z])\3++)+")
_SHORT_WORDS = ("no", "ok", "on", "up", "ja", "sí", "sì", "да")
_CODES_LIKE = {"NA": "[A-Z]{2}|emea|apac|latam", "na": "[a-z]{2}|emea|apac|latam"}


class Labels(NamedTuple):
    levels: list[str]  # in alphabetical order
    codes: np.ndarray  # each row's index into levels, or -1 if it is missing


def label_keys(texts: list[str]) -> list[str]:
    """Return keys that are equal for two spellings of one label."""
    codes = {fold(text) for text in texts if _is_code(text)}  # beside ABc, Abc is no word either
    return [tidy(text).removesuffix(".") if fold(text) in codes else fold(text) for text in texts]


def _is_code(text: str) -> bool:
    """A word is written north, North or NORTH."""
    words = re.findall(r"[^\W\d_]+", tidy(text))
    is_mixed = any(word[1:] != word[1:].lower() and not word.isupper() for word in words)
    return is_mixed or (bool(_CODE.fullmatch(fold(text))) and fold(text) not in _SHORT_WORDS)


def read_labels(column: Column) -> Labels:
    values, codes = column.distinct()
    is_exact = column.position in column.table.categorical
    spell, keys_of = (str, list) if is_exact else (tidy, label_keys)
    texts = {i: spell(as_text(v)) for i, v in enumerate(values) if not column.is_missing_label(v)}
    keys = dict(zip(texts, keys_of([*texts.values()]), strict=True))
    uses = np.bincount(codes, minlength=len(values))
    commonest = {keys[i]: texts[i] for i in sorted(texts, key=lambda i: (uses[i], -i))}
    order = sorted(commonest, key=lambda k: (int(k) if k.isdecimal() else np.inf, fold(k), k))
    rank = {key: i for i, key in enumerate(order)}  # 2 comes before 10
    ranks = np.full(len(values), -1, np.min_scalar_type(-len(values) - 1))
    ranks[list(keys)] = [rank[key] for key in keys.values()]
    if column.table.is_file:
        _refuse_ambiguous(column, values, codes, keys)
    merged = {texts[i]: commonest[key] for i, key in keys.items() if texts[i] != commonest[key]}
    if listed := ", ".join(f"{old!r} as {new!r}" for old, new in list(merged.items())[:5]):
        column.table.notes.append(f"In {column.name!r}, read {listed}.")
    return Labels([commonest[key] for key in rank], ranks[codes])


def _refuse_ambiguous(column: Column, values: list, codes: np.ndarray, keys: dict) -> None:
    first_seen: dict[str, str] = {}
    for i, key in keys.items():
        other = first_seen.setdefault(fold(key), key)
        if other != key and column.position not in column.table.as_category:
            raise column.error(
                codes == i,
                f"{key!r} and {other!r} may be one label or two. To keep them apart, write "
                f"'category({column.name})' in --features or --target. Otherwise spell them alike.",
            )
    others = [key for key in keys.values() if key not in _SHORT_WORDS]
    for i, text in ((i, tidy(as_text(v))) for i, v in enumerate(values) if i not in keys):
        if any(re.fullmatch(_CODES_LIKE.get(text, "(?!)"), other) for other in others):
            raise column.error(
                codes == i,
                f"{text!r} may be a missing value, or a code like the other labels. "
                f"Pass --na {text} if it is missing, or --na none if it is a label.",
            )
