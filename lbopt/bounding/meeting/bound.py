"""Bound N² - fΓ² over the excursions that agree with a partial policy.

The decided nodes carry a known flow, and the rest of the mass *waits* at undecided ones. What the
waiting mass adds by joining the known flow is linear, and one backward pass finds it. Only what
it adds by meeting itself comes from the table of pairs. So the error is of second order in the
waiting mass, and light nodes need not be decided at all.
"""

import math
from typing import NamedTuple

import numpy as np

from lbopt.base.compiling.types import Flags, Floats, Floats2, Ints
from lbopt.base.kernel import borrowing, inner
from lbopt.bounding.graph import Graph
from lbopt.bounding.meeting.pairs import Pairs
from lbopt.bounding.meeting.parabolas import ROUNDING, Parabolas, best_corner, tangent

# Mass counts for this much less with each stage, since an early decision settles more.
STAGE_DISCOUNT = 0.8
# Entries of the table are read in rows, this many in the time of one operation.
ROW_SPEED = 6
# The operations of looking up one tangent, and of one corner of a leaf's curves.
TANGENT_OPERATIONS, LEAF_OPERATIONS = 6, 200
# The tangents are taken again, so many times at most, while the loss that they leave moves by more
# than this part. It falls by this factor at most.
REFITS, REFIT_PART, LOSS_FALL = 5, 0.04, 4
# A leaf's price is sought within this factor of the parabolas' own.
PRICE_RANGE, PRICE_STEPS = 1e6, 22


class Spread(NamedTuple):
    """What the searches of all roots look up."""

    graph: Graph
    pairs: Pairs
    parabolas: Parabolas
    useful: Flags  # some worst excursion plays only these triples
    reach: Floats2  # the most probability with which one node leads to another. For curves only


class Scratch(NamedTuple):
    policy: Ints  # each node's triple, or -1
    reached: Flags  # whether the root can reach the node
    mass: Floats  # at each node, through decided nodes only
    loose: Floats  # the most waiting mass that can join it
    waiting: Floats  # for each stage, the mass that waits there or earlier
    value: Floats  # of a unit at each node, which has waited at an earlier stage
    meeting: Floats  # of a unit on each triple, with the mass that waits at its stage
    score: Floats  # what a waiting unit adds to the bound by each triple
    alpha: Floats  # with curves, the tangent of each triple that has mass
    uncertainty: Floats


class Flow(NamedTuple):
    square: float  # N² of the known flow
    loss: float
    earliest: int  # the first stage where mass waits
    latest: int  # the last with any mass
    pick: int  # the first node at which mass waits, or -1
    operations: int


class Bound(NamedTuple):
    """With no node left to decide it is exact, and falls by `size` for each unit of the factor."""

    excess: float
    size: float  # of its terms
    node: int  # to decide next, or -1
    operations: int
    relief: float  # what the tangents take off the loss: a first guess for the next bound


@inner
def scratch_for(spread: Spread, root: int) -> Scratch:
    graph = spread.graph
    nodes, triples = len(graph.stage), len(graph.gap)
    reached = np.zeros(nodes, np.bool_)
    for i in range(root, triples):
        if i == root or (graph.node[i] >= 0 and reached[graph.node[i]] and spread.useful[i]):
            for edge in range(graph.edges[i], graph.edges[i + 1]):
                reached[graph.target[edge]] = True
    return Scratch(
        np.full(nodes, -1),
        reached,
        np.zeros(nodes),
        np.zeros(nodes),
        np.zeros(len(spread.pairs.shape.starts)),
        np.zeros(nodes),
        np.zeros(triples),
        np.zeros(triples),
        np.zeros(triples),
        spread.pairs.uncertainty.copy(),
    )


