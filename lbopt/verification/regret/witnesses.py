"""Check the bound for other reward families, unknown transitions and tied rewards."""

from functools import cached_property
from typing import Any

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock, OutOfTime
from lbopt.bounding.general.complexities import Complexities, root_demands
from lbopt.bounding.general.rooms import ExactRooms
from lbopt.bounding.general.search_space import SearchSpace, build_space
from lbopt.bounding.general.witnesses import are_alternatives, read_changes, weighted_bound
from lbopt.bounding.outcomes import DOUBTFUL, HOLDS, NO_STEP_LIMIT, VIOLATED
from lbopt.bounding.provers import prover_for
from lbopt.certificates.fields import floats
from lbopt.certificates.question import Question
from lbopt.certificates.regret import WitnessCertificate
from lbopt.certificates.verdict import PROVED, REFUTED, UNCHECKED, Finding, Malformed, Undecided
from lbopt.verification.regret.allocation import ROUNDING


class WitnessCheck:
    certificate_class = WitnessCertificate

    def __init__(self, question: Question, clock: Clock) -> None:
        if question.options.structure is not None:
            raise Malformed("its certificate does not keep to the structure")
        self._question, self._rooms, self._clock = question, ExactRooms(question), clock

    @cached_property
    def _demands(self) -> tuple[Array, Array, Complexities]:
        return root_demands(self._rooms, self._clock)

    @cached_property
    def _space(self) -> SearchSpace:
        return build_space(self._rooms)

    def supported_bound(self, certificate: WitnessCertificate, claim: float) -> float:
        question = self._question
        weights = floats("weights", certificate.weights)
        if (weights < 0).any():
            raise Malformed("it needs one non-negative weight for each witness")
        needed, enough, found = self._demands
        decoupled = question.costs * needed
        supported = float(decoupled.sum())
        if len(weights):
            changes = read_changes(question, certificate)
            wins = are_alternatives(question, changes, len(weights), self._clock)
            lone = self._space.lone
            coupled = weighted_bound(question, changes, weights * wins, lone)
            supported = max(supported, float(decoupled[lone].sum()) + coupled)
        if supported * (1 + ROUNDING) < claim:
            if not found.complete:
                raise OutOfTime
            if claim <= (supported + question.cost(enough - needed)) * (1 + ROUNDING):
                raise Undecided("rounding leaves it open whether the certificate gives that much")
        return supported

    def check_information(self, allocation: Array, certificate: Any = None) -> Finding:
        needed, enough, found = self._demands
        if not found.complete:
            raise OutOfTime
        space, prover = self._space, prover_for(self._space, self._clock)
        flat, visits = space.graph.flat, space.along_graph(allocation)
        short, doubtful = allocation < needed, space.lone & (allocation < enough)
        # What rounding may ask of some lone roots, the others can have to spare. That trade could
        # break a limit.
        spare = self._question.costs[space.lone] @ (allocation - enough)[space.lone]
        if spare >= 0 and not self._question.options.constraints:
            doubtful[:] = False
        unobserved = prover.unobserved(visits)
        short.flat[flat[unobserved & (space.pooled(visits) == 0)]] = True
        doubtful.flat[flat[unobserved]] = True
        outcomes = np.full(space.graph.n_roots, HOLDS)
        if len(outcomes) and not (short.any() or unobserved.any()):
            roots = np.arange(len(outcomes))
            outcomes, _ = prover.decide_roots(visits, roots, NO_STEP_LIMIT)
            short.flat[flat[roots[outcomes == VIOLATED]]] = True
            doubtful.flat[flat[roots[outcomes == DOUBTFUL]]] = True
        if short.any():
            place = self._question.mdp.names.first(short)[1]
            return Finding(
                REFUTED, f"an alternative that favours {place} has too little information"
            )
        if doubtful.any():
            place = self._question.mdp.names.first(doubtful)[1]
            return Finding(
                UNCHECKED, f"rounding leaves open the alternatives that favour {place}", doubt=True
            )
        if (outcomes != HOLDS).any():
            return Finding(UNCHECKED, "the search ended before all alternatives were covered")
        return Finding(PROVED, "the allocation rules out every alternative")
