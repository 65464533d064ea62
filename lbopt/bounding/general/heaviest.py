"""Branch and bound over a root's actions, the heaviest open node first, whatever its stage.

The decided nodes carry a known flow φ. What enters an open node is *loose*: at most R of it can
reach a given node. With ψ(x) = max (x gain - spent) over a triple's curve, and any t, the root's
excess is at most (1 + Σ ψ(tφ) - tΓ)/t. ψ is convex, so a chord over [φ, φ + R] bounds what loose
mass adds, and one backward pass maximises that. The error is second order in the loose mass, so
this search does well where mass spreads thinly at little loss.
"""

import math
from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.compiling.types import Flags, Floats, Floats2, Ints
from lbopt.base.kernel import borrowing, kernel
from lbopt.bounding.general.rise_limits import CELLS
from lbopt.bounding.general.tables import FLATTEST, MOST_ENTRIES, SUM_ROUNDING, Tables
from lbopt.bounding.graph import Graph

# The known flow is left at least this part of the budget, when t is chosen.
LEAST_SHARE = 0.1
# Any t gives a true bound, so it is sought only roughly, by factors that grow and then bisect.
# It gets more steps where the known flow has the whole budget, as at a leaf.
PRICE_STEPS, PRICE_ACCURACY, FIRST_FACTOR, LAST_FACTOR = 7, 1e-3, 1.1, 30.0


class State(NamedTuple):
    """The search's scratch. The first five are by node."""

    policy: Ints  # -1 at an open node
    mass: Floats  # the known flow into it
    loose: Floats  # the most loose mass that can reach it, beyond that
    value: Floats  # of one unit of loose mass
    order: Ints  # the nodes with a known flow, in stage order
    corner: Ints  # for each triple, where ψ was last attained with the known flow
    far_corner: Ints  # and with the loose mass too


@borrowing
def _attained(tables: Tables, i: int, x: float, cache: Array) -> int:
    """The corner of triple i's curve at which x gain - spent is greatest."""
    corners, at = tables.corners, cache[i]
    while at + 1 < tables.starts[i + 1] and (
        x * (corners[at + 1, 1] - corners[at, 1]) > corners[at + 1, 0] - corners[at, 0]
    ):
        at += 1
    while at > tables.starts[i] and (
        x * (corners[at, 1] - corners[at - 1, 1]) < corners[at, 0] - corners[at - 1, 0]
    ):
        at -= 1
    cache[i] = at
    return at


@borrowing
def _follow(graph: Graph, root: int, state: State) -> tuple[int, float]:
    """Fill in the known flow. Return the number of nodes that it enters, and the loose mass."""
    policy, mass, order = state.policy, state.mass, state.order
    for node in range(len(mass)):
        mass[node] = 0.0
    for edge in range(graph.edges[root], graph.edges[root + 1]):
        mass[graph.target[edge]] += graph.probability[edge]
    count, loose = 0, 0.0
    for node in range(len(mass)):
        if mass[node] > 0:
            order[count], count, i = node, count + 1, policy[node]
            if i < 0:
                loose += mass[node]
                continue
            for edge in range(graph.edges[i], graph.edges[i + 1]):
                mass[graph.target[edge]] += mass[node] * graph.probability[edge]
    return count, loose


@borrowing
def _price(
    graph: Graph, tables: Tables, root: int, state: State, count: int, t: float, share: float
) -> float:
    """About the t at which the known flow spends this share of the budget."""
    low, high, factor, most = 0.0, np.inf, FIRST_FACTOR, FLATTEST / graph.gap[root]
    for step in range(PRICE_STEPS * (4 if share == 1 else 1)):
        spent = tables.corners[_attained(tables, root, t, state.corner), 0]
        for d in range(count):
            node = state.order[d]
            i = state.policy[node]
            if i >= 0:
                spent += tables.corners[_attained(tables, i, t * state.mass[node], state.corner), 0]
        low, high = (t, high) if spent < share else (low, t)
        if high < low * (1 + PRICE_ACCURACY) or low >= most:
            break
        factor = min(factor * factor, LAST_FACTOR) if step else factor
        t = t * factor if high == np.inf else t / factor if low == 0 else math.sqrt(low * high)
        t = min(t, most)
    return low if low > 0 else t


