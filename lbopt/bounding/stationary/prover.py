"""Decide the information constraints of each root in the stationary class."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.threads import run_stoppable
from lbopt.bounding.excursions import Excursions, joined
from lbopt.bounding.general.prover import Prover
from lbopt.bounding.outcomes import DOUBTFUL, HOLDS, NO_STEP_LIMIT, UNDECIDED, VIOLATED
from lbopt.bounding.stationary.boxes import decide_by_boxes
from lbopt.bounding.stationary.budgets import decide_by_budgets
from lbopt.bounding.stationary.pairs import Pairs
from lbopt.bounding.stationary.passes import extreme_rises
from lbopt.bounding.stationary.rooms import clear_rooms, pair_rooms

# The two searches take turns, with steps that grow by this factor from the first to the last, so
# that the verifier meets whichever proof the solver found.
FIRST_TURN, TURN_GROWTH = 200, 4
# Boxes of rises are for small graphs. Past a few nodes they get a small share of the steps, and
# past the most their stack alone is too large.
FEW_NODES, MOST_NODES, SMALL_SHARE = 30, 2_000, 1 / 8
# Long searches run this many at a time, whatever the cores, until so many have failed.
BATCH, MOST_FAILURES = 2, 2
# The search over budgets gives up on a box whose errors explain less than this part of its bound.
# With no limit on steps it holds out longer, since the verifier's boxes differ from the solver's.
HOPELESS, HOPELESS_UNLIMITED = 0.2, 0.02


class Examination(NamedTuple):
    outcomes: Array
    leads: Excursions  # to the alternatives that stood in the way
    steps: Array  # per root: about how many it took
    blames: list[Array]  # per root searched in vain: each pair's part in its failed bounds


class StationaryProver(Prover):
    """Its methods raise OutOfTime."""

    @cached_property
    def _pairs(self) -> Pairs:
        assert self._space.pairs is not None
        return self._space.pairs.with_gaps_of(self._space.lowered)

    @cached_property
    def harmless(self) -> Array:
        space = self._space
        with self._clock.binding():
            harmless = pair_rooms(self._pairs) <= 0
            doubtful = ~harmless & ~(clear_rooms(self._pairs.with_gaps_of(space.raised)) > 0)
        for root in np.flatnonzero(doubtful):
            harmless[root] = space.rooms.none_at_all(int(space.graph.flat[root]), self._clock)
        return harmless

    @cached_property
    def _doubtful(self) -> Array:
        """The roots that can win by rounding or ties at most."""
        with self._clock.binding():
            return ~(clear_rooms(self._pairs.with_gaps_of(self._space.unpaid)) > 0)

    def decide_roots(
        self, allocation: Array, roots: Array, max_steps: int
    ) -> tuple[Array, Excursions]:
        return self.examine(allocation, roots, max_steps)[:2]

    def examine(self, allocation: Array, roots: Array, max_steps: int) -> Examination:
        space, pairs, clock = self._space, self._pairs, self._clock
        steps, blames = np.zeros(len(roots), np.int64), list[Array]()
        if self.unobserved(allocation).any():
            return Examination(np.full(len(roots), VIOLATED), joined(), steps, blames)
        outcomes = np.where(self.harmless[roots], HOLDS, UNDECIDED)
        if (outcomes == HOLDS).all():
            return Examination(outcomes, joined(), steps, blames)
        visits = np.minimum(space.pooled(allocation)[pairs.member], np.finfo(float).max)
        sides = ((_mirrored(pairs), -1.0), (pairs, 1.0))
        jobs = [partial(extreme_rises, side, visits, sign) for side, sign in sides]
        (falls, _), (rises, excess) = run_stoppable(jobs, clock)
        outcomes[excess[roots] <= 0] = HOLDS
        # A gap that may be 0 or less asks for more visits than any number.
        outcomes[(outcomes != HOLDS) & ~(pairs.graph.gap[roots] > 0)] = DOUBTFUL
        hard, found = np.flatnonzero(outcomes == UNDECIDED), list[Excursions]()
        if max_steps and len(hard) and not clock.expired:
            limits = np.array([-falls, rises])
            attempts = [Attempt(pairs, visits, limits, int(r), max_steps) for r in roots[hard]]
            self._search(attempts)
            for at, attempt in zip(hard, attempts, strict=True):
                outcomes[at], steps[at] = attempt.outcome, attempt.steps
                if attempt.outcome != HOLDS:
                    found += attempt.leads.values()
                if attempt.outcome != HOLDS and not attempt.open:
                    blames.append(attempt.blame)
        outcomes[(outcomes != HOLDS) & self._doubtful[roots]] = DOUBTFUL
        space.rooms.doubtful.update(space.graph.flat[roots[outcomes == DOUBTFUL]].tolist())
        return Examination(outcomes, joined(*found), steps, blames)

    def _search(self, attempts: list["Attempt"]) -> None:
        """Every root gets the first turn. More visits for one root help the others too, so once a
        few have been searched in vain, the rest are not tried further.
        """
        run_stoppable([x.take_turn for x in attempts], self._clock)
        waiting = sorted((x for x in attempts if x.open), key=lambda x: -self._effort[x.root])
        failures = 0
        while waiting and failures < MOST_FAILURES and not self._clock.expired:
            batch, waiting = waiting[:BATCH], waiting[BATCH:]
            run_stoppable([x.finish for x in batch], self._clock)
            failures += sum(x.outcome == UNDECIDED for x in batch)
            self._effort[[x.root for x in batch]] = [x.steps for x in batch]

    @cached_property
    def _effort(self) -> Array:
        """The steps of each root's last long search. The hardest are tried first."""
        return np.zeros(self._pairs.graph.n_roots, np.int64)


