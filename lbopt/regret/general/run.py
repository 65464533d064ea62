"""Close the bracket: settle the lower side, and then alternate the proof and its margins."""

from copy import copy
from functools import partial

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array
from lbopt.base.bracket import Bracket
from lbopt.bounding.excursions import Excursions, joined
from lbopt.bounding.general.search_space import SearchSpace
from lbopt.bounding.general.witnesses import are_alternatives, read_changes, weighted_bound
from lbopt.bounding.provers import prover_for
from lbopt.bounding.stationary.prover import StationaryProver
from lbopt.certificates.statuses import SOLVER_FAILED, STALLED
from lbopt.convex.worker import Worker
from lbopt.regret.flows import Flows
from lbopt.regret.general.certificate import certificate_of
from lbopt.regret.general.master import Master
from lbopt.regret.general.padding import Padding
from lbopt.regret.general.relaxation import Relaxation, Setting, scaled
from lbopt.regret.general.search import proposer_for
from lbopt.regret.margins import DOUBT_PART, TOL_PART, Margins
from lbopt.regret.routing import merged
from lbopt.regret.stationary.shaping import Shaping
from lbopt.regret.tracker import Patience, Tracker

# The steps of a root's first full proof, and of the quick ones that give early upper sides.
FIRST_STEPS, QUICK_STEPS = 4_000, 500
# The work of one step, and the steps of the proofs that choose the padding.
STEP_WORK, TUNING_STEPS = 5e-6, 1_000
# Those proofs start with this slack, and a few times that is not worth padding for.
TUNING_SLACK = 0.003
# A quick proof has fewer steps where they would pass this, times the roots and the nodes.
QUICK_WORK = 100_000
# A quick proof comes once the doubt is this part of the cost. One also comes each time the rounds
# double, while the upper side is this many times the cost.
EARLY_DOUBT, FAR = 0.1, 3
# Tied visits are scaled as a whole, so a proof that fails is wasted. It aims to keep this part of
# the upper side's excess, and no less.
TIED_AIM = 0.3
# The lower side has settled after this many rounds in which a search that may miss leaves no
# doubt, or in which it hardly rises, or in all.
CALM_ROUNDS, PLATEAU, SETTLING_ROUNDS = 3, 9, 48
# Rounds without headway, after which something must change.
PATIENCE = 40
# Where rounding is in doubt and the master is not, a run ends after this many vain proofs.
VAIN_PROOFS = 8
# A known reward starts with this part of the largest variance, and a user's start is kept off 0.
KNOWN_PART, START_FLOOR = 1e-3, 1e-9
# Once margins are in use, the master's doubt is worth a proof at this part of the bracket, or
# after this many rounds.
BRACKET_PART, ROUNDS_PER_PROOF = 0.1, 8
# A wider bracket uses all of a time limit, unless that is so many seconds as to mean none.
WIDE, ENDLESS = 0.01, 1e6
# Margins that have stopped making headway keep this part of their excess, and are tried again.
RETRY_PART = 0.8
# Witnesses overshoot, so no proof succeeds with less slack than this.
LEAST_SLACK = 1e-6
# Without dynamics, triples that cost nothing get this many times the visits of any other.
FREE_VISITS = 1e8
# The verifier repeats the proof on slightly different numbers; this keeps it clear of the edge.
SAFETY = 1 + 1e-6
# Beside a tiny gap the witnesses' sums lose digits, and the exact check would find a little less.
CAUTION = 1 - 1e-8
# A certificate leaves out the lightest witnesses, whose weight is this part of the master's
# accuracy in all.
LIGHT_PART = 0.5


