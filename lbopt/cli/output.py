"""Print a command's answer."""

import json
import math
from typing import Any

import numpy as np


def show(text: object, data: Any, *, as_json: bool) -> None:
    print(json.dumps(plain(data), allow_nan=False) if as_json else text)


def plain(data: Any) -> Any:
    """Strict JSON has no infinity, so it becomes "inf", which `float` reads; NaN becomes null."""
    if isinstance(data, np.ndarray) and data.dtype.kind in "biuf" and np.isfinite(data).all():
        return data.tolist()
    if isinstance(data, np.ndarray | np.generic):
        return plain(data.tolist())
    if isinstance(data, dict):
        return {str(key): plain(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [plain(item) for item in data]
    if isinstance(data, float) and not math.isfinite(data):
        return None if math.isnan(data) else str(data)
    return data
