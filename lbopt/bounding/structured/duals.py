"""Prove excursions under a polyhedral class, from multipliers ν >= 0 of its rows.

A winning δ has (φ - Gᵀν)·δ > Γ - ν·s. So the excursion holds if it meets the Gaussian constraint
with that occupancy and that loss, and it has no alternative at all if φ = Gᵀν and ν·s <= Γ.
"""

from fractions import Fraction

import numpy as np
from scipy import sparse

from lbopt.base.arrays import EPSILON, Array
from lbopt.base.clock import Clock
from lbopt.bounding.excursions import Excursions
from lbopt.bounding.gaussian.sides import uncertainties
from lbopt.bounding.general.laws import path_error
from lbopt.bounding.general.rooms import ExactRooms
from lbopt.bounding.graph import Graph
from lbopt.bounding.structured.rows import Rows
from lbopt.bounding.structured.space import loss_errors, unknown_means
from lbopt.certificates.question import Question

# The excursions are listed if they have at most this many entries in all.
LISTED_ENTRIES = 1_000_000


def dual_ratios(
    question: Question,
    graph: Graph,
    rows: Rows,
    excursions: Excursions,
    duals: sparse.csr_array,
    visits: Array,
) -> Array:
    """From above, the factor on the (H, S, A) visits that each excursion needs."""
    unknown, size = unknown_means(question).ravel(), visits.size
    flat = graph.flat[excursions.triples]
    entries = (excursions.occupancy * unknown[flat], flat, excursions.starts)
    occupancy = sparse.csr_array(entries, (excursions.size, size), copy=True)
    rounding = path_error(question.mdp) + EPSILON * (2 + np.diff(duals.indptr).max(initial=0))
    left = abs(occupancy - duals @ rows.matrix) + rounding * (occupancy + duals @ rows.absolute)
    left.eliminate_zeros()
    losses = excursions.losses(graph._replace(gap=graph.gap - loss_errors(question, graph)))
    losses -= (1 + rounding) * (duals @ rows.most)
    squares = left.power(2) @ uncertainties(question.variances.ravel(), visits.ravel())
    with np.errstate(all="ignore"):
        return np.where(losses > 0, squares / losses**2 * (1 + rounding), np.inf)


def has_no_room(
    rooms: ExactRooms, rows: Rows, triples: Array, duals: dict[int, Fraction], clock: Clock
) -> bool:
    """Whether exact multipliers, by row, show that an excursion by flat index cannot win."""
    if (exact := rooms.exact_excursion(triples, clock)) is None or min(
        duals.values(), default=0
    ) < 0:
        return False
    occupancy, loss = exact
    unknown = unknown_means(rooms.question).ravel()
    left = {flat: mass for flat, mass in occupancy.items() if unknown[flat]}
    for row, dual in duals.items():
        for flat, weight in exact_row(rows, row).items():
            left[flat] = left.get(flat, Fraction(0)) - dual * weight
        loss -= dual * rows.exact_slack(row)
    return loss >= 0 and not any(left.values())


def exact_row(rows: Rows, row: int) -> dict[int, Fraction]:
    own = slice(*rows.matrix.indptr[row : row + 2])
    return dict(
        zip(rows.matrix.indices[own].tolist(), map(Fraction, rows.matrix.data[own]), strict=True)
    )
