"""Leads through pairs that no known witness changes.

A descent tilts only the pairs that its policy plays, so it never sees that another action would
pay once changed too. Here every pair gets a trial budget, and backward induction picks the policy.
Known witnesses also get another action in one state, at all stages.
"""

import numpy as np

from lbopt.base.arrays import Array, pointers
from lbopt.base.compiling.types import Floats, Ints
from lbopt.base.kernel import kernel
from lbopt.bounding.excursions import Excursions, joined
from lbopt.bounding.stationary.pairs import Pairs
from lbopt.bounding.stationary.passes import (
    MOST,
    Terms,
    follow,
    raise_nodes,
    relaxation_for,
    root_excess,
    whole_box,
)

# A round has about this many scouts times triples, up to a limit. Each follows so many roots.
SCOUT_WORK, MOST_SCOUTS, ROOTS_PER_SCOUT = 25_000, 30, 8
# The part of the pairs that get a trial budget lies in this range. The rest keep a trace of one.
FUNDED, TRACE = (0.1, 0.8), 1e-6
# A round has this many changed witnesses for each scout.
SWITCHES_PER_SCOUT = 10
# A pair with more visits is as good as known.
MOST_VISITS = 1e100


class Scouts:
    """The draws are seeded, so a run is repeatable."""

    def __init__(self, pairs: Pairs) -> None:
        self._pairs, self._random = pairs, np.random.default_rng(0)
        self._count = min(1 + SCOUT_WORK // len(pairs.pair), MOST_SCOUTS)

    def leads(self, allocation: Array, known: Excursions) -> Excursions:
        """Witnesses that play many pairs have many neighbours, so they are drawn more often."""
        pairs, random = self._pairs, self._random
        totals = np.bincount(pairs.pair + 1, allocation, len(pairs.member) + 1)[1:]
        played = [self._played(known, row) for row in range(known.size)]
        breadth = np.array([self._breadth(*entries) for entries in played])
        parents = np.empty((self._count, 0), np.int64)
        if breadth.any():
            shape = (self._count, SWITCHES_PER_SCOUT)
            parents = random.choice(known.size, shape, p=breadth / breadth.sum())
        visits = np.minimum(totals, MOST_VISITS)
        found = [self._scouted(visits, known.roots[rows]) for rows in parents]
        return joined(*found, *(self._switched(*played[row]) for row in parents.flat))

    @staticmethod
    def _played(known: Excursions, row: int) -> tuple[Array, Array]:
        own = slice(known.starts[row], known.starts[row + 1])
        met = known.occupancy[own] > 0
        return known.triples[own][met], known.occupancy[own][met]

    def _breadth(self, triples: Array, occupancy: Array) -> float:
        """The unknown pairs that it meets after its root, each counted once at most."""
        return np.minimum(np.bincount(self._pairs.pair[triples[1:]], occupancy[1:]), 1).sum()

    def _scouted(self, visits: Array, favoured: Array) -> Excursions:
        pairs, random = self._pairs, self._random
        drawn = random.integers(pairs.graph.n_roots, size=ROOTS_PER_SCOUT // 2)
        roots = np.union1d(favoured[: ROOTS_PER_SCOUT // 2], drawn)
        funded = random.random(len(visits)) < random.uniform(*FUNDED)
        budgets = funded * random.random(len(visits)) * random.random() + TRACE
        occupancies = _scout(pairs, visits, budgets, roots)
        occupancies[np.arange(len(roots)), roots] = 1.0
        rows, triples = np.nonzero((occupancies > 0) & (occupancies < np.inf))
        return Excursions(pointers(np.bincount(rows)), triples, occupancies[rows, triples])

    def _switched(self, triples: Array, occupancy: Array) -> Excursions:
        """Where it plays one of its pairs, it plays another action."""
        pairs, random, graph = self._pairs, self._random, self._pairs.graph
        weights = occupancy[1:] / occupancy[1:].sum()
        chosen = triples[1 + random.choice(len(weights), p=weights)]
        first, last = graph.first[graph.node[chosen] : graph.node[chosen] + 2]
        step = random.integers(1, max(last - first, 2))
        moved = (pairs.pair[triples] == pairs.pair[chosen]) & (graph.node[triples] >= 0)
        shift = first + (chosen - first + step) % (last - first) - chosen
        switched = np.minimum(triples + shift * moved, len(graph.node) - 1)
        switched = np.where(graph.node[switched] == graph.node[triples], switched, triples)
        return Excursions(np.array([0, len(triples)]), switched, occupancy)


@kernel
def _scout(pairs: Pairs, visits: Floats, budgets: Floats, roots: Ints) -> Array:
    """Each root's occupancy, if each visit to a pair may spend its budget anew."""
    work = relaxation_for(pairs, visits, np.arange(len(pairs.graph.stage)))
    box, occupancies = whole_box(pairs, 0), np.zeros((len(roots), len(pairs.pair)))
    terms = Terms(0.0, 1.0, -1, 0.0)
    for j in range(len(budgets)):
        box[MOST, j] = budgets[j]
    raise_nodes(pairs, work, box, terms)
    for at in range(len(roots)):
        root_excess(pairs, work, roots[at], box, terms)
        follow(pairs, work, roots[at], box)
        for i in range(len(pairs.pair)):
            occupancies[at, i] = work.occupancy[i]
    return occupancies