class Attempt:
    """The two searches of one root. That over budgets resumes, and that over rises starts over."""

    def __init__(
        self, pairs: Pairs, visits: Array, limits: Array, root: int, max_steps: int
    ) -> None:
        self.root, self.outcome, self.steps = root, UNDECIDED, 0
        self.leads: dict[str, Excursions] = {}
        self._pairs, self._visits, self._limits, self._max_steps = pairs, visits, limits, max_steps
        self._turn, self._pending, self._blame = 0, np.empty(0), np.zeros(len(visits))
        self._by_budgets, self._by_rises = True, pairs.graph.n_nodes <= MOST_NODES

    @property
    def open(self) -> bool:
        hopeful = self._by_budgets or self._by_rises
        return self.outcome == UNDECIDED and hopeful and self._turn < self._max_steps

    @property
    def blame(self) -> Array:
        return self._blame / (self._blame.sum() or 1)

    def finish(self, stop: Array) -> None:
        while self.open and not stop[0]:
            self.take_turn(stop)

    def take_turn(self, stop: Array) -> None:
        last, self._turn = self._turn, max(FIRST_TURN, TURN_GROWTH * self._turn)
        self._turn = min(self._turn, self._max_steps)
        if self._by_budgets:
            self._split_budgets(self._turn - last, stop)
        if self._by_rises and self.outcome == UNDECIDED:
            share = 1.0 if self._pairs.graph.n_nodes <= FEW_NODES else SMALL_SHARE
            self._split_rises(int(self._turn * share), stop)

    def _split_budgets(self, steps: int, stop: Array) -> None:
        hopeless = HOPELESS if self._max_steps < NO_STEP_LIMIT else HOPELESS_UNLIMITED
        self._pending, self._by_budgets, occupancy, blame, taken = decide_by_budgets(
            self._pairs, self._visits, self.root, self._pending, hopeless, steps, stop
        )
        self.outcome = UNDECIDED if len(self._pending) else HOLDS
        self.leads["budgets"] = lead_of(self.root, occupancy)
        self.steps, self._blame = self.steps + taken, self._blame + blame

    def _split_rises(self, steps: int, stop: Array) -> None:
        self.outcome, self._by_rises, occupancy = decide_by_boxes(
            self._pairs, self._visits, self._limits, self.root, steps, stop
        )
        self.leads["rises"] = lead_of(self.root, occupancy)
        self.steps += steps


def lead_of(root: int, occupancy: Array) -> Excursions:
    occupancy[root] = 1.0
    triples = np.flatnonzero((occupancy > 0) & (occupancy < np.inf))
    return Excursions(np.array([0, len(triples)]), triples, occupancy[triples])


def _mirrored(pairs: Pairs) -> Pairs:
    """Where falls count as rises. Lowering a reward helps no root, so rewards stay as they are."""
    laws = pairs.laws._replace(variance=0 * pairs.laws.variance, value=0 * pairs.laws.value)
    graph = pairs.graph._replace(gap=-pairs.graph.gap)
    return pairs._replace(graph=graph, laws=laws, worth=-pairs.worth)
