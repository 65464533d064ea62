"""Breed cheap excursions: disturb the cheapest so far, let them climb, and repeat.

Where mass spreads there are very many local optima, and cheap ones lie near cheap ones.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array, pointers
from lbopt.base.clock import Clock, keep_to_binding
from lbopt.base.threads import run_stoppable
from lbopt.bounding.excursions import Excursions, joined
from lbopt.bounding.general.descent import Observed
from lbopt.bounding.general.search_space import SearchSpace
from lbopt.regret.general.climb import PASSES, Seeds, climb
from lbopt.regret.routing import find_routes

# The tilts of one search, which take about a fifth of a second. Beginning a climb counts as one
# for so many of the graph's triples.
TILTS, SETTING_UP = 1_500_000, 8
# However cheap or dear they are, a search has this many climbs for each triple, or in all.
CLIMBS_PER_TRIPLE, LEAST_CLIMBS = 4, 32
# The first search may do this many times the work, so that every root gets a witness.
FIRST_SEARCH = 10
# Some climbs begin afresh, from paths, and the others come in generations. They share the work
# by their finds, each with this part at least. A find is this much too cheap.
GENERATIONS, LEAST_PART, FIND = 6, 0.15, 0.999
# This part of a generation sees the visits through noise, with this deviation of the logarithm.
# It is read from a table of this many factors for each triple.
NOISY_PART, NOISE, NOISE_TABLE = 0.4, 1.0, 8
# A parent's chance falls by e as its cost passes its root's least by this part, and by a part of
# what that least falls short.
TEMPERATURE, SHORTFALL_PART = 0.007, 0.5
# A child's chance of a bold pass, over its parent's shortfall. Near the optimum caution pays.
BOLDNESS = 2
# A root's share of the climbs goes with this power of its price, so cheap roots have some.
PRICE_POWER = 0.7
# A climb's cost is rough, so it is a lead even if it seems this much too dear.
ROUGHNESS = 1.002
# Fixed, so that the leads do not depend on the number of cores.
JOBS = 2
# Leads are told apart by a hash of their triples, and of their occupancies in this many bins.
OCCUPANCY_BINS, SCRAMBLER = 4, np.uint64(0x9E3779B97F4A7C15)


class Brood(NamedTuple):
    excursions: Excursions
    ratios: Array  # cost over demand
    levels: Array  # 0 where it is not known
    children: Array


class Breeder:
    """Its methods raise OutOfTime."""

    def __init__(self, space: SearchSpace, clock: Clock) -> None:
        self._space, self._clock, graph = space, clock, space.graph
        self._routes, self._entering = (
            find_routes(graph, graph.gap, np.zeros(graph.n_nodes, dtype=bool)),
            graph.moves().T.tocsr(),
        )
        self._random = np.random.default_rng(0)
        self._noise = np.exp(NOISE * self._random.normal(size=NOISE_TABLE * len(graph.gap)))
        self._turns = self._random.permutation(graph.n_roots)
        self._fresh_part = 0.5
        self._tilts = float(PASSES * len(graph.gap))  # of one climb, lately

    def leads(
        self, allocation: Array, known: Excursions, prices: Array, demands: Array
    ) -> Excursions:
        """Excursions that seem to cost less than their root's demand; if none is known, any.

        The `known` ones cost about their demand, and have `prices`.
        """
        space, graph = self._space, self._space.graph
        observed = space.observed(space.raised, space.pooled(allocation))
        count = min(CLIMBS_PER_TRIPLE * len(graph.gap), int(TILTS / self._tilts))
        count = max(count, LEAST_CLIMBS)
        fresh = int(self._fresh_part * count)
        litter = max(JOBS, (count - fresh) // GENERATIONS)
        if not known.size:
            fresh = min(graph.n_roots + fresh, FIRST_SEARCH * count)
        root_prices = np.bincount(known.roots, prices, graph.n_roots)
        brood = Brood(known, np.ones(known.size), np.zeros(known.size), np.zeros(known.size))
        brood, tilts = self._with_climbs(brood, observed, self._fresh(fresh), demands)
        fresh_finds = np.count_nonzero(brood.ratios < FIND)
        for _ in range(GENERATIONS):
            seeds = self._disturbed(brood, self._parents(brood, root_prices, litter))
            brood, used = self._with_climbs(brood, observed, seeds, demands)
            tilts += used
        bred_rate = (np.count_nonzero(brood.ratios < FIND) - fresh_finds) / (GENERATIONS * litter)
        part = 1 / (1 + bred_rate * fresh / (fresh_finds + 1))
        self._fresh_part = min(max(part**2, LEAST_PART), 1 - LEAST_PART)
        self._tilts = tilts / (fresh + GENERATIONS * litter) + len(graph.gap) / SETTING_UP
        rows = np.flatnonzero(brood.ratios < ROUGHNESS if known.size else brood.ratios >= 0)
        return brood.excursions.select(rows[np.argsort(brood.ratios[rows], kind="stable")])

    def _with_climbs(
        self, brood: Brood, observed: Observed, seeds: Seeds, demands: Array
    ) -> tuple[Brood, int]:
        job = partial(climb, observed, self._routes.optimal, self._noise)
        parts = np.array_split(np.arange(seeds.excursions.size), JOBS)
        ends = run_stoppable([partial(job, seeds.select(rows)) for rows in parts], self._clock)
        self._clock.keep_to()
        found = joined(*(Excursions(*end[:3]) for end in ends))
        costs, levels = (np.concatenate([end[place] for end in ends]) for place in (3, 4))
        ratios = np.where(costs >= 0, costs / demands[found.roots], np.inf)
        added = zip(brood[1:], (ratios, levels, np.zeros(found.size)), strict=True)
        excursions, columns = joined(brood.excursions, found), [np.append(*x) for x in added]
        rows = distinct(excursions)
        brood = Brood(excursions.select(rows), *(column[rows] for column in columns))
        return brood, sum(end[5] for end in ends)

    def _parents(self, brood: Brood, root_prices: Array, count: int) -> Array:
        """Rows of the brood: cheap for their root, of a dear root, and with few children."""
        roots, ratios = brood.excursions.roots, np.minimum(brood.ratios, np.finfo(float).max)
        least = np.full(len(root_prices), np.inf)
        np.minimum.at(least, roots, ratios)
        least = np.maximum(least[roots], np.finfo(float).tiny)
        shortfall = np.maximum(1 - least, 0)
        temperature = np.maximum(least, 1) * TEMPERATURE + SHORTFALL_PART * shortfall
        chances = np.exp(np.minimum(least - ratios, 0) / temperature)
        chances /= (1 + brood.children) ** 2
        prices = root_prices[roots] + root_prices.mean() * shortfall
        if not 0 < prices.max() < np.inf:
            prices = least.min() / least
        chances *= (prices / prices.max()) ** PRICE_POWER / np.bincount(roots, chances)[roots]
        rows = self._random.choice(len(roots), count, p=chances / chances.sum())
        np.add.at(brood.children, rows, 1)
        return rows

    def _disturbed(self, brood: Brood, rows: Array) -> Seeds:
        """Each parent with noise, or with another action at a node chosen by its occupancy."""
        graph, random, parents = self._space.graph, self._random, brood.excursions.select(rows)
        starts, triples, occupancy = parents
        running = np.append(0, np.cumsum(occupancy))
        drawn = random.uniform(running[starts[:-1] + 1], running[starts[1:]])
        entry = np.searchsorted(running, drawn)
        played = triples[np.clip(entry - 1, starts[:-1], starts[1:] - 1)]
        node = graph.node[played]
        first, actions = graph.first[node], np.append(np.diff(graph.first), 1)[node]
        other = first + (played - first + random.integers(1, np.maximum(actions, 2))) % actions
        noisy = (actions == 1) | (random.random(len(rows)) < NOISY_PART)
        # A root alone has no mass below it for a cautious pass to see.
        bold = (node < 0) | (random.random(len(rows)) < BOLDNESS * (1 - brood.ratios[rows]))
        offsets = random.integers(len(self._noise) - len(graph.gap), size=len(rows))
        return Seeds(
            parents,
            levels=brood.levels[rows],
            locks=np.zeros(len(rows), np.int64),
            forced=np.where(noisy, -1, other),
            noise=np.where(noisy, offsets, -1),
            boldness=np.where(bold, 1.0, 0.0),
            favour=np.zeros(len(rows)),
        )

    def _fresh(self, count: int) -> Seeds:
        """Paths to triples, each of which has its turn."""
        graph, random = self._space.graph, self._random
        while len(self._turns) < count:
            self._turns = np.append(self._turns, random.permutation(len(graph.gap)))
        targets, self._turns = self._turns[:count], self._turns[count:]
        locks = random.choice([1, PASSES], count)
        # What pays with ties is to meet one class again and again.
        fond = (locks == 1) & self._space.tied
        return Seeds(
            self._paths_to(targets),
            levels=np.zeros(count),
            locks=locks,
            forced=np.where(fond, targets, -1),
            noise=np.full(count, -1),
            boldness=np.sqrt(random.random(count)),
            favour=fond * random.uniform(0, graph.stage.max(initial=1) / 2, count),
        )

    def _paths_to(self, column: Array) -> Excursions:
        """Walk back from each triple to a root, by the cheapest parent or by any."""
        graph, entering, random = self._space.graph, self._entering, self._random
        greed, columns = random.random(len(column)), [column]
        while len(inside := np.flatnonzero((column >= 0) & (graph.node[column] >= 0))):
            keep_to_binding()
            node = graph.node[column[inside]]
            edge = random.integers(entering.indptr[node], entering.indptr[node + 1])
            cheapest = (random.random(len(node)) < greed[inside]) & (self._routes.share[node] > 0)
            column = np.full(len(column), -1)
            column[inside] = np.where(cheapest, self._routes.parent[node], entering.indices[edge])
            columns.append(column)
        table = np.column_stack(columns[::-1])
        triples = table[table >= 0]
        return Excursions(pointers((table >= 0).sum(axis=1)), triples, np.ones(len(triples)))


def distinct(leads: Excursions) -> Array:
    """The first row of each kind: the same actions, with about the same occupancy."""
    coarse = np.round(leads.occupancy * OCCUPANCY_BINS).astype(np.uint64)
    keys = (leads.triples.astype(np.uint64) + (coarse << np.uint64(32))) * SCRAMBLER
    keys = (keys ^ (keys >> np.uint64(29))) * SCRAMBLER
    return np.sort(np.unique(leads.sums(keys), return_index=True)[1])
