"""The information constraints found so far, over the flat triples and at alpha = 0."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.bounding.excursions import NO_EXCURSIONS, Excursions, all_excursions, followed, joined
from lbopt.bounding.gaussian import proof
from lbopt.bounding.gaussian.paths import worst_paths
from lbopt.bounding.gaussian.sides import uncertainties
from lbopt.bounding.general.complexities import root_demands
from lbopt.bounding.general.rooms import ExactRooms
from lbopt.bounding.general.search_space import SearchSpace, build_space
from lbopt.bounding.general.witnesses import Changes, read_changes
from lbopt.bounding.graph import split_roots
from lbopt.bounding.structured.features import Features
from lbopt.bounding.structured.space import whole_graph
from lbopt.bounding.structured.witnesses import linear_changes
from lbopt.certificates.question import Question, pose
from lbopt.certificates.regret import ExcursionCertificate, LinearCertificate, WitnessCertificate
from lbopt.regret.flows import Flows
from lbopt.regret.general.breeding import distinct
from lbopt.regret.general.certificate import certificate_of
from lbopt.regret.general.search import cheapest_along, proposer_for
from lbopt.regret.separation import LocalSearch, cheapest_paths
from lbopt.regret.structured.start import method_for

# A round adds at most so many cuts. Past so many coefficients, the oldest go.
NEW_CUTS, MOST_ENTRIES = 1_500, 1_000_000
# Gaussian excursions are listed from the start up to this many entries.
LISTED_ENTRIES, PROBE_STEPS = 20_000, 100_000
# Visits count as at least this part of the most, so that every alternative has a finite KL.
LEAST_PART = 1e-12


class Cuts:
    """`linear` @ η >= 1, and `inverse` @ (1/η) <= 1. Each is true of every good learner."""

    def __init__(self, question: Question) -> None:
        # No cut depends on the costs.
        question = pose(question.mdp, replace(question.options, cost=None, constraints=()))
        self.question, self._size = question, question.mdp.rewards.size
        self._found = self.inverse = sparse.csr_array((0, self._size))
        self._known, self._roots = NO_EXCURSIONS, self._found
        if question.options.structure is None:
            needed = root_demands(ExactRooms(question), Clock())[0].ravel()
            roots = np.flatnonzero((needed > 0) & (needed < np.inf))
            entries = (1 / needed[roots], roots, np.arange(len(roots) + 1))
            self._roots = sparse.csr_array(entries, (len(roots), self._size))
        if question.quadratic and self._graph.n_roots:
            listed = all_excursions(self._graph, LISTED_ENTRIES)
            self._add_excursions(listed or cheapest_paths(self._flows))

    @property
    def linear(self) -> sparse.csr_array:
        return sparse.vstack([self._roots, self._found], format="csr")

    @cached_property
    def _graph(self) -> Any:
        return split_roots(self.question.mdp, self.question.plan, self.question.variances > 0)[0]

    @cached_property
    def _flows(self) -> Flows:
        return Flows.of(self.question, self._graph)

    @cached_property
    def _local(self) -> LocalSearch:
        return LocalSearch(self._flows)

    @cached_property
    def _space(self) -> SearchSpace:
        return build_space(ExactRooms(self.question))

    @cached_property
    def _proposer(self) -> Any:
        return proposer_for(self._space, Clock())

    def least(self, visits: Array) -> float:
        """The least information that the (H, S, A) visits hold against the cuts."""
        flat = visits.ravel()
        with np.errstate(divide="ignore"):
            held = np.append(self.linear @ flat, 1 / (self.inverse @ (1 / flat)))
        return float(held.min(initial=np.inf))

    def separate(self, visits: Array, clock: Clock) -> None:
        """Add cuts that the (H, S, A) visits miss. Raises OutOfTime."""
        floor = LEAST_PART * (visits[~self.question.plan.support].max(initial=0) or 1.0)
        visits = np.where(self.question.playable, np.maximum(visits, floor), 0.0)
        if self.question.options.structure is not None:
            self._add_rows(method_for(self.question, clock).cuts(visits))
        elif self.question.quadratic and self._graph.n_roots:
            self._separate_gaussian(visits.flat[self._graph.flat], clock)
        elif not self.question.quadratic and self._space.graph.n_roots:
            self._separate_generally(self._space.along_graph(visits), clock)

    def absorb(self, certificate: Any) -> None:
        """Add the alternatives of a certificate, whichever costs it was for."""
        question, certificate = self.question, getattr(certificate, "witnesses", certificate)
        if not len(getattr(certificate, "weights", ())):
            return
        heavy = np.argsort(-certificate.weights, kind="stable")[:NEW_CUTS]
        if isinstance(certificate, ExcursionCertificate):
            found = followed(
                self._graph, certificate.starts, self._graph.positions(certificate.triples)
            )
            self._add_excursions(found.select(heavy))
            return
        if isinstance(certificate, LinearCertificate):
            graph, features = whole_graph(question), Features(question)
            basis = features.basis(graph.flat, certificate.held)
            changes = linear_changes(question, graph, features, basis, certificate)[0]
        else:
            assert isinstance(certificate, WitnessCertificate)
            changes = read_changes(question, certificate)
        self._add_rows(
            self._rows(changes, len(certificate.weights))[heavy[certificate.weights[heavy] > 0]]
        )

    def _separate_gaussian(self, visits: Array, clock: Clock) -> None:
        graph, known = self._graph, self._known
        uncertainty = uncertainties(self.question.variances.flat[graph.flat], visits)

        def ratios(cuts: Excursions) -> Array:
            return (
                cuts.sums(uncertainty[cuts.triples] * cuts.occupancy**2) / cuts.losses(graph) ** 2
            )

        if graph.deterministic and (paths := worst_paths(graph, uncertainty)):
            found = paths.through(np.argsort(-paths.ratios)[:NEW_CUTS], self._flows.longest)
        else:
            found = self._local.violated(
                known, ratios(known) ** 8, uncertainty, np.ones(graph.n_roots)
            )
            probed = proof.decide(
                graph, uncertainty, np.arange(graph.n_roots), PROBE_STEPS, clock, solving=True
            )
            found = joined(found, probed.violated)
        worst = ratios(found)
        self._add_excursions(
            found.select(np.argsort(-worst)[: min(NEW_CUTS, np.count_nonzero(worst > 1))])
        )

    def _separate_generally(self, visits: Array, clock: Clock) -> None:
        space, known = self._space, self._known
        leads = self._proposer.leads(visits, known, np.ones(known.size))
        found, costs = cheapest_along(space, visits, joined(known, leads), clock)
        finite = np.flatnonzero(found.excursions.sums(found.kls) < np.inf)
        order = finite[np.argsort(costs[finite], kind="stable")]
        order = order[distinct(found.excursions.select(order))][:NEW_CUTS]
        self._known = found.excursions.select(order)
        if len(order := order[costs[order] < 1] if self._found.shape[0] else order):
            self.absorb(certificate_of(space, found.select(order), np.ones(len(order))))

    def _rows(self, changes: Changes, count: int) -> sparse.csr_array:
        kls = np.where(self.question.playable.flat[changes.triple], changes.kl, 0.0)
        return sparse.csr_array((kls, (changes.witness, changes.triple)), (count, self._size))

    def _add_rows(self, rows: sparse.csr_array) -> None:
        rows = sparse.csr_array(rows.multiply(self.question.playable.reshape(1, -1)))
        rows.eliminate_zeros()
        rows = sparse.vstack([rows, self._found], format="csr")
        self._found = rows[: np.searchsorted(rows.indptr[1:], MOST_ENTRIES, side="right")]

    def _add_excursions(self, found: Excursions) -> None:
        graph, cuts = self._graph, joined(found, self._known)
        cuts = cuts.select(distinct(cuts))
        self._known = cuts = cuts.select(
            np.arange(np.searchsorted(cuts.starts[1:], MOST_ENTRIES, side="right"))
        )
        values = cuts.coefficients(graph, self.question.variances.flat[graph.flat])
        self.inverse = sparse.csr_array(
            (values, graph.flat[cuts.triples], cuts.starts), (cuts.size, self._size), copy=True
        )
        self.inverse.eliminate_zeros()
