"""Results as strict JSON."""

import json
import math
from typing import Any

import numpy as np

FORMAT = 1


def to_json(fields: dict[str, Any]) -> str:
    """Return the fields, stamped with the format version. NaN and infinity become null."""
    return json.dumps(_strict({"format": FORMAT, **fields}), indent=2, allow_nan=False)


def _strict(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {
            key if isinstance(key, str) else str(key): _strict(item) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
