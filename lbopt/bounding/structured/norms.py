"""Prove |Σ φ u| <= Γ for every excursion, where u are the features, whitened by the visits.

The search decides the nodes in stage order. What is still open adds at most Σ mass · F to the norm
less the loss, by the triangle inequality, with F from a backward pass.
"""

import math
from functools import partial

import numpy as np

from lbopt.base.arrays import EPSILON, Array
from lbopt.base.clock import Clock
from lbopt.base.compiling.types import Flags, Floats, Floats2, Ints
from lbopt.base.kernel import inner, kernel
from lbopt.base.threads import run_stoppable
from lbopt.bounding.excursions import Excursions, followed, joined
from lbopt.bounding.graph import Graph
from lbopt.bounding.structured.features import BLURRED, Basis
from lbopt.bounding.structured.space import loss_errors
from lbopt.certificates.question import Question

# The products that each job may take, a few seconds' worth. The verifier allows as many.
MOST_PRODUCTS = 3_000_000_000
STEP_PRODUCTS = 30
# Visits that see some direction this much less than another prove nothing of it.
FAINTEST = 1e-11
# Fixed, so that the result does not depend on the number of cores.
JOBS = 4


def whitened(basis: Basis, rates: Array) -> tuple[Array, float] | None:
    """Vectors u with |Σ φ u|² = vᵀM⁻¹v, for M = Σ rate · b bᵀ and v = Σ φ b, and their error
    relative to the longest. None if some direction is never observed: no pseudo-inverse will do.
    """
    if not basis.shifts.size:
        return np.zeros((len(rates), 0)), 0.0
    if not np.isfinite(rates).all():
        return None
    _, values, directions = np.linalg.svd(np.linalg.qr(np.sqrt(rates)[:, None] * basis.shifts, "r"))
    if not values[-1] > FAINTEST * values[0]:
        return None
    # The basis's error in a row counts at that row's rate, however small its shifts are.
    heaviest = math.sqrt(rates[basis.shifts.any(axis=1)].max())
    error = (4 * len(values) * EPSILON * values[0] + basis.error * heaviest) / values[-1]
    return basis.shifts @ (directions.T / values), error


def worst_ratios(
    graph: Graph, vectors: Array, clock: Clock, products: int = MOST_PRODUCTS
) -> tuple[Array, Excursions]:
    """For each root the greatest |Σ φ u|²/Γ² from above, exact past 1, or infinity if its search
    did not end. Also the excursions that were the worst so far. Raises OutOfTime.
    """
    lengths = np.linalg.norm(vectors, axis=1)
    steps = products // (STEP_PRODUCTS + vectors.shape[1])
    order = [np.arange(k, graph.n_roots, JOBS) for k in range(min(JOBS, graph.n_roots))]
    jobs = [partial(_search_roots, graph, vectors, lengths, roots, steps) for roots in order]
    ratios, found = np.empty(graph.n_roots), []
    for roots, (own, starts, triples) in zip(order, run_stoppable(jobs, clock), strict=True):
        ratios[roots] = own
        found.append(followed(graph, starts, triples))
    clock.keep_to()
    return ratios, joined(*found)


