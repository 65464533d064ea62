"""Leads and witnesses of the stationary class, in the form that `general` keeps them in.

A witness lists its root and the unknown triples that it plays, with their occupancies. Its laws
cannot be replayed from tilts, so it goes on to list them, in entries with no occupancy: for each
changed pair, the numbers of `descent.SHIFT`, `LEAK` and `CHANCES` stand in the place of the tilts.
"""

from functools import partial

import numpy as np

from lbopt.base.arrays import Array, entries_of_rows, pointers, row_of_entries
from lbopt.base.clock import Clock
from lbopt.base.threads import run_stoppable
from lbopt.bounding.excursions import NO_EXCURSIONS, Excursions, followed, joined
from lbopt.bounding.general.search_space import SearchSpace
from lbopt.bounding.stationary.pairs import Pairs
from lbopt.bounding.stationary.rooms import clear_rooms
from lbopt.certificates.regret import WitnessCertificate
from lbopt.regret.routing import find_routes
from lbopt.regret.stationary.descent import CHANCES, LEAK, SHIFT, descend_all
from lbopt.regret.stationary.scouting import Scouts

# One call's witnesses have about this many entries at most.
MAX_ENTRIES = 1_000_000
# Fewer leads than this are not worth a second thread.
THREADED_LEADS = 100
# Each kind of lead is sampled down to about this many leads times triples, but no fewer leads.
LEAD_WORK, FEWEST_LEADS = 50_000, 8
# With no more than this many of each kind, the search counts as a listing.
LISTED_LEADS = 30
# Otherwise the scouts find most of what the leads through one pair do, so those come this seldom.
PAIRING_ROUNDS = 4


def cheapest_stationary(
    space: SearchSpace, allocation: Array, leads: Excursions, clock: Clock
) -> tuple[tuple[Excursions, Array, Array], Array]:
    """The fields of the witnesses that descent finds from the leads, and their costs."""
    assert space.pairs is not None
    pairs, visits = space.pairs.with_gaps_of(space.raised), space.pooled(allocation)
    rooms = clear_rooms(pairs.with_gaps_of(space.unpaid))
    parts = 2 if leads.size > THREADED_LEADS else 1
    shares = [leads.select(np.arange(part, leads.size, parts)) for part in range(parts)]
    job = partial(descend_all, pairs, visits[pairs.member], rooms)
    answers = run_stoppable([partial(job, x, MAX_ENTRIES // parts) for x in shares], clock)
    sized = [(costs, np.diff(starts), *rest) for costs, starts, *rest in answers]
    costs, sizes, triples, numbers = map(np.concatenate, zip(*sized, strict=True))
    occupancy, laws, kls = numbers.T.copy()
    won = costs < np.inf
    return (Excursions(pointers(sizes[won]), triples, occupancy), laws, kls), costs[won]


class StationaryProposer:
    """Each root with optimal play after it, with every later triple, and with those of one pair;
    a path to each triple; and what the scouts find.

    Attributes:
        listed: The roots alone, if every round has all the leads. Otherwise None.
    """

    def __init__(self, pairs: Pairs, variance: Array) -> None:
        self._pairs, self.variance, self._random = pairs, variance, np.random.default_rng(0)
        self._most = max(FEWEST_LEADS, LEAD_WORK // len(pairs.pair))
        roots = np.arange(pairs.graph.n_roots)
        self._roots = Excursions(np.arange(len(roots) + 1), roots, np.ones(len(roots)))
        self._paths, self._scouts, self._rounds = _paths(pairs), Scouts(pairs), 0
        self.listed = self._roots if max(len(roots), self._paths.size) <= LISTED_LEADS else None

    def leads(self, allocation: Array, known: Excursions, *_: object) -> Excursions:
        parts = [self._some(self._roots), self._some(self._paths)]
        if self.listed is not None or self._rounds % PAIRING_ROUNDS == 0:
            parts += self._through_pairs()
        if self.listed is None:
            parts.append(self._scouts.leads(allocation, known))
        self._rounds += 1
        return joined(*parts)

    def _through_pairs(self) -> list[Excursions]:
        pairs, parts = self._pairs, []
        inner, random = np.flatnonzero((pairs.graph.node >= 0) & (pairs.pair >= 0)), self._random
        roots = self._some(self._roots).triples
        for root in roots:
            later = inner[pairs.stage[inner] > pairs.stage[root]]
            met = np.unique(pairs.pair[later])
            chosen = random.permutation(met)[: max(2, 2 * self._most // len(roots))]
            for triples in [later, *(later[pairs.pair[later] == j] for j in chosen)] * bool(
                len(met)
            ):
                ends = np.array([0, len(triples) + 1])
                parts.append(Excursions(ends, np.append(root, triples), np.ones(ends[1])))
        return parts

    def _some(self, leads: Excursions) -> Excursions:
        return leads.select(np.sort(self._random.permutation(leads.size)[: self._most]))


def _paths(pairs: Pairs) -> Excursions:
    """The cheapest path to each unknown triple that the model itself can reach."""
    graph = pairs.graph
    routes = find_routes(graph, graph.gap, np.zeros(graph.n_nodes, dtype=bool))
    ends = np.flatnonzero((graph.node >= 0) & (pairs.pair >= 0) & (routes.price < np.inf))
    columns = [ends[:: 1 + len(ends) * len(pairs.worth) // MAX_ENTRIES]]
    parent = np.append(np.append(routes.parent, -1)[graph.node], -1)
    while (columns[-1] >= 0).any():
        columns.append(parent[columns[-1]])
    table = np.column_stack(columns[::-1])
    starts, triples = pointers((table >= 0).sum(axis=1)), table[table >= 0]
    return followed(graph, starts, triples) if len(ends) else NO_EXCURSIONS


def stationary_certificate(
    space: SearchSpace, listed: Excursions, numbers: Array, weights: Array
) -> WitnessCertificate:
    """Each change is written at its pair's triple of the first stage, which has a transition."""
    assert space.pairs is not None
    pairs, laws, mdp = space.pairs, space.pairs.laws, space.question.mdp
    written = np.flatnonzero(listed.occupancy == 0)
    witness, pair = row_of_entries(listed.starts)[written], pairs.pair[listed.triples[written]]
    firsts = np.unique(witness * len(pairs.member) + pair, return_index=True)[1]
    at, witness, pair = written[firsts], witness[firsts], pair[firsts]
    starts, outcomes = entries_of_rows(laws.starts, pair)
    owner = row_of_entries(starts)
    q = numbers[at[owner] + CHANCES + outcomes - laws.starts[pair][owner]]
    states, is_atom = laws.state[outcomes], outcomes < laws.split[pair][owner]
    if len(pairs.targets):
        states[starts[1:] - 1] = numbers[at + LEAK]
    atoms, moving = int((laws.split - laws.starts[:-1]).max(initial=0)), ~is_atom & (q > 0)
    return WitnessCertificate(
        tie_tol=space.question.plan.tie_tol,
        starts=pointers(np.bincount(witness, minlength=len(weights))),
        triples=pairs.graph.flat[pairs.member[pair]] % mdp.rewards[0].size,
        weights=weights,
        rewards=q[is_atom].reshape(-1, atoms) if atoms else numbers[at + SHIFT][:, None],
        move_starts=pointers(np.bincount(owner[moving], minlength=len(pair))),
        successors=states[moving],
        probabilities=q[moving],
    )
