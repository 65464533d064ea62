"""Decide a root exactly, by branching on the actions and the rises of the nodes below it.

The bound is that of `general.boxes`, with one tilt for each pair, against the mean of its
successors' values over the stages, weighted by the multipliers μ. A node whose action is not yet
decided has μ = 0, and counts at the top of its box.
"""

from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.compiling.types import Flags, Floats, Floats2, Ints
from lbopt.base.kernel import borrowing, inner, kernel
from lbopt.bounding.general.tilts import SATURATED, squared
from lbopt.bounding.outcomes import HOLDS, UNDECIDED, VIOLATED
from lbopt.bounding.stationary.induction import (
    aim_pair,
    induce,
    is_new,
    nodes_below,
    onward,
    own_gain,
    send,
    tilt_pair,
)
from lbopt.bounding.stationary.pairs import Pairs
from lbopt.bounding.stationary.passes import (
    TILTS_PER_STEP,
    Relaxation,
    Terms,
    best_target,
    relaxation_for,
    rise_of,
    whole_box,
)

# Past these sizes no proof would end in time: each successor doubles the vertices of a box.
MAX_DECIDED, MAX_SUCCESSORS, MAX_BOXES = 24, 8, 300
# The rounding of the sums in a bound, relative to their terms. It counts against the proof.
SUM_ROUNDING = 1e-13
# The rows of a box. It has a column for each node, and a last one for the root.
LOW, HIGH, NU, TRIPLE = 0, 1, 2, 3

# The rest steers the ascent, as in `general.boxes`, and affects speed only.
ASCENT_STEPS, NEWTON_SWEEPS, REWEIGHTINGS = 40, 4, 2
SETBACK, RETREAT = 1e-6, 0.7
LEAST_GAIN, LEAST_GAIN_PART, AMPLE = 1e-7, 1e-2, 2.0
# A bound far below 1 may gain little in its first steps, while its multipliers grow.
WARMING_STEPS = 8
# The root keeps a multiplier, so that its inflow shows which node to decide.
LEAST_MULTIPLIER = 1e-9
NEAR_MISS, LEAST_STIFFNESS = 1e-3, 0.1


class Search(NamedTuple):
    """The arrays that the boxes of one root share."""

    work: Relaxation
    triples: Ints  # the root, then those of the decided nodes
    mu: Floats  # for each of them
    centre: Floats  # per node: the rise at which the tilts are taken
    radius: Floats  # per node: half its box, or 0 if it is undecided
    inflow: Floats  # per node: of μ
    blame: Floats  # per node: its part of the bound's error
    tilted: Floats2  # per pair: the rows below
    values: Floats  # per successor


WEIGHT, GAIN, WORTH, GIVE = 0, 1, 2, 3  # Σ μ; the mean gain; Σ μ gain less the cost; d gain / d Σ μ


@kernel
def decide_by_boxes(
    pairs: Pairs, visits: Floats, limits: Floats2, root: int, max_steps: int, stop: Flags
) -> tuple[int, bool, Array]:
    """The outcome, whether more steps could change it, and the multipliers that stood in the way.

    `limits` has the least and the most rise of each node.
    """
    graph, columns = pairs.graph, limits.shape[1]
    work, spare = relaxation_for(pairs, visits, nodes_below(pairs, root)), np.zeros((4, columns))
    search = Search(
        work,
        np.zeros(MAX_DECIDED + 1, np.int64),
        np.zeros(MAX_DECIDED + 1),
        spare[0],
        spare[1],
        spare[2],
        spare[3],
        np.zeros((4, len(visits))),
        np.zeros(pairs.worth.shape[1]),
    )
    boxes, top, outcome = np.empty((MAX_BOXES, 4, columns)), 0, UNDECIDED
    for n in range(columns):
        boxes[0, LOW, n], boxes[0, HIGH, n] = limits[0, n], limits[1, n]
        boxes[0, NU, n], boxes[0, TRIPLE, n] = 0.0, -1.0
    hopeful, size = True, 0
    while not stop[0] and work.tilts[0] // TILTS_PER_STEP <= max_steps:
        box = boxes[top]
        if _tighten(pairs, work, root, box):
            size = _lay_out(search, root, box)
            outcome = _bound_box(pairs, search, size, box)
        else:
            outcome = HOLDS
        if outcome == VIOLATED or (outcome == HOLDS and top == 0):
            break
        if outcome == HOLDS:
            top, outcome = top - 1, UNDECIDED
            continue
        node = int(np.argmax(search.blame[:-1])) if columns > 1 else -1
        decided = box[TRIPLE, node] >= 0
        parts = 2 if decided or node < 0 else graph.first[node + 1] - graph.first[node]
        too_large = top + parts > MAX_BOXES or (size > MAX_DECIDED and not decided)
        if node < 0 or not search.blame[node] > 0 or too_large:
            hopeful = False
            break
        for part in range(1, parts):
            for row in range(4):
                for n in range(columns):
                    boxes[top + part, row, n] = box[row, n]
        if decided:
            box[LOW, node] = boxes[top + 1, HIGH, node] = search.centre[node]
        for part in range(0 if decided else parts):
            boxes[top + part, TRIPLE, node] = graph.first[node] + part
        top += parts - 1
    work.occupancy[:] = 0.0
    for k in range(size):
        work.occupancy[search.triples[k]] = search.mu[k] / max(search.mu[0], 1e-300)
    return outcome, hopeful, work.occupancy


