"""The master as a second-order cone program, for a back end that the user names."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array
from lbopt.convex import session
from lbopt.convex.cones import hyperbolic
from lbopt.convex.residuals import residual
from lbopt.convex.worker import Worker
from lbopt.regret.gaussian.problem import Point, Pool, Problem
from lbopt.regret.gaussian.projection import best_potential
from lbopt.regret.gaussian.repair import satisfying_cuts
from lbopt.regret.tracker import Tracker

# Each cut adds to the fill-in, so at most this many per variable are kept, and a few more.
CUTS_PER_TRIPLE, SPARE_CUTS = 12, 5000
# A solver's residuals add up over the rows, so it is asked for more than the bracket needs.
ACCURACY_PART, FINEST, COARSEST = 1e-3, 1e-9, 1e-5
# A unit shrinks by at most this factor a round, and an answer is read down to this many units.
UNIT_SHRINK, LEAST_UNITS = 1e-2, 1e-6


class ConicMaster:
    patience = 8

    def __init__(
        self, problem: Problem, start: Array, solver: str, worker: Worker, tracker: Tracker
    ) -> None:
        self._problem, self._unit = problem, start
        self.name, self._worker, self._tracker = solver, worker, tracker
        self.claim: float | None = None
        self._kept_all = True

    def step(self, pool: Pool, accuracy: float) -> Point | None:
        """Solve over the pool's cuts. None if the solver gives nothing usable."""
        problem, clock = self._problem, self._tracker.clock
        # Measure each η by a feasible allocation near the last answer, and each row by its size.
        unit = satisfying_cuts(problem, pool, self._unit)
        cost, margins = problem.cost(unit), pool.margins[pool.roots]
        cuts = sparse.diags_array(margins) @ pool.matrix @ sparse.diags_array(1 / unit)
        flows = problem.balance @ sparse.diags_array(unit)
        sizes = abs(flows).sum(axis=1)
        data = (problem.costs * unit / cost, cuts, sparse.diags_array(1 / sizes) @ flows)
        asked = float(np.clip(accuracy * ACCURACY_PART, FINEST, COARSEST))
        reply = session.ask(
            self._worker, _cone_program, data, self.name, accuracy=asked, size=cuts.nnz + flows.nnz
        )
        self._tracker.solver_status, self._tracker.residual = reply.status, None
        clock.add("compile", reply.compile_seconds)
        if reply.readings is None:
            return None
        scaled, cut_prices, flow_prices = reply.readings.values()
        value = math.fsum(data[0] * scaled)
        # The value is inversely proportional to the cuts' right side, so their prices sum to it.
        shortfalls = cuts @ (1 / np.maximum(scaled, LEAST_UNITS)) - 1
        self._tracker.residual = residual(value, cut_prices.sum(), shortfalls, data[2] @ scaled)
        allocation = problem.rebalanced(unit * np.maximum(scaled, LEAST_UNITS))
        self._unit = np.maximum(allocation, UNIT_SHRINK * unit)
        pool.weights = np.maximum(cut_prices, 0) * cost * margins
        self.claim = value * cost if self._kept_all and (margins == 1).all() else None
        capacity = CUTS_PER_TRIPLE * len(unit) + SPARE_CUTS
        if len(pool.weights) > capacity:
            ratios = pool.ratios(allocation)
            pool.keep(ratios >= min(0.9999, np.partition(ratios, -capacity)[-capacity]))
            self._kept_all = False
        potential = np.empty(0)
        if problem.dynamics:
            demand, claimed = pool.matrix.T @ pool.weights, -flow_prices * cost / sizes
            potential = best_potential(problem, demand, allocation, claimed, accuracy / 100, clock)
        return Point(allocation, pool.weights, problem.at_nodes(potential))


def _cone_program(data: tuple[Array, Any, Any]) -> tuple[Any, dict[str, Any]]:
    """Minimise costs·x with cuts·(1/x) <= 1 and flows·x = 0."""
    import cvxpy as cp

    costs, cuts, flows = data
    used = np.flatnonzero(cuts.sum(axis=0) > 0)
    x, inverse = cp.Variable(len(costs), nonneg=True), cp.Variable(len(used))
    information = [cuts[:, used] @ inverse <= 1]
    balance = [flows @ x == 0] if flows.shape[0] else []
    constraints = [*information, *balance, hyperbolic(x[used], inverse)]
    wanted = {"x": x, "information": information, "balance": balance}
    return cp.Problem(cp.Minimize(costs @ x), constraints), wanted
