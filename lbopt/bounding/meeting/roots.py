"""Build what the search looks up, and run it for a root: sized up first, and then on all cores."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from lbopt.base.arrays import Array, pointers
from lbopt.base.clock import Clock
from lbopt.base.threads import core_count, run_stoppable
from lbopt.bounding.graph import Graph
from lbopt.bounding.meeting.bound import Spread
from lbopt.bounding.meeting.pairs import (
    SAFE_SCALE,
    Pairs,
    Shape,
    rounding_factor,
    table_shape,
    tabulate_pairs,
)
from lbopt.bounding.meeting.parabolas import fitted, gaussian
from lbopt.bounding.meeting.search import Finding, Task, estimate_operations, search_heaviest

# A search with this many operations is sized up first, by a sample of this many branches for each
# operation, and is then split for the threads. A hand may take more than its part.
LONG_SEARCH, SAMPLE_RATE, NARROWEST_SAMPLE, WIDEST_SAMPLE = 30_000_000, 1e-6, 30, 1500
HANDS, HAND_PART = 4, 0.35
# What curves give for nothing comes off the loss, so prices start at this part of the least gap.
LEAST_PRICE = 0.3
NOTHING = Finding(np.inf, 0, 0.0, np.zeros(1, np.int64), np.empty(0, np.int64))


def gaussian_spread(
    graph: Graph, shape: Shape, uncertainty: Array, useful: Array, clock: Clock
) -> Spread | None:
    """None if time runs out."""
    pairs = _pairs(graph, shape, uncertainty, useful, clock)
    return pairs and Spread(graph, pairs, gaussian(uncertainty), useful, np.empty((0, 0)))


def curved_spread(
    graph: Graph, reach: Array, starts: Array, corners: Array, clock: Clock
) -> Spread | None:
    """None if the table would be too large, the numbers too extreme, or time runs out."""
    if not (np.abs(corners).max() < SAFE_SCALE and (graph.gap > 0).any()):
        return None
    moved, parabolas = fitted(graph, starts, corners)
    least = graph.gap[: graph.n_roots]
    shape = table_shape(
        graph, parabolas.uncertainty, LEAST_PRICE * least[least > 0].min(initial=np.inf)
    )
    useful = np.ones(len(graph.gap), dtype=bool)
    pairs = shape and _pairs(moved, shape, parabolas.uncertainty, useful, clock)
    return pairs and Spread(moved, pairs, parabolas, useful, reach)


def _pairs(
    graph: Graph, shape: Shape, uncertainty: Array, useful: Array, clock: Clock
) -> Pairs | None:
    padding = rounding_factor(graph)
    raised = uncertainty * padding
    (table,) = run_stoppable([partial(tabulate_pairs, graph, shape, raised, useful)], clock)
    return None if clock.expired else Pairs(shape, raised, padding, table)


def search_root(
    spread: Spread, root: int, task: Task, stop: Array, needing: float = 1.0
) -> Finding:
    """A long search is not begun unless it seems to need at most this part of its operations."""
    if task.operations < LONG_SEARCH:
        return search_heaviest(spread, root, task, stop)
    allowed = needing * task.operations
    needed, spent = size_up(spread, root, allowed, stop)
    if needed > allowed:
        return NOTHING._replace(operations=spent, covered=allowed / needed)
    finding = search_in_hands(spread, root, task, stop)
    return finding._replace(operations=spent + finding.operations)


def size_up(spread: Spread, root: int, about: float, stop: Array) -> tuple[float, int]:
    """A guess at the operations of a search of about this size, and those that guessing took."""
    width = min(WIDEST_SAMPLE, NARROWEST_SAMPLE + int(SAMPLE_RATE * about))
    return estimate_operations(spread, root, width, stop)


def search_in_hands(spread: Spread, root: int, task: Task, stop: Array) -> Finding:
    task = task._replace(operations=int(HAND_PART * task.operations), hands=HANDS)
    with ThreadPoolExecutor(min(core_count(), HANDS)) as threads:
        hands = threads.map(
            lambda hand: search_heaviest(spread, root, task._replace(hand=hand), stop), range(HANDS)
        )
        factors, operations, covered, starts, triples = zip(*hands, strict=True)
    ends = pointers(np.concatenate([np.diff(own) for own in starts]))
    return Finding(max(factors), sum(operations), min(covered), ends, np.concatenate(triples))
