"""Close the bracket for linear features: alternate the master and the search over excursions."""

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.bounding.excursions import NO_EXCURSIONS, Excursions, joined
from lbopt.bounding.general.witnesses import affordable, weighted_bound
from lbopt.bounding.structured.features import Basis, Features
from lbopt.bounding.structured.norms import MOST_PRODUCTS, linear_ratios, whitened
from lbopt.bounding.structured.witnesses import linear_changes, played_out
from lbopt.certificates.question import Question
from lbopt.certificates.regret import LinearCertificate
from lbopt.regret.general.breeding import distinct
from lbopt.regret.separation import cheapest_paths
from lbopt.regret.structured.design import Design, solve_design
from lbopt.regret.structured.method import CAUTION, OVERSHOOT, Method
from lbopt.regret.structured.responses import best_responses
from lbopt.regret.tracker import Patience, Tracker

# The master's accuracy is this part of the bracket's width, or at the end of `tol`.
WIDTH_PART, TOL_PART, COARSEST = 0.03, 0.1, 0.02
# The pool keeps this many cuts for each paid triple, and some more.
POOL_PER_TRIPLE, SPARE_POOL = 3, 200
# A search for cuts alone takes this many products, and then climbs this often.
SEARCH_PRODUCTS, CLIMBS = 30_000_000, 3
# A cut whose vector is this part of its terms is rounding.
FAINT = 1e-9
PATIENCE = 12


