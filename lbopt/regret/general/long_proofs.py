"""Upper sides for roots whose mass spreads, from searches that are sized up before they begin.

Such a search shrinks steeply as the triples below its root get extra visits. Samples of its tree
tell which extra visits help most, and how many bring it within a budget, so no long search is vain.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.threads import run_stoppable
from lbopt.bounding.excursions import Excursions, followed, joined
from lbopt.bounding.general.meeting import Meeting
from lbopt.bounding.general.prover import Prover
from lbopt.bounding.meeting.roots import LONG_SEARCH, search_in_hands, size_up
from lbopt.bounding.meeting.search import Finding, Task, search_heaviest
from lbopt.bounding.outcomes import HOLDS, UNDECIDED
from lbopt.regret.general.padding import POWERS, Padding
from lbopt.regret.general.relaxation import Setting

# The operations that successive proofs aim at. `verify` must be able to repeat the last.
BUDGETS = (3e8, 3.5e9)
# A search may take this many times what it seemed to need, and this part of the budget besides.
OVERRUN, SPARE_PART = 3, 0.1
# Other searches decide the roots that they can within these steps, and with this slack.
EASY_STEPS, EASY_SLACK = 1_000, 0.01
# A search shrinks about as this power of what the extra visits cost.
STEEPNESS = 4.5
# That cost is fitted in so many tries, each within this factor of the last, to this factor of the
# budget. It starts at one part of what the upper side wastes, and is not worth it past another.
TRIES, LARGEST_MOVE, NEAR_BUDGET, FIRST_PART, LAST_PART = 6, 2.5, 1.4, 0.3, 0.9
# The shapes of padding are compared once a search is within this factor of the budget.
COMPARABLE = 30
# The verifier draws its own curves, so a factor that has risen must keep clear of their error.
CURVE_ERROR = 2e-3


class Trial(NamedTuple):
    padding: Padding
    visits: Array
    meeting: Meeting
    sizes: Array  # of each root's search; 0 unless it is hard

    @property
    def size(self) -> float:
        return float(self.sizes.sum())


class Proof(NamedTuple):
    """The visits meet each root's constraints once multiplied by its factor."""

    visits: Array
    factors: Array  # infinite where the search did not end
    leads: Excursions
    padding: Padding


class LongProofs:
    """Its methods raise OutOfTime."""

    def __init__(self, setting: Setting, prover: Prover) -> None:
        self._setting, self._prover = setting, prover
        self._attempts, self._hard_roots = 0, np.zeros(setting.space.graph.n_roots, dtype=bool)
        self._last: tuple[Padding, float] | None = None  # with the size of its searches

    @property
    def _budget(self) -> float:
        return BUDGETS[min(self._attempts, len(BUDGETS) - 1)]

    def attempt(self, visits: Array, waste: float) -> Proof | None:
        """None unless a padding that costs less than `waste` seems to make the roots provable."""
        with self._setting.clock.phase("proof"):
            if not self._hard(visits).any() or not (
                trial := self._fit(visits, self._hard_roots, waste)
            ):
                return None
            self._last, proof = (trial.padding, trial.size), self._prove(trial)
        self._attempts += 1
        return proof

    def _hard(self, visits: Array) -> Array:
        """The roots that short searches leave open, even with a little slack."""
        if not self._attempts and self._prover.curves_are_tight:
            roots = np.arange(len(self._hard_roots))
            outcomes, _ = self._prover.decide_roots(visits * (1 + EASY_SLACK), roots, EASY_STEPS)
            self._hard_roots = outcomes == UNDECIDED
        return self._hard_roots

    def _fit(self, visits: Array, hard: Array, waste: float) -> Trial | None:
        """The cheapest padding found whose searches keep to the budget."""
        padding = self._moved(*self._last) if self._last else Padding(FIRST_PART * waste)
        fitting, compared, most = None, False, LAST_PART * waste
        for _ in range(TRIES):
            padding = padding._replace(cost=min(padding.cost, most))
            if (trial := self._try(visits, hard, padding)) is None:
                break
            if not compared and 1 / COMPARABLE < trial.size / self._budget < COMPARABLE:
                others = (padding._replace(power=x) for x in POWERS if x != padding.power)
                trials = [trial, *filter(None, (self._try(visits, hard, x) for x in others))]
                trial, compared = min(trials, key=lambda each: each.size), True
            if trial.size <= NEAR_BUDGET * self._budget:
                fitting, most = trial, padding.cost
                if NEAR_BUDGET * trial.size >= self._budget:
                    break
            elif padding.cost >= most:
                break
            padding = self._moved(trial.padding, trial.size)
        return fitting

    def _moved(self, padding: Padding, size: float) -> Padding:
        move = min(max((size / self._budget) ** (1 / STEEPNESS), 1 / LARGEST_MOVE), LARGEST_MOVE)
        return padding._replace(cost=padding.cost * move)

    def _try(self, visits: Array, hard: Array, padding: Padding) -> Trial | None:
        visits = padding.applied(self._setting, visits, hard)
        if (meeting := self._prover.meeting(visits)) is None:
            return None
        # A narrow sample finds the roots that are worth a wide one.
        sizes = self._sizes(meeting, hard, np.zeros(len(hard)))
        if sizes.sum() < COMPARABLE * self._budget:
            large = sizes > LONG_SEARCH
            sizes[large] = self._sizes(meeting, large, self._budget * sizes / sizes.sum())[large]
        return Trial(padding, visits, meeting, sizes)

    def _sizes(self, meeting: Meeting, roots: Array, about: Array) -> Array:
        sizes, clock = np.zeros(len(roots)), self._setting.clock
        jobs = [
            partial(size_up, meeting.spread, r, about[r]) for r in np.flatnonzero(roots).tolist()
        ]
        sizes[roots] = [size for size, _ in run_stoppable(jobs, clock)]
        clock.keep_to()
        return sizes

    def _prove(self, trial: Trial) -> Proof:
        space, clock, searched = self._setting.space, self._setting.clock, trial.sizes > 0
        others = np.flatnonzero(~searched)
        outcomes, leads = self._prover.decide_roots(trial.visits, others, EASY_STEPS)
        searched[others] = outcomes != HOLDS
        roots, factors = np.flatnonzero(searched).tolist(), np.ones(len(searched))
        jobs = [partial(self._search, trial.meeting, r, float(trial.sizes[r])) for r in roots]
        for root, found in zip(roots, run_stoppable(jobs, clock), strict=True):
            factors[root] = 1.0 if found.factor == 1 else found.factor * (1 + CURVE_ERROR)
            listed = followed(space.graph, found.starts, trial.meeting.triples[found.triples])
            leads = joined(leads, listed)
        return Proof(trial.visits, factors, leads, trial.padding)

    def _search(self, meeting: Meeting, root: int, size: float, stop: Array) -> Finding:
        task = Task(int(OVERRUN * size + SPARE_PART * self._budget), rising=True)
        search = search_in_hands if size > LONG_SEARCH else search_heaviest
        return search(meeting.spread, root, task, stop)