@inner
def _tighten(pairs: Pairs, work: Relaxation, root: int, box: Array) -> bool:
    """Lower the box's upper ends to what each triple can reach alone. False if it is empty."""
    graph, rise, stage, target = pairs.graph, work.other.rise, -1, -1
    budgets, terms = whole_box(pairs, 0), Terms(0.0, 1.0, -1, 0.0)
    work.tilts[0] += 1 + len(work.below) // 4
    for at in range(len(work.below) - 1, -1, -1):
        node, most = work.below[at], -np.inf
        if graph.stage[node] != stage:
            stage = graph.stage[node]
            target = best_target(pairs, stage, rise)
        for i in range(graph.first[node], graph.first[node + 1]):
            if box[TRIPLE, node] < 0 or box[TRIPLE, node] == i:
                most = max(most, rise_of(pairs, work, i, target, budgets, terms, most))
        if most < box[LOW, node]:
            return False
        rise[node] = box[HIGH, node] = min(box[HIGH, node], most)
    target = best_target(pairs, pairs.stage[root], rise)
    return rise_of(pairs, work, root, target, budgets, terms, 0.0) > 0


@inner
def _lay_out(search: Search, root: int, box: Array) -> int:
    search.triples[0], size = root, 1
    for node in search.work.below:
        search.centre[node], search.radius[node] = box[HIGH, node], 0.0
        if box[TRIPLE, node] >= 0:
            search.triples[size], size = int(box[TRIPLE, node]), size + 1
            search.centre[node] = (box[LOW, node] + box[HIGH, node]) / 2
            search.radius[node] = (box[HIGH, node] - box[LOW, node]) / 2
    return size


@inner
def _pool(pairs: Pairs, search: Search, size: int, j: int, worth: float, at: Array) -> None:
    """Each successor's mean, over the decided triples of pair j, of `worth` V* plus `at`."""
    search.values[:] = 0.0
    for k in range(size):
        i = search.triples[k]
        if pairs.pair[i] == j:
            share, stage = search.mu[k] / search.tilted[WEIGHT, j], pairs.stage[i]
            for s in range(len(search.values)):
                value = worth * pairs.worth[stage, s] + at[pairs.nodes[stage, s]]
                search.values[s] += share * value


@borrowing
def _tilted(search: Search, j: int) -> tuple[float, float, float]:
    """Tilt pair j by its Σ μ. Return its gain, Σ μ gain less its cost, and d gain / d Σ μ."""
    visits, weight = search.work.visits[j], search.tilted[WEIGHT, j]
    search.work.tilts[0] += 1
    gain, kl, slope = tilt_pair(search.work.other, j, weight / visits if visits > 0 else SATURATED)
    if visits == 0:
        return gain, weight * gain, 0.0
    return gain, weight * gain - visits * kl if kl < np.inf else np.inf, slope / visits


