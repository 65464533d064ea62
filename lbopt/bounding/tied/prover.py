"""Decide roots with tied rewards and known transitions, without listing their excursions."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.base.threads import run_stoppable
from lbopt.bounding.excursions import Excursions, followed, joined
from lbopt.bounding.general.search_space import SearchSpace
from lbopt.bounding.outcomes import HOLDS, NO_STEP_LIMIT, UNDECIDED, VIOLATED
from lbopt.bounding.tied import secants, walks
from lbopt.bounding.tied.pooling import Pooled, below, excesses, pooled
from lbopt.bounding.tied.radii import squared_radii

Decision = tuple[Array, Excursions]
# (roots, the most steps for each) -> their outcomes and leads, by the general prover
Fallback = Callable[[Array, int], Decision]

# A step is about a microsecond for each root. A pass of the secants costs some steps, and one more
# for so many triples and edges. The search over walks makes several moves in a step.
STEPS_PER_PASS, ENTRIES_PER_STEP, MOVES_PER_STEP = 5, 300, 4
# Even a quick proof gets these, since most roots need no more.
LEAST_STEPS = 500
# The search over walks keeps a count for each node and class, up to this many.
MOST_COUNTS = 30_000_000
# With Gaussian rewards these searches are exact, so the general one gets this part of the steps,
# once that is worth its tables.
FALLBACK_PART, LEAST_SHARE = 0.01, 1000
# With no limit, the two take turns with growing steps, so that neither holds up the other.
FIRST_STEPS, STEP_GROWTH = 10_000, 4
# Gaps and radii between this and its inverse can be squared safely.
RANGE = 1e100


class TiedProver:
    def __init__(self, space: SearchSpace, clock: Clock) -> None:
        self._space, self._clock = space, clock
        self._gaussian = not space.question.mdp.reward_family.bounded

    def decide_roots(
        self, visits: Array, roots: Array, max_steps: int, fallback: Fallback
    ) -> Decision:
        """Each root's outcome under the pooled visits, and leads. The fallback gets the rest."""
        space, outcomes, leads = self._space, np.full(len(roots), UNDECIDED), []
        squares = squared_radii(space.laws, visits)
        most = np.zeros(space.classes.max() + 1)
        np.maximum.at(most, space.classes, squares)
        whole, gaps = pooled(space.lowered, space.classes, np.sqrt(most)), space.lowered.gap
        # Lowered gaps below a root can be negative, and the searches need a positive loss.
        dips = space.question.mdp.horizon * gaps[space.graph.n_roots :].min(initial=0)
        hopeful = (gaps[roots] + 2 * dips > 1 / RANGE) & (
            max(gaps.max(), whole.radii.max()) < RANGE
        )
        hopeful &= np.isfinite(most).all()
        outcomes[hopeful & (excesses(whole)[roots] < 0)] = HOLDS
        steps = max_steps if max_steps < NO_STEP_LIMIT else FIRST_STEPS
        while True:
            at = np.flatnonzero(hopeful & (outcomes == UNDECIDED))
            if len(at):
                decided, found = self._search(whole, roots[at], max(steps, LEAST_STEPS))
                outcomes[at[decided == HOLDS]], hopeful[at[decided == VIOLATED]] = HOLDS, False
                outcomes[np.isin(roots, self._violated(found, squares))] = VIOLATED
                leads.append(found)
            share = int(FALLBACK_PART * steps) if self._gaussian else steps
            at = np.flatnonzero(outcomes == UNDECIDED)
            last = steps == max_steps or not hopeful[at].any()
            if not hopeful[at].any():
                share = max_steps
            elif self._gaussian and share < LEAST_SHARE:
                at = at[~hopeful[at]]
            if len(at) and not self._clock.expired:
                outcomes[at], found = fallback(roots[at], share)
                leads.append(found)
            if last or self._clock.expired or not (outcomes == UNDECIDED).any():
                return outcomes, joined(*leads)
            steps = min(STEP_GROWTH * steps, max_steps)

    def _search(self, whole: Pooled, roots: Array, steps: int) -> Decision:
        """Here a root is violated if it is so for Gaussian rewards with these radii."""
        graph, outcomes = whole.graph, np.full(len(roots), UNDECIDED)
        if graph.deterministic and graph.n_nodes * len(whole.radii) <= MOST_COUNTS:
            groups, job = [np.arange(len(roots))], _by_walks
        else:
            order = np.argsort(self._groups[roots], kind="stable")
            ends = np.flatnonzero(np.diff(self._groups[roots[order]])) + 1
            groups, job = np.split(order, ends), _by_secants
        jobs = [partial(job, whole, roots[group], steps) for group in groups]
        answers = run_stoppable(jobs, self._clock)
        for group, (decided, _) in zip(groups, answers, strict=True):
            outcomes[group] = decided
        return outcomes, joined(*(found for _, found in answers))

    def _violated(self, leads: Excursions, squares: Array) -> Array:
        """The roots of the leads that truly win. The radii of bounded rewards are too large."""
        if not (self._gaussian and leads.size):
            return np.empty(0, np.int64)
        classes = self._space.classes
        least = np.full(classes.max() + 1, np.inf)
        np.minimum.at(least, classes, squares)
        entries = (leads.occupancy, classes[leads.triples], leads.starts)
        totals = sparse.csr_array(entries, (leads.size, len(least)), copy=True)
        totals.sum_duplicates()
        return leads.roots[totals.power(2) @ least > leads.losses(self._space.unpaid) ** 2]

    @cached_property
    def _groups(self) -> Array:
        """Roots of one class and pair have much the same excursions, so they share a search."""
        space, count = self._space, self._space.graph.n_roots
        pairs = space.question.mdp.rewards[0].size
        return space.classes[:count] * pairs + space.graph.flat[:count] % pairs


def _by_walks(whole: Pooled, roots: Array, steps: int, stop: Array) -> Decision:
    moves = min(MOVES_PER_STEP * steps, NO_STEP_LIMIT)
    outcomes, *listed = walks.search(below(whole, roots), moves, stop)
    return outcomes, followed(whole.graph, *listed)


def _by_secants(whole: Pooled, roots: Array, steps: int, stop: Array) -> Decision:
    outcomes, found = np.full(len(roots), UNDECIDED), []
    steps = min(steps * len(roots), NO_STEP_LIMIT)
    while (left := outcomes == UNDECIDED).any() and steps > 0 and not stop[0]:
        part = below(whole, roots[left])
        cost = STEPS_PER_PASS + (len(part.graph.gap) + len(part.graph.target)) // ENTRIES_PER_STEP
        outcome, passes, *listed = secants.search(part, steps // cost, stop)
        if outcome != VIOLATED:
            outcomes[left] = outcome
            break
        found.append(followed(whole.graph, *listed))
        outcomes[np.isin(roots, found[-1].roots)] = VIOLATED
        steps -= cost * (passes + 1)
    return outcomes, joined(*found)
