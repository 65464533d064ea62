"""What a user's additions to a program depend on, and their coefficients if they are affine."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array


@contextmanager
def _valued(expression: Any, variable: Any, value: Array) -> Iterator[None]:
    """With this value of the variable, and ones for any other."""
    before = {other: other.value for other in expression.variables()}
    try:
        for other in before:
            other.save_value(value if other is variable else np.ones(other.shape))
        with np.errstate(all="ignore"):
            yield
    finally:
        for other, held in before.items():
            other.save_value(held)


def counted_entry(item: Any, variable: Any, entries: Array) -> int | None:
    """One of these entries of the variable on which a constraint or an objective depends."""
    random = np.random.default_rng(0)
    bases = [random.uniform(0.5, 1, variable.size) * scale for scale in (1e-3, 1e3)]

    def values(point: Array) -> Array:
        with _valued(item, variable, point):
            parts = [argument.value for argument in item.args]
        parts = [
            part.toarray() if sparse.issparse(part) else part for part in parts if part is not None
        ]
        return np.concatenate([np.empty(0), *map(np.ravel, parts)])

    def moves(some: Array) -> bool:
        for base in bases:
            moved = base.copy()
            moved[some] *= random.uniform(1e3, 2e3, len(some))
            if not np.allclose(values(base), values(moved), rtol=1e-13, atol=0, equal_nan=True):
                return True
        return False

    if not len(entries) or not moves(entries):
        return None
    while len(entries) > 1:
        first, second = np.array_split(entries, 2)
        entries = first if moves(first) else second
    return int(entries[0])


def affine_form(expression: Any, variable: Any) -> tuple[sparse.csr_array, Array] | None:
    """A and b with expression = A @ variable + b, or None if it is not of that form."""
    if not expression.is_affine() or any(other is not variable for other in expression.variables()):
        return None
    with _valued(expression, variable, np.zeros(variable.size)):
        offset, slopes = expression.value, expression.grad.get(variable)
    if offset is None:
        return None
    offset = np.ravel(offset.toarray() if sparse.issparse(offset) else offset, order="F").astype(
        float
    )
    if slopes is None:
        return sparse.csr_array((len(offset), variable.size)), offset
    slopes = slopes if sparse.issparse(slopes) else np.reshape(slopes, (variable.size, -1))
    return sparse.csr_array(slopes.T), offset


def affine_rows(constraint: Any, variable: Any) -> tuple[sparse.csr_array, Array, bool] | None:
    """Rows, their bounds and whether they are equalities: rows @ variable <= bounds."""
    kinds = cp.constraints
    signs = {
        kinds.Inequality: 1,
        kinds.Equality: 1,
        kinds.Zero: 1,
        kinds.NonPos: 1,
        kinds.NonNeg: -1,
    }
    if (sign := signs.get(type(constraint))) is None:
        return None
    if (form := affine_form(constraint.expr, variable)) is None:
        return None
    return sign * form[0], -sign * form[1], isinstance(constraint, kinds.Equality | kinds.Zero)