@inner
def _evaluate(pairs: Pairs, search: Search, size: int, box: Array) -> tuple[float, float, float]:
    """The bound before its curvature, its rounding, and the cost of the tilts.

    μ is ν plus the inflow of μ under the last tilts. What the new ones change is charged for.
    """
    graph, other, tilted = pairs.graph, search.work.other, search.tilted
    triples, mu, inflow, centre = search.triples, search.mu, search.inflow, search.centre
    for _ in range(REWEIGHTINGS):
        inflow[:], tilted[:] = 0.0, 0.0
        for k in range(size):
            node = graph.node[triples[k]]
            mu[k] = box[NU, node] + (inflow[node] if k else 0.0)
            send(pairs, other, triples[k], mu[k], inflow)
            if pairs.pair[triples[k]] >= 0:
                tilted[WEIGHT, pairs.pair[triples[k]]] += mu[k]
        for j in range(tilted.shape[1]):
            other.tau[j] = 0.0
            if tilted[WEIGHT, j] > 0:
                _pool(pairs, search, size, j, 1.0, centre)
                aim_pair(pairs, other.laws, j, search.values)
                tilted[GAIN, j], tilted[WORTH, j], tilted[GIVE, j] = _tilted(search, j)
    value = noise = cost = 0.0
    for j in range(tilted.shape[1]):
        gained = tilted[WEIGHT, j] * tilted[GAIN, j]
        value, cost = value - tilted[WORTH, j], cost + gained - tilted[WORTH, j]
        noise += gained
    inflow[:] = 0.0
    for k in range(size):
        i, node = triples[k], graph.node[triples[k]]
        later = onward(graph, i, centre)
        value += mu[k] * (graph.gap[i] + centre[node] - later)
        value -= abs(mu[k] - inflow[node]) * search.radius[node]
        noise += mu[k] * (abs(graph.gap[i]) + abs(centre[node]) + abs(later) + search.radius[node])
        send(pairs, other, i, mu[k], inflow)
    search.work.tilts[0] += size + len(inflow) // 16
    return value, SUM_ROUNDING * noise, cost


@inner
def _bound_box(pairs: Pairs, search: Search, size: int, box: Array) -> int:
    """Ascend in the multipliers ν of x >= the box's lower ends. On failure, fill in `blame`."""
    graph, work, root = pairs.graph, search.work, search.triples[0]
    gap, best, best_nu, value = graph.gap[root], -np.inf, np.zeros(size), 0.0
    work.other.tau[:] = 0.0
    for attempt in range(ASCENT_STEPS):
        box[NU, -1] = max(box[NU, -1], LEAST_MULTIPLIER / gap)
        value, noise, cost = _evaluate(pairs, search, size, box)
        if 1 <= value < np.inf and value - noise - _curvature(pairs, search, size) >= 1:
            return HOLDS
        if not best - SETBACK < value < np.inf:
            for k in range(size):
                node = graph.node[search.triples[k]]
                box[NU, node] = RETREAT * best_nu[k] + (1 - RETREAT) * box[NU, node]
            best -= SETBACK * attempt
            continue
        if cost < 1 and search.mu[0] > 0:
            excess, spare = induce(pairs, work.other, root, work.below), 0.0
            for j in range(len(work.visits)):
                spare += squared(search.tilted[WEIGHT, j]) * search.tilted[GIVE, j]
            # A near miss counts only if a stronger tilt would close it: laws saturate.
            near = excess > -min(spare / search.mu[0] / 4, NEAR_MISS * gap)
            if near and cost - 2 * search.mu[0] * min(excess, 0.0) < 1:
                return VIOLATED
        settled, best = value < best + LEAST_GAIN + LEAST_GAIN_PART * abs(value - 1), value
        if (settled and (value > 0.5 or attempt > WARMING_STEPS)) or value > AMPLE:
            break
        for k in range(size):
            best_nu[k] = box[NU, graph.node[search.triples[k]]]
        _step(pairs, search, size, box)
    _blame(pairs, search, size, box, value)
    return UNDECIDED


@inner
def _step(pairs: Pairs, search: Search, size: int, box: Array) -> None:
    """A projected Newton step, as if each pair's law could move only along its present change."""
    graph, other, tilted, count = pairs.graph, search.work.other, search.tilted, size
    rise, reach, mass = search.centre.copy(), np.zeros((size, size)), np.zeros(len(search.centre))
    short, step, leader = np.empty(size), np.zeros(size), np.arange(size)
    gap = graph.gap[search.triples[0]]
    for k in range(size - 1, -1, -1):
        i, node = search.triples[k], graph.node[search.triples[k]]
        j, gain = pairs.pair[i], own_gain(pairs, other, i, rise)
        x = gain + onward(graph, i, rise) - graph.gap[i]
        short[k] = box[LOW, node] - x
        if k:
            rise[node] = x
        for first in range(k, -1, -1):
            leader[k] = first if pairs.pair[search.triples[first]] == j else leader[k]
        if j >= 0:
            part = min(max(gain / tilted[GAIN, j], -3.0), 3.0) if tilted[GAIN, j] > 0 else 1.0
            reach[k, leader[k]] = part
        send(pairs, other, i, 1.0, mass)
        for below in range(k + 1, size):
            for c in range(count):
                reach[k, c] += mass[graph.node[search.triples[below]]] * reach[below, c]
        mass[:] = 0.0
    give = np.zeros(size)
    for c in range(count):
        j = pairs.pair[search.triples[c]]
        if j >= 0 and tilted[WEIGHT, j] > 0:
            give[c] = tilted[GIVE, j]
        elif j >= 0 and search.work.visits[j] > 0:
            give[c] = tilt_pair(other, j, 0.0)[2] / search.work.visits[j]
    for _ in range(NEWTON_SWEEPS):
        for k in range(size):
            node = graph.node[search.triples[k]]
            left, stiffness = short[k], squared(LEAST_STIFFNESS * gap) + 1e-300
            for c in range(count):
                left -= reach[k, c] * give[c] * step[c]
                stiffness += squared(reach[k, c]) * give[c]
            stride = search.mu[k] + 1 / max(abs(short[k]), NEAR_MISS * gap, 1e-300)
            change = max(min(left / stiffness, stride / 2), -box[NU, node])
            box[NU, node] += change
            for c in range(count):
                step[c] += reach[k, c] * change


