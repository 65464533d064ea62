"""Make an allocation on a graph obey the flow constraint."""

from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.compiling.types import Flags, Floats, Ints
from lbopt.base.kernel import inner, kernel
from lbopt.bounding.graph import Graph


class Routes(NamedTuple):
    """The cheapest ways into each node."""

    parent: Ints  # the triple that delivers flow to the node at the least cost per unit
    share: Floats  # the probability with which it does
    optimal: Ints  # a zero-gap triple of the node
    idle: Ints  # one that costs nothing
    price: Floats  # per triple: its cost plus the least of a first paid triple above it
    loss: Floats  # the same for gaps: about the least loss of an excursion through it
    supplied: Flags  # the nodes whose flow need not balance


@kernel
def find_routes(graph: Graph, costs: Floats, supplied: Flags) -> Routes:
    nodes = len(graph.stage)
    parent, share, optimal = np.zeros(nodes, np.int64), np.ones(nodes), np.zeros(nodes, np.int64)
    idle = np.zeros(nodes, np.int64)
    cost, least_cost = np.full(nodes, np.inf), np.full(nodes, np.inf)
    price, loss, least_gap = costs.copy(), graph.gap.copy(), np.full(nodes, np.inf)
    for i in range(len(price)):
        node, delivered, root_cost, root_gap = graph.node[i], costs[i], costs[i], graph.gap[i]
        if node >= 0:
            delivered, root_cost, root_gap = (
                cost[node] + costs[i],
                least_cost[node] if least_cost[node] > 0 else costs[i],
                least_gap[node],
            )
            price[i], loss[i] = price[i] + least_cost[node], loss[i] + root_gap
            if graph.gap[i] == 0:
                optimal[node] = i
            if costs[i] == 0:
                idle[node] = i
        for edge in range(graph.edges[i], graph.edges[i + 1]):
            target, probability = graph.target[edge], graph.probability[edge]
            least_cost[target] = min(least_cost[target], root_cost)
            least_gap[target] = min(least_gap[target], root_gap)
            if delivered / probability <= cost[target]:
                cost[target] = delivered / probability
                parent[target], share[target] = i, probability
    return Routes(parent, share, optimal, idle, price, loss, supplied)


@inner
def _send(graph: Graph, triple: int, amount: float, inflow: Array) -> None:
    for edge in range(graph.edges[triple], graph.edges[triple + 1]):
        inflow[graph.target[edge]] += amount * graph.probability[edge]


@kernel
def rebalanced(graph: Graph, routes: Routes, allocation: Floats) -> Array:
    """Keep the roots' flow and each node's proportions, and scale each node to its inflow."""
    flow, inflow = allocation.copy(), np.zeros(len(graph.stage))
    for root in range(graph.first[0]):
        _send(graph, root, flow[root], inflow)
    for node in range(len(graph.stage)):
        outflow = 0.0
        for i in range(graph.first[node], graph.first[node + 1]):
            outflow += flow[i]
        if outflow == 0 and not routes.supplied[node]:
            flow[routes.idle[node]] = outflow = 1.0
        for i in range(graph.first[node], graph.first[node + 1]):
            if not routes.supplied[node]:
                flow[i] = flow[i] / outflow * inflow[node]
            _send(graph, i, flow[i], inflow)
    return flow


@kernel
def lifted(graph: Graph, routes: Routes, allocation: Floats) -> Array:
    """A flow that is nowhere below the allocation.

    Shortfalls are drawn along the cheapest routes, and what is left over plays at no cost.
    """
    flow, inflow = allocation.copy(), np.zeros(len(graph.stage))
    for i in range(len(flow)):
        _send(graph, i, flow[i], inflow)
    for node in range(len(graph.stage) - 1, -1, -1):
        shortfall = -inflow[node]
        for i in range(graph.first[node], graph.first[node + 1]):
            shortfall += flow[i]
        if shortfall > 0 and not routes.supplied[node]:
            flow[routes.parent[node]] += shortfall / routes.share[node]
            _send(graph, routes.parent[node], shortfall / routes.share[node], inflow)
    inflow[:] = 0.0
    for root in range(graph.first[0]):
        _send(graph, root, flow[root], inflow)
    for node in range(len(graph.stage)):
        surplus = inflow[node]
        for i in range(graph.first[node], graph.first[node + 1]):
            surplus -= flow[i]
        flow[routes.idle[node]] += 0.0 if routes.supplied[node] else max(surplus, 0.0)
        for i in range(graph.first[node], graph.first[node + 1]):
            _send(graph, i, flow[i], inflow)
    return flow


@kernel
def spread_down(graph: Graph, root_factors: Floats) -> Array:
    """For each triple, the largest factor of a root that can reach it."""
    factors, at_node = np.ones(len(graph.gap)), np.ones(len(graph.stage))
    for i in range(len(factors)):
        factors[i] = root_factors[i] if graph.node[i] < 0 else at_node[graph.node[i]]
        for edge in range(graph.edges[i], graph.edges[i + 1]):
            at_node[graph.target[edge]] = max(at_node[graph.target[edge]], factors[i])
    return factors


def merged(lone: Array, graph: Graph, allocation: Array) -> Array:
    """The (H, S, A) allocation of the lone roots and the graph's triples together."""
    full, real = lone.copy(), graph.flat >= 0
    full.flat[graph.flat[real]] = allocation[real]
    return full
