"""Close the bracket: alternate the master, the search for cuts and the proof."""

from functools import partial

import numpy as np

from lbopt.base.arrays import Array
from lbopt.bounding.excursions import all_excursions
from lbopt.bounding.gaussian import proof
from lbopt.bounding.gaussian.paths import worst_paths
from lbopt.bounding.gaussian.sides import (
    decoupled_value,
    dual_value,
    uncertainties,
)
from lbopt.bounding.graph import Graph
from lbopt.bounding.outcomes import HOLDS
from lbopt.certificates.question import Question
from lbopt.certificates.regret import ExcursionCertificate
from lbopt.certificates.statuses import SOLVER_FAILED, STALLED, TIME_LIMIT
from lbopt.convex.worker import Worker
from lbopt.regret.gaussian.conic import ConicMaster
from lbopt.regret.gaussian.dense import DenseMaster
from lbopt.regret.gaussian.newton import NewtonMaster
from lbopt.regret.gaussian.problem import Point, Pool, Problem
from lbopt.regret.gaussian.repair import satisfying_cuts
from lbopt.regret.gaussian.shaping import Shaping
from lbopt.regret.margins import DOUBT_PART, SHRINK, Margins
from lbopt.regret.routing import merged, spread_down
from lbopt.regret.separation import LocalSearch, cheapest_paths
from lbopt.regret.tracker import Patience, Tracker

# With no more entries than this in all, the excursions are listed and not searched for.
ENUMERATED_ENTRIES = 20_000
# The hard roots share these in the first proof, which takes about a tenth of a second.
FIRST_STEPS = 200_000
# Lets the verifier's own rounding pass a constraint that is exactly tight.
SAFETY = 1 + 1e-11
# The start is this part of a triple's own need, so that meeting the cuts decides it. A known
# reward counts with a part of the least variance, and a user's start is kept off 0.
START_PART, KNOWN_PART, START_FLOOR = 1e-4, 1e-3, 1e-5
# The master's doubt is worth a proof once it is this part of `tol`, or later of the bracket.
SETTLED_PART, BRACKET_PART = 0.1, 0.2
# The running mean of the master's answers keeps this part, and is used if it halves the doubt.
MEMORY = 0.7
# Below these, a ratio's excess over 1 and the master's accuracy are rounding.
LEAST_SLACK, FINEST_ACCURACY = 1e-9, 1e-10
# The free triples may use up this part of `tol`.
FREE_PART = 0.01
# The work of a round of the master: in any case, for each triple, and for each entry of a cut.
ROUND_WORK, TRIPLE_WORK, ENTRY_WORK = 3e-3, 5e-6, 2.5e-7
# A bracket wider than this is not given up while time is left. A limit of ENDLESS seconds is none.
WIDE, ENDLESS = 0.01, 1e6
# Margins wait until so many rounds raise the lower side by less than this, or SETTLED_PART of tol.
RISING_ROUNDS, LEAST_RISE = 10, 5e-5
# The triples' margins may cost this part of what the roots' margins do.
SHAPING_PART = 0.5
# The steps of a probe, and the part of a proof's steps that the probes before it may take.
PROBE_STEPS, PROBING_PART = 200_000, 0.3
# While the lower side rises, probes get this many times the master's work. Each takes this
# many roots, drawn by their prices.
PROBES_PER_MASTER, PROBED_ROOTS = 1.0, 3


