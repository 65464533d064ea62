"""How much two units of mass can gain by meeting, from a backward pass over pairs of nodes.

For units that start at one stage and follow one policy, with occupancies ψ and ψ' and losses Γ
and Γ', the table bounds Σ w ψ ψ' - Γ Γ' - κ (Γ + Γ') from above, on a grid of prices κ. It lets
each unit see where the other is. Unlike the triangle inequality, it knows that distant units
seldom meet.
"""

import math
from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array, pointers
from lbopt.base.compiling.types import Flags, Floats, Floats2, Ints
from lbopt.base.kernel import kernel
from lbopt.bounding.graph import Graph

# The rounding of one operation, with room to spare.
PADDING = 1e-15
# Prices rise by this factor, up to a multiple of the largest gap, and span at most this ratio.
PRICE_STEP, TOP_PRICE, PRICE_RANGE = 1.04, 4, 2000
# A large graph gets fewer prices, so that the table takes at most 160 MB.
FEWEST_PRICES, MOST_PRICES, MAX_ENTRIES = 8, 160, 20_000_000
# With gaps and norms within this factor of 1, no product overflows or loses its digits.
SAFE_SCALE = 1e60


class Shape(NamedTuple):
    """Stage h has the nodes starts[h] to starts[h + 1], and its entries begin at offsets[h]."""

    starts: Ints
    offsets: Ints
    prices: Floats


class Pairs(NamedTuple):
    """table[price] holds, for each stage, a (nodes, triples) block: one unit's action is given."""

    shape: Shape
    uncertainty: Floats  # times `padding`
    padding: float
    table: Floats2


def table_shape(graph: Graph, uncertainty: Array, least: float) -> Shape | None:
    """Its prices start at `least`. None if it would be too large, or the numbers too extreme."""
    starts = pointers(np.bincount(graph.stage))
    offsets = pointers(np.diff(starts) * np.diff(graph.first[starts]))
    room = min(MOST_PRICES, MAX_ENTRIES // max(1, offsets[-1]))
    top = TOP_PRICE * graph.gap.max()
    if (
        room < FEWEST_PRICES
        or not least < top
        or max(top, 1 / least, math.sqrt(uncertainty.max())) > SAFE_SCALE
    ):
        return None
    least = max(least, top / PRICE_RANGE)
    count = min(room - 1, 1 + math.ceil(math.log(top / least, PRICE_STEP)))
    return Shape(starts, offsets, np.append(0.0, np.geomspace(least, top, count)))


def table_operations(graph: Graph, shape: Shape) -> int:
    triples = graph.first[shape.starts]
    sizes = np.diff(triples) + np.diff(graph.edges[triples])
    return int(sizes @ sizes) * len(shape.prices) // 2


def rounding_factor(graph: Graph) -> float:
    """Each bound adds multiples of w and subtracts losses, so a larger w covers its rounding."""
    return 1 + PADDING * (len(graph.gap) + len(graph.target) + 10)


@kernel
def tabulate_pairs(
    graph: Graph, shape: Shape, uncertainty: Floats, useful: Flags, stop: Flags
) -> Array:
    """The table for policies that play only `useful` triples. It is void if stopped."""
    starts, offsets, prices = shape
    gap, edges, target, probability = graph.gap, graph.edges, graph.target, graph.probability
    table, staying = np.full((len(prices), offsets[-1]), -np.inf), np.zeros(len(gap))
    for i in range(len(gap)):
        for edge in range(edges[i], edges[i + 1]):
            staying[i] += probability[edge]
    later, onward = np.zeros((0, 0, len(prices))), np.zeros(len(prices))
    for stage in range(len(starts) - 2, -1, -1):
        low, high = starts[stage], starts[stage + 1]
        begin, end = graph.first[low], graph.first[high]
        current = np.zeros((high - low, high - low, len(prices)))
        for i in range(begin, end):
            if stop[0] or not useful[i]:
                continue
            for j in range(i, end):
                one, other = graph.node[i] - low, graph.node[j] - low
                if not useful[j] or (one == other and i != j):
                    continue
                onward[:] = 0.0
                for e in range(edges[i], edges[i + 1]):
                    for f in range(edges[j], edges[j + 1]):
                        both = probability[e] * probability[f]
                        for k in range(len(prices)):
                            onward[k] += both * later[target[e] - high, target[f] - high, k]
                at_i = offsets[stage] + other * (end - begin) + i - begin
                at_j = offsets[stage] + one * (end - begin) + j - begin
                own, level = (uncertainty[i] if i == j else 0.0) - gap[i] * gap[j], 0
                for k in range(len(prices)):
                    # A unit's later losses are charged only while the other is still there,
                    # so they are dearer by the chance of that, and by what the other loses now.
                    while (
                        level + 1 < len(prices)
                        and prices[level + 1] * staying[i] <= prices[k] + gap[i]
                        and prices[level + 1] * staying[j] <= prices[k] + gap[j]
                    ):
                        level += 1
                    value = own + onward[level] - prices[k] * (gap[i] + gap[j])
                    table[k, at_i] = max(table[k, at_i], value)
                    table[k, at_j] = max(table[k, at_j], value)
                    current[one, other, k] = max(current[one, other, k], value)
                    current[other, one, k] = current[one, other, k]
        later = current
    return table