@kernel
def _search_roots(
    graph: Graph, vectors: Floats2, lengths: Floats, roots: Ints, max_steps: int, stop: Flags
) -> tuple[Array, Array, Array]:
    nodes, width = len(graph.stage), vectors.shape[1]
    at_node, below = _reaches(graph, lengths)
    ratios, starts, found = np.full(len(roots), np.inf), [0], [0][:0]
    # Row d is for d triples chosen. queue[d] is the node decided next, and tail[d] ends the queue.
    queue, tail, chosen = (
        np.empty(nodes + 2, np.int64),
        np.ones(nodes + 2, np.int64),
        np.empty(nodes + 2, np.int64),
    )
    sums, loss, rest = np.zeros((nodes + 2, width)), np.zeros(nodes + 2), np.zeros(nodes + 2)
    mass, saved, steps = np.empty(nodes), np.empty(len(graph.target)), 0
    for r, root in enumerate(roots):
        mass[:], depth, chosen[0], worst = -1.0, 0, root, 0.0
        while depth >= 0 and steps < max_steps and not stop[0]:
            i, steps = chosen[depth], steps + 1
            share, square = mass[queue[depth]] if depth else 1.0, 0.0
            for k in range(width):
                sums[depth + 1, k] = sums[depth, k] + share * vectors[i, k]
                square += sums[depth + 1, k] * sums[depth + 1, k]
            loss[depth + 1] = loss[depth] + share * graph.gap[i]
            replaced = at_node[queue[depth]] if depth else 0.0
            rest[depth + 1] = rest[depth] * (1 + 4 * EPSILON) + share * (below[i] - replaced)
            end = tail[depth]
            for edge in range(graph.edges[i], graph.edges[i + 1]):
                node = graph.target[edge]
                saved[edge] = mass[node]
                if mass[node] < 0:
                    mass[node], queue[end], end = 0.0, node, end + 1
                mass[node] += share * graph.probability[edge]
            norm = math.sqrt(square)
            if depth + 1 == end and norm > worst * loss[depth + 1]:
                worst = norm / loss[depth + 1]
                for d in range(depth + 1):
                    found.append(chosen[d])
                starts.append(len(found))
            # F is for a ratio of 1, and so holds for any greater one.
            if depth + 1 < end and not norm + rest[depth + 1] <= max(worst, 1.0) * loss[depth + 1]:
                depth += 1
                tail[depth], chosen[depth] = end, graph.first[queue[depth]]
                continue
            if depth + 1 < end:
                worst = max(worst, 1.0)
            while depth >= 0:
                i = chosen[depth]
                for edge in range(graph.edges[i + 1] - 1, graph.edges[i] - 1, -1):
                    mass[graph.target[edge]] = saved[edge]
                if depth and i + 1 < graph.first[queue[depth] + 1]:
                    chosen[depth] = i + 1
                    break
                depth -= 1
        if depth < 0:
            ratios[r] = worst * worst
    return ratios, np.array(starts), np.array(found)


@inner
def _reaches(graph: Graph, lengths: Array) -> tuple[Array, Array]:
    """F for each node, and Σ p F below each triple."""
    at_node, below = np.zeros(len(graph.stage)), np.zeros(len(lengths))
    for i in range(len(lengths) - 1, -1, -1):
        for edge in range(graph.edges[i], graph.edges[i + 1]):
            below[i] += graph.probability[edge] * at_node[graph.target[edge]]
        if graph.node[i] >= 0:
            own = (lengths[i] + below[i]) * (1 + 1e-13) - graph.gap[i]
            at_node[graph.node[i]] = max(at_node[graph.node[i]], own)
    return at_node, below


def linear_ratios(
    question: Question,
    graph: Graph,
    basis: Basis,
    visits: Array,
    clock: Clock,
    products: int = MOST_PRODUCTS,
    *,
    lenient: bool = False,
) -> tuple[Array, Excursions]:
    """As `worst_ratios`, for visits along the graph. Rounding counts against them, or if `lenient`
    that of the features counts in their favour.
    """
    variance = question.variances.flat[graph.flat]
    rates = np.divide(visits, 2 * variance, out=np.zeros(len(visits)), where=variance > 0)
    if (found := whitened(basis, rates)) is None:
        return np.full(graph.n_roots, np.inf), joined()
    vectors, error = found
    # An error in a vector does no more than so much less of a gap.
    gaps = graph.gap - loss_errors(question, graph)
    longest = np.linalg.norm(vectors, axis=1).max(initial=0)
    blur = error / (1 - BLURRED) * longest * question.mdp.horizon
    part = blur / graph.gap[: graph.n_roots]
    gaps[: graph.n_roots] += blur if lenient else -blur
    if not (error < BLURRED and (gaps[: graph.n_roots] > 0).all()):
        return np.full(graph.n_roots, np.inf), joined()
    ratios, worst = worst_ratios(graph._replace(gap=gaps), vectors, clock, products)
    # Scaling the visits down scales the blur up.
    norms = np.sqrt(np.minimum(ratios, 1))
    return np.where(ratios < 1, np.minimum(norms + (1 - norms) * part, 1) ** 2, ratios), worst
