"""Close the bracket: settle the lower side, and then alternate the proof and its margins."""

from copy import copy
from dataclasses import replace

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.bracket import Bracket
from lbopt.bounding.general.search_space import SearchSpace
from lbopt.bounding.general.witnesses import (
    affordable,
    are_alternatives,
    read_changes,
    weighted_bound,
)
from lbopt.bounding.provers import prover_for
from lbopt.bounding.stationary.prover import StationaryProver
from lbopt.certificates.statuses import SOLVER_FAILED, STALLED
from lbopt.convex.worker import Worker
from lbopt.regret.flows import Flows
from lbopt.regret.general.certificate import certificate_of
from lbopt.regret.general.master import Master
from lbopt.regret.general.relaxation import BOUNDING_ROUNDS, Relaxation, Setting
from lbopt.regret.general.search import proposer_for
from lbopt.regret.general.upper import UpperSide
from lbopt.regret.margins import DOUBT_PART
from lbopt.regret.stationary.shaping import Shaping
from lbopt.regret.tracker import Patience, Tracker

# A quick proof comes once the doubt is this part of the cost. One also comes each time the rounds
# double, while the upper side is this many times the cost.
EARLY_DOUBT, FAR = 0.1, 3
# But only if growing as much as the last would leave at most this part of the upper side. Its
# slack starts at this part of the last one's.
QUICK_GAIN, LAST_SLACK_PART = 0.6, 0.3
# Tied visits are scaled as a whole, so a proof that fails is wasted. It aims to keep this part of
# the upper side's excess, and no less.
TIED_AIM = 0.3
# The lower side has settled after this many rounds in which a search that may miss leaves no
# doubt, or in which it hardly rises, or in all.
CALM_ROUNDS, PLATEAU, SETTLING_ROUNDS = 3, 9, 48
# While the bracket is wide, a rise of this part is hardly one.
LEAST_RISE = 3e-4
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

    def run(self, start: Array | None) -> str:
        """Improve the tracker's bracket, and say why the run stopped short, if it did."""
        if self._prover.harmless.all():
            self._tracker.offer_upper(self._base.upper, self._lone.copy)
            return STALLED
        with Worker(self._clock) as worker:
            self._setting = self._set_up(worker)
            given = (self._prover, self._tracker, self._lone, self._typical)
            self._upper = UpperSide(self._setting, *given)
            plain = self._begin(start)
            narrow = self._narrow if self._space.pairs is None else self._shape
            return STALLED if self._settle(plain) and narrow(plain) else SOLVER_FAILED

    def _set_up(self, worker: Worker) -> Setting:
        space = self._space
        proposer = proposer_for(space, self._clock)
        self._clock.keep_to()
        flows = Flows.of(self._question, space.graph)
        playable = space.along_graph(self._question.playable)
        free = playable & flows.free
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
        plain.recall(self._tracker.memory.cuts)
        plain.search(guess, wide=True)
        if not plain.pool.size and setting.proposer.listed is not None:
            # No alternative was found, but the proof may have to cover a doubtful one.
            self._upper.prove_quickly(plain, 1.0)
            plain.best = 0 * guess
        self._upper.prove_quickly(plain, 1.0 if start is None else self._options.tol / 4)
        return plain

    def _settle(self, plain: Relaxation) -> bool:
        """Work on the lower side alone, but for quick proofs. False if the solvers fail."""
        tracker, early, calm, floors, growth = self._tracker, self._bred, 0, [], 0.0
        while not tracker.finished and plain.rounds < SETTLING_ROUNDS:
            if not self._advance(plain, tracker.allowance):
                return False
            calm = calm + 1 if plain.doubt <= tracker.allowance else 0
            floors.append(plain.floor)
            wide = tracker.bracket.width > EARLY_DOUBT
            rise = max(tracker.allowance, LEAST_RISE * tracker.lower if wide else 0.0)
            level = len(floors) > PLATEAU and plain.floor <= floors[-1 - PLATEAU] + rise
            if calm >= (CALM_ROUNDS if self._bred else 1) or level:
                break
            near, doubled = plain.doubt <= EARLY_DOUBT * plain.cost, plain.rounds.bit_count() == 1
            proved = 1 + self._upper.excess(plain)
            due = (early and near) or (self._bred and doubled and proved > FAR)
            if due and ((early and near) or growth <= QUICK_GAIN * proved):
                slack = (
                    EARLY_DOUBT if near else max(EARLY_DOUBT, LAST_SLACK_PART * min(growth, FAR))
                )
                growth, early = self._upper.prove_quickly(plain, slack), early and not near
        return True

    def _shape(self, plain: Relaxation) -> bool:
        """In the stationary class, add visits at the pairs on which the failed proofs relied."""
        setting, tracker = self._setting, self._tracker
        if not self._bred or setting.free.any() or not plain.pool.size:
            return self._narrow(plain)
        assert isinstance(self._prover, StationaryProver)
        shaping = Shaping(
            self._space, self._prover, setting.flows, setting.master.cheapest, self._clock
        )
        while shaping.helps and not tracker.finished:
            if shaping.stalled and not self._worth_persisting:
                return True
            self._upper.prove_shaped(shaping, plain)
            for _ in range(0 if tracker.finished else ROUNDS_PER_PROOF):
                if not self._advance(plain, tracker.allowance):
                    return False
                if plain.doubt <= tracker.allowance:
                    break
        return self._narrow(plain)

    def _narrow(self, plain: Relaxation) -> bool:
        """Prove, and refit the allocation to the margins and to what the proofs have found."""
        tracker, strict, patience = self._tracker, plain, Patience(PATIENCE)
        if self._bred and not self._space.tied:
            if not self._prove_at_length(plain):
                return False
            if not tracker.finished:
                self._upper.tune_padding(plain)
        vain = 0
        while not tracker.finished:
            before = tracker.bracket
            if self._upper.prove(strict, plain, self._slack(strict)):
                strict = self._with_margins(strict)
                patience.renew()
            elif self._space.rooms.doubtful and strict.doubt <= tracker.allowance:
                vain = vain + 1 if tracker.bracket == before else 0
            self._estimate(plain)
            refitted = self._refit(strict, plain, patience) if vain < VAIN_PROOFS else STALLED
            if not isinstance(refitted, Relaxation):
                return refitted == STALLED
            strict = refitted
        return True

    def _slack(self, strict: Relaxation) -> float:
        slack = DOUBT_PART * strict.doubt / (strict.cost or 1)
        if self._bred and self._space.tied:
            return max(slack, min(1.0, TIED_AIM * self._upper.excess(strict)))
        return slack

    def _prove_at_length(self, plain: Relaxation) -> bool:
        """Go on with long proofs while they pay. False if the solvers fail."""
        tracker = self._tracker
        while tracker.bracket.width > WIDE and not tracker.finished:
            if not self._upper.prove_at_length(plain):
                break
            for _ in range(BOUNDING_ROUNDS):
                if not (tracker.finished or self._advance(plain, tracker.allowance)):
                    return False
        return True

    def _refit(self, strict: Relaxation, plain: Relaxation, patience: Patience) -> Relaxation | str:
        """The relaxation with margins once it is worth a proof, or why the run must stop."""
        tracker = self._tracker
        for _ in range(ROUNDS_PER_PROOF):
            if tracker.finished:
                return STALLED
            gap = tracker.upper - tracker.lower
            if patience.run_out(gap):
                if not self._try_again():
                    return STALLED
                strict = self._with_margins(strict) if strict is not plain else plain
                patience.renew()
            enough = tracker.allowance
            if strict is not plain or patience.low:
                enough = max(enough, BRACKET_PART * gap)
            if not self._advance(strict, enough):
                return SOLVER_FAILED
            if strict.doubt <= enough:
                break
        unsettled = strict is not plain and plain.doubt > tracker.allowance
        return (
            SOLVER_FAILED if unsettled and not self._advance(plain, tracker.allowance) else strict
        )

    @property
    def _bred(self) -> bool:
        """Whether the excursions are too many to list, so that the search may miss some."""
        return self._setting.proposer.listed is None

    def _with_margins(self, relaxation: Relaxation) -> Relaxation:
        strict = copy(relaxation)
        strict.demands, strict.floor = self._upper.margins.factors.copy(), 0.0
        strict.best = strict.meeting(strict.best)
        return strict

    def _try_again(self) -> bool:
        """Change something in a run that makes no headway. False if it should stop."""
        master = self._setting.master
        if self._space.rooms.doubtful:
            return False
        if master.interior and self._setting.proposer.listed is not None:
            # A vertex may have the last digits that an interior point lacks.
            master.interior = False
            return True
        self._upper.margins.factors[:] = 1 + RETRY_PART * (self._upper.margins.factors - 1)
        return self._worth_persisting

    @property
    def _worth_persisting(self) -> bool:
        return self._tracker.bracket.width > WIDE and self._clock.limit < ENDLESS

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
        self._tracker.memory.cuts = bound.witnesses
        order = np.argsort(weights, kind="stable")
        light = LIGHT_PART * bound.accuracy * weights.sum()
        rows = np.sort(order[np.cumsum(weights[order]) > light])
        with self._clock.phase("master"):
            certificate = certificate_of(self._space, bound.witnesses.select(rows), weights[rows])
            changes = read_changes(question, certificate)
            wins = are_alternatives(question, changes, len(rows), self._clock)
            weights = affordable(question, changes, weights[rows] * wins, self._space.lone)
            certificate = replace(certificate, weights=weights)
            value = weighted_bound(question, changes, weights, self._space.lone)
        self._tracker.offer_lower(self._base.lower + value * CAUTION, certificate)
