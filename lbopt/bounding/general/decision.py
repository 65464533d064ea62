"""Decide one root: the curves rule out most excursions, and the rest are taken one by one."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.bounding.excursions import NO_EXCURSIONS, advance
from lbopt.bounding.general.branching import search
from lbopt.bounding.general.descent import Observed
from lbopt.bounding.general.heaviest import search_heaviest
from lbopt.bounding.general.listing import Odometer, decide_listed
from lbopt.bounding.general.meeting import Meeting
from lbopt.bounding.general.search_space import SearchSpace
from lbopt.bounding.general.tables import Tables
from lbopt.bounding.meeting.roots import LONG_SEARCH, search_root
from lbopt.bounding.meeting.search import Task
from lbopt.bounding.outcomes import DOUBTFUL, HOLDS, NO_STEP_LIMIT, UNDECIDED, VIOLATED

# Each search starts with these steps, and starts again with this many times as many.
FIRST_STEPS, STEP_GROWTH = 250, 4
# The operations of the search by meeting that take as long as a step of the others.
STEP_OPERATIONS = 700
# It may begin what seems to need this many turns, and take this many times that.
AHEAD, SPARE = 16, 8
# These keep its count of operations within 64 bits, and its list of leaves in memory.
MOST_STEPS, MOST_LEAVES = 10**15, 20_000

# (the most leaves, the most steps) -> whether it ended, and its leaves as starts and triples
Search = Callable[[int, int], tuple[bool, Array, Array]]


class Limits(NamedTuple):
    rises: Array  # (levels, nodes + 1)
    best: Array  # each node's triple that rises most
    excess: Array  # of the roots that were asked for


class Shared(NamedTuple):
    """What the decisions of all roots have in common."""

    space: SearchSpace
    observed: Observed
    limits: Limits
    tables: Tables
    reach: Array | None  # None if the graph is too large for it, or has no spread
    clock: Clock


class Answer(NamedTuple):
    outcome: int
    triples: Array = NO_EXCURSIONS.triples  # of the excursion that stands in the way, if any
    occupancy: Array = NO_EXCURSIONS.occupancy


class Decision:
    """No search is best on all models, so they take turns with ever more steps."""

    def __init__(self, shared: Shared, root: int) -> None:
        self._shared, self._root, self._stop = shared, root, np.zeros(1, dtype=bool)
        self._graph, self._known = shared.observed.graph, bool(shared.observed.laws.pinned.all())
        self._lead: Answer | None = None  # an excursion that the curves cannot rule out
        self._listing_steps, self._steps = 0.0, 0
        self._met: tuple[bool, Array, Array] | None = None

    def run(self, max_steps: int, meeting: Meeting | None, stop: Array) -> Answer:
        """A later call with more steps goes on from where this one ended."""
        tables, searches, self._stop = self._shared.tables, [self._by_stage], stop
        if not (np.isfinite(tables.corners).all() and np.isfinite(tables.below).all()):
            return self._list_all([np.array([self._root])], max_steps)[0]
        if self._shared.reach is not None:
            searches.append(self._by_mass)
        if meeting is not None:
            searches.append(partial(self._by_meeting, meeting, max_steps))
        while self._steps < max_steps and not self._stop[0]:
            self._steps = min(max(FIRST_STEPS, STEP_GROWTH * self._steps), max_steps)
            for branch in searches:
                if (answer := self._attempt(branch, self._steps)) is not None:
                    return answer
        return self._lead or Answer(UNDECIDED)

    def _by_stage(self, max_leaves: int, steps: int) -> tuple[bool, Array, Array]:
        worst_only, tables = self._known and self._lead is None, self._shared.tables
        return search(self._graph, tables, self._root, worst_only, max_leaves, steps, self._stop)

    def _by_mass(self, max_leaves: int, steps: int) -> tuple[bool, Array, Array]:
        assert self._shared.reach is not None
        given = (self._graph, self._shared.tables, self._shared.reach, self._root)
        return search_heaviest(*given, max_leaves, steps, self._stop)

    def _by_meeting(
        self, meeting: Meeting, max_steps: int, max_leaves: int, steps: int
    ) -> tuple[bool, Array, Array]:
        """It can tell how long it will take, so a long search may go far ahead of its turn."""
        if self._met is not None:
            return self._met
        allowed, needing = steps, 1.0
        if STEP_OPERATIONS * steps * AHEAD >= LONG_SEARCH:
            allowed = min(max_steps, steps * AHEAD * SPARE, MOST_STEPS)
            needing = min(1.0, steps * AHEAD / allowed)
        task = Task(
            STEP_OPERATIONS * allowed, leaves=min(max_leaves, MOST_LEAVES) - 1 if self._known else 0
        )
        found = search_root(meeting.spread, self._root, task, self._stop, needing)
        answer = found.factor == 1, found.starts, meeting.triples[found.triples]
        if len(found.triples) and not self._known:
            # Then there are many more such leaves, and the other searches list them faster.
            self._met = (False, *answer[1:])
        return self._met or answer

    def _attempt(self, branch: Search, steps: int) -> Answer | None:
        """None if more steps could help."""
        if self._lead is None:
            # The first leaf is often a true violation, and then the rest are not needed.
            ended, starts, listed = branch(1, steps)
            if not len(listed):
                return Answer(HOLDS) if ended else None
            if (lead := self._probe(listed[: starts[1]])).outcome == VIOLATED:
                return lead
            self._lead = lead._replace(outcome=UNDECIDED)
        if self._listing_steps > steps:
            return None
        ended, starts, listed = branch(1 + int(steps // self._listing_steps), steps)
        if not ended:
            return None
        answer, left = self._list_all(np.split(listed, starts[1:])[:-1], steps)
        return None if answer.outcome == UNDECIDED and left <= 0 else answer

    def _probe(self, leaf: Array) -> Answer:
        """Descend along a leaf, playing the most promising action where only leaks lead."""
        graph, odometer = self._graph, self._odometer(leaf, self._shared.limits.best)
        lead = self._listed(odometer, NO_STEP_LIMIT, probing=True)[0]
        choices = np.diff(graph.first)[np.setdiff1d(graph.node[lead.triples], graph.node[leaf])]
        self._listing_steps = max(1, len(lead.triples)) * np.prod(choices, dtype=float)
        return lead

    def _odometer(self, leaf: Array, elsewhere: Array) -> Odometer:
        nodes = self._graph.node[leaf[1:]]
        policy, locked = elsewhere.copy(), np.zeros(len(elsewhere), dtype=bool)
        policy[nodes], locked[nodes] = leaf[1:], True
        return Odometer(policy, locked)

    def _listed(self, odometer: Odometer, left: int, probing: bool = False) -> tuple[Answer, int]:
        shared = self._shared
        given = (shared.observed, shared.space.unpaid, shared.limits.rises[-1], self._root)
        outcome, triples, occupancy, left = decide_listed(
            *given, left, odometer, probing, self._stop
        )
        return Answer(outcome, triples, occupancy), left

    def _list_all(self, leaves: list[Array], left: int) -> tuple[Answer, int]:
        """Go through the excursions that play a leaf's triples, leaving out those that only
        rounding lets win. Also return the steps that are left.
        """
        graph, rooms = self._graph, self._shared.space.rooms
        for leaf in leaves:
            odometer = self._odometer(leaf, graph.first[:-1])
            while True:
                answer, left = self._listed(odometer, left)
                flat = graph.flat[answer.triples]
                if answer.outcome == HOLDS:
                    break
                if answer.outcome != DOUBTFUL:
                    return answer, left
                if not rooms.none_along(flat[flat >= 0], self._shared.clock):
                    return answer, left
                if not advance(graph, odometer.policy, answer.triples, odometer.locked):
                    break
        return Answer(HOLDS), left
