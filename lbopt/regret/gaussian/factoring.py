"""Solve the flow constraint's normal equations: by LU if that is cheap, and otherwise by CG."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock

# A factorisation cannot be interrupted, so it may take about this many operations.
MAX_OPERATIONS = 1e9
ALWAYS_CHEAP = 1000
CG_STEPS, CG_TOLERANCE = 200, 1e-10


def factors_cheaply(balance: sparse.csr_array, stages: Array) -> bool:
    """Try growing windows of nodes around the widest stage, and extrapolate their cost."""
    count = balance.shape[0]
    widest, size = np.searchsorted(stages, np.bincount(stages).argmax()), ALWAYS_CHEAP
    while size < count:
        first = max(0, min(widest - size // 4, count - size))
        rows = balance[first : first + size]
        fill = np.diff(_factorised(rows @ rows.T + sparse.eye_array(size)).L.indptr)
        if np.square(fill, dtype=float).sum() * count / size > MAX_OPERATIONS:
            return False
        size += size // 2 if size < 16 * ALWAYS_CHEAP else 3 * size
    return True


def solver_for(normal: sparse.csr_array, direct: bool, clock: Clock) -> Callable[[Array], Array]:
    """For a symmetric matrix with a unit diagonal. A step survives a rough answer from CG."""
    if direct:
        return _factorised(normal).solve

    def by_cg(target: Array) -> Array:
        answer, residual, search = np.zeros_like(target), target.copy(), target.copy()
        size = residual @ residual
        enough = CG_TOLERANCE * size
        for _ in range(CG_STEPS):
            if not size > enough or clock.expired:
                break
            image = normal @ search
            length = size / (search @ image)
            answer += length * search
            residual -= length * image
            size, previous = residual @ residual, size
            search = residual + size / previous * search
        return answer

    return by_cg


def _factorised(matrix: Any) -> Any:
    try:
        return splu(
            sparse.csc_array(matrix.T),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        )
    except RuntimeError as error:
        raise np.linalg.LinAlgError(str(error)) from error
