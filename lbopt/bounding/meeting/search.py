"""Branch and bound over a root's actions, deciding the heaviest node of any stage first."""

from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.compiling.types import Flags, Ints
from lbopt.base.kernel import borrowing, kernel
from lbopt.bounding.meeting.bound import (
    Bound,
    Scratch,
    Spread,
    best_score,
    bound_branch,
    scratch_for,
)
from lbopt.bounding.meeting.pairs import PADDING

# Branches that are this part of the tree are dealt out among the searches that share it.
DEALT_PART = 2e-4
# A rising factor passes a violation by this part of its excess, and by rounding at least.
OVERSHOOT, LEAST_RISE = 0.1, 1e-9
GOLDEN = (5**0.5 - 1) / 2


class Task(NamedTuple):
    """A root holds if the searches for every hand from 0 to `hands` - 1 say so."""

    operations: int  # the most to spend
    rising: bool = False  # whether to go on past a violation, and prove N² <= factor Γ²
    leaves: int = 0  # otherwise, how many violations to list and go on past
    hand: int = 0
    hands: int = 1


class Finding(NamedTuple):
    """If the factor has not risen, the excursions that are listed are left out of its proof."""

    factor: float  # for which N² <= factor Γ² is proved, or infinity
    operations: int
    covered: float  # the part of the tree
    starts: Ints  # of the violating excursions that were met
    triples: Ints


@kernel
def search_heaviest(spread: Spread, root: int, task: Task, stop: Flags) -> Finding:
    graph, scratch = spread.graph, scratch_for(spread, root)
    nodes, triples = len(graph.stage), len(graph.gap)
    policy, dealt, factor, starts, found = scratch.policy, 0, 1.0, [0], [0][:0]
    # An open branch has a positive bound. Each branch at depth d is part[d] of the tree.
    bounds, decided, part = np.zeros(triples), np.empty(nodes + 1, np.int64), np.ones(nodes + 2)
    depth, operations, covered, reliefs = 0, triples, 0.0, np.zeros(nodes + 2)
    for _ in range(task.operations):
        if stop[0] or operations > task.operations:
            break
        mine = True
        if depth and part[depth] <= DEALT_PART < part[depth - 1]:
            mine, dealt = dealt % task.hands == task.hand, dealt + 1
        # The hands must count the same branches, so above the dealt ones no factor rises.
        used = 1.0 if task.hands > 1 and part[depth] > DEALT_PART else factor
        bound = Bound(0.0, 0.0, -1, 0, 0.0)
        if mine:
            bound = bound_branch(spread, root, used, reliefs[depth], scratch)
        excess, size, node, cost, reliefs[depth + 1] = bound
        operations += cost
        if node < 0 and excess > 0:
            excess -= (factor - used) * size
        if excess > 0 and node < 0:
            found.append(root)
            for n in range(nodes):
                if policy[n] >= 0:
                    found.append(policy[n])
            starts.append(len(found))
            if task.rising:
                # What was discarded holds with a larger factor too.
                ratio = factor + excess / size
                factor = ratio * (1 + LEAST_RISE) + OVERSHOOT * (ratio - 1)
            if not (factor < np.inf if task.rising else len(starts) - 1 <= task.leaves):
                break
        count = _branch(spread, scratch, bound, bounds) if excess > 0 and node >= 0 else 0
        if count:
            depth += 1
            decided[depth], part[depth] = node, part[depth - 1] / count
        else:
            covered += part[depth]
        # Take the most promising open branch, backing up as far as needed.
        while depth:
            node = decided[depth]
            pick = graph.first[node]
            for i in range(pick + 1, graph.first[node + 1]):
                if bounds[i] > bounds[pick]:
                    pick = i
            if bounds[pick] > 0:
                policy[node], bounds[pick] = pick, 0.0
                break
            policy[node] = -1
            depth -= 1
        if not depth:
            return Finding(factor, operations, 1.0, np.array(starts), np.array(found))
    return Finding(np.inf, operations, covered, np.array(starts), np.array(found))


@kernel
def estimate_operations(spread: Spread, root: int, width: int, stop: Flags) -> tuple[float, int]:
    """Guess a whole search's operations from `width` branches at each depth, and count its own."""
    graph = spread.graph
    scratch, bounds = scratch_for(spread, root), np.zeros(len(graph.gap))
    paths = np.zeros((1, 0), np.int64)  # each branch's triples
    weight, estimate, operations, relief = 1.0, 0.0, len(graph.gap), 0.0
    for depth in range(len(graph.stage) + 1):
        children = [(0, 0)][:0]
        for b in range(len(paths)):
            scratch.policy[:] = -1
            for d in range(depth):
                scratch.policy[graph.node[paths[b, d]]] = paths[b, d]
            bound = bound_branch(spread, root, 1.0, relief, scratch)
            excess, _, node, cost, relief = bound
            estimate, operations = estimate + weight * cost, operations + cost
            if excess > 0 and node >= 0:
                _branch(spread, scratch, bound, bounds)
                for i in range(graph.first[node], graph.first[node + 1]):
                    if bounds[i] > 0:
                        children.append((b, i))
        if stop[0] or not len(children):
            break
        kept = min(width, len(children))
        stride, longer = len(children) / kept, np.empty((kept, depth + 1), np.int64)
        for k in range(kept):
            # One of each stretch, at a place that does not fall into step with the actions.
            b, i = children[int((k + (k + depth) * GOLDEN % 1) * stride)]
            for d in range(depth):
                longer[k, d] = paths[b, d]
            longer[k, depth] = i
        paths, weight = longer, weight * stride
    return estimate, operations


@borrowing
def _branch(spread: Spread, scratch: Scratch, bound: Bound, bounds: Array) -> int:
    """Write the bound with each action of its node held fixed, and count those above 0."""
    graph, useful, (excess, size, node, _, _) = spread.graph, spread.useful, bound
    best, count = best_score(spread, scratch, node), 0
    for i in range(graph.first[node], graph.first[node + 1]):
        lost = scratch.mass[node] * (best - scratch.score[i])
        rounding = PADDING * len(graph.stage) * (size + lost)
        bounds[i] = excess - lost + rounding if useful[i] else 0.0
        bounds[i] = bounds[i] if bounds[i] == bounds[i] else np.inf
        count += bounds[i] > 0
    return count