class GeneralRun:
    """Solves for the roots of the space. The lone roots need between `needed` and `enough`.

    The clock only ever stops it, so a run that ends in time is repeatable.
    """

    def __init__(self, space: SearchSpace, needed: Array, enough: Array, tracker: Tracker) -> None:
        question = space.question
        self._question, self._options, self._tracker = question, question.options, tracker
        self._space, self._graph, self._clock = space, space.graph, tracker.clock
        self._lone = enough
        self._base = Bracket(*(float(np.vdot(question.costs, x)) for x in (needed, enough)))
        self._prover = prover_for(space, self._clock)
        self._margins = Margins(np.ones(space.graph.n_roots), FIRST_STEPS, self._clock, STEP_WORK)

    def run(self, start: Array | None) -> str:
        """Improve the tracker's bracket, and say why the run stopped short, if it did."""
        if self._prover.harmless.all():
            self._tracker.offer_upper(self._base.upper, self._lone.copy)
            return STALLED
        with Worker(self._clock) as worker:
            self._setting = self._set_up(worker)
            self._padding = Padding(self._setting.flows, self._setting.paid)
            plain = self._begin(start)
            narrow = self._narrow if self._space.pairs is None else self._shape
            return STALLED if self._settle(plain) and narrow(plain) else SOLVER_FAILED

    def _set_up(self, worker: Worker) -> Setting:
        space, mdp, dynamics = self._space, self._question.mdp, self._options.dynamics_constraint
        proposer = proposer_for(space, self._clock)
        self._clock.keep_to()
        flows = Flows(space.graph, space.along_graph(self._question.costs), dynamics)
        playable = mdp.available & mdp.reachable[:, :, None] if dynamics else mdp.available
        playable = space.along_graph(playable)
        free = playable & (flows.costs == 0) & (not dynamics)
        master = Master(space, flows, playable & ~free, worker, self._tracker)
        variance = np.maximum(proposer.variance, KNOWN_PART * proposer.variance.max() or 1)
        self._typical = variance / flows.routes.loss**2
        return Setting(space, flows, playable & ~free, free, master, proposer, self._clock)

    def _begin(self, start: Array | None) -> Relaxation:
        """The relaxation with no margins, with its first witnesses and a first upper side."""
        setting, guess = self._setting, self._typical
        if start is not None:
            guess = np.maximum(self._space.along_graph(start), START_FLOOR * guess)
        guess = setting.flows.lifted(guess * setting.paid)
        plain = Relaxation(setting, np.ones(self._graph.n_roots), guess)
        plain.search(guess, wide=True)
        if not plain.pool.size and setting.proposer.listed is not None:
            # No alternative was found, but the proof may have to cover a doubtful one.
            self._prove(plain, 1.0, quick=True)
            plain.best = 0 * guess
        self._prove(plain, 1.0 if start is None else self._options.tol / 4, quick=True)
        return plain

    def _settle(self, plain: Relaxation) -> bool:
        """Work on the lower side alone, but for quick proofs. False if the solvers fail."""
        early = bred = self._setting.proposer.listed is None
        calm, floors = 0, []
        while not self._tracker.finished and plain.rounds < SETTLING_ROUNDS:
            if not self._advance(plain, self._allowance):
                return False
            calm = calm + 1 if plain.doubt <= self._allowance else 0
            floors.append(plain.floor)
            level = len(floors) > PLATEAU and plain.floor <= floors[-1 - PLATEAU] + self._allowance
            if calm >= (CALM_ROUNDS if bred else 1) or level:
                break
            near, doubled = plain.doubt <= EARLY_DOUBT * plain.cost, plain.rounds.bit_count() == 1
            if (early and near) or (bred and doubled and 1 + self._excess(plain) > FAR):
                early = early and not near
                self._prove(plain, EARLY_DOUBT, quick=True)
        return True

    def _shape(self, plain: Relaxation) -> bool:
        """The stationary class has its own schedule, where its search does not list the leads."""
        setting, tracker, prover = self._setting, self._tracker, self._prover
        if setting.proposer.listed is not None or setting.free.any() or not plain.pool.size:
            return self._narrow(plain)
        assert isinstance(prover, StationaryProver)

        def cheapest(cuts: sparse.csr_array, near: Array, accuracy: float) -> Array | None:
            answer = setting.master.solve(cuts, np.ones(cuts.shape[0]), near, 0 * near, accuracy)
            return None if answer is None else answer.allocation

        shaping = Shaping(self._space, prover, setting.flows, cheapest, self._clock)
        while shaping.helps and not tracker.finished:
            if shaping.stalled and not (
                tracker.bracket.width > WIDE and self._clock.limit < ENDLESS
            ):
                return True
            least = max(self._allowance / plain.cost, LEAST_SLACK)
            with self._clock.phase("proof"):
                flow, leads = shaping.prove(plain.best, tracker.upper - self._base.upper, least)
            if flow is not None:
                build = partial(merged, self._lone, self._graph, flow * SAFETY)
                tracker.offer_upper(self._base.upper + setting.flows.cost(flow * SAFETY), build)
            plain.separate(plain.best, leads)
            for _ in range(0 if tracker.finished else ROUNDS_PER_PROOF):
                if not self._advance(plain, self._allowance):
                    return False
                if plain.doubt <= self._allowance:
                    break
        return self._narrow(plain)

    def _narrow(self, plain: Relaxation) -> bool:
        """Prove, and refit the allocation to the margins and to what the proofs have found."""
        tracker, strict, patience = self._tracker, plain, Patience(PATIENCE)
        bred = self._setting.proposer.listed is None
        if bred and not self._space.tied and not tracker.finished:
            slack = DOUBT_PART * plain.doubt / (plain.cost or 1)
            trial = partial(self._offer_upper, plain.best, max(slack, TUNING_SLACK), TUNING_STEPS)
            self._padding.tune(plain.best, lambda: trial()[0], 3 * TUNING_SLACK * plain.cost)
        vain = 0
        while not tracker.finished:
            before, slack = tracker.bracket, DOUBT_PART * strict.doubt / (strict.cost or 1)
            if bred and self._space.tied:
                slack = max(slack, min(1.0, TIED_AIM * self._excess(strict)))
            if self._prove(strict, slack, also=plain):
                strict = self._with_margins(strict)
                patience.renew()
            elif self._space.rooms.doubtful and strict.doubt <= self._allowance:
                vain = vain + 1 if tracker.bracket == before else 0
                if vain >= VAIN_PROOFS:
                    return True
            for _ in range(ROUNDS_PER_PROOF):
                if tracker.finished:
                    return True
                gap = tracker.upper - tracker.lower
                if patience.run_out(gap):
                    if not self._try_again():
                        return True
                    strict = self._with_margins(strict) if strict is not plain else plain
                    patience.renew()
                enough = self._allowance
                if strict is not plain or patience.low:
                    enough = max(enough, BRACKET_PART * gap)
                if not self._advance(strict, enough):
                    return False
                if strict.doubt <= enough:
                    break
            unsettled = strict is not plain and plain.doubt > self._allowance
            if unsettled and not self._advance(plain, self._allowance):
                return False
        return True

    def _excess(self, relaxation: Relaxation) -> float:
        """By what part the proved allocation costs more than the relaxation's best."""
        return (self._tracker.upper - self._base.upper) / (relaxation.cost or np.inf) - 1

    def _with_margins(self, relaxation: Relaxation) -> Relaxation:
        strict = copy(relaxation)
        strict.demands, strict.floor = self._margins.factors.copy(), 0.0
        strict.best = strict.meeting(strict.best)
        return strict

    def _try_again(self) -> bool:
        """Change something in a run that makes no headway. False if it should stop."""
        master, wide = self._setting.master, self._tracker.bracket.width > WIDE
        if self._space.rooms.doubtful:
            return False
        if master.interior and self._setting.proposer.listed is not None:
            # A vertex may have the last digits that an interior point lacks.
            master.interior = False
            return True
        self._margins.factors[:] = 1 + RETRY_PART * (self._margins.factors - 1)
        return wide and self._clock.limit < ENDLESS

    @property
    def _allowance(self) -> float:
        """What the master's doubt may cost, and so may the margins."""
        return TOL_PART * self._options.tol * self._tracker.lower

    def _advance(self, relaxation: Relaxation, enough: float) -> bool:
        if not relaxation.advance(enough):
            return False
        self._offer_lower(relaxation)
        self._estimate(relaxation)
        self._tracker.show()
        return True

    def _estimate(self, relaxation: Relaxation) -> None:
        if (relaxation.demands == 1).all():
            self._tracker.estimate = self._base.upper + relaxation.cost

    def _offer_lower(self, relaxation: Relaxation) -> None:
        bound, relaxation.bound = relaxation.bound, None
        if bound is None or self._base.lower + bound.weights.sum() <= self._tracker.lower:
            return
        question, weights = self._question, bound.weights
        order = np.argsort(weights, kind="stable")
        light = LIGHT_PART * bound.accuracy * weights.sum()
        rows = np.sort(order[np.cumsum(weights[order]) > light])
        with self._clock.phase("master"):
            certificate = certificate_of(self._space, bound.witnesses.select(rows), weights[rows])
            changes = read_changes(question, certificate)
            wins = are_alternatives(question, changes, len(rows), self._clock)
            value = weighted_bound(question, changes, weights[rows] * wins, self._space.lone)
        self._tracker.offer_lower(self._base.lower + value * CAUTION, certificate)

    def _prove(
        self,
        relaxation: Relaxation,
        slack: float,
        *,
        quick: bool = False,
        also: Relaxation | None = None,
    ) -> bool:
        """Offer an upper side near the best allocation. True if the margins have changed.

        The alternatives that stand in the way go to the relaxation, and `also` to another.
        """
        allocation, graph = relaxation.best, self._graph
        slack = max(slack, min(1.0, self._allowance / (relaxation.cost or 1)), LEAST_SLACK)
        steps = min(QUICK_STEPS, QUICK_WORK // (graph.n_roots * (graph.n_nodes + 1)))
        cost, leads = self._offer_upper(allocation, slack, steps if quick else None)
        if cost == np.inf or self._tracker.finished:
            return False
        known = relaxation.root_ratios(allocation)
        relaxation.separate(allocation, leads)
        if also is not None and also is not relaxation:
            also.separate(also.best, leads)
        self._estimate(also or relaxation)
        if quick:
            return False
        spent = self._padding.cost(allocation)
        changed = self._margins.adapt(known, relaxation.prices, self._allowance, spent)
        if self._margins.tightened:
            self._padding.shrink()
        return changed

    def _offer_upper(
        self, allocation: Array, slack: float, max_steps: int | None
    ) -> tuple[float, Excursions]:
        """The cost at which the padded allocation is proved, and leads to what stood in the way."""
        setting, leads = self._setting, []
        plenty = FREE_VISITS * max(allocation.max(), self._typical[setting.free].max(initial=0))
        visits = np.where(setting.free, plenty, self._padding.applied(allocation))

        def decide(factor: float, roots: Array, steps: int) -> Array:
            outcomes, violated = self._prover.decide_roots(visits * factor, roots, steps)
            leads.append(violated)
            return outcomes

        with self._clock.phase("proof"):
            factors = self._margins.prove(decide, slack, max_steps)
        if factors is None:
            self._clock.keep_to()
            return np.inf, joined()
        proved = scaled(setting, visits, factors) * SAFETY
        cost, build = setting.flows.cost(proved), partial(merged, self._lone, self._graph, proved)
        self._tracker.offer_upper(self._base.upper + cost, build)
        return cost, joined(*leads)
