"""Gaussian stand-ins for gain curves, so that one search serves every family and class.

With ψ(z) = max (z gain - spent) over a triple's curve, ψ(z) <= αz + wz²/4 for all z. That is a
Gaussian triple with uncertainty w, whose gap is smaller by α. A triple whose mass is known to lie
in a range gets a parabola of its own, which is tight at that mass.
"""

import math
from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.compiling.types import Floats, Floats2, Ints, Out
from lbopt.base.kernel import borrowing, kernel
from lbopt.bounding.graph import Graph

# The parabola for all z is tightest at this z over the mean gap, about that of a heavy node.
TYPICAL = 0.4
BISECTIONS = 14
# The others are kept for cells of z that grow by this factor, in units of 1 over a curve's scale.
CELL_FACTOR, CELL_COUNT, FIRST_CELL = 1.1, 96, 5e-3
CELL_ENDS = FIRST_CELL * CELL_FACTOR ** np.arange(CELL_COUNT)
# Each holds from 0 up to one of these multiples of its cell's end.
SPANS = np.array([1.0, 1.25, 1.6, 2.5, np.inf])
# The rounding of a sum, relative to its terms. It counts against the proof.
ROUNDING = 1e-10


class Parabolas(NamedTuple):
    """With no corners, the triples are Gaussian."""

    starts: Ints  # triple i has the corners starts[i] to starts[i + 1]
    corners: Floats2  # (spent, gain less α)
    scale: Floats  # the largest gain over the root of its budget
    uncertainty: Floats  # w
    tangents: Out[Floats2]  # (α, w) for each triple, cell and span. NaN until it is needed


def gaussian(uncertainty: Array) -> Parabolas:
    none = np.empty((0, 2))
    return Parabolas(np.empty(0, np.int64), none, np.empty(0), uncertainty, none.copy())


def fitted(graph: Graph, starts: Array, corners: Array) -> tuple[Graph, Parabolas]:
    """The graph with the gaps less α, and parabolas above these curves."""
    corners, typical = corners.copy(), TYPICAL / graph.gap[graph.gap > 0].mean()
    gap, scale, uncertainty = _fit(graph, starts, corners, typical)
    tangents = np.full((len(gap) * CELL_COUNT * len(SPANS), 2), np.nan)
    return graph._replace(gap=gap), Parabolas(starts, corners, scale, uncertainty, tangents)


@kernel
def _fit(
    graph: Graph, starts: Ints, corners: Out[Floats2], typical: float
) -> tuple[Array, Array, Array]:
    """A potential moves the gaps so that each node's least is 0. No excursion's loss rises."""
    size = len(graph.gap)
    gap, scale, uncertainty = np.empty(size), np.zeros(size), np.empty(size)
    potential = np.full(len(graph.stage), -np.inf)
    for i in range(size - 1, -1, -1):
        curve = corners[starts[i] : starts[i + 1]]
        for k in range(1, len(curve)):
            if curve[k, 0] > 0:
                scale[i] = max(scale[i], (curve[k, 1] - curve[0, 1]) / math.sqrt(curve[k, 0]))
        norm = _norm(curve, scale[i], typical, np.inf)
        alpha, uncertainty[i] = _intercept(curve, norm, np.inf)[0], norm * norm
        for k in range(len(curve)):
            curve[k, 1] -= alpha
        gain, terms = alpha, abs(alpha) + abs(graph.gap[i])
        for edge in range(graph.edges[i], graph.edges[i + 1]):
            onward = graph.probability[edge] * potential[graph.target[edge]]
            gain, terms = gain + onward, terms + abs(onward)
        gap[i] = graph.gap[i] - gain - ROUNDING * terms
        if graph.node[i] >= 0:
            potential[graph.node[i]] = max(potential[graph.node[i]], -gap[i])
    for i in range(graph.first[0], size):
        gap[i] = (gap[i] + potential[graph.node[i]]) * (1 - ROUNDING)
    return gap, scale, uncertainty


@borrowing
def _norm(curve: Array, largest: float, z: float, most: float) -> float:
    """About the √w whose parabola is lowest at z. Any gives a true bound."""
    low, norm = 0.0, largest
    for _ in range(BISECTIONS):
        middle = (low + norm) / 2
        touched = curve[_intercept(curve, middle, most)[1], 0]
        low, norm = (middle, norm) if 2 * math.sqrt(touched) > middle * z else (low, middle)
    return norm


@borrowing
def _intercept(curve: Array, norm: float, most: float) -> tuple[float, int]:
    """An α for which ψ(z) <= αz + (norm z)²/4 up to z = `most`, and the corner that sets it."""
    alpha, touched = -np.inf, 0
    for k in range(len(curve)):
        root = math.sqrt(curve[k, 0])
        paid = norm * root
        if most < np.inf and 2 * root > norm * most:
            paid = curve[k, 0] / most + norm * norm * most / 4
        own = curve[k, 1] - paid + ROUNDING * (abs(curve[k, 1]) + paid)
        if own > alpha:
            alpha, touched = own, k
    return alpha, touched


@borrowing
def tangent(parabolas: Parabolas, i: int, z: float, most: float) -> tuple[float, float]:
    """(α, w) of a parabola that lies above triple i's ψ up to `most`, and is about tight at z."""
    scale = parabolas.scale[i]
    if not (scale > 0 and z * scale < CELL_ENDS[-1]):
        return 0.0, parabolas.uncertainty[i]
    cell = 0
    if z * scale > FIRST_CELL:
        cell = min(
            1 + int(math.log(z * scale / FIRST_CELL) / math.log(CELL_FACTOR)), CELL_COUNT - 1
        )
    end, span = CELL_ENDS[cell] / scale, 0
    while end * SPANS[span] < most * (1 + ROUNDING):
        span += 1
    at, kept = (i * CELL_COUNT + cell) * len(SPANS) + span, parabolas.tangents
    alpha, uncertainty = kept[at, 0], kept[at, 1]
    # Threads share these. They would write the same numbers, and a half-written row has a NaN.
    if not (alpha == alpha and uncertainty == uncertainty):
        curve = parabolas.corners[parabolas.starts[i] : parabolas.starts[i + 1]]
        most = end * SPANS[span]
        norm = _norm(curve, scale, end / math.sqrt(CELL_FACTOR), most)
        alpha, uncertainty = _intercept(curve, norm, most)[0], norm * norm
        kept[at, 0], kept[at, 1] = alpha, uncertainty
    return alpha, uncertainty


@borrowing
def best_corner(parabolas: Parabolas, i: int, z: float) -> tuple[float, float]:
    """The spending and the gain at which triple i attains ψ(z)."""
    corners, best = parabolas.corners, parabolas.starts[i]
    for k in range(best + 1, parabolas.starts[i + 1]):
        if z * (corners[k, 1] - corners[best, 1]) > corners[k, 0] - corners[best, 0]:
            best = k
    return corners[best, 0], corners[best, 1]