@inner
def _blame(pairs: Pairs, search: Search, size: int, box: Array, value: float) -> None:
    """Split where the curvature is to blame. Short of 1 even without it, decide an action."""
    error = _curvature(pairs, search, size)
    for node in search.work.below:
        width = box[HIGH, node] - box[LOW, node]
        if box[TRIPLE, node] >= 0:
            search.blame[node] = min(search.blame[node], 1e100) + 1e-200 * width
        elif search.inflow[node] > 0 and width > 0 and value < 1 + error / 10:
            search.blame[node] = 1e200 * min(search.inflow[node] * width, 1e100)
    if error == np.inf and value >= 1:
        search.blame[:] = 0.0


@inner
def _curvature(pairs: Pairs, search: Search, size: int) -> float:
    """How far the tilts can lie above their tangent planes, and which rises are to blame."""
    total = 0.0
    search.blame[:] = 0.0
    for j in range(len(search.work.visits)):
        if search.tilted[WEIGHT, j] > 0:
            total += _pair_curvature(pairs, search, size, j)
    return total


@inner
def _pair_curvature(pairs: Pairs, search: Search, size: int, j: int) -> float:
    """The worst vertex of the box of pooled values. A new successor to which the tangent gives
    no mass can only add to the error as its value grows, so it stays at its top.
    """
    other, weight = search.work.other, search.tilted[WEIGHT, j]
    laws, first, last = other.laws, other.laws.split[j], other.laws.starts[j + 1]
    _pool(pairs, search, size, j, 0.0, search.radius)
    radius = search.values.copy()
    _pool(pairs, search, size, j, 1.0, search.centre)
    middle, rival, rival_top = search.values, -1, -np.inf
    leaks = len(pairs.targets) > 0 and other.q[last - 1] > 0
    for state in pairs.targets:
        top = middle[state] + radius[state]
        taken = leaks and state == laws.state[last - 1]
        if top > rival_top and not taken and is_new(laws, j, state):
            rival, rival_top = state, top
    wide, count, tangent = np.empty(MAX_SUCCESSORS, np.int64), 0, other.q[first:last].copy()
    for k in range(first, last):
        if radius[laws.state[k]] > 0 and (laws.probability[k] > 0 or leaks):
            if count == MAX_SUCCESSORS:
                return np.inf
            wide[count], count = k, count + 1
    worst, parts = 0.0, np.zeros(len(radius))
    for vertex in range(1 << count if count or (rival >= 0 and radius[rival] > 0) else 0):
        plane = search.tilted[WORTH, j]
        for k in range(first, last):
            laws.value[k] = middle[laws.state[k]]
        for c in range(count):
            k = wide[c]
            offset = radius[laws.state[k]] if vertex >> c & 1 else -radius[laws.state[k]]
            laws.value[k] += offset
            plane += weight * (tangent[k - first] - laws.probability[k]) * offset
        if len(pairs.targets):
            own = laws.value[last - 1] if leaks else laws.value[first]
            laws.value[last - 1] = max(own, rival_top)
        excess = _tilted(search, j)[1] - plane
        if not excess <= worst:
            worst, parts[:] = excess if excess == excess else np.inf, 0.0
            for k in range(first, last):
                parts[laws.state[k]] += abs(other.q[k] - tangent[k - first])
            if rival >= 0 and laws.value[last - 1] == rival_top:
                parts[rival] += other.q[last - 1]
                parts[laws.state[last - 1]] += tangent[last - 1 - first]
    for k in range(size):
        if pairs.pair[search.triples[k]] == j:
            for state in range(len(parts)):
                node = pairs.nodes[pairs.stage[search.triples[k]], state]
                search.blame[node] += search.mu[k] * parts[state] * search.radius[node]
    aim_pair(pairs, laws, j, middle)
    _tilted(search, j)
    return worst * (1 + SUM_ROUNDING)