@borrowing
def bound_branch(
    spread: Spread, root: int, factor: float, relief: float, scratch: Scratch
) -> Bound:
    """The branch holds with this factor, which is at least 1, if the excess is at most 0."""
    flow, padding = _known_flow(spread, root, scratch), spread.pairs.padding
    square, loss, operations = flow.square, flow.loss, flow.operations
    aim, price = loss, loss
    curved = len(spread.parabolas.corners) > 0
    if curved:
        square, loss, aim, spent = _fit_tangents(spread, root, (factor, relief), flow, scratch)
        price, operations = loss - _loose_relief(spread, flow, scratch), operations + spent
    relief, size = flow.loss - loss, square + factor * aim * aim
    excess = square + factor * aim * (aim - 2 * loss)
    if flow.pick < 0 and not curved:
        return Bound(square / padding - factor * loss * loss, loss * loss, -1, operations, relief)
    if flow.pick < 0:
        if not excess <= 0:
            excess = _leaf_factor(spread, root, 2 / (factor * aim), flow, scratch) - factor
            return Bound(excess, 1.0, -1, operations * LEAF_OPERATIONS // 10, relief)
        return Bound(excess, 1.0, -1, operations, relief)
    if not price >= 0:
        scratch.score[:] = 0.0
        return Bound(np.inf, 0.0, flow.pick, operations, relief)
    added, terms, spent = _waiting_mass(spread, flow, factor * price, factor * aim, scratch)
    excess = excess + added if excess + added < np.inf else np.inf
    node = _next_node(spread, flow, excess, scratch) if 0 < excess < np.inf else flow.pick
    return Bound(excess, size + terms, node, operations + spent, relief)


@borrowing
def _next_node(spread: Spread, flow: Flow, excess: float, scratch: Scratch) -> int:
    """A node that is heavy and early, and whose branches keep little of the excess."""
    graph, starts, score = spread.graph, spread.pairs.shape.starts, scratch.score
    pick, heaviest, discount = flow.pick, 0.0, 1.0
    for stage in range(flow.earliest, flow.latest + 1):
        for node in range(starts[stage], starts[stage + 1]):
            share = scratch.mass[node]
            if share * discount > heaviest and scratch.policy[node] < 0:
                best, kept = best_score(spread, scratch, node), 0.0
                for i in range(graph.first[node], graph.first[node + 1]):
                    if spread.useful[i]:
                        kept += max(0.0, 1 - share * (best - score[i]) / excess)
                if share * discount > heaviest * kept and kept >= 1:
                    heaviest, pick = share * discount / kept, node
        discount *= STAGE_DISCOUNT
    return pick


@borrowing
def best_score(spread: Spread, scratch: Scratch, node: int) -> float:
    best = -np.inf
    for i in range(spread.graph.first[node], spread.graph.first[node + 1]):
        if spread.useful[i]:
            best = max(best, scratch.score[i])
    return best


@borrowing
def _waiting_mass(
    spread: Spread, flow: Flow, loss_price: float, alpha_price: float, scratch: Scratch
) -> tuple[float, float, int]:
    """The most that it adds, the size of those terms, and the operations."""
    graph, useful, common = spread.graph, spread.useful, spread.parabolas.uncertainty
    (starts, offsets, prices), table = spread.pairs.shape, spread.pairs.table
    policy, reached, mass, loose, waiting, value, meeting, score, alpha, uncertainty = scratch
    gap, first, edges = graph.gap, graph.first, graph.edges
    target, probability = graph.target, graph.probability
    earliest, latest, curved = flow.earliest, flow.latest, len(spread.parabolas.corners) > 0
    added, size, operations = 0.0, 0.0, 0
    # Each unit pays κ of the loss's price for each unit that it may meet.
    level, beyond = 0, len(prices)
    while level + 1 < beyond:
        middle = (level + beyond) // 2
        fits = prices[middle] * waiting[latest] <= loss_price
        level, beyond = (middle, beyond) if fits else (level, middle)
    for stage in range(latest, earliest - 1, -1):
        low, high = starts[stage], starts[stage + 1]
        begin, width = first[low], first[high] - first[low]
        price, met = loss_price - prices[level] * waiting[stage], meeting[begin : begin + width]
        met[:] = 0.0
        for node in range(low, high):
            if mass[node] > 0 and policy[node] < 0:
                at, share = offsets[stage] + (node - low) * width, mass[node]
                row = table[level, at : at + width]
                for i in range(width):
                    met[i] += share * row[i]
                operations += width // ROW_SPEED
        for node in range(low, high):
            share = mass[node]
            waits = share > 0 and policy[node] < 0
            if not (waits or (reached[node] and stage > earliest)):
                continue
            one, end, joining = first[node], first[node + 1], 0.0
            if policy[node] >= 0:
                one, end = policy[node], policy[node] + 1
                joining = uncertainty[one] * share
            passing = best = -np.inf
            for i in range(one, end):
                if not useful[i]:
                    continue
                linear, met_too, passing_too = joining - price * gap[i], meeting[i], 0.0
                if stage < latest:
                    for edge in range(edges[i], edges[i + 1]):
                        linear += probability[edge] * value[target[edge]]
                if curved and share > 0:
                    # The table has the common w, and this triple has its own.
                    change = uncertainty[i] - common[i]
                    linear, passing_too = (
                        linear + alpha_price * alpha[i],
                        max(change, 0.0) * loose[node] / 2,
                    )
                    met_too += change * share if waits else 0.0
                score[i] = 2 * linear + met_too
                passing, best = max(passing, linear + met_too + passing_too), max(best, score[i])
            value[node] = passing
            operations += end - one + (edges[end] - edges[one] if stage < latest else 0)
            if waits:
                added, size = added + share * best, size + share * abs(best)
    return added, size, operations


@borrowing
def _known_flow(spread: Spread, root: int, scratch: Scratch) -> Flow:
    graph, pairs = spread.graph, spread.pairs
    starts, policy, mass = pairs.shape.starts, scratch.policy, scratch.mass
    edges, target, probability = graph.edges, graph.target, graph.probability
    square, loss = pairs.uncertainty[root], graph.gap[root]
    earliest, latest, pick, operations = -1, -1, -1, 0
    if edges[root] == edges[root + 1]:
        return Flow(square, loss, earliest, latest, pick, 1)
    start = graph.stage[target[edges[root]]]
    mass[starts[start] : starts[start + 1]] = 0.0
    for edge in range(edges[root], edges[root + 1]):
        mass[target[edge]] += probability[edge]
    total, flowing = 0.0, True
    for stage in range(start, len(starts) - 1):
        if not flowing:
            break
        flowing = False
        mass[starts[stage + 1] : starts[min(stage + 2, len(starts) - 1)]] = 0.0
        for node in range(starts[stage], starts[stage + 1]):
            share, i = mass[node], policy[node]
            if share > 0:
                latest = stage
            if share > 0 and i >= 0:
                square += pairs.uncertainty[i] * share * share
                loss, flowing = loss + graph.gap[i] * share, True
                for edge in range(edges[i], edges[i + 1]):
                    mass[target[edge]] += share * probability[edge]
            elif share > 0:
                total += share
                if pick < 0:
                    earliest, pick = stage, node
        scratch.waiting[stage] = total
        operations += starts[stage + 1] - starts[stage] + 10
    return Flow(square, loss, earliest, latest, pick, operations)


@borrowing
def _fit_tangents(
    spread: Spread, root: int, given: tuple[float, float], flow: Flow, scratch: Scratch
) -> tuple[float, float, float, int]:
    """Give each triple with mass its own parabola, which holds for any t <= 2/(f aim).

    Return the known flow's N² and loss under them, the aim, and the operations.
    """
    graph, parabolas, starts = spread.graph, spread.parabolas, spread.pairs.shape.starts
    policy, mass, loose = scratch.policy, scratch.mass, scratch.loose
    (factor, relief), end = given, starts[flow.latest + 1]
    operations = _fill_loose(spread, flow, scratch)
    aim = flow.loss - relief if flow.loss > relief else spread.pairs.shape.prices[1]
    square = loss = t = 0.0
    for attempt in range(REFITS):
        aim = max(loss, aim / LOSS_FALL) if attempt else aim
        t = 2 / (factor * aim)
        alpha, square = tangent(parabolas, root, t, t)
        loss, terms = flow.loss - alpha, abs(flow.loss) + abs(graph.gap[root]) + abs(alpha)
        for node in range(end):
            i, share = policy[node], mass[node]
            if i >= 0 and share > 0:
                alpha, own = tangent(parabolas, i, t * share, t * (share + loose[node]))
                scratch.alpha[i], scratch.uncertainty[i] = alpha, own
                square, loss = square + own * share * share, loss - alpha * share
                terms, operations = terms + abs(alpha) * share, operations + TANGENT_OPERATIONS
        loss -= ROUNDING * terms
        if abs(loss - aim) <= REFIT_PART * aim:
            break
    for node in range(end):
        if policy[node] < 0 and mass[node] > 0:
            z, most = t * mass[node], t * (mass[node] + loose[node])
            for i in range(graph.first[node], graph.first[node + 1]):
                scratch.alpha[i], scratch.uncertainty[i] = tangent(parabolas, i, z, most)
                operations += TANGENT_OPERATIONS
    return square * (1 + ROUNDING), loss, max(aim, loss), operations


@borrowing
def _fill_loose(spread: Spread, flow: Flow, scratch: Scratch) -> int:
    starts, mass, loose = spread.pairs.shape.starts, scratch.mass, scratch.loose
    end, operations = starts[flow.latest + 1], 0
    loose[:end] = 0.0
    for node in range(end):
        if mass[node] > 0 and scratch.policy[node] < 0:
            begin, share = starts[spread.graph.stage[node] + 1], mass[node]
            row, later = spread.reach[node, begin:end], loose[begin:end]
            for k in range(end - begin):
                later[k] += share * row[k]
            operations += (end - begin) // (2 * ROW_SPEED)
    return operations


@borrowing
def _loose_relief(spread: Spread, flow: Flow, scratch: Scratch) -> float:
    """The most that the tangents' α can take off the loss of the waiting mass."""
    starts, first, policy = spread.pairs.shape.starts, spread.graph.first, scratch.policy
    relief = 0.0
    for stage in range(flow.earliest, flow.latest + 1 if flow.pick >= 0 else -1):
        total = largest = 0.0
        for node in range(starts[stage], starts[stage + 1]):
            if scratch.mass[node] > 0:
                alpha, most = 0.0, scratch.loose[node]
                if policy[node] >= 0:
                    alpha = max(alpha, scratch.alpha[policy[node]])
                else:
                    most += scratch.mass[node]
                    for i in range(first[node], first[node + 1]):
                        alpha = max(alpha, scratch.alpha[i])
                total, largest = total + alpha * most, max(largest, alpha if most > 0 else 0.0)
        relief += min(total, largest * scratch.waiting[stage])
    return relief * (1 + ROUNDING)


@borrowing
def _leaf_factor(spread: Spread, root: int, t: float, flow: Flow, scratch: Scratch) -> float:
    """From above, 1 over the least budget with which the known flow wins on the curves."""
    parabolas, end = spread.parabolas, spread.pairs.shape.starts[flow.latest + 1]
    low, high, cost = t / PRICE_RANGE, t * PRICE_RANGE, 0.0
    for _ in range(PRICE_STEPS):
        t = math.sqrt(low) * math.sqrt(high)
        spent, gain = best_corner(parabolas, root, t)
        terms = abs(gain) + abs(flow.loss) + abs(spread.graph.gap[root])
        for node in range(end):
            i, share = scratch.policy[node], scratch.mass[node]
            if i >= 0 and share > 0:
                own, rise = best_corner(parabolas, i, t * share)
                spent, gain, terms = spent + own, gain + share * rise, terms + share * abs(rise)
        cost = max(cost, spent * (1 - ROUNDING) + t * (flow.loss - gain - ROUNDING * terms))
        low, high = (t, high) if gain < flow.loss else (low, t)
    return 1 / cost if cost > 0 else np.inf
