"""Array types and small helpers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

EPSILON = float(np.finfo(np.float64).eps)


def frozen(array: Array) -> Array:
    """Make an array that lbopt owns read-only, and return it."""
    array.setflags(write=False)
    return array


def row_of_entries(indptr: Array) -> Array:
    """The row of each entry of a compressed sparse row structure."""
    return np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))


def pointers(counts: Array) -> Array:
    """Row pointers for rows of the given lengths."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def entries_of_rows(indptr: Array, rows: Array) -> tuple[Array, Array]:
    """Row pointers of the chosen rows, and the positions of their entries."""
    counts = indptr[rows + 1] - indptr[rows]
    starts = pointers(counts)
    return starts, np.repeat(indptr[rows] - starts[:-1], counts) + np.arange(starts[-1])


def over_actions(operation: np.ufunc, array: Array) -> Array:
    """Reduce the last axis. NumPy's own reduction is many times slower on a short axis."""
    if array.shape[-1] > 16:
        return operation.reduce(array, axis=-1)
    total = array[..., 0].copy()
    for action in range(1, array.shape[-1]):
        operation(total, array[..., action], out=total)
    return total
