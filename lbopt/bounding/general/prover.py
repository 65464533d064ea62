"""Decide the information constraints of each root, for any family, class and ties."""

from functools import cached_property, partial

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.base.threads import run_stoppable
from lbopt.bounding.excursions import Excursions, joined
from lbopt.bounding.general.decision import Answer, Decision, Limits, Shared
from lbopt.bounding.general.meeting import Meeting, TrueFlow
from lbopt.bounding.general.rise_limits import rise_limits, root_rooms
from lbopt.bounding.general.search_space import SearchSpace
from lbopt.bounding.general.tables import tabulate
from lbopt.bounding.outcomes import DOUBTFUL, HOLDS, UNDECIDED, VIOLATED
from lbopt.bounding.reaches import MOST_NODES, reaches
from lbopt.bounding.tied.prover import TiedProver

# A Gaussian mean with less than this of visits times σ² could rise further than a saturated tilt
# takes it, so it counts as never observed.
LEAST_OBSERVED = 1e-100
# A search with no more steps than this is not worth a table of pairs.
UNTABULATED_STEPS = 4_000


class Prover:
    """Its methods raise OutOfTime."""

    def __init__(self, space: SearchSpace, clock: Clock) -> None:
        self._space, self._clock = space, clock

    @cached_property
    def harmless(self) -> Array:
        """The roots that no change at all makes better than optimal."""
        space = self._space
        with self._clock.binding():
            harmless = root_rooms(space.lowered, space.laws) <= 0
            doubtful = ~harmless & ~(root_rooms(space.raised, space.laws) > 0)
        for root in np.flatnonzero(doubtful):
            harmless[root] = space.rooms.none_at_all(int(space.graph.flat[root]), self._clock)
        return harmless

    def unobserved(self, allocation: Array) -> Array:
        """The triples with a Gaussian mean that an alternative can raise at next to no cost."""
        variance = self._space.laws.variance
        with np.errstate(all="ignore"):
            return (variance > 0) & (self._space.pooled(allocation) * variance < LEAST_OBSERVED)

    def decide_roots(
        self, allocation: Array, roots: Array, max_steps: int
    ) -> tuple[Array, Excursions]:
        """Whether all alternatives of each root cost at least 1, and leads to some that do not."""
        space = self._space
        visits = np.minimum(space.pooled(allocation), np.finfo(float).max)  # Infinite means known.
        if self.unobserved(allocation).any():
            return np.full(len(roots), VIOLATED), joined()
        generally = partial(self._decide_generally, visits)
        if space.tied and space.laws.pinned.all():
            return TiedProver(space, self._clock).decide_roots(visits, roots, max_steps, generally)
        return generally(roots, max_steps)

    def _decide_generally(
        self, visits: Array, roots: Array, max_steps: int
    ) -> tuple[Array, Excursions]:
        space, clock = self._space, self._clock
        outcomes = np.where(self.harmless[roots], HOLDS, UNDECIDED)
        if (outcomes == HOLDS).all():
            return outcomes, joined()
        pending = np.flatnonzero(outcomes != HOLDS)
        limits = self._limits(visits / self._stages_per_class, roots[pending])
        outcomes[pending[limits.excess <= 0]] = HOLDS
        # A gap that may be 0 or less asks for more visits than any number.
        lost = (outcomes != HOLDS) & ~(space.lowered.gap[roots] > 0)
        outcomes[lost] = DOUBTFUL
        hard, found = np.flatnonzero(outcomes == UNDECIDED), []
        if max_steps and len(hard) and not clock.expired:
            answers = self._answers(self._shared(visits, limits), roots[hard], max_steps)
            for at, (outcome, triples, occupancy) in zip(hard, answers, strict=True):
                outcomes[at] = outcome
                if len(triples):
                    found.append(Excursions(np.array([0, len(triples)]), triples, occupancy))
        space.rooms.doubtful.update(space.graph.flat[roots[outcomes == DOUBTFUL]].tolist())
        return outcomes, joined(*found)

    def _answers(self, shared: Shared, roots: Array, max_steps: int) -> list[Answer]:
        """The table of pairs is built only for roots that short searches leave open."""
        decisions, clock = [Decision(shared, root) for root in roots], self._clock
        first = min(max_steps, UNTABULATED_STEPS) if self._true_flow else max_steps
        answers = run_stoppable([partial(each.run, first, None) for each in decisions], clock)
        hard = [at for at, answer in enumerate(answers) if answer.outcome == UNDECIDED]
        if hard and first < max_steps and self._true_flow and not clock.expired:
            meeting = self._true_flow.meeting(shared.tables, clock)
            jobs = [partial(decisions[at].run, max_steps, meeting) for at in hard]
            for at, answer in zip(hard, run_stoppable(jobs, clock), strict=True):
                answers[at] = answer
        return answers

    @property
    def curves_are_tight(self) -> bool:
        """Whether the search by meeting applies, and can fail only for want of steps."""
        return bool(not self._space.tied and self._space.laws.pinned.all() and self._true_flow)

    def meeting(self, allocation: Array) -> Meeting | None:
        """What the search by meeting needs for these visits, or None where it does not apply."""
        if self._space.tied or not self._true_flow or self.unobserved(allocation).any():
            return None
        visits = np.minimum(allocation, np.finfo(float).max)
        tables = self._shared(visits, self._limits(visits, np.empty(0, np.int64))).tables
        return self._true_flow.meeting(tables, self._clock)

    @cached_property
    def _true_flow(self) -> TrueFlow | None:
        return None if self._reach is None else TrueFlow.of(self._space.lowered)

    def _limits(self, counts: Array, roots: Array) -> Limits:
        job = partial(rise_limits, self._space.lowered, self._space.laws, counts, roots)
        limits = Limits(*run_stoppable([job], self._clock)[0])
        self._clock.keep_to()  # A table that was cut short bounds nothing.
        return limits

    def _shared(self, visits: Array, limits: Limits) -> Shared:
        space, counts, rises = self._space, visits / self._nodes_per_class, limits.rises
        if not np.array_equal(self._nodes_per_class, self._stages_per_class):
            rises = self._limits(counts, np.empty(0, np.int64)).rises
        job = partial(tabulate, space.lowered, space.laws, counts, rises)
        (tables,) = run_stoppable([job], self._clock)
        self._clock.keep_to()
        observed = space.observed(space.lowered, visits)
        return Shared(space, observed, limits, tables, self._reach, self._clock)

    @cached_property
    def _reach(self) -> Array | None:
        graph = self._space.graph
        spreads = ((graph.probability > 0) & (graph.probability < 1)).any()
        return reaches(graph) if spreads and graph.n_nodes <= MOST_NODES else None

    @cached_property
    def _stages_per_class(self) -> Array | float:
        """A path pays for a shared mean once, however many of its stages meet that mean."""
        return self._places_per_class(np.append(self._space.graph.stage, -1))

    @cached_property
    def _nodes_per_class(self) -> Array | float:
        """And an excursion pays once, however many of its nodes do."""
        return self._places_per_class(np.append(np.arange(self._space.graph.n_nodes), -1))

    def _places_per_class(self, of_node: Array) -> Array | float:
        space = self._space
        if not space.tied:
            return 1.0
        place = of_node[space.graph.node] + 1
        pairs = np.unique(space.classes * (place.max() + 1) + place)
        return np.bincount(pairs // (place.max() + 1))[space.classes]
