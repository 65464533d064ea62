"""Close the bracket for a polyhedral class: a linear program over explicit alternatives."""

from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array, pointers
from lbopt.base.clock import Clock
from lbopt.bounding.excursions import Excursions, all_excursions, joined
from lbopt.bounding.gaussian.sides import uncertainties
from lbopt.bounding.general.rooms import ExactRooms
from lbopt.bounding.general.witnesses import (
    affordable,
    are_alternatives,
    read_changes,
    weighted_bound,
)
from lbopt.bounding.structured.duals import LISTED_ENTRIES, dual_ratios, exact_row, has_no_room
from lbopt.bounding.structured.rows import Rows
from lbopt.bounding.structured.space import unknown_means
from lbopt.certificates.best import Side
from lbopt.certificates.question import Question
from lbopt.certificates.regret import PolyhedralCertificate, no_witnesses
from lbopt.regret.general.breeding import distinct
from lbopt.regret.general.interior import LinearProgram, solve_interior
from lbopt.regret.separation import LocalSearch, cheapest_paths
from lbopt.regret.structured.method import CAUTION, OVERSHOOT, Method
from lbopt.regret.structured.projection import Lift, Projection, Projector, exact_duals
from lbopt.regret.tracker import Patience, Tracker

# A round projects so many excursions at most, the worst first, and a proof so many.
ROUND_PROJECTIONS, PROOF_PROJECTIONS = 400, 20_000
# The master's accuracy is this part of the doubt, or at the end of `tol`.
DOUBT_PART, TOL_PART, COARSEST = 0.03, 0.02, 0.003
# A triple with no visits counts with this part of the most that any has.
LEAST_VISITS = 1e-10
# The pull towards the last answer is eased by this factor while it holds the master back.
EASING, LEAST_GRIP = 8, 1e-4
POOL_PER_TRIPLE, SPARE_POOL, PATIENCE = 8, 300, 25
# Exact multipliers are sought for at most this many rows.
MOST_EXACT_ROWS = 60
NO_ROWS = np.empty(0, np.int64)
DOUBT = (
    "Some alternatives keep the structure, or win, by no more than rounding. The upper side allows "
    "for them, and the lower side does not count on them. State equalities with Linear."
)


