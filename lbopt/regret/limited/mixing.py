"""The cheapest mixture of known allocations that keeps the limits.

The allocations that rule out every alternative form a convex set, and any flow can be added to one.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from lbopt.base.arrays import Array
from lbopt.base.errors import OptionError
from lbopt.bounding.graph import build_graph
from lbopt.certificates.limits import Limits
from lbopt.certificates.question import Question

# An inequality is kept with this part of its scale to spare.
ROOM = 1e-8
# With signed weights, the multipliers must leave each flow this part of its terms as a cost.
NUDGE = 1e-7
SETTINGS = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
SOLVED, UNBOUNDED = 0, 3


class Mixture(NamedTuple):
    """If no mixture keeps the limits, the multipliers are those of the least `violation`."""

    allocation: Array | None
    multipliers: Array
    violation: float = 0.0  # as a part of the limits' scales


class Mixer:
    """`columns` are flat allocations, with nothing on the optimal support."""

    def __init__(self, question: Question, limits: Limits) -> None:
        self._question, self._limits = question, limits
        self.columns: list[Array] = []
        self.signed = bool(
            limits.equal.any() or (limits.rows.data < 0).any() or (question.objective < 0).any()
        )
        # Only with signed weights can it pay to add a flow.
        self._added, self._balance = np.empty(0, np.int64), sparse.csr_array((0, 0))
        if self.signed:
            mdp, plan = question.mdp, question.plan
            graph = build_graph(mdp, plan, mdp.reachable & ~plan.visited, plan.roots)
            rows = graph.n_nodes * question.options.dynamics_constraint
            self._added, self._balance = graph.flat, graph.balance()[:rows]

    def add(self, allocation: Array) -> None:
        column = np.where(self._question.plan.support, 0.0, allocation).ravel()
        if np.isfinite(column).all():
            self.columns.append(column)

    def scales(self) -> Array:
        """The size of each limit: its bound, or if that is 0 the least that a column uses."""
        used = abs(self._limits.rows) @ np.transpose(self.columns)
        least = np.where(used > 0, used, np.inf).min(axis=1)
        bounds = np.abs(self._limits.at_most)
        return np.where(bounds > 0, bounds, np.where(least < np.inf, least, 1.0))

    def best(self) -> Mixture | None:
        """None if the linear program defeats its solver."""
        program = _Program(self._question, self._limits, self, self._added, self._balance)
        cheapest = program.solve(feasible=True)
        if cheapest.status == UNBOUNDED:
            raise OptionError("The objective has no lower limit. Add a constraint that gives one.")
        feasible = cheapest.status == SOLVED
        answer = cheapest if feasible else program.solve(feasible=False)
        if answer.status != SOLVED:
            return None
        nudged = program.solve(feasible=feasible, nudge=NUDGE) if self.signed else answer
        multipliers = program.multipliers(nudged if nudged.status == SOLVED else answer, feasible)
        if not feasible:
            return Mixture(None, multipliers, float(answer.fun))
        return Mixture(program.allocation(answer), multipliers)


class _Program:
    """Its variables are the columns' shares, the added flow, and the violation, each in a unit at
    which its largest entry is about 1.
    """

    def __init__(
        self, question: Question, limits: Limits, mixer: Mixer, added: Array, balance: Any
    ) -> None:
        self._limits, self._added, self._shape = limits, added, question.mdp.shape
        self._columns, self._scales = np.transpose(mixer.columns), mixer.scales()
        costs, rows = question.objective.ravel(), sparse.diags_array(1 / self._scales) @ limits.rows
        own = np.abs(costs) @ self._columns
        self._unit = float(own[own > 0].min(initial=np.inf)) if own.any() else 1.0
        used, self._count = rows @ self._columns, len(own)
        sizes = np.maximum(np.abs(used).max(axis=0, initial=1), own / self._unit)
        visits = np.full(len(added), self._columns.max(axis=0).min() or 1.0)
        self._units = np.append(1 / sizes, visits)
        units = sparse.diags_array(self._units)
        self._rows = sparse.hstack([sparse.csr_array(used), rows[:, added]], format="csr") @ units
        self._costs = np.append(costs @ self._columns, costs[added]) * self._units / self._unit
        self._terms = abs(self._rows).sum(axis=0) * (np.arange(len(self._units)) >= self._count)
        shares = sparse.csr_array(self._units[None, : self._count])
        self._fixed = sparse.block_diag([shares, balance], format="csr")

    def solve(self, *, feasible: bool, nudge: float = 0.0) -> Any:
        limits, rows = self._limits, self._rows
        bounds = limits.at_most / self._scales
        bounds = bounds - ROOM * (~limits.equal & ((bounds != 0) | ((rows < 0).sum(axis=1) > 0)))
        both = sparse.vstack([rows, -rows[np.flatnonzero(limits.equal)]])
        costs = self._costs * feasible
        terms = self._terms + np.abs(costs) * (np.arange(len(costs)) >= self._count)
        return linprog(
            np.append(costs - nudge * terms, 1.0),
            sparse.hstack([both, np.full((both.shape[0], 1), -1.0)]),
            np.append(bounds, -bounds[limits.equal]),
            sparse.hstack([self._fixed, sparse.csr_array((self._fixed.shape[0], 1))]),
            np.arange(self._fixed.shape[0]) == 0,
            [*[(0, None)] * len(costs), (0, 0 if feasible else None)],
            method="highs-ds",
            options=SETTINGS,
        )

    def multipliers(self, answer: Any, feasible: bool) -> Array:
        prices, count = np.maximum(-answer.ineqlin.marginals, 0), len(self._scales)
        signed = prices[:count]
        signed[self._limits.equal] -= prices[count:]
        return signed / self._scales * (self._unit if feasible else 1.0)

    def allocation(self, answer: Any) -> Array:
        amounts = np.maximum(answer.x[:-1], 0) * self._units
        shares = amounts[: self._count]
        visits = self._columns @ (shares / shares.sum())
        visits[self._added] += amounts[self._count :]
        return visits.reshape(self._shape)
