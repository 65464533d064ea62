"""Look for excursions whose Gaussian constraints are broken. Finding none proves nothing."""

import itertools

import numpy as np

from lbopt.base.arrays import Array, pointers
from lbopt.base.clock import in_time
from lbopt.base.compiling.types import Floats, Ints
from lbopt.base.kernel import kernel
from lbopt.bounding.excursions import Excursions, followed, joined, trace
from lbopt.bounding.graph import Graph
from lbopt.regret.flows import Flows

# Triples that one call may pass over, and entries that it may return.
MAX_VISITS, MAX_ENTRIES = 30_000_000, 4_000_000
# A small graph may close before its loops are compiled, so its searches can start short and grow.
SMALL_GRAPH, FIRST_VISITS, VISITS_GROWTH = 300, 50_000, 1.05
# The work of passing over one triple.
VISIT_WORK = 1e-8
# A climb rarely gains after this many passes.
SWEEPS = 5


def cheapest_paths(flows: Flows) -> Excursions:
    """For each triple, the path that delivers flow to it most cheaply."""
    graph = flows.graph
    stride = 1 + len(graph.gap) * flows.longest // (4 * MAX_ENTRIES)
    column = np.arange(0, len(graph.gap), stride)
    parent = np.append(np.append(flows.routes.parent, -1)[graph.node], -1)
    columns = []
    while (column >= 0).any():
        columns.append(column)
        column = parent[column]
    return followed(graph, *_as_paths(columns))


def _as_paths(columns: list[Array]) -> tuple[Array, Array]:
    """Starts and triples, from the steps of backward walks that hold -1 once past their root."""
    table = np.column_stack(columns[::-1])
    return pointers((table >= 0).sum(axis=1)), table[table >= 0]


