"""Close the bracket under limits Wη <= b, by solving without them at other costs.

For multipliers μ, the bound for the cost c + Wᵀμ, less μ·b, is a lower side. The allocations that
those solves give are mixed for an upper side, and the mixture's multipliers are the next μ. So
limits work with every family, class and structure.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from lbopt.base.arrays import Array, frozen
from lbopt.base.bracket import Bracket
from lbopt.base.clock import Clock, OutOfTime
from lbopt.base.interrupts import interruptible
from lbopt.certificates.best import BestBracket, Side
from lbopt.certificates.limits import limits_of, priced
from lbopt.certificates.options import BoundOptions
from lbopt.certificates.question import Question, pose
from lbopt.certificates.regret import LimitCertificate, no_witnesses
from lbopt.certificates.statuses import INFINITE, INTERRUPTED, OPTIMAL, STALLED, TIME_LIMIT, Stop
from lbopt.mdp.model import MDP
from lbopt.regret.completion import complete_flow
from lbopt.regret.engine import COMPLETION_SECONDS, bracket_bound, unplanned
from lbopt.regret.feasibility import cover, scaled_to_suffice
from lbopt.regret.limited.mixing import Mixer, Mixture
from lbopt.regret.result import LowerBound
from lbopt.regret.tracker import Memory, Patience
from lbopt.regret.warnings import cost_warnings, limits_warning, model_warnings, weightiest_first

# A solve may be off by this part of the bracket, or of what `tol` allows, within these limits.
GAP_PART, TOL_PART, COARSEST, FINEST = 0.1, 0.25, 0.03, 1e-8
# While no mixture keeps the limits, their price grows by this factor. After so many tries, every
# other solve asks whether any allocation keeps them.
PENALTY_GROWTH, PENALTIES_FIRST = 3.0, 2
# With several limits, the next multipliers keep this part of the best so far.
STEADYING = 0.5
# Multipliers that prove nothing are moved by these parts towards the best so far.
BACK_OFF = (0.0, 1e-6, 1e-4, 1e-2, 0.1)
# Rounds without headway, before the run gives up.
PATIENCE = 25
KEPT_CERTIFICATES = 3
# The rounding of a sum of costs, relative to its terms.
ROUNDING = 1e-12


def bracket_limited(mdp: MDP, options: BoundOptions, clock: Clock) -> LowerBound:
    try:
        with clock.phase("plan"), clock.binding():
            run = LimitedRun(pose(mdp, options), clock)
    except OutOfTime:
        return unplanned(mdp, options, clock)
    return run.result(run.close())


class LimitedRun:
    """Its methods raise OutOfTime and KeyboardInterrupt, but for `close` and `result`."""

    def __init__(self, question: Question, clock: Clock) -> None:
        self.question, self._clock, self.limits = question, clock, limits_of(question)
        self._mixer, self._memory = Mixer(question, self.limits), Memory()
        nothing = self._certificate(
            np.zeros(len(self.limits.at_most)), no_witnesses(question.plan.tie_tol)
        )
        floor = 0.0 if question.bounded_below else -math.inf
        self.best: BestBracket[Any, Any] = BestBracket(clock, Side(floor, nothing), None)
        self._notes = model_warnings(question.mdp, question.plan, question.options.tie_tol)
        self._mixture: Mixture | None = None
        self._vain_tries, self._rose = 0, False
        self.certificates: deque[Any] = deque(maxlen=KEPT_CERTIFICATES)  # of the last solves

    @property
    def finished(self) -> bool:
        return self.best.lower == math.inf or self.best.bracket.width <= self.question.options.tol

    @interruptible()
    def close(self, advise: Callable[[], None] = lambda: None) -> str:
        """Work until the bracket closes, and say why it did not. `advise` follows each step."""
        patience = Patience(PATIENCE)
        with Stop() as stop, np.errstate(all="ignore"):
            while not self.finished and self.step():
                if not self.finished:
                    advise()
                gap = self.best.upper - self.best.lower
                violation = self._mixture.violation if self._mixture else math.inf
                if gap < math.inf and self._vain_tries:
                    self._vain_tries, patience = 0, Patience(PATIENCE)
                if patience.run_out(gap if gap < math.inf else violation or math.inf):
                    break
        return stop.reason

    def step(self) -> bool:
        """One solve, at the multipliers that the mixture suggests. False if there are none."""
        mixture, best = self._mixture, self.best.below.evidence.multipliers
        if mixture is None and self._mixer.columns:
            return False
        if mixture is None:
            self.solve_at(0 * best)
        elif mixture.allocation is not None:
            steady = len(best) > 1 and self._rose and self.best.lower > -math.inf
            part = STEADYING if steady else 0.0
            self.solve_at(part * best + (1 - part) * mixture.multipliers)
        else:
            self._seek_feasibility(mixture)
        return self._mixture is not None or self.finished

    def _seek_feasibility(self, mixture: Mixture) -> None:
        tries, self._vain_tries = self._vain_tries, self._vain_tries + 1
        tol = TOL_PART * mixture.violation / (1 + mixture.violation)
        if self._mixer.signed or (tries >= PENALTIES_FIRST and tries % 2 == 0):
            self.solve_at(mixture.multipliers, ray=True, tol=tol)
        else:
            price = (self.best.lower or 1.0) * PENALTY_GROWTH**tries
            self.solve_at(price * mixture.multipliers, tol=tol)

    def solve_at(self, multipliers: Array, *, ray: bool = False, tol: float = 0.0) -> LowerBound:
        """Solve without the limits, and take what that gives for both sides."""
        multipliers = multipliers if ray else self._backed_off(multipliers)
        question, paid_back = self.question, self.limits.paid_back(multipliers)
        options = priced(question, self.limits, multipliers, ray=ray)
        proves = pose(question.mdp, options).bounded_below
        if not proves:  # Its allocation is still of use.
            options = replace(
                options, cost=np.abs(np.asarray(options.cost)) + ROUNDING * question.plan.gaps
            )
        tol = min(max(tol or self._accuracy(paid_back), FINEST), COARSEST)
        found = bracket_bound(
            question.mdp, replace(options, tol=tol), self._clock, None, self._memory
        )
        self._notes, self.best.solver = [*found.warnings], found.solver or self.best.solver
        certificate, before = (
            self._certificate(multipliers, found.certificate, ray),
            self.best.lower,
        )
        if found.status == INFINITE:
            self.best.offer_lower(math.inf, found.certificate)
        elif proves and ray and found.lower > paid_back + ROUNDING * abs(paid_back):
            self.best.offer_lower(math.inf, certificate)
            self._notes.insert(0, limits_warning(multipliers, found.lower, paid_back))
        elif proves and not ray:
            lower = found.lower - paid_back - ROUNDING * (found.lower + abs(paid_back))
            self.best.offer_lower(lower, certificate)
        self._rose = self.best.lower > before
        self.certificates.append(found.certificate)
        if found.allocation is not None and not self.finished:
            self._memory.start = found.allocation / (1 - options.alpha)
            self.take(found.allocation)
        if found.status == INTERRUPTED:
            raise KeyboardInterrupt
        self._clock.keep_to()
        return found

    def _backed_off(self, multipliers: Array) -> Array:
        """With signed weights, the best multipliers make some flow just free. Slightly wrong ones
        make it pay, and prove nothing.
        """
        safe = self.best.below.evidence.multipliers
        for part in BACK_OFF if self._mixer.signed and self.best.lower > -math.inf else ():
            trial = part * safe + (1 - part) * multipliers
            options = priced(self.question, self.limits, trial, ray=False)
            if pose(self.question.mdp, options).bounded_below:
                return trial
        return multipliers

    def take(self, allocation: Array) -> None:
        """Mix in an allocation that rules out every alternative."""
        self._mixer.add(allocation)
        for forbidden in self._avoided():
            if (trimmed := self._trimmed(allocation, forbidden)) is not None:
                self._mixer.add(trimmed)
        self._mixture = self._mixer.best() if self._mixer.columns else None
        if self._mixture is None or self._mixture.allocation is None:
            return
        mixed, question = self._mixture.allocation * (1 + ROUNDING / 100), self.question
        allowed = Clock(self._clock.remaining + COMPLETION_SECONDS)
        if question.options.dynamics_constraint:
            complete_flow(question, mixed, allowed)
        visits = np.where(question.plan.support, 0.0, mixed)
        cost = question.cost(visits) + ROUNDING * float(np.vdot(np.abs(question.objective), visits))
        if cost < self.best.upper and (self.limits.excess(visits) <= 0).all():
            covered, proof = cover(question, visits, allowed)
            if covered:
                self.best.offer_upper(cost, (frozen(mixed), proof))

    def _avoided(self) -> list[Array]:
        """Where the answer may have no visits at all: under a limit of 0, or if it costs 0."""
        limits, question = self.limits, self.question
        zero = (limits.at_most == 0) & ((limits.rows < 0).sum(axis=1) == 0)
        forbidden = (zero.astype(float) @ limits.rows > 0).reshape(question.mdp.shape)
        costless = self.best.lower == 0 and self._mixture is not None and not self._mixer.signed
        return [forbidden, *([forbidden | (question.objective > 0)] if costless else [])]

    def _trimmed(self, allocation: Array, forbidden: Array) -> Array | None:
        """With no visits where they are forbidden. No mixture would be exact enough."""
        question = self.question
        if not allocation[forbidden].any() or self._clock.expired:
            return None
        avoiding = pose(question.mdp, replace(question.options, cost=forbidden.astype(float)))
        visits = np.where((avoiding.costs > 0) | question.plan.support, 0.0, allocation)
        return scaled_to_suffice(avoiding, visits, max(self._accuracy(0.0), FINEST), self._clock)

    def _accuracy(self, paid_back: float) -> float:
        lower, upper = self.best.bracket
        if not upper - lower < math.inf:
            return COARSEST
        finest = TOL_PART * self.question.options.tol * abs(upper)
        slack = self._mixture is not None and not self._mixture.multipliers.any()
        allowed = finest if slack else max(GAP_PART * (upper - lower), finest)
        return min(allowed / (abs(upper + paid_back) or 1.0), COARSEST)

    def _certificate(self, multipliers: Array, inner: Any, ray: bool = False) -> LimitCertificate:
        return LimitCertificate(
            tie_tol=inner.tie_tol, multipliers=multipliers, ray=ray, priced=inner
        )

    def result(self, reason: str) -> LowerBound:
        question, clock, (lower, upper) = self.question, self._clock, self.best.bracket
        allocation, proof = self.best.above.evidence or (None, None)
        certificate = self.best.below.evidence
        if lower == math.inf:
            reason = INFINITE
        elif Bracket(lower, upper).width <= question.options.tol and upper < math.inf:
            reason = OPTIMAL
        notes = [*self._notes, *cost_warnings(question, allocation, upper)]
        if upper == math.inf and reason in (STALLED, TIME_LIMIT):
            notes.insert(
                0, "No allocation was found that keeps the limits, and no proof that none does."
            )
        return LowerBound(
            lower=lower,
            upper=upper,
            status=reason,
            allocation=allocation,
            certificate=certificate if proof is None else replace(certificate, proof=proof),
            mdp=question.mdp,
            options=question.options,
            warnings=weightiest_first(*notes),
            timings=clock.timings(),
            history=frozen(np.array([*self.best.history, (clock.elapsed, lower, upper)])),
            solver=self.best.solver,
        )
