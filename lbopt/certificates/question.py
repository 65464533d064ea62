"""The instance of Theorem 1's program that is asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lbopt.base.arrays import Array
from lbopt.certificates.costs import prices_of, supplied_nodes, weights_on
from lbopt.certificates.options import BoundOptions
from lbopt.mdp.model import MDP
from lbopt.mdp.planning import Plan


@dataclass(frozen=True, eq=False)
class Question:
    """Minimise `objective` times the visits η, while no alternative is left unrefuted.

    The gaps of `plan` are the loss that an alternative must make up, in the constraints.
    `objective` is what a visit adds, and `costs` are its prices: see `certificates.costs`. For the
    regret all three are the same numbers. Limits on the visits are left to `certificates.limits`.
    """

    mdp: MDP
    options: BoundOptions
    plan: Plan
    costs: Array
    objective: Array

    @cached_property
    def supplied(self) -> Array:
        """(H, S): the nodes at which any visits can be had with no payment beforehand."""
        if not self.options.dynamics_constraint:
            return np.ones(self.mdp.shape[:2], dtype=bool)
        if self.costs is self.plan.gaps:
            return self.plan.visited
        return supplied_nodes(self.mdp, self.plan, self.costs)

    @cached_property
    def playable(self) -> Array:
        """(H, S, A): the triples that an allocation may visit."""
        anywhere = self.options.plays_unreachable
        return self.mdp.available & (self.mdp.reachable[:, :, None] | anywhere)

    @cached_property
    def free(self) -> Array:
        """(H, S, A): the triples that can be observed without end for nothing, O* among them."""
        return self.playable & self.supplied[:, :, None] & (self.costs == 0)

    @property
    def bounded_below(self) -> bool:
        """Whether no exploration has a negative cost."""
        return self.costs is self.plan.gaps or not (self.costs[self.playable] < 0).any()

    @property
    def variances(self) -> Array:
        """σ² of the rewards' Gaussian noise, as an (H, S, A) view."""
        return np.broadcast_to(self.mdp.reward_family.variance(), self.mdp.shape)

    @property
    def quadratic(self) -> bool:
        return is_quadratic(self.mdp, self.options)

    def cost(self, allocation: Array) -> float:
        """The objective. Visits that cost nothing may be infinite."""
        if np.isinf(allocation.max()):
            allocation = np.where(self.objective != 0, allocation, 0.0)
        return float(np.vdot(self.objective, allocation))

    def cost_of_regrets(self, regrets: Array, where: Array | slice) -> float:
        """The cost of visits, given as the regret that they incur, since they may overflow."""
        if self.costs is not self.plan.gaps:
            gaps = self.plan.gaps[where]
            regrets = regrets * self.costs[where] / np.where(gaps > 0, gaps, 1)
        return float(regrets.sum())


def pose(mdp: MDP, options: BoundOptions) -> Question:
    """Raises OutOfTime past the binding limit."""
    plan = mdp.plan(tie_tol=options.tie_tol)
    if options.cost is None:
        return Question(mdp, options, plan, plan.gaps, plan.gaps)
    objective = weights_on(mdp, plan, "cost", options.cost)
    costs = prices_of(mdp, plan, objective) if options.dynamics_constraint else objective
    return Question(mdp, options, plan, costs, objective)


def is_quadratic(mdp: MDP, options: BoundOptions) -> bool:
    """Whether each excursion's constraint is the Gaussian one, Σ 2σ²φ²/η <= Γ²."""
    allowed = options.alternative_class
    if mdp.reward_family.bounded or options.tied is not None or allowed.adds_moves:
        return False
    if options.structure is not None:
        return False
    return not allowed.changes_moves or bool(np.diff(mdp.transitions.matrix.indptr).max() <= 1)
