"""Find how much more allocation makes each root's constraints provable.

A proof that runs out of steps would succeed with some slack. Scaling the whole allocation to
give it that is wasteful, so the root gets a margin: the master then over-satisfies that root's
cuts in the cheapest way. Proofs get more steps, and costly margins shrink, round by round.

Nothing here reads the clock, except to stop. Effort is measured as *work*: steps counted at fixed
rates, at which a unit takes about a second.
"""

from collections.abc import Callable

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.bounding.outcomes import HOLDS, UNDECIDED

# (factor on the allocation, roots, the most steps for each) -> each root's outcome
Decide = Callable[[float, Array, int], Array]

# A round of proofs this short need not be rationed.
CHEAP_WORK = 0.3
# The work of one step, for a prover that does not count its own.
STEP_WORK = 1e-6
# Proofs stop growing here even with no time limit, so that the verifier can repeat them.
LONGEST_ROUND, LONGEST_TRY, MOST_STEPS = 15.0, 25.0, 10**9
STEP_GROWTH = 4
# Once counted steps have stopped growing, margins may shrink this many times more.
LAST_TIGHTENINGS = 3
# After a round shorter than this, the steps grow even while the margins still do.
SHORT_ROUND = 1.0
# After a round, the search for cuts gets this part of its work.
REST_PART = 0.5
# After a failure the slack grows by this factor, and far from 1 almost squares, up to a limit.
SLACK_GROWTH, SQUARING_FROM, LARGEST_SLACK = 3, 1e4, 1e100
# Each failed try costs all its steps. So slow rounds skip to this part of the margin so far,
# which counts as at least SMALL_MARGIN.
SKIP_PART, SMALL_MARGIN = 0.15, 0.2
# A root's known cuts may all be slack, so they can multiply its margin by no more than this.
MARGIN_GROWTH = 4
# A part of the margins' cost that is worth acting on. Costly margins keep SHRINK of their excess.
NOTABLE, SHRINK = 0.3, 0.4
# The part of the master's own doubt that a first try allows.
DOUBT_PART = 0.3
# Margins blur the lower side, so none is set until that has settled, or has had this much work.
SETTLING_WORK = 10.0


class Margins:
    """`factors` holds each root's margin, and is changed in place.

    A root left undecided counts as `max_steps` times `step_work`. With `counted`, the prover
    reports all its work to `count_proof` instead.
    """

    def __init__(
        self,
        factors: Array,
        max_steps: int,
        clock: Clock,
        step_work: float = STEP_WORK,
        *,
        counted: bool = False,
    ) -> None:
        self.factors, self.max_steps, self._clock = factors, max_steps, clock
        self.tried = False  # whether a full round of proofs has run
        self.tightened = False  # whether the last revision gave more steps and smaller margins
        self._step_work, self._counted = step_work, counted
        self._proof_work = 0.0  # of the last round
        self._longest = CHEAP_WORK  # the most work of any round
        self._steps_used, self._tightenings_left = 0, LAST_TIGHTENINGS
        self._search_work = self._rest_ends = 0.0
        self.hard = np.zeros(len(factors), dtype=bool)  # whose proof ran out of steps last round
        self._excess = np.ones(len(factors))

    def count_search(self, work: float) -> None:
        """Record work of the master and the search for cuts. `rested` and `overdue` go by it."""
        self._search_work += work

    def count_proof(self, work: float) -> None:
        self._proof_work += work

    @property
    def rested(self) -> bool:
        """Whether the search for cuts, which is far cheaper per cut, has had its turn."""
        return self._search_work >= self._rest_ends

    @property
    def overdue(self) -> bool:
        return self._search_work > SETTLING_WORK

    def prove(self, decide: Decide, slack: float, max_steps: int | None = None) -> Array | None:
        """The first of a rising series of factors that proves each root. None if time runs out."""
        base, self._proof_work = 1 + slack, 0.0
        steps = self.max_steps if max_steps is None else max_steps
        proved, roots = np.ones(len(self.factors)), np.arange(len(self.factors))
        self.hard[:] = False
        self.tried |= max_steps is None
        while len(roots):
            if self._clock.expired or slack > LARGEST_SLACK:
                return None
            proved[roots] = 1 + slack
            outcomes = decide(1 + slack, roots, steps)
            if not self._counted:
                self.count_proof(np.count_nonzero(outcomes == UNDECIDED) * self._step_work * steps)
            self.hard[roots[outcomes == UNDECIDED]] = True
            roots = roots[outcomes != HOLDS]
            slack *= max(SLACK_GROWTH, slack / SQUARING_FROM)
            if self.hard[roots].any() and self._proof_work > CHEAP_WORK:
                slack = max(slack, SKIP_PART * max(SMALL_MARGIN, self.factors[roots].mean() - 1))
        self._excess, self._longest = proved / base, max(self._longest, self._proof_work)
        self._rest_ends = self._search_work + REST_PART * self._proof_work - CHEAP_WORK
        return proved

    def adapt(
        self, known_ratios: Array, prices: Array, allowance: float, spent: float = 0.0
    ) -> bool:
        """Revise the margins after a round of proofs, and say whether they changed.

        `known_ratios` is each root's worst known constraint, `prices` the cost of raising its
        margin, and `allowance` what all margins together may cost. Margins of another kind have
        `spent` some of that.
        """
        if self.hard.any():
            wanted = self._excess / np.maximum(known_ratios, 1 / (MARGIN_GROWTH * self.factors))
            self.factors[self.hard] = np.maximum(self.factors, wanted)[self.hard]
        costs = prices * (1 - 1 / self.factors)
        total = costs.sum() + spent
        settled = prices @ np.where(self.hard, self._excess - 1, 0) <= NOTABLE * total
        if self.hard.any():
            self._steps_used = self.max_steps
        affordable = (
            self._tightenings_left > 0 if self._counted else self._proof_work < LONGEST_ROUND
        )
        self.tightened = bool(settled and total > allowance and affordable)
        if self.tightened:
            self._tightenings_left -= self._at_most_steps
            self.max_steps = self._more_steps()
            costly = costs > NOTABLE * costs.sum() / max(1, np.count_nonzero(costs))
            self.factors[costly] = 1 + (self.factors[costly] - 1) * SHRINK
        elif self._counted and self.hard.any() and self._proof_work < SHORT_ROUND:
            self.max_steps = self._more_steps()
        return self.tightened or bool(self.hard.any())

    @property
    def _at_most_steps(self) -> bool:
        return self._longest >= LONGEST_ROUND or self.max_steps >= int(
            LONGEST_TRY / self._step_work
        )

    def _more_steps(self) -> int:
        if not self._counted:
            return min(STEP_GROWTH * self.max_steps, MOST_STEPS)
        if self._at_most_steps:
            return self.max_steps
        # Steps that no proof came near using would let one round take very long.
        used = min(self.max_steps, max(self._steps_used, int(self._longest / self._step_work)))
        return max(self.max_steps, min(STEP_GROWTH * used, int(LONGEST_TRY / self._step_work)))