class LinearMethod(Method):
    name = "newton"

    def __init__(self, question: Question, clock: Clock) -> None:
        self._features = Features(question)
        self._features.require_fit()
        super().__init__(question, clock)
        self._held, flat = self.graph.flat[~self.paid], self.graph.flat
        self._basis = self._features.basis(flat)
        # The lower side's alternatives must leave the free triples alone.
        self._paid_basis = self._features.basis(flat, self._held)
        self._inverse = np.divide(
            0.5, self.variance, out=np.zeros(len(flat)), where=self.variance > 0
        )
        self._pool = NO_EXCURSIONS

    def run(self, tracker: Tracker) -> None:
        if not self._paid_basis.shifts.size:
            self._prove(tracker, np.zeros(len(self.paid)), MOST_PRODUCTS)
            return
        visits, patience, provable = self.guess, Patience(PATIENCE), True
        paths = played_out(self.graph, cheapest_paths(self.flows))
        self._add(joined(paths, tracker.memory.cuts or NO_EXCURSIONS))
        self._add(self._prove(tracker, visits, SEARCH_PRODUCTS)[1])
        doubt = 1.0
        while not tracker.finished and self._pool.size:
            accuracy = min(max(WIDTH_PART * doubt, TOL_PART * self.question.options.tol), COARSEST)
            visits, weights = self._solve(visits, accuracy)
            self._offer_lower(tracker, visits, weights)
            factor, leads = self._prove(tracker, visits, SEARCH_PRODUCTS)
            leads = self._climbed(visits, joined(leads, self._pool.select(self.heavy(weights))))
            ratios = self._ratios(self._paid_basis, visits, leads)
            tracker.estimate = self.flows.cost(visits) * ratios.max(initial=1)
            doubt = max(1 - tracker.lower / tracker.estimate, accuracy)
            if factor == np.inf and provable and ratios.max(initial=1) < 1 + accuracy:
                factor, found = self._prove(tracker, visits, MOST_PRODUCTS)
                provable, leads = factor < np.inf, joined(found, leads)
                ratios = self._ratios(self._paid_basis, visits, leads)
            self._thin(visits, leads.select(np.flatnonzero(ratios > 1)))
            tracker.show()
            settled = not provable and doubt <= self.question.options.tol
            if settled or patience.run_out(min(tracker.upper, tracker.estimate) - tracker.lower):
                break

    def factor(self, visits: Array) -> float:
        if not self.graph.n_roots:
            return 0.0
        along = visits.flat[self.graph.flat]
        return float(
            linear_ratios(self.question, self.graph, self._basis, along, self.clock)[0].max()
        )

    def cuts(self, visits: Array) -> sparse.csr_array:
        along = np.maximum(visits.flat[self.graph.flat], FAINT * self.guess.max(initial=0))
        found = whitened(self._basis, along * self._inverse)
        if found is None or not self._basis.shifts.size:
            return sparse.csr_array((0, visits.size))
        given = (self.question, self.graph, self._basis, along, self.clock, SEARCH_PRODUCTS)
        leads = linear_ratios(*given)[1]
        leads = leads.select(np.flatnonzero(self._ratios(self._basis, along, leads) > 1))
        shifts = self._changes(self._basis, along, leads) @ self._basis.shifts.T
        scatter = sparse.eye_array(visits.size, format="csr")[self.graph.flat]
        return sparse.csr_array(np.square(shifts) * self._inverse) @ scatter

    def certificate(self) -> LinearCertificate:
        return self._certificate(NO_EXCURSIONS, np.empty(0), np.empty((0, self._features.count)))

    def _certificate(
        self, cuts: Excursions, weights: Array, parameters: Array
    ) -> LinearCertificate:
        return LinearCertificate(
            tie_tol=self.question.plan.tie_tol,
            starts=cuts.starts,
            triples=self.graph.flat[cuts.triples],
            weights=weights,
            parameters=parameters,
            held=self._held,
        )

    def _vectors(self, rows: Array, cuts: Excursions) -> Array:
        return cuts.matrix(len(self.paid)) @ rows / cuts.losses(self.graph)[:, None]

    def _ratios(self, basis: Basis, visits: Array, cuts: Excursions) -> Array:
        if (found := whitened(basis, visits * self._inverse)) is None:
            return np.zeros(cuts.size)
        return np.square(self._vectors(found[0], cuts)).sum(axis=1)

    def _changes(self, basis: Basis, visits: Array, cuts: Excursions) -> Array:
        """The cheapest z with which each excursion just wins."""
        vectors = self._vectors(basis.shifts, cuts)
        triangle = np.linalg.qr(np.sqrt(visits * self._inverse)[:, None] * basis.shifts).R
        changes = np.linalg.solve(triangle, np.linalg.solve(triangle.T, vectors.T)).T
        changes /= (changes * vectors).sum(axis=1)[:, None]
        # It must still win once the basis's rounding is taken off its gain.
        blur = basis.error * np.linalg.norm(changes, axis=1) * cuts.sums(cuts.occupancy)
        return changes * (1 + OVERSHOOT + 2 * blur / cuts.losses(self.graph))[:, None]

    def _add(self, found: Excursions) -> None:
        shifts = self._paid_basis.shifts
        lengths = np.linalg.norm(self._vectors(shifts, found), axis=1)
        terms = found.sums(found.occupancy) / found.losses(self.graph)
        pool = joined(self._pool, found.select(np.flatnonzero(lengths > FAINT * terms)))
        self._pool = pool.select(distinct(pool))

    def _thin(self, visits: Array, found: Excursions) -> None:
        self._add(found)
        order = np.argsort(-self._ratios(self._paid_basis, visits, self._pool), kind="stable")
        room = POOL_PER_TRIPLE * np.count_nonzero(self.paid) + SPARE_POOL
        self._pool = self._pool.select(np.sort(order[:room]))

    def _solve(self, near: Array, accuracy: float) -> tuple[Array, Array]:
        shifts, paid, flows = self._paid_basis.shifts, self.paid, self.flows
        features = (np.sqrt(self._inverse)[:, None] * shifts)[paid]
        design = Design(
            flows.costs[paid], features, self._vectors(shifts, self._pool), self.balance.toarray()
        )
        start = near + self.guess * (flows.cost(near) / flows.cost(self.guess))
        with self.clock.phase("master"):
            point = solve_design(design, start[paid], accuracy, self.clock)
        return self.spread(point.visits), point.weights

    def _climbed(self, visits: Array, leads: Excursions) -> Excursions:
        """Each lead's alternative may favour another excursion more."""
        found = [leads]
        with self.clock.phase("separation"):
            for _ in range(CLIMBS if self.graph.n_nodes else 0):
                usable = self._ratios(self._paid_basis, visits, found[-1]) > 0
                leads = found[-1].select(np.flatnonzero(usable))
                shifts = self._changes(self._paid_basis, visits, leads) @ self._paid_basis.shifts.T
                leads = best_responses(self.graph, shifts, leads.roots)
                found.append(leads.select(distinct(leads)))
        return joined(*found)

    def _prove(self, tracker: Tracker, visits: Array, products: int) -> tuple[float, Excursions]:
        visits = self.with_free(visits)
        with self.clock.phase("proof"):
            ratios, leads = linear_ratios(
                self.question, self.graph, self._basis, visits, self.clock, products
            )
        if (factor := float(ratios.max())) < np.inf:
            self.offer_upper(tracker, visits * factor)
        return factor, leads

    def _offer_lower(self, tracker: Tracker, visits: Array, weights: Array) -> None:
        question, basis, rows = self.question, self._paid_basis, self.heavy(weights)
        tracker.memory.cuts, cuts = self._pool, self._pool.select(rows)
        weights = weights[rows] * self._ratios(basis, visits, cuts)
        parameters = self._changes(basis, visits, cuts) @ basis.parameters.T
        if not (np.isfinite(parameters).all() and np.isfinite(weights).all()):
            return
        certificate = self._certificate(cuts, weights, parameters)
        changes, wins = linear_changes(question, self.graph, self._features, basis, certificate)
        nowhere = np.zeros(question.mdp.shape, dtype=bool)
        weights = affordable(question, changes, weights * wins, nowhere)
        value = weighted_bound(question, changes, weights, nowhere) * (CAUTION - 4 * basis.error)
        tracker.offer_lower(value, self._certificate(cuts, weights, parameters))
