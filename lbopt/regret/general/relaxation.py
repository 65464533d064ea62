"""Rounds of the master and the search, towards the cheapest allocation that no witness faults.

A linear cut lacks the curvature of its constraint, so the master is pulled towards its last
answer, the *centre*. The pull on a class is what its visits are worth at the last multipliers,
which is about that curvature. While there is doubt, visits that no cut needs yet are held too.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.bounding.excursions import NO_EXCURSIONS, Excursions, joined
from lbopt.bounding.general.search_space import SearchSpace
from lbopt.regret.flows import Flows
from lbopt.regret.general.breeding import distinct
from lbopt.regret.general.master import Answer, Master
from lbopt.regret.general.pool import Pool
from lbopt.regret.general.search import Proposer, Witnesses, cheapest_along
from lbopt.regret.routing import spread_down
from lbopt.regret.stationary.search import StationaryProposer

# A back end's answer has no pull, so witnesses are sought this far towards it from the best one.
# The first answer has none either, and knows few cuts, so the first guess keeps most of its say.
STEP, FIRST_STEP = 0.7, 0.3
# The master's accuracy is this part of the doubt, within limits. The finest is a part of `tol`.
ACCURACY_PART, COARSEST, FINEST_PART, FINEST = 0.1, 0.03, 0.03, 1e-9
# The master is solved with no pull, for a lower side, once in this many rounds, to this part of
# that accuracy.
BOUNDING_ROUNDS, BOUNDING_PART = 3, 0.03
# Listed excursions are all descended once in this many rounds, and the best few in between.
LISTING_ROUNDS, SHORTLIST = 4, 100
# The pool holds this many witnesses for each class that is paid for, and some more.
POOL_PER_CLASS, SPARE_POOL = 6, 300
# A witness is descended again if it has this share of some class.
ACTIVE_SHARE = 0.02
# A pull that costs more than the faults that it is there to prevent is eased by this factor, down
# to a least part. Otherwise it doubles, up to the whole.
EASING, LEAST_GRIP = 8, 1e-3


class Setting(NamedTuple):
    """What the relaxations of one run share."""

    space: SearchSpace
    flows: Flows
    paid: Array  # the triples whose visits the master chooses
    free: Array  # those that cost nothing, and count as known
    master: Master
    proposer: Proposer | StationaryProposer
    clock: Clock


class Bound(NamedTuple):
    witnesses: Witnesses
    weights: Array
    accuracy: float


class Relaxation:
    """Each root's witnesses must cost its entry of `demands`. Its methods raise OutOfTime.

    Attributes:
        best: The cheapest flow found that meets every witness.
        floor: No flow that meets them costs less.
        bound: The last witnesses and weights that gave a floor, until they are taken.
        prices: For each root, the cost of raising its demand.
    """

    def __init__(self, setting: Setting, demands: Array, guess: Array) -> None:
        self._setting, self.demands = setting, demands
        self.pool, self.best, self._centre = Pool.of(setting.space, setting.paid), guess, guess
        self.floor = 0.0
        self.prices: Array = np.zeros(len(demands))
        self.bound: Bound | None = None
        self._grip = 1.0  # the part of the pull that is applied
        self.rounds, self._shortlist = 0, NO_EXCURSIONS
        self._active, self._weights = NO_EXCURSIONS, np.empty(0)
        self._load = np.zeros(len(guess))  # each class's weighted KL

    @property
    def cost(self) -> float:
        return self._setting.flows.cost(self.best)

    @property
    def doubt(self) -> float:
        return max(self.cost - self.floor, 0.0)

    def recall(self, witnesses: Witnesses | None) -> None:
        """Take the witnesses of a run with other costs, unless they change what is free here."""
        if witnesses is not None:
            space, found = self._setting.space, witnesses.excursions
            known = space.pooled(self._setting.free)[found.triples] > 0
            rows = np.flatnonzero(found.sums(np.where(known, witnesses.kls, 0)) == 0)
            self.pool = self.pool.plus(Pool.of(space, self._setting.paid, witnesses.select(rows)))

    def advance(self, enough: float) -> bool:
        """One round. A doubt of `enough` or less is put to a wide search. False if solvers fail."""
        if not self.pool.size:
            if self.best.any():
                self.search((1 - STEP) * self.best, wide=True)
            self.rounds += 1
            return True
        last_bound = self.bound
        if not self._move(enough):
            return False
        wide = self._setting.proposer.listed is None or self.rounds % LISTING_ROUNDS == 0
        self.search(self._centre, wide=wide)
        if self.bound is not last_bound:
            held, met = map(self._setting.flows.cost, (self._centre, self.meeting(self._centre)))
            grip = self._grip / EASING if met - held < held - self.floor else 2 * self._grip
            self._grip = min(max(grip, LEAST_GRIP), 1.0)
        if not wide and self.doubt <= enough:
            self.search(self.best, wide=True)
        return True

    def _move(self, enough: float) -> bool:
        """Solve the master for a new centre, and now and then for a floor."""
        master, flows, pool = self._setting.master, self._setting.flows, self.pool
        solve = partial(master.solve, pool.cuts, self.demands[pool.roots])
        finest = max(FINEST_PART * self._setting.space.question.options.tol, FINEST)
        doubt = self.doubt / self.cost if 0 < self.cost < np.inf else 1.0
        accuracy = max(min(ACCURACY_PART * doubt, COARSEST), finest)
        pull = self._load * master.totals(self._centre)
        if self._load.any():
            pull += doubt * master.totals(flows.routes.price * self._centre)
        if (answer := solve(self._centre, self._grip * pull, accuracy)) is None:
            return False
        shares = self._follow(answer)
        due = self.rounds % BOUNDING_ROUNDS == 0 or flows.cost(self._centre) >= self.cost - enough
        pulled = answer.interior and pull.any()
        if pulled and due:
            accuracy = max(BOUNDING_PART * accuracy, finest)
            if (answer := solve(self._centre, 0 * pull, accuracy)) is None:
                return False
            shares = np.maximum(shares, pool.shares(answer.weights))
        if due or not pulled:
            self.floor = max(self.floor, float(answer.weights @ self.demands[pool.roots]))
            self.bound = Bound(pool.witnesses, answer.weights, accuracy if answer.interior else 0)
        self.pool = pool.thinned(shares, self._room)
        return True

    def _follow(self, answer: Answer) -> Array:
        """Take the centre, the prices and the active witnesses from it. Return the cuts' shares."""
        pool, flows, weights = self.pool, self._setting.flows, answer.weights
        shares = pool.shares(weights)
        count = min(np.count_nonzero(shares >= ACTIVE_SHARE), self._setting.master.size + SHORTLIST)
        rows = np.argsort(-shares, kind="stable")[:count]
        rows = rows[distinct(pool.witnesses.excursions.select(rows))]
        self._active, self._weights = pool.witnesses.excursions.select(rows), weights[rows]
        first, self._load = not self._load.any(), weights @ pool.cuts
        self.prices = np.bincount(pool.roots, weights, len(self.demands))
        if not answer.interior:
            self._centre = STEP * answer.allocation + (1 - STEP) * self.best
        elif not first:
            self._centre = answer.allocation
        else:
            guess = self._centre * (flows.cost(answer.allocation) / flows.cost(self._centre))
            self._centre = FIRST_STEP * answer.allocation + (1 - FIRST_STEP) * guess
        self.rounds += 1
        return shares

    @property
    def _room(self) -> int:
        return POOL_PER_CLASS * self._setting.master.size + SPARE_POOL

    def search(self, allocation: Array, *, wide: bool) -> None:
        """Add the witnesses that the allocation misses, and let it compete for the best."""
        setting, leads = self._setting, NO_EXCURSIONS
        if wide:
            with setting.clock.phase("separation"):
                leads = setting.proposer.leads(
                    self._visits(allocation), self._active, self._weights, self.demands
                )
        leads = joined(self._active, self._shortlist, leads)
        found = self.separate(
            allocation, leads.select(distinct(leads)), settled=setting.proposer.listed is None
        )
        if wide:
            worst = np.unique(found.roots, return_index=True)[1]
            self._shortlist = found.select(np.union1d(worst, np.arange(min(found.size, SHORTLIST))))
        self.best = min(self.meeting(allocation), self.best, key=setting.flows.cost)

    def separate(
        self, allocation: Array, leads: Excursions, *, settled: bool = False
    ) -> Excursions:
        """Add what the leads show the allocation to miss. Return their ends, the worst first."""
        space, clock = self._setting.space, self._setting.clock
        with clock.phase("separation"):
            found, costs = cheapest_along(space, self._visits(allocation), leads, clock, settled)
            # Where nothing is allocated, a witness may take an infinite KL, which makes no cut.
            kls = np.where(self._setting.paid[found.excursions.triples], found.kls, 0)
            finite = np.flatnonzero(found.excursions.sums(kls) < np.inf)
            found, costs = found.select(finite), costs[finite]
            ratios = costs / self.demands[found.excursions.roots]
            order = np.argsort(ratios, kind="stable")
            # The worst witness through each triple, so that no round is spent on one root alone.
            ranked = found.excursions.select(order)
            firsts = np.unique(ranked.triples, return_index=True)[1]
            rows = order[np.unique(np.searchsorted(ranked.starts, firsts, side="right") - 1)]
            if self.pool.size:
                rows = np.union1d(rows, order[: self._room])
                rows = rows[ratios[rows] < 1]
            self.pool = self.pool.plus(Pool.of(space, self._setting.paid, found.select(rows)))
            self.best = self.meeting(self.best)
        return ranked

    def root_ratios(self, allocation: Array) -> Array:
        """For each root, 1 over the least cost of its known witnesses."""
        ratios, totals = np.zeros(len(self.demands)), self._setting.master.totals(allocation)
        np.maximum.at(ratios, self.pool.roots, 1 / (self.pool.cuts @ totals))
        return ratios

    def meeting(self, allocation: Array) -> Array:
        """The allocation, raised to meet every witness."""
        factors = np.maximum(self.root_ratios(allocation) * self.demands, 1)
        return scaled(self._setting, allocation, factors)

    def _visits(self, allocation: Array) -> Array:
        return np.where(self._setting.free, np.inf, allocation)


def scaled(setting: Setting, allocation: Array, factors: Array) -> Array:
    """The cheaper of two flows that give each root at least its factor."""
    whole = allocation * factors.max()
    if setting.space.tied:
        return whole
    local = setting.flows.lifted(allocation * spread_down(setting.space.graph, factors))
    return min(whole, local, key=setting.flows.cost)
