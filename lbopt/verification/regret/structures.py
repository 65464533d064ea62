"""Check the bound under a structure."""

import re
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.bounding.excursions import Excursions, all_excursions
from lbopt.bounding.general.rooms import ExactRooms
from lbopt.bounding.general.witnesses import are_alternatives, read_changes, weighted_bound
from lbopt.bounding.graph import positions
from lbopt.bounding.structured.duals import LISTED_ENTRIES, dual_ratios, has_no_room
from lbopt.bounding.structured.features import Features
from lbopt.bounding.structured.norms import linear_ratios
from lbopt.bounding.structured.rows import Rows
from lbopt.bounding.structured.space import whole_graph
from lbopt.bounding.structured.witnesses import inside, linear_changes, listed_excursions
from lbopt.certificates.fields import floats, indices
from lbopt.certificates.question import Question
from lbopt.certificates.regret import LinearCertificate, PolyhedralCertificate, WitnessCertificate
from lbopt.certificates.verdict import PROVED, REFUTED, UNCHECKED, Finding, Malformed
from lbopt.mdp.modelling import Linear, Lipschitz, Polyhedral
from lbopt.verification.regret.excursions import ExcursionCheck

COVERED = Finding(PROVED, "the allocation rules out every alternative of the structure")
# The digits of an exact multiplier.
MOST_DIGITS = 4_000


class _StructureCheck:
    kinds: tuple[type, ...]

    def __init__(self, question: Question, clock: Clock) -> None:
        if not isinstance(question.options.structure, self.kinds):
            raise Malformed("its certificate is for another structure")
        self._question, self._clock, self._graph = question, clock, whole_graph(question)
        self._nowhere = np.zeros(question.mdp.shape, dtype=bool)

    def _without_structure(self, allocation: Array) -> Finding:
        """A structured class lies inside that one."""
        plain = replace(self._question, options=replace(self._question.options, structure=None))
        found = ExcursionCheck(plain, self._clock).check_information(allocation)
        if found.verdict == REFUTED:
            return Finding(UNCHECKED, "the search ended before all alternatives were covered")
        return found

    def _refuted(self, root: int) -> Finding:
        mdp = self._question.mdp
        place = mdp.names.place(*map(int, np.unravel_index(self._graph.flat[root], mdp.shape)))
        return Finding(
            REFUTED, f"an excursion from {place} is not shown to have enough information"
        )


def _weights(certificate: Any) -> Array:
    weights = floats("weights", certificate.weights)
    if (weights < 0).any():
        raise Malformed("its weights must be non-negative")
    return weights


class LinearCheck(_StructureCheck):
    certificate_class, kinds = LinearCertificate, (Linear,)

    def __init__(self, question: Question, clock: Clock) -> None:
        super().__init__(question, clock)
        self._features = Features(question)
        self._features.require_fit()

    def supported_bound(self, certificate: LinearCertificate, claim: float) -> float:
        question, graph, weights = self._question, self._graph, _weights(certificate)
        held = indices("held", certificate.held, question.mdp.rewards.size)
        basis = self._features.basis(graph.flat, held)
        changes, wins = linear_changes(question, graph, self._features, basis, certificate)
        return weighted_bound(question, changes, weights * wins, self._nowhere) * (
            1 - 2 * basis.error
        )

    def check_information(self, allocation: Array, certificate: Any = None) -> Finding:
        graph = self._graph
        if not graph.n_roots:
            return COVERED
        basis, visits = self._features.basis(graph.flat), allocation.flat[graph.flat]
        given = (self._question, graph, basis, visits, self._clock)
        ratios = linear_ratios(*given)[0]
        if (ratios <= 1).all():
            return COVERED
        found = self._without_structure(allocation)
        if found.verdict == PROVED or not ((ratios > 1) & (ratios < np.inf)).any():
            return found
        ratios = linear_ratios(*given, lenient=True)[0]
        if (ratios <= 1).all():
            return Finding(UNCHECKED, "rounding in the features leaves it open", doubt=True)
        broken = np.flatnonzero((ratios > 1) & (ratios < np.inf))
        return self._refuted(broken[0]) if len(broken) else found


class PolyhedralCheck(_StructureCheck):
    certificate_class, kinds = PolyhedralCertificate, (Lipschitz, Polyhedral)

    def __init__(self, question: Question, clock: Clock) -> None:
        super().__init__(question, clock)
        self._rows = Rows(question)

    def supported_bound(self, certificate: PolyhedralCertificate, claim: float) -> float:
        if not isinstance(certificate.witnesses, WitnessCertificate):
            raise Malformed("it has no witnesses")
        question, weights = self._question, _weights(certificate.witnesses)
        if not len(weights):
            return 0.0
        changes = read_changes(question, certificate.witnesses)
        wins = are_alternatives(question, changes, len(weights), self._clock)
        wins &= inside(question, self._rows, changes, len(weights))
        return weighted_bound(question, changes, weights * wins, self._nowhere)

    def check_information(self, allocation: Array, certificate: Any = None) -> Finding:
        listed = all_excursions(self._graph, LISTED_ENTRIES)
        if listed is None or not isinstance(certificate, PolyhedralCertificate):
            return self._without_structure(allocation)
        given, width = (self._question, self._graph, self._rows), len(self._rows.ids)
        plain = dual_ratios(*given, listed, sparse.csr_array((listed.size, width)), allocation)
        held = {_key(cuts, e) for cuts, e in self._held(certificate, allocation)}
        for e in np.flatnonzero(~(plain <= 1)).tolist():
            if _key(listed, e) not in held:
                return self._refuted(listed.roots[e])
        return COVERED

    def _held(
        self, certificate: PolyhedralCertificate, allocation: Array
    ) -> Iterator[tuple[Excursions, int]]:
        """The certificate's excursions that their multipliers prove."""
        question, graph, rows, duals = self._question, self._graph, self._rows, certificate.duals
        if not isinstance(duals, sparse.csr_array) or np.shape(certificate.fractions) != (
            duals.nnz,
        ):
            raise Malformed("its multipliers are not a sparse matrix, with a text for each")
        cuts = listed_excursions(
            question, graph, certificate.starts, certificate.triples, duals.shape[0]
        )
        values, at = floats("duals", duals.data), positions(rows.ids, duals.indices)
        if (values < 0).any():
            raise Malformed("its multipliers must be non-negative")
        duals = sparse.csr_array((values, at, duals.indptr), (cuts.size, len(rows.ids)), copy=True)
        ratios, rooms = (
            dual_ratios(question, graph, rows, cuts, duals.copy(), allocation),
            ExactRooms(question),
        )
        for e in range(cuts.size):
            own = slice(*certificate.duals.indptr[e : e + 2])
            if ratios[e] <= 1:
                yield cuts, e
            elif all(texts := certificate.fractions[own].tolist()):
                exact = dict(zip(at[own].tolist(), map(_fraction, texts), strict=True))
                flat = graph.flat[cuts.triples[slice(*cuts.starts[e : e + 2])]]
                if has_no_room(rooms, rows, flat, exact, self._clock):
                    yield cuts, e


def _key(cuts: Excursions, e: int) -> bytes:
    return np.sort(cuts.triples[slice(*cuts.starts[e : e + 2])]).tobytes()


def _fraction(text: Any) -> Fraction:
    if not isinstance(text, str) or not re.fullmatch(
        rf"\d{{1,{MOST_DIGITS}}}(/[1-9]\d{{0,{MOST_DIGITS}}})?", text
    ):
        raise Malformed("an exact multiplier is not a fraction")
    return Fraction(text)
