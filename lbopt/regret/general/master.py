"""The linear program over witnesses: each asks for Σ η KL >= 1."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array
from lbopt.bounding.general.search_space import SearchSpace
from lbopt.convex import backends, session
from lbopt.convex.residuals import residual
from lbopt.convex.worker import Worker
from lbopt.regret.flows import Flows
from lbopt.regret.general.interior import LinearProgram, solve_interior
from lbopt.regret.tracker import Tracker

INTERIOR, DEFAULT_SOLVERS = "interior", ("HIGHS", "CLARABEL")
# The side of the largest dense matrix. Its factorisation cannot be interrupted, and takes 0.3 s.
MOST_DENSE = 3_000
# For a back end, a cut repeats the KL of a tied mean at each of its triples, unless that makes the
# program this many times as large.
MOST_REPETITION = 30
ACCURACY = 1e-7
# A solver ignores a scaled demand below its tolerance, and that cut is then found for ever.
LEAST_DEMAND = 1e-6


class Answer(NamedTuple):
    allocation: Array
    weights: Array  # the cuts' multipliers
    interior: bool  # whether lbopt's own method gave it


class Master:
    """Solves by lbopt's own method while `interior` is true, and otherwise by a back end.

    A cut has an entry for each class. Its methods raise OutOfTime.
    """

    def __init__(
        self, space: SearchSpace, flows: Flows, paid: Array, worker: Worker, tracker: Tracker
    ) -> None:
        self._flows, self._paid, self._worker, self._tracker = flows, paid, worker, tracker
        self._solver, self._tied = space.question.options.solver, space.tied
        count = np.count_nonzero(paid)
        members = (np.ones(count), (space.classes[paid], np.arange(count)))
        self._members = sparse.csr_array(members, (len(space.classes), count))
        self._means = np.flatnonzero(np.diff(self._members.indptr))
        balance = flows.balance[:, np.flatnonzero(paid)]
        self._balance = balance[np.flatnonzero(abs(balance).sum(axis=1))]
        # Without ties a cut names one root, and with them only totals.
        self._separate = int(count if space.tied else paid[: space.graph.n_roots].sum())
        dense = 2 * len(self._means) if space.tied else count - self._separate
        self.interior = self._solver is None and dense + self._balance.shape[0] <= MOST_DENSE
        # A flow on which every triple costs about the same.
        self._even = flows.lifted(np.where(paid, 1 / flows.routes.price, 0))
        self._even /= flows.cost(self._even)

    @property
    def size(self) -> int:
        """The classes that are paid for."""
        return len(self._means)

    def totals(self, allocation: Array) -> Array:
        """The paid visits to each class."""
        return self._members @ allocation[self._paid]

    def solve(
        self, cuts: sparse.csr_array, demands: Array, near: Array, pull: Array, accuracy: float
    ) -> Answer | None:
        """The cheapest flow that meets the cuts, or None if no solver gives it.

        lbopt's own method stops within `accuracy`, and adds pull · (t/t̄ - log t) to the cost, for
        the totals t and those of `near`. A back end does neither.
        """
        flows, paid = self._flows, self._paid
        program = LinearProgram(flows.costs[paid], cuts, demands, self._balance)
        with self._tracker.clock.phase("master"):
            found = self._by_interior(program, near, pull, accuracy) if self.interior else None
            if not (interior := found is not None):
                found = self._by_back_end(program, flows.cost(near))
        if found is None:
            return None
        allocation = np.zeros(len(paid))
        allocation[paid] = found[0][: len(program.costs)]
        return Answer(flows.lifted(allocation), found[1], interior)

    def cheapest(self, cuts: sparse.csr_array, near: Array, accuracy: float) -> Array | None:
        """The cheapest flow that meets a demand of 1 at each cut."""
        answer = self.solve(cuts, np.ones(cuts.shape[0]), near, 0 * near, accuracy)
        return None if answer is None else answer.allocation

    def _by_interior(
        self, program: LinearProgram, near: Array, pull: Array, accuracy: float
    ) -> tuple[Array, Array] | None:
        start = near + self._flows.cost(near) * self._even
        totals, means = self.totals(near)[self._means], self._means
        pull = pull[means]
        toll = np.where(pull > 0, pull / totals, 0)
        if self._tied:
            program = _with_totals(program, self._members)
            start = np.append(start[self._paid], self.totals(start)[means])
            pull, toll = (np.append(np.zeros(self._separate), x) for x in (pull, toll))
        else:
            program, start = program._replace(cuts=program.cuts[:, means]), start[self._paid]
        program = program._replace(costs=program.costs + toll)
        found = solve_interior(program, start, pull, self._separate, accuracy, self._tracker.clock)
        if found is not None:
            self._tracker.solver, self._tracker.solver_status = INTERIOR, None
        return found

    def _by_back_end(self, program: LinearProgram, total: float) -> tuple[Array, Array] | None:
        members, cuts = self._members, program.cuts
        units = total / len(program.costs) / self._flows.routes.price[self._paid]
        if np.diff(members.indptr)[cuts.indices].sum() <= MOST_REPETITION * (cuts.nnz + len(units)):
            program = program._replace(cuts=cuts @ members)
        else:
            largest = np.maximum.reduceat(units[members.indices], members.indptr[self._means])
            program, units = _with_totals(program, members), np.append(units, largest)
        return _ask_back_end(program, units, self._solver, self._worker, self._tracker)


def _ask_back_end(
    program: LinearProgram, units: Array, solver: str | None, worker: Worker, tracker: Tracker
) -> tuple[Array, Array] | None:
    """The allocation and the cuts' multipliers, or None if no solver gives them.

    Each variable's unit should cost about the same, so that a solver's absolute tolerance on the
    multipliers is a relative one.
    """
    unit, scale = sparse.diags_array(units), float((program.costs * units).max())
    cuts, balance = program.cuts @ unit, program.balance @ unit
    sizes = np.maximum(cuts.max(axis=1).toarray().ravel(), 1e-300)
    if balance.shape[0]:
        balance = sparse.diags_array(1 / abs(balance).max(axis=1).toarray().ravel()) @ balance
    demands = np.maximum(program.demands / sizes, LEAST_DEMAND)
    costs = program.costs * units / scale
    scaled = LinearProgram(costs, sparse.diags_array(1 / sizes) @ cuts, demands, balance)
    installed = backends.suitable_solvers(backends.LINEAR)
    for name in [solver] if solver else [name for name in DEFAULT_SOLVERS if name in installed]:
        reply = session.ask(worker, _in_cvxpy, scaled, name, accuracy=ACCURACY, size=cuts.nnz)
        tracker.solver, tracker.solver_status, tracker.residual = name, reply.status, None
        tracker.clock.add("compile", reply.compile_seconds)
        if reply.readings is not None:
            x, multipliers = (np.maximum(array, 0) for array in reply.readings.values())
            shortfalls = demands - scaled.cuts @ x
            tracker.residual = residual(costs @ x, demands @ multipliers, shortfalls, balance @ x)
            return units * x, multipliers * scale / sizes
        if tracker.clock.expired:
            break
    return None


def _with_totals(program: LinearProgram, members: sparse.csr_array) -> LinearProgram:
    """The program with one more variable for the total visits to each mean, which the cuts name."""
    costs, cuts, demands, balance = program
    means = np.flatnonzero(np.diff(members.indptr))
    members = members[means]
    unused = sparse.csr_array((cuts.shape[0], len(costs)))
    rows = [[balance, None], [members, -sparse.eye_array(len(means))]]
    return LinearProgram(
        np.append(costs, np.zeros(len(means))),
        sparse.hstack([unused, cuts[:, means]], format="csr"),
        demands,
        sparse.block_array(rows, format="csr"),
    )


def _in_cvxpy(program: LinearProgram) -> tuple[Any, dict[str, Any]]:
    import cvxpy as cp

    x = cp.Variable(len(program.costs), nonneg=True)
    information = [program.cuts @ x >= program.demands]
    flow = [program.balance @ x == 0] if program.balance.shape[0] else []
    problem = cp.Problem(cp.Minimize(program.costs @ x), [*information, *flow])
    return problem, {"x": x, "information": information}
