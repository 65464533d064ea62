"""The generated form in CVXPY: one variable that stays, and constraints that are stated anew."""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.base.errors import OptionError
from lbopt.bounding.structured.space import whole_graph
from lbopt.certificates.limits import Limits
from lbopt.certificates.question import Question
from lbopt.convex import backends
from lbopt.convex.cones import hyperbolic
from lbopt.regret.flows import Flows
from lbopt.regret.generated.cuts import Cuts
from lbopt.regret.routing import merged


class Statement:
    """`eta` has an entry for each playable triple, in `units`. It is 0 on O*, which is free."""

    def __init__(self, question: Question) -> None:
        self.question, mdp = question, question.mdp
        self.triples = np.flatnonzero(question.playable)
        if not len(self.triples):
            raise OptionError("Every episode ends before its first action, so there is no program.")
        self._graph, self.cuts = whole_graph(question), Cuts(question)
        guess = self._guess()
        for _ in range(0 if question.quadratic else 2):
            self.cuts.separate(guess, Clock())
        # Powers of two, so that a user's coefficients come back as they were given.
        self.units = np.exp2(
            np.round(np.log2((1 - question.options.alpha) * guess.flat[self.triples]))
        )
        self.eta = cp.Variable(len(self.triples), nonneg=True, name="scaled_allocation")
        entries = (self.units, (self.triples, np.arange(len(self.triples))))
        self.scatter = sparse.csr_array(entries, (mdp.rewards.size, len(self.triples)))
        self.optimal = np.flatnonzero(question.plan.support.flat[self.triples])
        self.cone = backends.SECOND_ORDER if question.quadratic else backends.LINEAR

    def _guess(self) -> Array:
        """(H, S, A) visits of about the right size, and positive throughout."""
        question, graph = self.question, self._graph
        guess = np.zeros(question.mdp.shape)
        if graph.n_roots:
            flows = Flows(
                graph,
                graph.gap,
                np.full(graph.n_nodes, not question.options.dynamics_constraint),
                False,
            )
            noise = (
                np.max(np.square(question.mdp.reward_family.sub_gaussian(question.mdp.rewards)))
                or 1.0
            )
            guess = merged(guess, graph, flows.lifted(noise / flows.routes.loss**2))
        usable = np.isfinite(guess) & (guess > 0)
        return np.where(usable, guess, guess[usable].min() if usable.any() else 1.0)

    def expressions(self) -> dict[str, Any]:
        question, shape = self.question, self.question.mdp.shape
        named = {"regret": question.plan.gaps, "cost": question.objective}
        totals = {name: (costs.ravel() @ self.scatter) @ self.eta for name, costs in named.items()}
        return {**totals, "allocation": cp.reshape(self.scatter @ self.eta, shape, order="C")}

    def groups(self, margin: float = 0.0) -> dict[str, list[Any]]:
        """The dynamics and the cuts so far, which ask for this part more than they need."""
        eta, needed = self.eta, (1 - self.question.options.alpha) * (1 + margin)
        groups: dict[str, list[Any]] = {"dynamics": [], "information": [], "cones": []}
        if len(self.optimal):
            groups["dynamics"].append(eta[self.optimal] == 0)
        if self.question.options.dynamics_constraint and self._graph.n_nodes:
            groups["dynamics"].append(
                _unit_rows(self._graph.balance() @ self.scatter[self._graph.flat])[0] @ eta == 0
            )
        if (linear := self.cuts.linear).shape[0]:
            groups["information"].append(linear @ self.scatter / needed @ eta >= 1)
        if self.cuts.inverse.nnz:
            rows = self.cuts.inverse[:, self.triples] @ sparse.diags_array(needed / self.units)
            used = np.flatnonzero(rows.sum(axis=0))
            inverse = cp.Variable(len(used), name="scaled_inverse_visits")
            groups["information"].append(rows[:, used] @ inverse <= 1)
            groups["cones"].append(hyperbolic(eta[used], inverse))
        return groups

    def limit_rows(self, limits: Limits) -> tuple[list[Any], Array]:
        """One constraint for all limits, one for the other side of equalities, and their units."""
        if not len(limits.at_most):
            return [], np.empty(0)
        rows, factors = _unit_rows(limits.rows @ self.scatter)
        bounds, equal = limits.at_most * factors, np.flatnonzero(limits.equal)
        others = [rows[equal] @ self.eta >= bounds[equal]] if len(equal) else []
        return [rows @ self.eta <= bounds, *others], factors

    def visits(self) -> Array:
        """The variable's value as (H, S, A)."""
        visits = (self.scatter @ np.maximum(self.eta.value, 0)).reshape(self.question.mdp.shape)
        return np.where(self.question.plan.support, 0.0, visits)

    def hold(self, allocation: Array) -> None:
        outside = np.where(self.question.plan.support, 0.0, allocation)
        self.eta.value = outside.flat[self.triples] / self.units


def _unit_rows(matrix: sparse.csr_array) -> tuple[sparse.csr_array, Array]:
    sizes = abs(matrix).max(axis=1).toarray().ravel()
    factors = 1 / np.where(sizes > 0, sizes, 1.0)
    return sparse.csr_array(sparse.diags_array(factors) @ matrix), factors
