"""The excursion that gains most from given shifts of the means."""

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.compiling.types import Floats2, Ints
from lbopt.base.kernel import kernel
from lbopt.bounding.excursions import Excursions, trace
from lbopt.bounding.graph import Graph


def best_responses(graph: Graph, shifts: Array, roots: Array) -> Excursions:
    """One for each row of shifts along the graph, from its own root."""
    return Excursions(*_respond(graph, shifts, roots))


@kernel
def _respond(graph: Graph, shifts: Floats2, roots: Ints) -> tuple[Array, Array, Array]:
    nodes = len(graph.stage)
    ends = np.zeros(len(roots) + 1, np.int64)
    triples, phi = np.empty(len(roots) * (nodes + 1), np.int64), np.empty(len(roots) * (nodes + 1))
    policy, rise, mass = graph.first[:-1].copy(), np.empty(nodes), np.full(nodes, -1.0)
    for e, root in enumerate(roots):
        for node in range(nodes - 1, -1, -1):
            rise[node] = -np.inf
            for i in range(graph.first[node], graph.first[node + 1]):
                gain = shifts[e, i] - graph.gap[i]
                for edge in range(graph.edges[i], graph.edges[i + 1]):
                    gain += graph.probability[edge] * rise[graph.target[edge]]
                if gain > rise[node]:
                    rise[node], policy[node] = gain, i
        at = ends[e]
        ends[e + 1] = at + trace(graph, root, policy, mass, triples[at:], phi[at:])
    return ends, triples[: ends[-1]].copy(), phi[: ends[-1]].copy()