class PolyhedralMethod(Method):
    name = "interior"

    def __init__(self, question: Question, clock: Clock) -> None:
        self._rows = Rows(question)
        super().__init__(question, clock)
        self.listed = all_excursions(self.graph, LISTED_ENTRIES)
        self._rooms, self._unknown = ExactRooms(question), unknown_means(question).ravel()
        # No visits reach these means, so a proof can use no row that names one.
        hidden = self._unknown & ~question.playable.ravel()
        self._provable = self._rows.absolute @ hidden.astype(float) == 0
        # By listed excursion: the last multipliers, and exact ones where it has no room.
        self._duals: dict[int, Projection] = {}
        self._roomless: dict[int, dict[int, Fraction]] = {}
        self._shifts = sparse.csr_array((0, len(self._unknown)))  # the pool of alternatives
        self._doubtful, self._proof = False, self.certificate()

    def run(self, tracker: Tracker) -> None:
        try:
            self._iterate(tracker)
        finally:
            witnesses = getattr(tracker.below.evidence, "witnesses", tracker.below.evidence)
            tracker.below = Side(tracker.lower, replace(self._proof, witnesses=witnesses))
            if self._doubtful and not tracker.closed:
                tracker.warnings.append(DOUBT)

    def _iterate(self, tracker: Tracker) -> None:
        flows, tol, centre = self.flows, self.question.options.tol, self.guess
        if tracker.memory.cuts is not None:
            moved = abs(tracker.memory.cuts) @ self.question.free.ravel().astype(float)
            self._shifts = tracker.memory.cuts[np.flatnonzero(moved == 0)]
        for visits in (centre, LEAST_VISITS * centre, 0 * centre):
            if not self._shifts.shape[0] or visits is centre:
                self._search(tracker, visits, every=True)
        patience, grip, doubt, load = (
            Patience(PATIENCE),
            1.0,
            1.0,
            np.zeros(np.count_nonzero(self.paid)),
        )
        while self._shifts.shape[0] and not tracker.finished:
            accuracy = min(max(DOUBT_PART * doubt, TOL_PART * tol), COARSEST)
            cuts = self._kls(self._shifts)[:, self.graph.flat[self.paid]]
            if (plain := self._solve(cuts, centre, 0 * load, accuracy)) is None:
                break
            self._offer_lower(tracker, plain[1])
            pull = grip * load * centre[self.paid]
            centre, weights = (pull.any() and self._solve(cuts, centre, pull, accuracy)) or plain
            load, held = weights @ cuts, flows.cost(centre)
            self._thin(cuts @ centre[self.paid], plain[1] + weights)
            met = held * self._search(tracker, centre)
            tracker.estimate = min(tracker.estimate or np.inf, met) if met < np.inf else None
            grip = (
                max(grip / EASING, LEAST_GRIP)
                if met - held < held - tracker.lower
                else min(2 * grip, 1.0)
            )
            doubt = 1 - tracker.lower / min(met, tracker.upper)
            tracker.show()
            if (self.listed is None and doubt <= tol) or patience.run_out(doubt):
                break

    def _solve(
        self, cuts: sparse.csr_array, near: Array, pull: Array, accuracy: float
    ) -> tuple[Array, Array] | None:
        flows, paid = self.flows, self.paid
        start = near + self.guess * (flows.cost(near) / flows.cost(self.guess))
        costs = flows.costs[paid] + np.where(pull > 0, pull / near[paid], 0)
        program = LinearProgram(costs, cuts, np.ones(cuts.shape[0]), self.balance)
        with self.clock.phase("master"):
            found = solve_interior(program, start[paid], pull, 0, accuracy, self.clock)
        return found and (self.spread(found[0]), found[1])

    def _kls(self, shifts: sparse.csr_array) -> sparse.csr_array:
        variance = np.where(self._unknown, self.question.variances.ravel(), 1.0)
        return sparse.csr_array(shifts.power(2) @ sparse.diags_array(0.5 / variance))

    def _thin(self, costs: Array, weights: Array) -> None:
        room = POOL_PER_TRIPLE * np.count_nonzero(self.paid) + SPARE_POOL
        order = np.argsort(-weights / costs, kind="stable")
        self._shifts = self._shifts[np.sort(order[:room])]

    def _search(self, tracker: Tracker, visits: Array, *, every: bool = False) -> float:
        """Add the alternatives that the visits miss, and offer what they prove. Return the factor
        that they need against those found.
        """
        visits = self.with_free(visits)
        whole = self.whole(visits)
        with self.clock.phase("separation"):
            found = self._alternatives(whole, self.question.free.ravel(), every)
        self._shifts = sparse.vstack([self._shifts, found], format="csr")
        needed = 1 / (self._kls(found) @ whole.ravel()).min(initial=1)
        if self.listed is not None:
            near = needed < 1 + self.question.options.tol
            with self.clock.phase("proof"):
                factor = self.factor(whole, PROOF_PROJECTIONS if near else 0, needed)
            if factor < np.inf and self.offer_upper(tracker, visits * factor):
                self._proof = self.certificate()
        return float(needed)

    def _alternatives(self, visits: Array, held: Array, every: bool = False) -> sparse.csr_array:
        """The shifts of alternatives that leave the `held` means alone, and cost less than 1."""
        stiffness = self._stiffness(visits)
        projector = Projector(self._rows, np.where(held, np.inf, stiffness))
        shared = self._provable.all() and not (held & self._unknown).any()
        if (leads := self.listed) is None:
            leads = self._leads(visits)
            order = np.arange(leads.size)
        else:
            ratios = self._ratios(visits)
            order = np.argsort(-ratios, kind="stable")[
                : np.count_nonzero(ratios > (0 if every else 1))
            ]
        found = [sparse.csr_array((0, len(stiffness)))]
        for e in order[:ROUND_PROJECTIONS].tolist():
            self.clock.keep_to()
            known = self._duals[e].rows if leads is self.listed and e in self._duals else NO_ROWS
            closest = projector.closest(self._lift(leads, e), known)
            if leads is self.listed:
                self._keep(e, closest if shared else self._dual(e, stiffness))
            if closest.shifts is not None:
                cost = np.square(closest.shifts) @ np.where(
                    self._unknown, visits.ravel() / self._noise, 0
                )
                if every or cost < 1:
                    found.append(sparse.csr_array(closest.shifts[None]))
            self._doubtful |= closest.shifts is None and not closest.roomless
        return sparse.vstack(found, format="csr")

    @property
    def _noise(self) -> Array:
        return 2 * np.where(self._unknown, self.question.variances.ravel(), 1.0)

    def _stiffness(self, visits: Array) -> Array:
        paid = visits.flat[self.graph.flat[self.paid]].max(initial=0) or visits.max() or 1.0
        floored = np.maximum(visits.ravel(), LEAST_VISITS * paid)
        return np.where(self._unknown, floored / self._noise, np.inf)

    def _leads(self, visits: Array) -> Excursions:
        """Excursions that the visits would miss with no structure."""
        along = np.maximum(visits.flat[self.graph.flat], LEAST_VISITS * self.guess.max())
        paths, uncertainty = cheapest_paths(self.flows), uncertainties(self.variance, along)
        found = self._local.violated(
            paths, np.ones(paths.size), uncertainty, np.ones(self.graph.n_roots)
        )
        return found.select(np.random.default_rng(found.size).permutation(distinct(found)))

    @cached_property
    def _local(self) -> LocalSearch:
        return LocalSearch(self.flows)

    def _lift(self, cuts: Excursions, e: int) -> Lift:
        own = slice(*cuts.starts[e : e + 2])
        triples, occupancy = cuts.triples[own], cuts.occupancy[own]
        return Lift(
            self.graph.flat[triples],
            occupancy,
            (1 + OVERSHOOT) * float(occupancy @ self.graph.gap[triples]),
        )

    def _dual(self, e: int, stiffness: Array) -> Projection:
        assert self.listed is not None
        known = self._duals[e].rows if e in self._duals else NO_ROWS
        return Projector(self._rows, stiffness, self._provable).closest(
            self._lift(self.listed, e), known
        )

    def _keep(self, e: int, found: Projection) -> None:
        assert self.listed is not None
        self._duals[e], triples = found._replace(shifts=None), self._lift(self.listed, e).triples
        if not found.roomless or len(found.rows) > MOST_EXACT_ROWS:
            return
        if (exact := self._rooms.exact_excursion(triples, self.clock)) is not None:
            occupancy = {flat: mass for flat, mass in exact[0].items() if self._unknown[flat]}
            rows = found.rows.tolist()
            values = exact_duals([exact_row(self._rows, row) for row in rows], occupancy)
            duals = {row: value for row, value in zip(rows, values, strict=True) if value}
            if has_no_room(self._rooms, self._rows, triples, duals, self.clock):
                self._roomless[e] = duals
                return
        # Then it has too little room for a witness, and no multipliers rule it out.
        self._doubtful = True

    def _dual_matrix(self, listed: list[int], count: int, places: list[int]) -> sparse.csr_array:
        rows = [self._duals[e].rows for e in listed]
        owners = np.repeat(np.array(places, np.int64), [len(x) for x in rows])
        values = np.concatenate([np.empty(0), *(self._duals[e].duals for e in listed)])
        entries = (values, (owners, np.concatenate([NO_ROWS, *rows])))
        return sparse.csr_array(entries, (count, len(self._rows.ids)))

    def _ratios(self, visits: Array) -> Array:
        """Of each listed excursion, by the better of its last multipliers and of none."""
        assert self.listed is not None
        given, known = (self.question, self.graph, self._rows), sorted(self._duals)
        ratios = dual_ratios(
            *given, self.listed, self._dual_matrix([], self.listed.size, []), visits
        )
        duals = self._dual_matrix(known, len(known), list(range(len(known))))
        cuts = self.listed.select(np.array(known, np.int64))
        ratios[known] = np.minimum(ratios[known], dual_ratios(*given, cuts, duals, visits))
        ratios[list(self._roomless)] = 0
        return np.where(ratios >= 0, ratios, np.inf)

    def factor(
        self, visits: Array, projections: int = PROOF_PROJECTIONS, enough: float = 1.0
    ) -> float:
        if self.listed is None:
            return np.inf
        ratios, stiffness = self._ratios(visits), self._stiffness(visits)
        enough = min(enough, 1 / (1 - self.question.options.alpha))
        order = np.argsort(-ratios, kind="stable")[: np.count_nonzero(ratios > enough)]
        for e in order[:projections].tolist():
            self.clock.keep_to()
            self._keep(e, self._dual(e, stiffness))
        return float((self._ratios(visits) if projections else ratios).max(initial=0))

    def cuts(self, visits: Array) -> sparse.csr_array:
        return self._kls(self._alternatives(visits, ~self._unknown))

    def certificate(self) -> PolyhedralCertificate:
        """With the multipliers as they stand."""
        listed, rows, values, texts = sorted(self._duals), [], [], []
        for e in listed:
            found, exact = self._duals[e], self._roomless.get(e)
            own = (
                exact
                if exact is not None
                else dict(zip(found.rows.tolist(), found.duals, strict=True))
            )
            rows.append(sorted(own))
            values += [float(own[row]) for row in rows[-1]]
            texts += ["" if exact is None else str(own[row]) for row in rows[-1]]
        columns = self._rows.ids[np.array([row for own in rows for row in own], np.int64)]
        entries = (
            np.array(values, float),
            columns,
            pointers(np.array([*map(len, rows)], np.int64)),
        )
        cuts = (self.listed or joined()).select(np.array(listed, np.int64))
        return PolyhedralCertificate(
            tie_tol=self.question.plan.tie_tol,
            witnesses=no_witnesses(self.question.plan.tie_tol),
            starts=cuts.starts,
            triples=self.graph.flat[cuts.triples],
            duals=sparse.csr_array(entries, (len(listed), self._rows.count)),
            fractions=np.array(texts, dtype=str),
        )

    def _offer_lower(self, tracker: Tracker, weights: Array) -> None:
        question, rows = self.question, self.heavy(weights)
        tracker.memory.cuts, shifts = self._shifts, self._shifts[rows]
        certificate = replace(
            no_witnesses(question.plan.tie_tol),
            starts=shifts.indptr.astype(np.int64),
            triples=shifts.indices.astype(np.int64),
            weights=weights[rows],
            rewards=shifts.data[:, None],
            move_starts=np.zeros(shifts.nnz + 1, np.int64),
        )
        changes, nowhere = (
            read_changes(question, certificate),
            np.zeros(question.mdp.shape, dtype=bool),
        )
        wins = are_alternatives(question, changes, len(rows), self.clock)
        weights = affordable(question, changes, weights[rows] * wins, nowhere)
        value = weighted_bound(question, changes, weights, nowhere) * CAUTION
        tracker.offer_lower(
            value, replace(self._proof, witnesses=replace(certificate, weights=weights))
        )
