"""Decide roots by two searches, giving each root's steps to the one that gets on faster.

Deciding stage by stage is best where losses are large or mass stays together. Deciding the
heaviest node first is best where mass spreads at little loss.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.base.threads import run_stoppable
from lbopt.bounding.excursions import Excursions, followed, joined
from lbopt.bounding.gaussian import branching
from lbopt.bounding.gaussian.branching import QUICK_STEPS
from lbopt.bounding.graph import Graph
from lbopt.bounding.meeting.bound import Spread
from lbopt.bounding.meeting.pairs import table_operations, table_shape
from lbopt.bounding.meeting.roots import NOTHING, gaussian_spread, search_root
from lbopt.bounding.meeting.search import Finding, Task
from lbopt.bounding.outcomes import HOLDS, UNDECIDED, VIOLATED

# The work of one step of the search by stages, and the operations of the other that equal it.
STEP_WORK, STEP_OPERATIONS = 4e-7, 100
# Every search starts with these steps, and starts again with this many times as many.
FIRST_STEPS, STEP_GROWTH = 10_000, 4
# Starting again is not worth it for less.
LEAST_GROWTH = 1.5
# The search that lags gets this part of the steps, in case its start was misleading.
LAGGARD_PART = 1 / 16
BY_STAGE, BY_MASS = 0, 1
# Keeps the count of operations within 64 bits.
MOST_STEPS = 10**16


class Decision(NamedTuple):
    outcomes: Array
    violated: Excursions
    factors: Array  # for each root, one for which N² <= factor Γ² is proved, or infinity
    work: float  # about seconds, but counted: the threads and the clock do not change it


def decide(
    graph: Graph,
    uncertainty: Array,
    roots: Array,
    max_steps: int,
    clock: Clock,
    *,
    solving: bool = False,
) -> Decision:
    """Whether all excursions of each root meet their constraints, and some that do not.

    When `solving`, the roots that are open after FIRST_STEPS share the steps, and a search may go
    on past a violation to prove a larger factor.
    """
    if not np.isfinite(uncertainty).all():
        return Decision(np.full(len(roots), UNDECIDED), joined(), np.full(len(roots), np.inf), 0.0)
    return _Race(graph, uncertainty, roots, clock, solving).run(max_steps)


class _Race:
    def __init__(
        self, graph: Graph, uncertainty: Array, roots: Array, clock: Clock, solving: bool
    ) -> None:
        self._graph, self._uncertainty, self._roots, self._clock = graph, uncertainty, roots, clock
        self._solving = solving
        self._spread: Spread | None = None
        # For each root and search: the steps of its last try, and the part covered per step.
        self._tried, self._pace = np.zeros((len(roots), 2), int), np.zeros((len(roots), 2))

    def run(self, max_steps: int) -> Decision:
        graph, clock = self._graph, self._clock
        ((outcomes, spent, _, *listed),) = run_stoppable([partial(self._begin, max_steps)], clock)
        found, factors = [followed(graph, *listed)], np.where(outcomes == HOLDS, 1.0, np.inf)
        steps, spent = QUICK_STEPS, spent + len(graph.gap)
        while len(hard := np.flatnonzero(outcomes == UNDECIDED)) and not clock.expired:
            shared = max(FIRST_STEPS, max_steps // len(hard))
            most = min(max_steps, shared if self._solving else MOST_STEPS)
            if most < LEAST_GROWTH * steps:
                break
            steps = max(FIRST_STEPS, STEP_GROWTH * steps)
            steps = most if most < 2 * steps else steps
            if self._spread is None and steps > FIRST_STEPS:
                spent += self._tabulate_pairs(steps * len(hard))
            answers = run_stoppable([partial(self._attempt, int(r), steps) for r in hard], clock)
            for r, (factor, operations, _, starts, worst) in zip(hard, answers, strict=True):
                factors[r], spent = factor, spent + operations // STEP_OPERATIONS
                if len(worst):
                    outcomes[r] = VIOLATED
                    found.append(followed(graph, starts, worst))
                elif factor == 1:
                    outcomes[r] = HOLDS
        return Decision(outcomes, joined(*found), factors, STEP_WORK * spent)

    def _begin(self, max_steps: int, stop: Array) -> tuple[Array, int, float, Array, Array]:
        self._tables = branching.tabulate(self._graph, self._uncertainty, stop)
        quick = min(max_steps, QUICK_STEPS)
        return branching.search(self._graph, self._tables, self._roots, quick, stop)

    def _tabulate_pairs(self, affordable: int) -> int:
        """Build the table unless it takes more steps than this, and return those that it took."""
        graph = self._graph
        shape = table_shape(graph, self._uncertainty, graph.gap[: graph.n_roots].min())
        if shape is None:
            return 0
        steps = table_operations(graph, shape) // (2 * STEP_OPERATIONS)
        if steps > affordable:
            return 0
        self._spread = gaussian_spread(
            graph, shape, self._uncertainty, self._tables.useful, self._clock
        )
        return steps

    def _attempt(self, r: int, steps: int, stop: Array) -> Finding:
        tried, pace = self._tried[r], self._pace[r]
        plan = [(BY_STAGE, steps)]
        if self._spread is not None:
            leader = BY_MASS if not tried[BY_MASS] else int(pace.argmax())
            plan = [(leader, steps), (1 - leader, int(LAGGARD_PART * steps))]
        finding, spent = NOTHING, 0
        for search, allowed in plan:
            if finding.factor == np.inf and not len(finding.triples) and allowed > tried[search]:
                method = self._by_mass if search == BY_MASS else self._by_stage
                finding = method(self._roots[r], allowed, stop)
                tried[search], pace[search] = allowed, finding.covered / allowed
                spent += finding.operations
        return finding._replace(operations=spent)

    def _by_stage(self, root: int, steps: int, stop: Array) -> Finding:
        outcomes, taken, covered, *worst = branching.search(
            self._graph, self._tables, np.array([root]), steps, stop
        )
        operations = STEP_OPERATIONS * (taken + len(self._graph.gap))
        return Finding(1.0 if outcomes[0] == HOLDS else np.inf, operations, covered, *worst)

    def _by_mass(self, root: int, steps: int, stop: Array) -> Finding:
        assert self._spread is not None
        task = Task(steps * STEP_OPERATIONS, rising=self._solving)
        return search_root(self._spread, root, task, stop)
