"""How far a back end's answer is from solving a program whose rows and columns are near 1."""

import numpy as np

from lbopt.base.arrays import Array


def residual(primal: float, dual: float, shortfalls: Array, imbalances: Array) -> float:
    """The worst of the relative duality gap and the constraints' misses. NaN counts as infinite."""
    gap = abs(primal - dual) / (max(abs(primal), abs(dual)) or 1.0)
    worst = np.max([gap, shortfalls.max(initial=0), abs(imbalances).max(initial=0)])
    return float(np.nan_to_num(worst, nan=np.inf, posinf=np.inf))
