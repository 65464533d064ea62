"""The best bracket so far. Methods offer guesses, and only what is proved is kept."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import GRACE_SECONDS, Clock
from lbopt.base.errors import SolverError
from lbopt.certificates.best import BestBracket, Side
from lbopt.entropy.expected.dual import finite_bound, infinite_bound
from lbopt.entropy.expected.extraction import policies_for
from lbopt.entropy.expected.feasibility import Mixer, infeasible
from lbopt.entropy.expected.options import FINITE
from lbopt.entropy.expected.planning import Planner
from lbopt.entropy.expected.question import Question
from lbopt.entropy.expected.scaling import heavy_losses, rescaled
from lbopt.entropy.expected.scores import Score, score_of
from lbopt.entropy.policies import Policy
from lbopt.entropy.sides import MARGIN

# The last margin is for limits that leave no room.
REPAIR_MARGINS = (1e-11, 1e-9, 1e-7, 0.0)
# A policy may use this part of a limit's allowance. The rest is for another machine's rounding.
OWN_PART = 0.5
# A lower side further below 0 than this comes from a poor evaluation, and shows it.
NEAR_ZERO = 1e-8
# A repair may lose a tenth of `tol`, which leaves the rest to the methods.
REPAIR_LOSS = 0.1
# Empty cells have an infinite slope. Floors under the shares that total this part of `tol` mend it.
FLOOR_PART = 0.01


class Primal(NamedTuple):
    policy: Policy
    score: Score


class Dual(NamedTuple):
    prices: Array
    multipliers: Array


class Point(NamedTuple):
    """What a back end claimed, and what its own point is worth before any repair."""

    status: str
    claim: float | None
    value: float
    imbalance: float  # the flow's residuals in all, as a share of time
    excess: float  # the worst miss of a limit, in its row's units


def _feasible(score: Score) -> bool:
    return all(reading.met(OWN_PART) for reading in score.readings)


class Incumbent(BestBracket[Primal | None, Dual]):
    """A policy within the limits for the lower side, and prices for the upper one."""

    def __init__(self, question: Question, tol: float, clock: Clock) -> None:
        super().__init__(clock, Side(-math.inf, None), Dual(np.empty(0), np.empty(0)))
        with clock.phase("compile"):
            question, self.factors = rescaled(question, clock)
        self.question, self.tol = question, tol
        # The last guess of a method that ran out of time is still worth assessing.
        self.planner = Planner(question, Clock(clock.remaining + GRACE_SECONDS))
        self.claims: dict[str, str] = {}  # the last status of each back end that ran
        self.points: dict[str, Point] = {}  # and its last point
        self.helpers: set[str] = set()  # the methods that have narrowed the bracket
        self.cancelling: set[str] = set()  # quantities whose rounding has ruled out a policy
        self.room = np.zeros(len(question.rows))  # slacks that one policy leaves on all limits
        self._mixer = Mixer(self.planner)
        with clock.phase("compile"):
            finite = question.setting == FINITE
            size = len(question.log_prior if finite else self.planner.polytope.start)
        self.offer_prices(np.zeros(size), np.zeros(len(question.rows)))

    @property
    def gap(self) -> float:
        return self.upper - self.lower

    @property
    def closed(self) -> bool:
        return self.gap <= self.tol

    def begin(self) -> None:
        """Find a first policy, or raise if the constraints allow none."""
        # The uniform policy needs no planning, so there is an answer at any time limit.
        playable = self.question.process.playable & self.question.counted
        uniform = next(policies_for(self.question, playable * 1.0, self.planner.clock))
        self._keep(uniform, self._score(uniform))
        try:
            if self.question.rows and (safest := self._mixer.safest()) is not None:
                self.room = self.question.slacks(safest)
                self.offer_occupancy(safest)
        except SolverError as error:
            self.warnings.append(f"The search for a first policy stopped early. {error}")

    def offer_occupancy(self, occupancy: Array) -> None:
        if not np.isfinite(occupancy).all():
            return
        for policy in policies_for(self.question, occupancy, self.planner.clock):
            score = self._score(policy)
            self._keep(policy, score)
            if score.value > self.lower and not _feasible(score):
                self._repair(score)
            if self.closed:
                return

    @cached_property
    def _restrictions(self) -> list[Question]:
        """The question without the triples on which a mere trace can break a limit."""
        wasteful, heavy = self._mixer.wasteful, heavy_losses(self.question)
        masks = [wasteful] * bool(wasteful.any()) + [wasteful | heavy] * bool(heavy.any())
        return [left for mask in masks if (left := self.question.without(mask)) is not None]

    def _repair(self, score: Score) -> None:
        """Look for a policy about as good as `score` that meets the limits."""
        aim = score.value - REPAIR_LOSS * self.tol
        for question in self._restrictions:
            kept = score.occupancy * (question.process.playable & question.counted)
            for policy in policies_for(question, kept, self.planner.clock):
                trimmed = self._score(policy)
                self._keep(policy, trimmed)
                if trimmed.value > self.lower and not _feasible(trimmed):
                    self._mix(question, trimmed)
                if self.lower >= aim:
                    return
        self._mix(self.question, score)

    def _mix(self, question: Question, score: Score) -> None:
        for margin in REPAIR_MARGINS:
            mixed = self._mixer.repaired(score.occupancy, score.slacks, margin)
            if mixed is None:
                continue
            aim = self.question.objective(mixed.sum(axis=0)) - REPAIR_LOSS * self.tol
            for policy in policies_for(question, mixed, self.planner.clock):
                mended = self._score(policy)
                self._keep(policy, mended)
                if _feasible(mended) and mended.value >= aim:
                    return

    def _score(self, policy: Policy) -> Score:
        with self.clock.phase("certify"):
            return score_of(self.question, policy)

    def _keep(self, policy: Policy, score: Score) -> None:
        lower = score.value - MARGIN * score.error
        if self.question.target is None and -NEAR_ZERO < lower < 0:
            lower = 0.0  # No entropy is negative.
        for row, reading in zip(self.question.rows, score.readings, strict=True):
            if reading.unearned and not reading.met(OWN_PART) and not reading.broken:
                self.cancelling.add(row.constraint.quantity())
        if _feasible(score):
            self.offer_lower(lower, Primal(policy, score))

    def offer_prices(self, prices: Array, multipliers: Array) -> None:
        """Offer a reward on cells with a finite horizon, and potentials otherwise."""
        if not (np.isfinite(prices).all() and np.isfinite(multipliers).all()):
            return
        multipliers = np.maximum(multipliers, 0)
        with self.clock.phase("certify"):
            if self.question.setting == FINITE:
                bound = finite_bound(self.question, prices, multipliers)
            else:
                prices = self.planner.without_free_passages(prices)
                bound = infinite_bound(self.planner.polytope, prices, multipliers)
        upper = bound.upper
        if multipliers.any() and upper < self.question.log_prior.min() - NEAR_ZERO:
            # Every policy scores more, so none meets the limits that are priced.
            raise infeasible(self.question, multipliers > 0)
        self.offer_upper(upper, Dual(prices.copy(), multipliers))

    def offer_rewards(self, rewards: Array, multipliers: Array) -> None:
        """Offer a reward on cells in any setting."""
        question = self.question
        if question.setting == FINITE:
            self.offer_prices(rewards, multipliers)
        elif np.isfinite(rewards).all() and np.isfinite(multipliers).all():
            earned = rewards[question.cell] + question.priced(np.maximum(multipliers, 0))
            self.offer_prices(self.planner.plan(earned).potentials, multipliers)

    def offer_gradient(self, multipliers: Array) -> None:
        """Offer the objective's slope at the best policy as the reward."""
        if (primal := self.below.evidence) is not None and not self.closed:
            shares = self.question.cell_shares(primal.score.occupancy.sum(axis=0))
            floor = FLOOR_PART * self.tol / len(shares)
            self.offer_rewards(self.question.log_prior - np.log(shares + floor), multipliers)