class LocalSearch:
    """Climbs from binding cuts, and from random paths to each triple. `work` adds up its effort."""

    def __init__(self, flows: Flows, *, start_short: bool = False) -> None:
        self._flows, self.work = flows, 0.0
        short = start_short and len(flows.graph.gap) <= SMALL_GRAPH
        self._visits = FIRST_VISITS if short else MAX_VISITS
        self._entering = flows.graph.moves().T.tocsr()
        self._random = np.random.default_rng(0)

    def violated(
        self, cuts: Excursions, prices: Array, uncertainty: Array, limits: Array
    ) -> Excursions:
        """Excursions whose ratio is above their root's limit. Cuts with high prices are seeds."""
        count = len(uncertainty)
        starts = max(4, min(2 * count, self._visits // (SWEEPS * count)))
        self._visits = min(MAX_VISITS, int(VISITS_GROWTH * self._visits))
        self.work += VISIT_WORK * SWEEPS * count * starts
        binding = np.argsort(-prices * self._random.random(len(prices)))[: starts // 2]
        paths = self._random_paths(self._random.permutation(count)[: starts - len(binding)])
        seeds = cuts.select(binding)
        graph, optimal = self._flows.graph, self._flows.routes.optimal
        found = [
            Excursions(*_climb(graph, optimal, uncertainty, limits, *begin, keep))
            for begin, keep in ((seeds[:2], False), (paths, True))
        ]
        return joined(*found)

    def around(self, leads: Excursions, uncertainty: Array, limits: Array) -> Excursions:
        """Climb from each lead, and from the lead with one of its actions changed."""
        graph = self._flows.graph
        climbs = max(2, self._visits // (4 * SWEEPS * len(uncertainty)))
        leads = leads.select(self._random.permutation(leads.size)[:climbs])
        count = climbs // leads.size
        copies = leads.select(np.repeat(np.arange(leads.size), min(count, len(leads.triples))))
        entry = self._random.integers(copies.starts[:-1], copies.starts[1:])
        entry = entry[graph.node[copies.triples[entry]] >= 0]
        node = graph.node[copies.triples[entry]]
        copies.triples[entry] = self._random.integers(graph.first[node], graph.first[node + 1])
        starts, listed, _ = joined(leads, copies)
        self.work += VISIT_WORK * SWEEPS * len(uncertainty) * (len(starts) - 1)
        optimal = self._flows.routes.optimal
        return Excursions(*_climb(graph, optimal, uncertainty, limits, starts, listed, False))

    def turned(
        self, cuts: Excursions, prices: Array, uncertainty: Array, limits: Array
    ) -> Excursions:
        """Follow binding cuts part of the way, turn off by a random action, and climb on."""
        graph, count = self._flows.graph, len(uncertainty)
        climbs = max(2, min(2 * count, self._visits // (SWEEPS * count)))
        self.work += VISIT_WORK * SWEEPS * count * climbs
        lengths = np.diff(cuts.starts)
        chances = np.cumsum(prices * (lengths - 1))
        if not (len(chances) and 0 < chances[-1] < np.inf):
            return joined()
        rows = np.searchsorted(chances, chances[-1] * self._random.random(climbs), side="right")
        seeds = cuts.select(rows[rows < cuts.size])
        turns = self._random.integers(seeds.starts[:-1] + 1, seeds.starts[1:])
        node = graph.node[seeds.triples[turns]]
        seeds.triples[turns] = self._random.integers(graph.first[node], graph.first[node + 1])
        kept = np.arange(len(seeds.triples)) <= np.repeat(turns, np.diff(seeds.starts))
        begin = pointers(turns + 1 - seeds.starts[:-1]), seeds.triples[kept]
        optimal = self._flows.routes.optimal
        return Excursions(*_climb(graph, optimal, uncertainty, limits, *begin, True))

    def _random_paths(self, column: Array) -> tuple[Array, Array]:
        """Walk back from each triple, by the cheapest parent or by any."""
        graph, entering = self._flows.graph, self._entering
        if not graph.n_nodes:
            return _as_paths([column])
        greed = self._random.random(len(column))
        columns = []
        for _ in in_time(itertools.count()):
            if not (column >= 0).any():
                break
            columns.append(column)
            node = np.where(column < 0, -1, graph.node[column])
            edge = self._random.integers(entering.indptr[:-1][node], entering.indptr[1:][node])
            cheapest = self._random.random(len(column)) < greed
            parent = np.where(cheapest, self._flows.routes.parent[node], entering.indices[edge])
            column = np.where(node < 0, -1, parent)
        return _as_paths(columns)


@kernel
def _climb(
    graph: Graph,
    optimal: Ints,
    uncertainty: Floats,
    limits: Floats,
    starts: Ints,
    listed: Ints,
    keep_listed: bool,
) -> tuple[Array, Array, Array]:
    """Improve each listed excursion, and return those whose ratio ends above its root's limit."""
    nodes = len(graph.stage)
    room = MAX_ENTRIES + nodes + 1
    ends, triples, phi = np.zeros(len(starts), np.int64), np.empty(room, np.int64), np.empty(room)
    trial, trial_phi = np.empty(nodes + 1, np.int64), np.empty(nodes + 1)
    scratch, mass, value = np.full(nodes, -1.0), np.zeros(nodes), np.zeros(nodes)
    count = 0
    for e in range(len(starts) - 1):
        root, at = listed[starts[e]], ends[count]
        policy, locked = optimal.copy(), np.zeros(nodes, np.bool_)
        for k in range(starts[e] + 1, starts[e + 1]):
            policy[graph.node[listed[k]]] = listed[k]
            locked[graph.node[listed[k]]] = keep_listed
        best, kept, rate, bold = -1.0, 0, 0.0, True
        for _ in range(SWEEPS):
            length = trace(graph, root, policy, scratch, trial, trial_phi)
            square = loss = 0.0
            for k in range(length):
                square += uncertainty[trial[k]] * trial_phi[k] ** 2
                loss += graph.gap[trial[k]] * trial_phi[k]
            if square / loss**2 > best * (1 + 1e-9):
                best, kept, rate = square / loss**2, length, square / loss
                for k in range(length):
                    triples[at + k], phi[at + k] = trial[k], trial_phi[k]
            elif bold:
                bold = False
            else:
                break
            mass[:] = 0.0
            for k in range(1, kept):
                node = graph.node[triples[at + k]]
                mass[node], policy[node] = phi[at + k], triples[at + k]
            # Backward induction on the ratio's gradient. A cautious sweep cannot lose. A bold one
            # also counts the square that a new action would gain, so it sees unplayed triples.
            for node in range(nodes - 1, -1, -1):
                if kept == 1 or graph.stage[node] < graph.stage[graph.node[triples[at + 1]]]:
                    break
                top, current = -np.inf, policy[node]
                for i in range(graph.first[node], graph.first[node + 1]):
                    if locked[node] and i != current:
                        continue
                    onward = -rate * graph.gap[i]
                    for edge in range(graph.edges[i], graph.edges[i + 1]):
                        onward += graph.probability[edge] * value[graph.target[edge]]
                    own = uncertainty[i] * mass[node] if bold or i == current else 0.0
                    score = onward + (own / 2 if bold else own)
                    if score > top:
                        top, policy[node], value[node] = score, i, onward + own
        if best > limits[root]:
            count += 1
            ends[count] = at + kept
            if ends[count] > MAX_ENTRIES:
                break
    return ends[: count + 1], triples[: ends[count]].copy(), phi[: ends[count]].copy()
