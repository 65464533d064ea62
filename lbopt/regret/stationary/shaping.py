"""Give a stationary allocation the extra visits that its proof needs, at the pairs that need them.

Scaling the whole allocation pays for the dear pairs, while the proof is loosest at cheap ones. So a
root that stays open gets more visits at the pairs on which its failed bounds relied. More visits
never undo a proof, so only the open roots are tried again. Each round starts from a part of the
last one's extra visits, and has more steps. Nothing here reads the clock.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.bounding.excursions import Excursions, joined
from lbopt.bounding.general.search_space import SearchSpace
from lbopt.bounding.outcomes import DOUBTFUL, HOLDS
from lbopt.bounding.stationary.pairs import Pairs
from lbopt.bounding.stationary.prover import FIRST_TURN, TURN_GROWTH, StationaryProver
from lbopt.regret.flows import Flows

# (cuts over the classes, each with a demand of 1; a flow nearby; accuracy) -> the cheapest flow
Cheapest = Callable[[sparse.csr_array, Array, float], Array | None]

# The steps of each root, at first and at most. They end turns, as the verifier's will.
FIRST_STEPS, MOST_STEPS = FIRST_TURN * TURN_GROWTH, FIRST_TURN * TURN_GROWTH**5
# The work of a step, for each outcome of a pair. Fewer outcomes than this save nothing.
STEP_WORK, FEWEST = 6e-6, 4
# The steps stop growing after a whole proof of the first work. One past the second is not used,
# since the verifier must repeat it.
LONG_PROOF, LONGEST_PROOF = 8.0, 20.0
# The first round adds this part to all visits at most.
FIRST_SLACK = 1.0
# A round keeps this part of the last one's extra visits: with more steps, with as many, and after
# one that needed no repair.
KEPT_IF_LONGER, KEPT, KEPT_IF_EASY = 0.6, 0.85, 0.5
# A repair adds this part of the extra visits on which the root relies, in logarithms. The part
# grows with each repair of a round, and no pair gets more than so many times its visits.
REPAIR_PART, REPAIR_GROWTH, MOST_RAISED = 0.3, 1.1, 4.0
# A round gives up after this many repairs, and the rounds once so many in a row gain nothing.
MOST_REPAIRS, VAIN_ROUNDS = 60, 4
# The cheapest flow is found to this part of what the extra visits cost, down to a limit.
ACCURACY_PART, FINEST = 0.01, 1e-9
# It is asked for this much more, so that rounding takes no visits from a pair.
ROUND_UP = 1 + 1e-12


class Shaping:
    """Its methods raise OutOfTime.

    Attributes:
        helps: False once rounding stands in the way, or the proof needs no extra visits.
    """

    def __init__(
        self,
        space: SearchSpace,
        prover: StationaryProver,
        flows: Flows,
        cheapest: Cheapest,
        clock: Clock,
    ) -> None:
        assert space.pairs is not None
        self._space, self._pairs, self._prover, self._clock = space, space.pairs, prover, clock
        self._flows, self._cheapest, self._prices = flows, cheapest, _prices(space.pairs, flows)
        self._extra: Array | None = None  # per pair
        self._max_steps, self._most_steps, self._vain = FIRST_STEPS, MOST_STEPS, 0
        self._step_work = STEP_WORK * max(len(space.pairs.laws.value) / len(self._prices), FEWEST)
        self.helps = True

    @property
    def stalled(self) -> bool:
        return self._vain >= VAIN_ROUNDS

    def prove(self, best: Array, ceiling: float, least: float) -> tuple[Array | None, Excursions]:
        """One round: a proved flow that costs less than `ceiling`, if it finds one, and leads to
        what stood in the way. Each pair gets at least the part `least` more than in `best`.
        """
        base, roots = self._totals(best), np.arange(self._pairs.graph.n_roots)
        if self._extra is None:
            excess = ceiling / self._flows.cost(best) - 1
            self._extra = min(FIRST_SLACK, KEPT_IF_EASY * excess) * base
        wanted = base + np.maximum(self._extra, least * base)
        flow, steps, leads = self._flow(best, wanted), np.zeros(len(roots), np.int64), []
        for repairs in range(MOST_REPAIRS):
            found = self._prover.examine(flow, roots, self._max_steps)
            steps[roots], roots = found.steps, roots[found.outcomes != HOLDS]
            leads.append(found.leads)
            if not len(roots):
                self.helps = repairs > 0 or bool((self._extra > least * base).any())
                break
            self._clock.keep_to()
            if not found.blames or (found.outcomes == DOUBTFUL).any():
                self.helps = False
                break
            visits, part = self._totals(flow), REPAIR_PART * REPAIR_GROWTH**repairs
            wanted = np.max([self._repaired(base, visits, x, part) for x in found.blames], axis=0)
            flow = self._flow(best, wanted)
            # The roots that are proved stay so only if no pair loses visits.
            if not (self._flows.cost(flow) < ceiling and (self._totals(flow) >= visits).all()):
                break
        work = float(steps.sum()) * self._step_work
        repeatable = work <= LONGEST_PROOF or self._max_steps == FIRST_STEPS
        gained = not len(roots) and repeatable and self._flows.cost(flow) < ceiling
        kept = self._revise_steps(work, easy=len(leads) == 1 and not len(roots))
        self._extra = kept * np.maximum(wanted - base, 0)
        self._vain = 0 if gained or kept < KEPT else self._vain + 1
        return flow if gained else None, joined(*leads)

    def _revise_steps(self, work: float, *, easy: bool) -> float:
        """Return the part of the extra visits that the next round keeps."""
        if work > LONGEST_PROOF and self._max_steps > FIRST_STEPS:
            self._max_steps = self._most_steps = self._max_steps // TURN_GROWTH
            return 1.0
        if work > LONG_PROOF:
            return KEPT
        if easy and work < self._max_steps * self._step_work:
            return KEPT_IF_EASY
        if self._max_steps < self._most_steps:
            self._max_steps *= TURN_GROWTH
            return KEPT_IF_LONGER
        return KEPT

    def _totals(self, allocation: Array) -> Array:
        return self._space.pooled(allocation)[self._pairs.member]

    def _repaired(self, base: Array, visits: Array, blame: Array, part: float) -> Array:
        """More visits where they lower the root's bounds most for their cost."""
        seen = base > 0
        if not blame[seen].any():
            blame = seen / seen.sum()
        slack = blame[seen] @ np.log(visits[seen] / base[seen])
        worth = np.zeros(len(visits))
        worth[seen] = blame[seen] / (visits[seen] * self._prices[seen])
        rises = part * slack * worth / (blame @ worth or 1)
        return visits * np.exp(np.minimum(rises, np.log(MOST_RAISED)))

    def _flow(self, best: Array, wanted: Array) -> Array:
        """A cheap flow with at least the wanted visits to each pair that `best` visits."""
        wanted = wanted * ROUND_UP
        rows, base = np.flatnonzero(wanted > 0), self._totals(best)
        ratios = np.divide(wanted, base, out=np.ones(len(base)), where=base > 0)
        near = self._flows.lifted(best * np.append(ratios, 1)[self._pairs.pair])
        classes = self._space.classes[self._pairs.member[rows]]
        entries = (1 / wanted[rows], (np.arange(len(rows)), classes))
        cuts = sparse.csr_array(entries, (len(rows), len(best)))
        excess = 1 - self._flows.cost(best) / self._flows.cost(near)
        flow = self._cheapest(cuts, near, max(ACCURACY_PART * excess, FINEST))
        if flow is None or not self._totals(flow)[rows].all():
            return near
        flow = flow * (wanted[rows] / self._totals(flow)[rows]).max()
        return min(near, flow, key=self._flows.cost) if base[rows].all() else flow


def _prices(pairs: Pairs, flows: Flows) -> Array:
    """About what one more visit to each pair costs: between that of a route on which nothing else
    is of use, and that of its root and its own action alone.
    """
    routes, node = flows.routes, flows.graph.node
    parent, share = np.append(routes.parent, 0)[node], np.append(routes.share, 1)[node]
    delivered = flows.costs
    with np.errstate(all="ignore"):  # A route may be dearer than any number.
        for _ in range(len(pairs.worth)):
            delivered = flows.costs + np.where(node < 0, 0, delivered[parent] / share)
        between = np.sqrt(delivered) * np.sqrt(routes.price)
    prices = np.full(len(pairs.member) + 1, np.inf)
    np.fmin.at(prices, pairs.pair, between)
    return prices[:-1]
