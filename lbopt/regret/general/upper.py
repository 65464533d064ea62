"""Offer upper sides near a relaxation's best allocation, and keep what stands in their way."""

from functools import partial

import numpy as np

from lbopt.base.arrays import Array
from lbopt.bounding.excursions import Excursions, joined
from lbopt.bounding.general.prover import Prover
from lbopt.regret.general.long_proofs import LongProofs
from lbopt.regret.general.padding import Padding, tuned_padding
from lbopt.regret.general.relaxation import Relaxation, Setting, scaled
from lbopt.regret.margins import DOUBT_PART, Margins
from lbopt.regret.routing import merged
from lbopt.regret.stationary.shaping import Shaping
from lbopt.regret.tracker import Tracker

# The steps of a root's first full proof, and of the quick ones that give early upper sides.
FIRST_STEPS, QUICK_STEPS = 4_000, 500
# The work of one step, and the steps of the proofs that choose the padding.
STEP_WORK, TUNING_STEPS = 5e-6, 1_000
# Those proofs start with this slack, and a few times that is not worth padding for.
TUNING_SLACK = 0.003
# When the proofs get more steps, this part of the padding is kept.
PADDING_KEPT = 0.6
# A long proof owes its waste to its padding if it wastes at most this many times that.
PADDED_LOSS = 2
# A quick proof has fewer steps where they would pass this, times the roots and the nodes.
QUICK_WORK = 100_000
# Witnesses overshoot, so no proof succeeds with less slack than this.
LEAST_SLACK = 1e-6
# Free triples get this many times the visits of any other.
FREE_VISITS = 1e8
# The verifier repeats the proof on slightly different numbers; this keeps it clear of the edge.
SAFETY = 1 + 1e-6


class UpperSide:
    """The lone roots get the visits `lone`. Its methods raise OutOfTime."""

    def __init__(
        self, setting: Setting, prover: Prover, tracker: Tracker, lone: Array, typical: Array
    ) -> None:
        self._setting, self._prover, self._tracker = setting, prover, tracker
        self._graph, self._clock = setting.space.graph, setting.clock
        self._lone, self._typical = lone, typical
        self._base = setting.space.question.cost(lone)
        self.margins = Margins(np.ones(self._graph.n_roots), FIRST_STEPS, self._clock, STEP_WORK)
        self._padding, self._long = (
            Padding(),
            LongProofs(setting, prover),
        )

    def excess(self, relaxation: Relaxation) -> float:
        """By what part the proved allocation costs more than the relaxation's best."""
        return (self._tracker.upper - self._base) / (relaxation.cost or np.inf) - 1

    def prove_quickly(self, relaxation: Relaxation, slack: float) -> float:
        """Return by what factor the allocation had to grow."""
        cost, graph = relaxation.cost, self._graph
        steps = min(QUICK_STEPS, QUICK_WORK // (graph.n_roots * (graph.n_nodes + 1)))
        proved, leads = self._offer(relaxation.best, self._slack(relaxation, slack), steps)
        if proved < np.inf and not self._tracker.finished:
            relaxation.separate(relaxation.best, leads)
        return proved / cost if cost else np.inf

    def tune_padding(self, plain: Relaxation) -> None:
        slack = max(DOUBT_PART * plain.doubt / (plain.cost or 1), TUNING_SLACK)

        def proved_cost(padding: Padding) -> float:
            self._padding = padding
            return self._offer(plain.best, slack, TUNING_STEPS)[0]

        self._padding = tuned_padding(proved_cost, plain.cost, 3 * TUNING_SLACK * plain.cost)

    def prove(self, strict: Relaxation, plain: Relaxation, slack: float) -> bool:
        """Prove the allocation of the relaxation with margins. True if they have changed."""
        allocation, margins = strict.best, self.margins
        proved, leads = self._offer(allocation, self._slack(strict, slack), None)
        if proved == np.inf or self._tracker.finished:
            return False
        known = strict.root_ratios(allocation)
        strict.separate(allocation, leads)
        if plain is not strict:
            plain.separate(plain.best, leads)
        changed = margins.adapt(known, strict.prices, self._tracker.allowance, self._padding.cost)
        if margins.tightened:
            self._padding = self._padding._replace(cost=PADDING_KEPT * self._padding.cost)
        return changed

    def prove_at_length(self, plain: Relaxation) -> bool:
        """Try a proof that is sized up first. True if a longer one would gain more."""
        before, waste = self._tracker.upper, self.excess(plain) * plain.cost
        if not self._tracker.allowance < waste < np.inf:
            return False
        if (proof := self._long.attempt(self._visits(plain.best), waste)) is None:
            return False
        ended = np.isfinite(proof.factors).all()
        cost = self._keep(proof.visits, proof.factors) if ended else np.inf
        self._clock.keep_to()
        plain.separate(plain.best, proof.leads)
        # More steps spare only the padding, and not what the curves fail to rule out.
        return self._tracker.upper < before and cost - plain.cost < PADDED_LOSS * proof.padding.cost

    def prove_shaped(self, shaping: Shaping, plain: Relaxation) -> None:
        ceiling = self._tracker.upper - self._base
        with self._clock.phase("proof"):
            flow, leads = shaping.prove(plain.best, ceiling, self._slack(plain, 0.0))
        if flow is not None:
            self._keep(flow, np.ones(self._graph.n_roots))
        plain.separate(plain.best, leads)

    def _slack(self, relaxation: Relaxation, wanted: float) -> float:
        affordable = min(1.0, self._tracker.allowance / (relaxation.cost or 1))
        return max(wanted, affordable, LEAST_SLACK)

    def _visits(self, allocation: Array) -> Array:
        free = self._setting.free
        plenty = FREE_VISITS * max(allocation.max(), self._typical[free].max(initial=0))
        return np.where(free, plenty, allocation)

    def _offer(
        self, allocation: Array, slack: float, max_steps: int | None
    ) -> tuple[float, Excursions]:
        """The cost at which the padded allocation is proved, and leads to what stood in the way."""
        visits, leads = self._visits(self._padding.applied(self._setting, allocation)), []

        def decide(factor: float, roots: Array, steps: int) -> Array:
            outcomes, violated = self._prover.decide_roots(visits * factor, roots, steps)
            leads.append(violated)
            return outcomes

        with self._clock.phase("proof"):
            factors = self.margins.prove(decide, slack, max_steps)
        if factors is None:
            self._clock.keep_to()
            return np.inf, joined()
        return self._keep(visits, factors), joined(*leads)

    def _keep(self, visits: Array, factors: Array) -> float:
        proved = self._setting.flows.completed(scaled(self._setting, visits, factors) * SAFETY)
        cost = self._setting.flows.cost(proved)
        self._tracker.offer_upper(
            self._base + cost, partial(merged, self._lone, self._graph, proved)
        )
        return cost
