"""Check the bound for Gaussian rewards and known transitions."""

from functools import cached_property
from typing import Any

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.bounding.excursions import followed
from lbopt.bounding.gaussian.paths import worst_paths
from lbopt.bounding.gaussian.sides import decide_roots, decoupled_value, dual_value, uncertainties
from lbopt.bounding.graph import Graph, positions, split_roots
from lbopt.bounding.outcomes import HOLDS, NO_STEP_LIMIT, VIOLATED
from lbopt.certificates.fields import floats, indices, row_starts
from lbopt.certificates.question import Question
from lbopt.certificates.regret import ExcursionCertificate
from lbopt.certificates.verdict import PROVED, REFUTED, UNCHECKED, Finding, Malformed


class ExcursionCheck:
    certificate_class = ExcursionCertificate

    def __init__(self, question: Question, clock: Clock) -> None:
        if not question.quadratic:
            raise Malformed("it is for untied Gaussian rewards with known transitions")
        self._question, self._clock = question, clock
        self._mdp, self._plan, self._variance = question.mdp, question.plan, question.variances

    @cached_property
    def _split(self) -> tuple[Graph, Array]:
        return split_roots(self._mdp, self._plan, self._variance > 0)

    def supported_bound(self, certificate: ExcursionCertificate, claim: float) -> float:
        mdp, plan, variance = self._mdp, self._plan, self._variance
        weights = floats("weights", certificate.weights)
        if (weights < 0).any():
            raise Malformed("its weights must be non-negative")
        decoupled = decoupled_value(self._question, plan.roots)
        if not len(weights):
            return decoupled
        graph, lone = self._split
        triples = indices("triples", certificate.triples, variance.size)
        starts = row_starts("starts", certificate.starts, len(weights), len(triples))
        excursions = followed(graph, starts, graph.positions(triples))
        potential = np.zeros(graph.n_nodes)
        if self._question.options.dynamics_constraint:
            listed = indices("nodes", certificate.nodes, plan.visited.size)
            at = positions(graph.flat[graph.first[:-1]] // mdp.n_actions, listed)
            potential[at] = floats("potential", certificate.potential, listed.shape)
        costs, variance = (array.flat[graph.flat] for array in (self._question.costs, variance))
        coupled = dual_value(graph, costs, variance, excursions, weights, potential)
        return max(decoupled, decoupled_value(self._question, lone) + coupled)

    def check_information(self, allocation: Array, certificate: Any = None) -> Finding:
        (graph, lone), variance = self._split, self._variance
        short = np.zeros(variance.shape, dtype=bool)
        gaps = self._plan.gaps[lone]
        short[lone] = ~(allocation[lone] * gaps * gaps >= 2 * variance[lone])
        settled = True
        if graph.n_roots and not short.any():
            uncertainty = uncertainties(variance.flat[graph.flat], allocation.flat[graph.flat])
            violated, settled = _violated_triples(graph, uncertainty, self._clock)
            short.flat[graph.flat[violated]] = True
        if short.any():
            place = self._mdp.names.first(short)[1]
            return Finding(REFUTED, f"an excursion through {place} has too little information")
        if not settled:
            return Finding(UNCHECKED, "time ran out before all excursions were covered")
        return Finding(PROVED, "the allocation meets the constraint of every excursion")


def _violated_triples(graph: Graph, uncertainty: Array, clock: Clock) -> tuple[Array, bool]:
    if not np.isfinite(uncertainty).all():
        return np.flatnonzero(~np.isfinite(uncertainty)), True
    if graph.deterministic and not clock.expired and (paths := worst_paths(graph, uncertainty)):
        return np.flatnonzero(~(paths.ratios <= 1)), True
    outcomes, _ = decide_roots(graph, uncertainty, np.arange(graph.n_roots), NO_STEP_LIMIT, clock)
    return np.flatnonzero(outcomes == VIOLATED), bool((outcomes == HOLDS).all())