@borrowing
def _bound(
    graph: Graph, tables: Tables, reach: Array, root: int, state: State, count: int, t: float
) -> float:
    """1 + Σ ψ - tΓ from above. The root holds on this branch if that is at most 0."""
    policy, mass, loose, value, order, corner, far_corner = state
    corners, nodes, earliest = tables.corners, len(mass), len(mass)
    for node in range(nodes):
        loose[node] = value[node] = 0.0
    at = _attained(tables, root, t, corner)
    gain, loss = 1 + t * corners[at, 1] - corners[at, 0], t * graph.gap[root]
    for d in range(count):
        node = order[d]
        i = policy[node]
        if i >= 0:
            at = _attained(tables, i, t * mass[node], corner)
            gain += t * mass[node] * corners[at, 1] - corners[at, 0]
            loss += t * mass[node] * graph.gap[i]
            continue
        earliest = min(earliest, node)
        for later in range(node + 1, nodes):
            loose[later] += mass[node] * reach[node, later]
    for node in range(nodes - 1, earliest - 1, -1):
        known, extra, is_open = mass[node], loose[node], policy[node] < 0
        if not (extra > 0 or (is_open and known > 0)):
            continue
        first = graph.first[node] if is_open else policy[node]
        passing = entering = -np.inf
        for i in range(first, graph.first[node + 1] if is_open else first + 1):
            onward = -t * graph.gap[i]
            for edge in range(graph.edges[i], graph.edges[i + 1]):
                onward += graph.probability[edge] * value[graph.target[edge]]
            near = _attained(tables, i, t * known, corner) if known > 0 else tables.starts[i]
            far = _attained(tables, i, t * (known + extra), far_corner)
            chord = t * corners[far, 1]
            if extra > 0:
                # What the far corner loses at the known mass, which rounding must not enlarge.
                lost = corners[far, 0] - corners[near, 0]
                lost -= t * known * (corners[far, 1] - corners[near, 1]) * (1 + SUM_ROUNDING)
                chord -= max(lost, 0.0) * (1 - SUM_ROUNDING) / extra
            if not chord + onward < np.inf:
                return np.inf
            passing = max(passing, chord + onward)
            entering = max(entering, known * (t * corners[near, 1] + onward) - corners[near, 0])
        value[node] = passing + SUM_ROUNDING * abs(passing)
        if is_open and known > 0:
            gain += entering
    return gain + SUM_ROUNDING * (abs(gain) + abs(loss)) - loss


@borrowing
def _loose_spending(graph: Graph, tables: Tables, state: State, count: int) -> float:
    """Roughly the budget that optimal play takes at the open nodes."""
    spent = 0.0
    for d in range(count):
        node = state.order[d]
        if state.policy[node] < 0:
            most = 0.0
            for i in range(graph.first[node], graph.first[node + 1]):
                most = max(most, tables.corners[state.corner[i], 0] if graph.gap[i] <= 0 else 0.0)
            spent += most
    return spent


@kernel
def search_heaviest(
    graph: Graph,
    tables: Tables,
    reach: Floats2,
    root: int,
    max_leaves: int,
    max_steps: int,
    stop: Flags,
) -> tuple[bool, Array, Array]:
    """Whether the search ended, and the excursions that the curves do not rule out."""
    nodes, widest = len(graph.stage), 1
    for node in range(nodes):
        widest = max(widest, graph.first[node + 1] - graph.first[node])
    state = State(
        np.full(nodes, -1),
        np.empty(nodes),
        np.empty(nodes),
        np.empty(nodes),
        np.empty(nodes, np.int64),
        tables.starts[:-1].copy(),
        tables.starts[:-1].copy(),
    )
    policy, mass, order = state.policy, state.mass, state.order
    # At each depth: the node that is split, and for each action the bound, its t and next node.
    split, bounds = np.empty(nodes + 1, np.int64), np.zeros((nodes + 1, widest))
    prices, nexts = np.empty((nodes + 1, widest)), np.empty((nodes + 1, widest), np.int64)
    starts, found = [0], [0][:0]
    depth, steps, t, node = (
        0,
        0,
        _price(graph, tables, root, state, 0, 2 / graph.gap[root], 1.0),
        -1,
    )
    while steps < max_steps and len(starts) <= max_leaves and not stop[0]:
        if len(found) > MOST_ENTRIES:
            break
        split[depth] = node
        bounds[depth, :] = 0.0
        for a in range(graph.first[node + 1] - graph.first[node] if depth else 1):
            if depth:
                policy[node] = graph.first[node] + a
            count, loose = _follow(graph, root, state)
            share = max(LEAST_SHARE, 1 - _loose_spending(graph, tables, state, count))
            own = _price(graph, tables, root, state, count, t, share)
            bound, steps = _bound(graph, tables, reach, root, state, count, own) / own, steps + 1
            if bound <= 0:
                continue
            if loose == 0:
                found.append(root)
                for d in range(count):
                    found.append(policy[order[d]])
                starts.append(len(found))
                continue
            bounds[depth, a], prices[depth, a], heaviest = bound if bound > 0 else np.inf, own, -1.0
            for other in order[:count]:
                weight = mass[other] * tables.at_node[other, CELLS]
                if policy[other] < 0 and not weight <= heaviest:
                    heaviest, nexts[depth, a] = weight, other
        # Take the most promising open branch, backing up as far as needed.
        while True:
            pick = 0
            for a in range(widest):
                pick = a if bounds[depth, a] > bounds[depth, pick] else pick
            if bounds[depth, pick] > 0:
                break
            if not depth:
                return True, np.array(starts), np.array(found)
            policy[split[depth]], depth = -1, depth - 1
        if depth:
            policy[split[depth]] = graph.first[split[depth]] + pick
        bounds[depth, pick], t, node = 0.0, prices[depth, pick], nexts[depth, pick]
        depth += 1
    return False, np.array(starts), np.array(found)