class GaussianRun:
    """Solves for the roots that are not `lone`, whose allocation is given."""

    def __init__(self, question: Question, graph: Graph, lone: Array, tracker: Tracker) -> None:
        self._question, self._options, self._tracker = question, question.options, tracker
        self._graph, self._clock, self._lone = graph, tracker.clock, lone
        self._base = float(np.vdot(question.costs, lone))
        # Where a demand has underflowed, it costs more than is proved.
        self._proved = min(self._base, decoupled_value(question, lone > 0))
        self._problem = Problem.of(question, graph, question.variances.flat[graph.flat])
        self._pool = Pool(self._problem)
        self._margins = Margins(
            self._pool.margins, FIRST_STEPS, self._clock, proof.STEP_WORK, counted=True
        )
        self._shaping, self._ever_hard = Shaping(), np.zeros(graph.n_roots, dtype=bool)
        self._probed = 0.0  # the work of the probes since the last proof
        self._probe_credit = 0.0  # the master's work, less that of the probes beside it
        self._random = np.random.default_rng(0)
        self._lowers: list[float] = []  # after each round
        self._search = LocalSearch(self._problem, start_short=True)
        listed = all_excursions(graph, ENUMERATED_ENTRIES)
        self._by_paths = graph.deterministic
        self._pool.add(listed or cheapest_paths(self._problem))
        if tracker.memory.cuts is not None and listed is None:
            self._pool.add(tracker.memory.cuts)
        self._all_cuts = None if listed is None else self._pool.excursions.size

    @property
    def _complete(self) -> bool:
        """Whether the pool holds every excursion. A master may drop some of a listed pool."""
        return self._pool.excursions.size == self._all_cuts

    @property
    def _prices(self) -> Array:
        """What it costs to raise each root's margin."""
        return np.bincount(self._pool.roots, self._pool.weights, self._graph.n_roots)

    @property
    def _worth_persisting(self) -> bool:
        """Whether proofs that ran out of steps, and not rounding, hold a wide bracket open."""
        limited = self._clock.limit < ENDLESS
        return limited and self._tracker.bracket.width > WIDE and bool(self._ever_hard.any())

    @property
    def _lower_rising(self) -> bool:
        """Whether it is too early for margins, which blur the lower side."""
        lowers, least = self._lowers, max(LEAST_RISE, SETTLED_PART * self._options.tol)
        if self._margins.overdue or self._shaping.budget:
            return False
        return len(lowers) <= RISING_ROUNDS or lowers[-1] > lowers[-1 - RISING_ROUNDS] * (1 + least)

    def run(self, start: Array | None) -> str:
        """Improve the tracker's bracket, and say why the run stopped short, if it did."""
        problem, tracker = self._problem, self._tracker
        typical = problem.true_variance[problem.true_variance > 0].min()
        variance = np.maximum(problem.variance, KNOWN_PART * typical)
        guess = START_PART * variance / problem.routes.loss**2
        if self._pool.excursions.size:
            guess[self._pool.uncovered] *= 2 / START_PART * problem.longest  # enough for any path
        if start is not None:
            guess = np.maximum(start.flat[self._graph.flat], START_FLOOR * guess)
        guess = satisfying_cuts(problem, self._pool, guess)
        with self._clock.phase("proof"):
            self._prove(guess, 1.0, max_steps=0)
        if tracker.finished:
            return TIME_LIMIT
        with Worker(self._clock) as worker:
            if self._options.solver is not None and start is None:
                return self._iterate(
                    ConicMaster(problem, guess, self._options.solver, worker, tracker)
                )
            if self._complete and DenseMaster.suits(self._pool, problem):
                self._iterate(DenseMaster(problem, guess, self._options.tol, self._clock))
            reason = self._iterate(NewtonMaster(problem, guess, self._pool.uncovered, self._clock))
            if not tracker.finished:
                reason = self._iterate(ConicMaster(problem, guess, "CLARABEL", worker, tracker))
            return reason

    def _iterate(self, master: DenseMaster | NewtonMaster | ConicMaster) -> str:
        problem, pool, tracker, clock = self._problem, self._pool, self._tracker, self._clock
        tracker.solver = master.name
        patience = Patience(master.patience)
        accuracy, attainable = 1.0, 0.0  # the latter is a lower bound with the margins
        mean = None
        while not tracker.finished:
            with clock.phase("master"):
                try:
                    point = master.step(pool, accuracy)
                except np.linalg.LinAlgError:
                    point = None
                if point is None:
                    return SOLVER_FAILED
                if master.claim is not None:
                    tracker.solver_value = self._base + master.claim
                attainable = max(attainable, self._offer_lower(point))
            if tracker.finished:
                break
            self._lowers.append(tracker.lower)
            with clock.phase("separation"):
                self._separate(point.allocation)
                if self._ever_hard.any() and self._lower_rising:
                    self._probe_in_turn(point.allocation)
                allocation = satisfying_cuts(problem, pool, point.allocation)
            work = ROUND_WORK + TRIPLE_WORK * len(allocation) + ENTRY_WORK * len(pool.entries)
            self._margins.count_search(work + self._search.work)
            self._search.work, self._probe_credit = 0.0, self._probe_credit + work
            estimate = problem.cost(allocation)
            # Margins raise the cost, so an allocation that has them counts only if it is cheaper.
            plain = (pool.margins == 1).all() and not self._shaping.budget
            if plain or self._base + estimate < (tracker.estimate or np.inf):
                tracker.estimate = self._base + estimate
            doubt, gap = max(estimate - attainable, 0), tracker.upper - tracker.lower
            settled = SETTLED_PART * self._options.tol * tracker.lower
            enough = BRACKET_PART * gap if self._margins.tried else settled
            overdue = not self._margins.tried and (self._margins.overdue or patience.low)
            if self._by_paths and not self._complete:
                # Each answer breaks other paths that are not yet cuts, so their mean breaks less.
                mean = (
                    point.allocation
                    if mean is None
                    else MEMORY * mean + (1 - MEMORY) * point.allocation
                )
                if abs(problem.cost(mean) - attainable) < 0.5 * doubt:
                    allocation = satisfying_cuts(problem, pool, mean)
            waiting = self._ever_hard.any() and self._lower_rising
            due = self._margins.rested and doubt < enough and not waiting
            if self._complete or self._by_paths or due or overdue:
                with clock.phase("proof"):
                    if self._prove(allocation, DOUBT_PART * doubt / estimate):
                        attainable = 0.0
                        patience.renew()
            accuracy = min(1.0, max(min(doubt, gap) / estimate, FINEST_ACCURACY))
            tracker.show()
            if self._margins.rested and not waiting and patience.run_out(gap):
                if not self._worth_persisting:
                    break
                patience.renew()
        return STALLED

    def _offer_lower(self, point: Point) -> float:
        graph, pool, cuts = self._graph, self._pool, self._pool.excursions
        weights, total = point.weights, point.weights.sum()
        potential = np.minimum(point.potential, 0)
        value = dual_value(
            graph, self._problem.costs, self._problem.variance, cuts, weights, potential
        )
        if not (np.isfinite(value) and total > 0):
            return 0.0
        if self._proved + value > self._tracker.lower:
            certificate = ExcursionCertificate(
                tie_tol=self._question.plan.tie_tol,
                starts=cuts.starts,
                triples=graph.flat[cuts.triples],
                weights=weights,
                nodes=graph.flat[graph.first[:-1]] // self._question.mdp.n_actions,
                potential=potential,
            )
            self._tracker.offer_lower(self._proved + value, certificate)
            self._tracker.memory.cuts = cuts
        if self._shaping.budget:
            value = dual_value(graph, self._problem.costs, pool.variance, cuts, weights, potential)
        return value * total / (weights / pool.margins[pool.roots]).sum()

    def _separate(self, allocation: Array) -> None:
        uncertainty = self._shaped(allocation)
        if not self._complete and self._path_ratios(uncertainty) is None:
            pool = self._pool
            given = (pool.excursions, pool.weights, uncertainty, 1 / pool.margins)
            pool.add(self._search.violated(*given))
            if self._ever_hard.any():
                pool.add(self._search.turned(*given))

    def _path_ratios(self, uncertainty: Array) -> Array | None:
        """In a deterministic graph, the worst ratio through each triple. Keeps violated paths."""
        paths = worst_paths(self._graph, uncertainty) if self._by_paths else None
        if paths is None:
            self._by_paths = False
            return None
        violated = np.flatnonzero(paths.ratios > 1 + LEAST_SLACK)
        self._pool.add_worst(paths, violated)
        return paths.ratios

    def _prove(self, allocation: Array, slack: float, max_steps: int | None = None) -> bool:
        """Offer an upper side near this allocation. True if the margins have changed."""
        problem, pool, graph, tracker = self._problem, self._pool, self._graph, self._tracker
        if problem.free.any() or not problem.dynamics:
            free = 2 / FREE_PART * problem.longest * problem.true_variance / problem.routes.loss**2
            paid = np.where((problem.variance > 0) | problem.dynamics, allocation, 0)
            allocation = np.where(problem.free, free / self._options.tol, paid)
        uncertainty = uncertainties(problem.true_variance, allocation)
        if self._complete:
            worst = max(1.0, pool.ratios(allocation).max(initial=0))
            unpaid = FREE_PART * self._options.tol if problem.free.any() else 0
            self._offer_upper(allocation * (worst + unpaid))
            return False
        if (ratios := self._path_ratios(uncertainty)) is not None:
            self._offer_upper(problem.lifted(allocation * np.maximum(ratios, 1)))
            return False

        factors = np.full(graph.n_roots, np.inf)

        def decide(factor: float, roots: Array, steps: int) -> Array:
            decision = self._decide(allocation, uncertainty / factor, roots, steps)
            self._margins.count_proof(decision.work)
            factors[roots] = factor * decision.factors
            return np.where(decision.factors < np.inf, HOLDS, decision.outcomes)

        allowance = tracker.allowance
        slack = max(slack, min(1.0, allowance / max(problem.cost(allocation), 1e-300)), LEAST_SLACK)
        if self._shaping.budget and self._probe_fails(allocation, slack):
            return False
        if self._margins.prove(decide, slack, max_steps) is None:
            return False
        self._offer_upper(allocation * factors.max())
        self._offer_upper(problem.lifted(allocation * spread_down(graph, factors)))
        if max_steps is not None or tracker.closed:
            return False
        self._ever_hard |= self._margins.hard
        return not self._lower_rising and self._revise_margins(allocation, allowance)

    def _decide(
        self, allocation: Array, uncertainty: Array, roots: Array, steps: int
    ) -> proof.Decision:
        """Decide the roots, and keep the cuts near what violates them."""
        pool = self._pool
        decision = proof.decide(self._graph, uncertainty, roots, steps, self._clock, solving=True)
        if decision.violated.size:
            pool.add(
                self._search.around(decision.violated, self._shaped(allocation), 1 / pool.margins)
            )
        return decision

    def _probe(self, allocation: Array, slack: float, roots: Array) -> proof.Decision:
        """A short proof of some roots, for the cuts that it finds and local search misses."""
        return self._decide(allocation, self._shaped(allocation) / (1 + slack), roots, PROBE_STEPS)

    def _shaped(self, allocation: Array) -> Array:
        """The uncertainties that the master sees, with the triples' margins."""
        return uncertainties(self._pool.variance, allocation)

    def _probe_in_turn(self, allocation: Array) -> None:
        if self._probe_credit > 0:
            hard = np.flatnonzero(self._ever_hard)
            chances = self._prices[hard] / self._random.exponential(size=len(hard))
            roots = np.sort(hard[np.argsort(-chances)[:PROBED_ROOTS]])
            work = self._probe(allocation, LEAST_SLACK, roots).work
            self._probe_credit = -work / PROBES_PER_MASTER
            self._margins.count_search(work)

    def _probe_fails(self, allocation: Array, slack: float) -> bool:
        """Before a long proof, look briefly for violations, which would make it worthless."""
        steps = self._margins.max_steps
        if self._probed < PROBING_PART * steps * proof.STEP_WORK:
            decision = self._probe(allocation, slack, np.flatnonzero(self._ever_hard))
            self._probed += decision.work
            if decision.violated.size:
                return True
        self._probed = 0.0
        return False

    def _revise_margins(self, allocation: Array, allowance: float) -> bool:
        """True if they have changed."""
        graph, pool, margins, shaping = self._graph, self._pool, self._margins, self._shaping
        known = np.zeros(graph.n_roots)
        np.maximum.at(known, pool.roots, pool.ratios(allocation) / pool.margins[pool.roots])
        prices = self._prices
        if not margins.adapt(known, prices, allowance, shaping.budget):
            return False
        kept = shaping.budget * (SHRINK if margins.tightened else 1)
        shaping.budget = max(kept, SHAPING_PART * float(prices @ (1 - 1 / margins.factors)))
        if not kept:
            margins.factors[:] = 1.0  # The triples' margins may be enough.
        if shaping.budget:
            shares = pool.matrix.T @ pool.weights / np.maximum(allocation, 1e-300)
            below_hard = (spread_down(graph, 1.0 + self._ever_hard) > 1) & (graph.node >= 0)
            factors = shaping.factors(shares, below_hard, self._tracker.lower)
            pool.use_variance(self._problem.variance * factors)
        return True

    def _offer_upper(self, allocation: Array) -> None:
        allocation = self._problem.completed(allocation * SAFETY)
        build = partial(merged, self._lone, self._graph, allocation)
        self._tracker.offer_upper(self._base + self._problem.cost(allocation), build)
