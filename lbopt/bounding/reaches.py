"""Where the true transitions can lead."""

import numpy as np

from lbopt.base.arrays import Array, pointers, row_of_entries
from lbopt.base.kernel import kernel
from lbopt.bounding.graph import Graph

# The table of reaches has a row and a column for each node.
MOST_NODES = 1500
# The rounding of a sum, relative to its terms.
SUM_ROUNDING = 1e-12


@kernel
def reaches(graph: Graph) -> Array:
    """(nodes, nodes): the most probability with which one node leads to another."""
    nodes = len(graph.stage)
    table, row = np.zeros((nodes, nodes)), np.empty(nodes)
    for node in range(nodes - 1, -1, -1):
        for i in range(graph.first[node], graph.first[node + 1]):
            row[:] = 0.0
            for edge in range(graph.edges[i], graph.edges[i + 1]):
                target, chance = graph.target[edge], graph.probability[edge] * (1 + SUM_ROUNDING)
                row[target] += chance
                for later in range(target + 1, nodes):
                    row[later] += chance * table[target, later]
            for later in range(node + 1, nodes):
                table[node, later] = max(table[node, later], row[later])
    return table


def true_part(graph: Graph) -> tuple[Graph, Array]:
    """The graph without the nodes that only a leak enters, and the triples that it keeps."""
    owner = row_of_entries(graph.edges)
    entered = np.append(np.zeros(graph.n_nodes, dtype=bool), True)
    while not entered[
        found := graph.target[entered[graph.node[owner]] & (graph.probability > 0)]
    ].all():
        entered[found] = True
    triples, number = np.flatnonzero(entered[graph.node]), np.cumsum(entered[:-1]) - 1
    edges = entered[graph.node[owner]] & (graph.probability > 0)
    node = np.append(number, -1)[graph.node[triples]]
    part = Graph(
        graph.flat[triples],
        graph.gap[triples],
        node,
        graph.n_roots + pointers(np.bincount(node[node >= 0])),
        graph.stage[entered[:-1]],
        pointers(np.bincount(owner[edges], minlength=len(graph.gap))[triples]),
        number[graph.target[edges]],
        graph.probability[edges],
    )
    return part, triples
