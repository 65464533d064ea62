"""The cheapest shift of the means that lifts an excursion and keeps the rows. It only guesses."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from lbopt.base.arrays import Array
from lbopt.bounding.structured.rows import Rows

# Rows are added as they are broken, so many at a time and in so many rounds at most.
NEW_ROWS, ROUNDS = 400, 40
# A row is kept with this part of the loss to spare, so that rounding cannot break it.
ROOM = 1e-10
# With a residual this small the rows cannot be kept: the shift would be 1 over it.
NO_RESIDUAL = 1e-7
SNAPS = 200


class Lift(NamedTuple):
    """Raise occupancy·δ to `loss`, over flat triples."""

    triples: Array
    occupancy: Array
    loss: float


class Projection(NamedTuple):
    shifts: Array | None  # flat. None if the rows leave no room, or rounding breaks one
    rows: Array  # that bind
    duals: Array  # ν, for a multiplier of 1 on the lift
    roomless: bool = False


class Projector:
    """`stiffness` is η/σ² for each flat triple, and infinite where the mean stays."""

    def __init__(self, rows: Rows, stiffness: Array, usable: Array | None = None) -> None:
        self._rows, self._softness = rows, 1 / np.sqrt(stiffness)
        self._usable = np.ones(len(rows.ids), dtype=bool) if usable is None else usable
        self._sizes = rows.absolute @ np.ones(len(stiffness))

    def closest(self, lift: Lift, known: Array) -> Projection:
        """`known` are rows that are likely to bind."""
        found = self._solve(lift, known[self._usable[known]], strictly=True)
        # Rows that hold a mean from both sides leave no room to spare.
        return found if found.shifts is not None else self._solve(lift, found.rows, strictly=False)

    def _solve(self, lift: Lift, active: Array, *, strictly: bool) -> Projection:
        rows = self._rows
        for _ in range(ROUNDS):
            room = ROOM * lift.loss * self._sizes[active]
            slack = rows.least[active]
            bounds = slack - room if strictly else np.where(slack > room, slack - room, slack)
            found = self._least_distance(lift, active, bounds)
            if (shifts := found.shifts) is None:
                return found
            broken = self._broken(shifts)
            if not len(fresh := np.setdiff1d(broken, active)):
                kept = not len(broken) or not len(self._broken(self._snapped(shifts)))
                return found if kept else found._replace(shifts=None)
            excess = (rows.matrix[fresh] @ shifts - rows.least[fresh]) / self._sizes[fresh]
            active = np.append(active, fresh[np.argsort(-excess, kind="stable")[:NEW_ROWS]])
        return found._replace(shifts=None)

    def _broken(self, shifts: Array) -> Array:
        broken = self._rows.broken(shifts)
        return broken[self._usable[broken]]

    def _least_distance(self, lift: Lift, active: Array, bounds: Array) -> Projection:
        """By non-negative least squares, as in Lawson and Hanson."""
        own = sparse.csr_array(
            (lift.occupancy, lift.triples, [0, len(lift.triples)]), (1, len(self._softness))
        )
        matrix = sparse.vstack([own, -self._rows.matrix[active]], format="csr")
        columns = np.unique(matrix.indices)
        columns = columns[self._softness[columns] > 0]
        dense = matrix[:, columns].toarray() * self._softness[columns]
        norms = np.linalg.norm(dense, axis=1)
        if not norms[0]:
            return Projection(None, active[:0], np.empty(0), roomless=True)
        norms[norms == 0] = np.inf
        dense, sides = dense / norms[:, None], np.append(lift.loss, -bounds) / norms
        target = np.append(np.zeros(len(columns)), 1.0)
        try:
            weights, residual = nnls(
                np.vstack([dense.T, sides / sides[0]]), target, maxiter=30 * len(sides)
            )
        except (RuntimeError, np.linalg.LinAlgError):
            return Projection(None, active[:0], np.empty(0))
        binding, weights = weights > 0, weights / norms
        duals = weights[1:][binding[1:]] / (weights[0] or np.inf)
        if residual < NO_RESIDUAL:
            return Projection(None, active[binding[1:]], duals, roomless=True)
        shifts = np.zeros(len(self._softness))
        shifts[columns] = np.linalg.lstsq(dense[binding], sides[binding], rcond=1e-14)[0]
        return Projection(shifts * self._softness, active[binding[1:]], duals)

    def _snapped(self, shifts: Array) -> Array:
        """In place: what rounding has left of a broken row of one or two terms is taken off."""
        matrix = self._rows.matrix
        for _ in range(SNAPS):
            broken = self._broken(shifts)
            if not len(broken := broken[self._rows.simple[broken]]):
                break
            for row in broken:
                own = slice(*matrix.indptr[row : row + 2])
                triples, signs = matrix.indices[own], np.sign(matrix.data[own])
                movable = np.where(self._softness[triples] > 0, signs * shifts[triples], -np.inf)
                at = int(movable.argmax())
                if abs(signs @ shifts[triples]) < ROOM * np.abs(shifts).max():
                    shifts[triples[at]] = -signs[at] * (
                        np.delete(signs * shifts[triples], at).sum()
                    )
        return shifts


def exact_duals(rows: list[dict[int, Fraction]], occupancy: dict[int, Fraction]) -> list[Fraction]:
    """Multipliers with which the rows sum to the occupancy, if any do."""
    equations = [
        [*(row.get(flat, Fraction(0)) for row in rows), occupancy.get(flat, Fraction(0))]
        for flat in sorted(set(occupancy).union(*rows))
    ]
    pivots: list[tuple[int, list[Fraction]]] = []
    for column in range(len(rows)):
        if (pivot := next((e for e in equations if e[column]), None)) is not None:
            equations.remove(pivot)
            pivot = [x / pivot[column] for x in pivot]
            for equation in (*equations, *(e for _, e in pivots)):
                if factor := equation[column]:
                    equation[:] = [x - factor * y for x, y in zip(equation, pivot, strict=True)]
            pivots.append((column, pivot))
    values = {column: equation[-1] for column, equation in pivots}
    return [values.get(column, Fraction(0)) for column in range(len(rows))]
